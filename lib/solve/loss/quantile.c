/* The check loss, r (w - 1[r < 0]) with r = y - u, and its interior path.
 *
 * Splitting r = p - n and adding the barrier -mu log(p n) leaves, up to a constant,
 *
 *     (w - 1/2) r + s / 2 - mu log(2 mu + s),    s = sqrt(r^2 + 4 mu^2).
 *
 * The curvature is the primal-dual one, which foresees how a residual moves as mu falls: Chan,
 * Golub and Mulet, "A Nonlinear Primal-Dual Method for Total Variation-Based Image Restoration". */
#include "solve/loss.h"

#include <math.h>

static fm_expansion expand(fm_loss_point at)
{
    const double r = at.y - at.u, tilt = at.parameter - 0.5, mu = at.barrier;
    if (mu == 0)
        return (fm_expansion){tilt * r + fabs(r) / 2, -tilt - copysign(0.5, r), 0};

    const double s = sqrt(r * r + 4 * mu * mu), width = 2 * (2 * mu + s);
    const double primal = 2 * mu / s, dual = 1 + 2 * (at.dual + tilt) * r / s;
    const double weight = isnan(dual)         ? primal
                          : dual < primal / 2 ? primal / 2
                          : dual > 2          ? 2
                                              : dual;
    return (fm_expansion){tilt * r + s / 2 - mu * log(width / (8 * mu)), -tilt - r / width,
                          weight / width};
}

const fm_loss_type fm_quantile = {
    .name = "quantile",
    .least = -INFINITY,
    .most = INFINITY,
    .parameter = "a level between 0 and 1, as in quantile:0.9",
    .limit = 1,
    .usual = 0.5,
    .degree = 1,
    .has_barrier = true,
    .expand = expand,
};
