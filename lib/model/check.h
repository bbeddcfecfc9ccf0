/* Holds a model against records whose responses may be known. */
#ifndef FM_MODEL_CHECK_H
#define FM_MODEL_CHECK_H

#include "model/effects.h"

/* One response of one record.  What is unknown is NaN.  A function is represented by the point at
 * which its z is largest. */
typedef struct {
    size_t record, response;
    const char *task;
    double observed, predicted, z, position;
    double novelty; /* the curves' distance from the fitted ones, over its limit */
    bool extreme;   /* the z is */

    /* For totals; of a function, these are means over its points. */
    double weight, error, squared_error;
    double deviance; /* of a binomial response, minus twice its log likelihood */
    double spread;   /* of a function, its squared distance from the model's mean function */
} fm_checked;

typedef struct {
    const fm_model *model;
    fm_data data;
    fm_combinations rows;
    size_t width; /* the lines of a record: one for each response */
} fm_checker;

/* `inputs` have their tables and matrices. */
FM_MUST bool fm_checker_open(fm_scope *scope, const fm_model *model, fm_inputs *inputs,
                             fm_checker *out);

/* Takes a record's z maps, as the estimates of effects. */
typedef bool fm_map_taker(fm_scope *scope, void *context, size_t record, const fm_effects *z);

/* All the records' lines, as a new array.  Without `standardised` they have no z, and a function's
 * no novelty.  `take` may be NULL. */
FM_MUST fm_checked *fm_check(fm_scope *scope, const fm_checker *checker, bool standardised,
                             fm_map_taker *take, void *context);

typedef struct {
    const char *task;
    size_t rows;
    double rmse, bias, r2, auc, log_loss; /* the last two only for a binomial task */
} fm_total;

/* The weighted totals of each task that has lines with a response and a prediction. */
FM_MUST bool fm_check_totals(fm_scope *scope, const fm_checker *checker, const fm_checked *lines,
                             fm_total **out, size_t *count);

#endif
