/* Huber's loss: r^2 if |r| <= c, else 2 c |r| - c^2, with r = y - u. */
#include "solve/loss.h"

#include <math.h>

/* Beyond c the true curvature is 0, and would send Newton's method astray.  The one given here
 * starts as reweighted least squares' and fades as the foreseen slope agrees with the real one. */
static fm_expansion expand(fm_loss_point at)
{
    const double r = at.y - at.u, c = at.parameter;
    if (fabs(r) <= c)
        return (fm_expansion){r * r, -2 * r, 2};
    const double slope = -copysign(2 * c, r);
    const double doubt = isnan(at.dual) ? 1 : fm_clamp(1 - at.dual / slope, 1e-6, 2);
    return (fm_expansion){c * (2 * fabs(r) - c), slope, doubt * 2 * c / fabs(r)};
}

const fm_loss_type fm_huber = {
    .name = "huber",
    .least = -INFINITY,
    .most = INFINITY,
    .parameter = "a positive threshold, as in huber:1.5",
    .limit = INFINITY,
    .usual = NAN,
    .degree = 2,
    .expand = expand,
};
