/* Degrees of freedom and covariances of a mixed model's last solution, at dispersion 1. */
#ifndef FM_INFER_GLMM_H
#define FM_INFER_GLMM_H

#include "infer/tasks.h"
#include "solve/glmm.h"

/* The trace of the hat matrix. */
FM_MUST bool fm_glmm_edf(fm_scope *scope, const fm_glmm *model, double *out);

/* Fills a column with beta and then, unless `sites` is NULL, one with beta + map v for each of that
 * term's levels. */
void fm_glmm_coefficients(fm_scope *scope, const fm_glmm *model, const fm_random_effects *sites,
                          fm_matrix map, fm_matrix out);

/* Their covariances, as far as `out` has room for the last of the columns.  They are Bayesian if
 * the `share` is 1, and otherwise mean squared errors where P is that share of the prior's
 * precision. */
FM_MUST bool fm_glmm_covariance(fm_scope *scope, const fm_glmm *model,
                                const fm_random_effects *sites, fm_matrix map, double share,
                                const fm_covariance *out);

/* Replaces the covariance of beta by one that holds if the random terms are wrong: the jackknife
 * over the levels of `groups`, within which all other terms must be nested, and the bias that the
 * prior expects.  Like the others, it is in units of the dispersion. */
FM_MUST bool fm_glmm_jackknife(fm_scope *scope, const fm_glmm *model,
                               const fm_random_effects *groups, double dispersion, double share,
                               const fm_covariance *out);

/* Whether the groups are independent in the model: every term lies within them, and has no graph.
 */
FM_MUST bool fm_glmm_nested(fm_scope *scope, const fm_glmm *model, const fm_random_effects *groups,
                            bool *out);

#endif
