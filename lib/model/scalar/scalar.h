/* Scalars on functions: He, Ye and He, "A Unified Analysis of Multi-task Functional Linear
 * Regression Models with Manifold Constraint and Composite Quadratic Penalty". */
#ifndef FM_MODEL_SCALAR_SCALAR_H
#define FM_MODEL_SCALAR_SCALAR_H

#include "model/model.h"

extern const fm_model_kind fm_scalar_model;

/* A row for each response column, and a column for each record; NaN where a covariate is missing.
 * The bounds are there only with a level. */
typedef struct {
    fm_matrix estimate, lower, upper;
} fm_predictions;

/* On the response's scale, or the linear predictor's.  `level` is 0 for no intervals. */
FM_MUST bool fm_scalar_predict(fm_scope *scope, const fm_model *model, fm_data *data, bool linear,
                               double level, fm_predictions *out);

/* The tasks that the model can predict. */
const fm_labels *fm_scalar_tasks(const fm_model *model);

#endif
