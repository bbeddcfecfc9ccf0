/* What the fit takes from generalised least squares without a penalty: its bands, and its
 * allowance for random curves. */
#ifndef FM_MODEL_FUNCTION_UNPENALISED_H
#define FM_MODEL_FUNCTION_UNPENALISED_H

#include "model/function/fitted.h"
#include "solve/grid/series.h"

/* Whether the curves are so little seen that a series takes the place of the points. */
bool fm_is_sparse(const fm_curves *curves, size_t columns);

/* The series of sparse curves, with as many functions as `edf` if the values allow.  Unless there
 * are random terms, each row gets a random curve. */
FM_MUST bool fm_subjects_series(fm_scope *scope, const fm_function_frame *frame,
                                const fm_response *response, const fm_regression *regression,
                                double edf, fm_series *out);

/* How much the random curves change least squares' coefficients, stacked and in the basis. */
FM_MUST bool fm_random_change(fm_scope *scope, const fm_function_frame *frame,
                              const fm_response *response, const fm_regression *regression,
                              fm_matrix *out);

/* Gives a fit that is otherwise whole its bands, if the data leave residuals, and the model its
 * variance components.  Only sparse curves need the regression and the fit's `edf`.  If the fit
 * has least squares' uncertainty at the sample's points already, that pass is spared. */
FM_MUST bool fm_find_bands(fm_scope *scope, const fm_function_frame *frame,
                           const fm_response *response, const fm_regression *regression, double edf,
                           fm_fitted_function *fit, fm_model *model);

#endif
