/* The covariance of least squares' estimates, from the residual curves. */
#ifndef FM_SOLVE_PRIOR_STRATA_H
#define FM_SOLVE_PRIOR_STRATA_H

#include "solve/grid/mixed.h"
#include "solve/prior/prior.h"

/* Sets the strata of estimates whose terms are set.  `residuals` has a column for each row of the
 * model, with the modes of each output in turn.  It is overwritten.  A value has at least the
 * variance `rounding`, which is positive. */
FM_MUST bool fm_noise_strata(fm_scope *scope, const fm_mixed *mixed, fm_matrix residuals,
                             double rounding, fm_estimates *estimates);

#endif
