/* Tests of a model's terms and contrasts.  Nothing is tuned, so no choice can lean on the effects
 * that are under test. */
#ifndef FM_MODEL_TEST_H
#define FM_MODEL_TEST_H

#include "infer/resample.h"
#include "model/model.h"

/* What fmtr-test asks. */
typedef struct {
    size_t draws;
    const char **contrast; /* as -C has them */
    size_t contrasts;
    const char *term; /* the term, coefficient or contrast to map */
    fm_map_kind kind;
    double level; /* at which clusters form */
} fm_test_query;

/* A line of fmtr-test.  The statistic and p are NaN where the design allows no test. */
typedef struct {
    const char *name;
    const char *task; /* the scalar response, if there are several */
    double statistic, p, r2;
} fm_test;

/* The map of one term or contrast over one function. */
typedef struct {
    const char *name, *function;
    const double *position; /* as in fm_effect */
    bool on_interval;
    const fm_mesh *mesh; /* or NULL */
    fm_map map;
} fm_test_map;

FM_MUST bool fm_scalar_tests(fm_scope *scope, const fm_request *request, fm_data *data,
                             const fm_test_query *query, fm_test **out, size_t *count);
FM_MUST bool fm_function_tests(fm_scope *scope, const fm_request *request, fm_data *data,
                               const fm_test_query *query, fm_test **out, size_t *count);

/* The maps of one term or contrast are together, in the order of the functions. */
FM_MUST bool fm_function_maps(fm_scope *scope, const fm_request *request, fm_data *data,
                              const fm_test_query *query, fm_test_map **out, size_t *count);

/* The rest is what the models share. */

/* That L beta = 0, for the coefficients of the fitted columns. */
typedef struct {
    const char *name;
    fm_matrix l;
    size_t family; /* how many, from this one on, are corrected together */
} fm_restriction;

/* Each term, and then each contrast.  The intercept is there only if it is `alone` in the model. */
FM_MUST bool fm_restrictions(fm_scope *scope, const fm_design *design, const fm_test_query *query,
                             bool alone, fm_restriction **out, size_t *count);

/* The family in which the query's term is mapped.  *wanted is its place there, or FM_NONE for all.
 */
FM_MUST bool fm_restrictions_named(fm_scope *scope, const fm_design *design,
                                   const fm_test_query *query, fm_restriction **out,
                                   size_t *wanted);

/* Says so if no units bear on a hypothesis, or too few for any p-value below 0.05. */
void fm_note_few_units(const fm_scope *scope, const fm_records *records, const char *name,
                       size_t bearing);

/* Sets the statistics and p-values of a family, from a column of draws for each test. */
FM_MUST bool fm_correct_tests(fm_scope *scope, fm_matrix draws, fm_test *tests);

#endif
