/* s(age) for a scalar response.  The engine penalises B and leaves theta free, so each penalised
 * term's rough columns become rows of B, after those of the curves, and stand there as one more
 * curve.  Its straight line stays in theta. */
#ifndef FM_MODEL_SCALAR_SMOOTH_H
#define FM_MODEL_SCALAR_SMOOTH_H

#include "model/scalar/problem.h"

/* Makes the smooths of a problem that has its scores and design, those of curves too. */
FM_MUST bool fm_problem_smooth(fm_scope *scope, fm_problem *problem);

/* A curve that stands for `size` columns with a diagonal penalty, or with NULL a ridge. */
FM_MUST bool fm_curve_of_columns(fm_scope *scope, const char *name, const double *penalty,
                                 size_t size, fm_curve *out);

/* Appends a curve for each penalised term to the *count that there are, and places them all in B.
 */
FM_MUST bool fm_smooth_curves(fm_scope *scope, const fm_design *design, fm_curve **curve,
                              size_t *count);

/* How many of the design's columns stay in theta. */
size_t fm_smooth_scalars(const fm_design *design);

/* Replaces columns over the design and then B by columns over theta and then B. */
FM_MUST bool fm_smooth_arrange(fm_scope *scope, const fm_design *design, fm_matrix *x);

static inline size_t fm_slopes_size(const fm_curve *curve, size_t count)
{
    return curve[count - 1].first + fm_curve_size(&curve[count - 1]);
}

#endif
