/* Intervals that hold where the errors' variance differs from row to row. */
#ifndef FM_MODEL_SCALAR_UNEQUAL_H
#define FM_MODEL_SCALAR_UNEQUAL_H

#include "model/scalar/fitted.h"

/* Widens the covariance of independent rows, while it is in the problem's units, in each task whose
 * dispersion is estimated. */
FM_MUST bool fm_allow_unequal_variances(fm_scope *scope, const fm_problem *problem,
                                        const fm_multitask_fit *fit, fm_fitted *fitted);

#endif
