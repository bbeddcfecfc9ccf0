/* Squared loss, (y - u)^2. */
#include "solve/loss.h"

#include <math.h>

static fm_expansion expand(fm_loss_point at)
{
    const double residual = at.y - at.u;
    return (fm_expansion){residual * residual, -2 * residual, 2};
}

const fm_loss_type fm_gaussian = {
    .name = "gaussian",
    .least = -INFINITY,
    .most = INFINITY,
    .degree = 2,
    .quadratic = true,
    .likelihood = true,
    .expand = expand,
};
