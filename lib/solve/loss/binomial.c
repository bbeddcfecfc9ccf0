/* The logistic loss, log(1 + e^u) - y u. */
#include "solve/loss.h"

#include <math.h>

/* Works from the side that u points to, so that nothing cancels however large it is. */
static fm_expansion expand(fm_loss_point at)
{
    const double odds = exp(-fabs(at.u)), unlikely = odds / (1 + odds);
    const double against = at.u > 0 ? 1 - at.y : at.y;
    return (fm_expansion){log1p(odds) + against * fabs(at.u),
                          at.u > 0 ? against - unlikely : unlikely - against,
                          unlikely * (1 - unlikely)};
}

static double deviance(double y, double value)
{
    return 2 * (y > 0 && y < 1 ? value + y * log(y) + (1 - y) * log1p(-y) : value);
}

static double mean(double u)
{
    return 1 / (1 + exp(-u));
}

static double guess(double y)
{
    return 4 * y - 2;
}

static double firth(double y, double share)
{
    return (y + share / 2) / (1 + share);
}

const fm_loss_type fm_binomial = {
    .name = "binomial",
    .responses = "from 0 to 1",
    .least = 0,
    .most = 1,
    .likelihood = true,
    .expand = expand,
    .deviance = deviance,
    .mean = mean,
    .guess = guess,
    .firth = firth,
};
