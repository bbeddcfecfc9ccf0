/* A tuned lambda minimises the squared error, most of which is in the smoothest directions.  It can
 * so remove a narrow feature that stands well clear of its own noise, and bands must allow for
 * that. */
#ifndef FM_SOLVE_CURVES_OVERSMOOTHING_H
#define FM_SOLVE_CURVES_OVERSMOOTHING_H

#include "solve/curves/regression.h"

/* Lowers each lambda that cuts into the directions in which least squares shows an effect, and
 * fills `bias` with the change that this makes in the coefficients.  Columns of one `term` are
 * judged together.  A column of `gradients` is a unit's sum of residual_i x_i'.  Both it and `bias`
 * are stacked, end to end, and in the frame's coordinates. */
FM_MUST bool fm_find_oversmoothing(fm_scope *scope, const fm_regression *regression,
                                   const fm_filled *filled, fm_matrix gradients, const size_t *term,
                                   double *lambda, fm_matrix bias);

#endif
