/* The loss for counts, e^u - y u. */
#include "solve/loss.h"

#include <math.h>

static fm_expansion expand(fm_loss_point at)
{
    const double mean = exp(at.u);
    return (fm_expansion){mean - at.y * at.u, mean - at.y, mean};
}

static double deviance(double y, double value)
{
    return 2 * (y > 0 ? value - y + y * log(y) : value);
}

static double guess(double y)
{
    return log(y + 0.5);
}

static double firth(double y, double share)
{
    return y + share / 2;
}

const fm_loss_type fm_poisson = {
    .name = "poisson",
    .responses = "0 or more",
    .least = 0,
    .most = INFINITY,
    .likelihood = true,
    .expand = expand,
    .deviance = deviance,
    .mean = exp,
    .guess = guess,
    .firth = firth,
};
