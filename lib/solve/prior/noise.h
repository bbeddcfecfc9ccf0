/* The covariance of the noise over many modes, from what may be few curves. */
#ifndef FM_SOLVE_PRIOR_NOISE_H
#define FM_SOLVE_PRIOR_NOISE_H

#include "base/matrix.h"

/* Replaces a sum of squares and products, on `df` degrees of freedom, by a positive definite
 * estimate of the covariance.  It has the sample's variances, and shrunken correlations.  A
 * `scatter` of 0 stays 0. */
FM_MUST bool fm_noise_covariance(fm_scope *scope, double df, fm_matrix scatter);

#endif
