/* How a new observation scatters about its prediction.  With u the linear predictor, V the loss's
 * variance function, and w the observation's weight over the fitted rows' mean, its z is
 *
 *     sign(y - mean) sqrt(deviance(y, u) / (dispersion / w + V (se^2 + between))).
 *
 * Under squared loss that is the studentised residual of a new row.  For counts it is the deviance
 * residual, which is near to normal (Pierce and Schafer, "Residuals in Generalized Linear Models").
 * An interval holds the y whose z is within Student's bound. */
#ifndef FM_MODEL_SCATTER_H
#define FM_MODEL_SCATTER_H

#include "infer/uncertainty.h"
#include "model/effects.h"

#define FM_NO_SCATTER                                                                              \
    "the model keeps no residual variance, as it is of an old format or had too few rows"

bool fm_model_has_scatter(const fm_model *model);

/* The z of y at an effect's point j.  The effect has its errors, and is still a linear predictor.
 * `loss` is NULL for a function. */
double fm_standardise(const fm_loss *loss, const fm_effect *effect, size_t j, double weight,
                      double y);

/* Gives such an effect the intervals of a new observation, on the response's scale, or fails with
 * the reason why it has none. */
FM_MUST bool fm_bound_observation(fm_scope *scope, const fm_loss *loss, const fm_effect *effect,
                                  double weight, double level);

/* Has the model's column of weights read, if the inputs have it. */
FM_MUST bool fm_want_weights(fm_scope *scope, const fm_model *model, fm_inputs *inputs);

/* The facts that it needs: the column's name, and its `mean` over the fitted rows. */
FM_MUST bool fm_add_weight_facts(fm_scope *scope, const fm_records *records, double mean,
                                 fm_model *model);

/* Names, in a note, the record among `rows` that dominates `what`; see infer/outliers.h. */
void fm_note_dominant(const fm_scope *scope, const fm_records *records, const size_t *rows,
                      size_t count, const double *squares, const double *leverage, double columns,
                      const char *what);

#endif
