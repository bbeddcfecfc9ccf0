/* The interface behind which the two models differ.  `scalar` fits numbers to curves by the tasks
 * engine, and `function` curves to numbers by the grid engine. */
#ifndef FM_MODEL_ENGINE_H
#define FM_MODEL_ENGINE_H

#include "model/effects.h"

typedef struct fm_engine {
    const char *name;

    /* Fills the model's design, facts and fit, by way of tune/tuner.h.  If the records have some
     * held out, the model need not have intervals. */
    bool (*fit)(fm_scope *scope, const fm_request *request, fm_data *data, fm_model *model,
                fm_search_trace *trace);

    /* The records that a fit would use, and the folds that it would put them in. */
    bool (*folds)(fm_scope *scope, const fm_request *request, fm_data *data, fm_folds *out);

    /* Adds what the curves and tasks of new records contribute to `rows`, which have the design's
     * columns.  NULL if there are none. */
    bool (*extend)(fm_scope *scope, const fm_model *model, const fm_data *data, bool lenient,
                   fm_combinations *rows);

    /* The value of each combination, without its offset, and its interval or band. */
    bool (*combine)(fm_scope *scope, const fm_model *model, const fm_combinations *of,
                    const fm_query *query, fm_effects *out);

    /* Adds the slopes of the curves that the query names.  NULL if there are none. */
    bool (*slopes)(fm_scope *scope, const fm_model *model, const fm_query *query, fm_effects *out);

    void (*store)(fm_archive archive, const fm_model *model);
    /* The formula, design and facts have been fetched already. */
    bool (*fetch)(fm_scope *scope, fm_archive archive, fm_model *model);
} fm_engine;

extern const fm_engine fm_scalar_engine, fm_function_engine;

/* Of a scalar model's coefficients for every task, keeps a site's only where it departs from the
 * shared one. */
void fm_drop_shared(const fm_model *model, fm_effects *effects);

/* The side of the formula that the functions are on chooses it. */
static inline const fm_engine *fm_engine_of(const fm_formula *formula)
{
    return formula->responses.count ? &fm_scalar_engine : &fm_function_engine;
}

#endif
