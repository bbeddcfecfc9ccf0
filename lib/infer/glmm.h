/* Degrees of freedom and covariances of a mixed model's last solution, at dispersion 1. */
#ifndef FM_INFER_GLMM_H
#define FM_INFER_GLMM_H

#include "infer/tasks.h"
#include "solve/glmm.h"

/* The trace of the hat matrix. */
FM_MUST bool fm_glmm_edf(fm_scope *scope, const fm_glmm *model, double *out);

/* Coefficients of the shared columns, and their covariances: first beta itself, and then, unless
 * `sites` is NULL, beta + map v for each of that term's levels.  The covariance is the Bayesian one
 * if the `share` is 1, and otherwise the mean squared error where P is that share of the prior's
 * precision.  It leaves out the first `skip` columns, and has its room already. */
FM_MUST bool fm_glmm_coefficients(fm_scope *scope, const fm_glmm *model,
                                  const fm_random_effects *sites, fm_matrix map, double share,
                                  size_t skip, fm_matrix coefficients, const fm_covariance *out);

#endif
