/* Functions on scalars: Reimherr, Sriperumbudur and Kang, "Optimal Function-on-Scalar Regression
 * over Complex Domains". */
#ifndef FM_MODEL_FUNCTION_FUNCTION_H
#define FM_MODEL_FUNCTION_FUNCTION_H

#include "model/model.h"

extern const fm_model_kind fm_function_model;

/* Linear combinations of the coefficient functions, as effects without a term: for each column of
 * `x`, which is a row of the fitted design or a difference of two, each output in turn.  A column
 * with NaN gives NaN.  The query's term and factors are not used. */
FM_MUST bool fm_function_combine(fm_scope *scope, const fm_model *model, fm_matrix x,
                                 const fm_query *query, fm_effects *out);

/* Reads summaries in place of tables.  They carry their basis, and `request` may offer the same. */
FM_MUST bool fm_summaries_read(fm_scope *scope, const fm_formula *formula, const fm_inputs *inputs,
                               fm_request *request, fm_data *out);

#endif
