/* A fitted model of either kind, and what can be asked of both. */
#ifndef FM_MODEL_MODEL_H
#define FM_MODEL_MODEL_H

#include "model/request.h"
#include "term/design.h"
#include "tune/search.h"

/* A line of fmtr-info. */
typedef struct {
    const char *key;
    double value;
    const char *word; /* in place of the value, or NULL */
} fm_fact;

typedef struct {
    const struct fm_model_kind *kind;
    const fm_formula *formula;
    fm_labels ids;          /* the id columns of the data */
    fm_labels *point_names; /* for each function, the names in its matrix; most have none */
    fm_design design;
    void **learnt; /* by term/compute.h */
    fm_fact *fact; /* rows, dropped, tasks, each parameter, rank, edf, score, objective... */
    size_t facts, fact_capacity;
    void *fit; /* the kind's own */
} fm_model;

/* What fmtr-coef asks. */
typedef struct {
    fm_matrix positions; /* a column for each; none for the data's own */
    const char *term;    /* a column's or a term's name, or NULL for all */
    double level;        /* of the intervals, or 0 for none */
    bool simultaneous;
    bool factors; /* a reduced-rank model's shared functions and loadings instead */
    uint64_t seed;
} fm_query;

/* One coefficient of one task or output, in the user's units.  NaN marks a masked point. */
typedef struct {
    const char *term, *task;
    size_t count;
    const double *position; /* a point's number on a mesh or point set; NULL for a scalar */
    double *estimate, *se, *lower, *upper; /* the last three only with a level */
} fm_effect;

/* Sets the bounds, given the standard errors, to `multiple` of those about the estimate less
 * `removed`, which may be NULL for 0.  They are stretched where they would miss the estimate. */
void fm_effect_bound(const fm_effect *effect, double multiple, const double *removed);

/* For a function response, term by term, and within a term output by output. */
typedef struct {
    fm_effect *item;
    size_t count, capacity;
    size_t outputs;      /* for each term of a function response; otherwise 0 */
    const fm_mesh *mesh; /* the basis's, where the positions are its points; or NULL */
} fm_effects;

/* A line of fmtr-gcv -O.  For a function response, `predicted` is the mean squared error. */
typedef struct {
    size_t record, fold;
    const char *task;
    double observed, predicted;
} fm_held_out;

typedef struct fm_model_kind {
    const char *name;
    /* Fills the model's design, facts and fit. */
    bool (*fit)(fm_scope *scope, const fm_request *request, fm_data *data, fm_model *model,
                fm_search_trace *trace);
    bool (*hold_out)(fm_scope *scope, const fm_request *request, fm_data *data, fm_held_out **out,
                     size_t *count);
    bool (*effects)(fm_scope *scope, const fm_model *model, const fm_query *query, fm_effects *out);
    void (*store)(fm_archive archive, const fm_model *model);
    /* The formula, design and facts have been fetched already. */
    bool (*fetch)(fm_scope *scope, fm_archive archive, fm_model *model);
} fm_model_kind;

/* The side of the formula that the functions are on chooses the kind. */
const fm_model_kind *fm_model_kind_of(const fm_formula *formula);

/* Tunes what is not fixed, and fits. */
FM_MUST bool fm_model_fit(fm_scope *scope, const fm_request *request, fm_data *data, fm_model *out,
                          fm_search_trace *trace);

/* `key` must live as long as the model. */
FM_MUST bool fm_model_add_fact(fm_scope *scope, fm_model *model, const char *key, double value);
FM_MUST bool fm_model_add_word(fm_scope *scope, fm_model *model, const char *key, const char *word);

FM_MUST bool fm_model_write(fm_scope *scope, const fm_model *model, fm_sink *sink);
FM_MUST bool fm_model_read(fm_scope *scope, fm_source *source, fm_model *out);
FM_MUST bool fm_model_fetch(fm_scope *scope, fm_archive archive, fm_model *out);

#endif
