/* What bands allow for the bias of smoothing.
 *
 * The usual bias is the one expected if the penalty is a prior (Wahba, "Bayesian 'Confidence
 * Intervals' for the Cross-Validated Smoothing Spline").  But a tuned lambda minimises the squared
 * error, most of which is in the smoothest directions, so it can also remove a narrow feature that
 * stands well clear of its own noise, or a faint effect altogether.  So a band is that of a lighter
 * fit, centred on that fit. */
#ifndef FM_INFER_OVERSMOOTHING_H
#define FM_INFER_OVERSMOOTHING_H

#include "solve/grid/regression.h"

/* Bands and maps resolve the directions up to this share of the way through the frame. */
#define FM_DETAIL (1.0 / 3)

/* The stacked coefficients are off by (z .* spread) axes', for independent standard normals z. */
typedef struct {
    fm_matrix spread, axes;
} fm_usual_bias;

/* Lowers each lambda that cuts into that detail, or into directions in which least squares shows
 * an effect, takes a share of every lambda, and fills `removed` with the coefficients less those of
 * the lighter fit.  Columns of one `term` are judged together.  A column of `gradients` is a unit's
 * sum of residual_i x_i'. Both it and `removed` are stacked, end to end, and everything is in the
 * frame's coordinates. */
FM_MUST bool fm_find_oversmoothing(fm_scope *scope, const fm_regression *regression,
                                   const fm_filled *filled, fm_matrix gradients, const size_t *term,
                                   double *lambda, fm_matrix removed, fm_usual_bias *usual);

#endif
