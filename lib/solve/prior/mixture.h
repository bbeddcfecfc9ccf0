/* Shrinkage point by point, for detail that is too fine for the heat kernels. */
#ifndef FM_SOLVE_PRIOR_MIXTURE_H
#define FM_SOLVE_PRIOR_MIXTURE_H

#include "base/matrix.h"

/* Column j of `field` holds independent estimates, each with an error of the `variance` j that is
 * known on `df` degrees of freedom.  It is multiplied by its `share`, which makes it the posterior
 * mean.  A variance of 0 gives a share of 1, and one that is infinite a share of 0. */
FM_MUST bool fm_mixture_shrink(fm_scope *scope, fm_matrix field, const double *variance, double df,
                               double *share);

#endif
