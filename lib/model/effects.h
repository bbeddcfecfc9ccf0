/* What is read off a fitted model.  Coefficients, contrasts and predictions are all linear
 * combinations of its coefficients, with the intervals of those. */
#ifndef FM_MODEL_EFFECTS_H
#define FM_MODEL_EFFECTS_H

#include "model/model.h"

typedef struct {
    fm_matrix positions;     /* a column for each; none for the data's own */
    const fm_sample *sample; /* or for each response function, data at whose points it is wanted */
    double level;            /* of the intervals, or 0 for none */
    uint64_t seed;

    /* For coefficients. */
    const char *term;            /* a column's, term's or contrast's name, or NULL for all */
    const char *const *contrast; /* as -C has them */
    size_t contrasts;
    bool simultaneous;
    bool factors; /* a reduced-rank model's shared functions and loadings instead */

    bool linear;      /* for predictions: the linear predictor, and not the response's mean */
    bool observation; /* their intervals are for a new observation */
    bool scatter;     /* they are to be compared with observations; `observation` implies it */
} fm_query;

/* A combination for one task or output, in the user's units.  NaN marks a masked point. */
typedef struct {
    const char *term, *task;
    size_t count;
    const double *position; /* a point's number on a mesh or point set; NULL for a number */
    double *estimate, *se, *lower, *upper; /* the last three only with a level */
    fm_matrix scatter; /* with those, as in infer/uncertainty.h; old models have none */

    const char *function;  /* that it is a function of; NULL for a number */
    const fm_basis *basis; /* that function's, if the positions are its points */
} fm_effect;

/* Combination by combination, and within one output by output. */
typedef struct {
    fm_effect *item;
    size_t count, capacity;
    /* Of each combination; 0 for the coefficients of scalar responses, which are of two kinds. */
    size_t outputs;
} fm_effects;

typedef struct {
    /* A column for each, over the design's fitted columns; one with NaN gives NaN.  With scalar
     * responses the centred scores of the curves follow, or else the curves are 0. */
    fm_matrix x;
    const double *offset; /* added to each, or NULL */
    const double *weight; /* of each, over the fitted rows' mean; or NULL */

    /* With scalar responses, these are responses by columns.  Without them every task is taken. */
    const size_t *task; /* FM_NONE gives NaN */
    fm_matrix variance; /* that gaps in the curves add; infinite where they say too little */
    double *novelty;    /* of each column's curves: 1 at the limit of the ordinary, or NaN */
} fm_combinations;

/* The coefficients, slopes and contrasts that the query names. */
FM_MUST bool fm_model_effects(fm_scope *scope, const fm_model *model, const fm_query *query,
                              fm_effects *out);

/* Reads new data as the model's own were read.  `inputs` have their tables and matrices. */
FM_MUST bool fm_model_read_data(fm_scope *scope, const fm_model *model, fm_inputs *inputs,
                                fm_data *out);

/* A combination for each record.  A level or task that the model has not seen is an error, or with
 * `lenient` gives NaN. */
FM_MUST bool fm_model_rows(fm_scope *scope, const fm_model *model, const fm_data *data,
                           bool lenient, fm_combinations *out);

FM_MUST bool fm_combinations_pick(fm_scope *scope, const fm_combinations *all, const size_t *column,
                                  size_t count, fm_combinations *out);

/* The predictions of `count` of the rows, from `first`. */
FM_MUST bool fm_model_predict(fm_scope *scope, const fm_model *model, const fm_combinations *rows,
                              size_t first, size_t count, const fm_query *query, fm_effects *out);

/* Sets the bounds, given the standard errors, to `multiple` of those about the estimate less
 * `removed`, which may be NULL for 0.  They are stretched where they would miss the estimate. */
void fm_effect_bound(const fm_effect *effect, double multiple, const double *removed);

#endif
