#include "infer/moderate.h"

#include <math.h>

#include "base/scope.h"

#define FURTHEST 1.5 /* standard deviations */

/* With fewer degrees of freedom a variance's logarithm is skewed, and only part of the gain is
 * taken. */
#define ENOUGH_DF 20

double fm_moderate(size_t count, double *ratio, double df, double residual_df, double independent)
{
    /* Under equal variances a log ratio has this variance, and the mean -noise / 2. */
    const double noise = 2 / df - 2 / residual_df;
    double used = 0, mean = 0, spread = 0;
    for (size_t j = 0; j < count; j++) {
        const bool sound = noise > 0 && ratio[j] > 1e-6 && ratio[j] < 1e6;
        ratio[j] = sound ? log(ratio[j]) + noise / 2 : NAN;
        mean += sound ? ratio[j] : 0;
        used += sound;
    }
    if (used == 0)
        return df;
    mean /= used;
    for (size_t j = 0; j < count; j++)
        spread += isnan(ratio[j]) ? 0 : (ratio[j] - mean) * (ratio[j] - mean) / used;

    /* The mean's share of the noise.  It is kept only beyond twice its own, as by Akaike's rule. */
    const double share = 1 / fmax(independent, 1), limit = FURTHEST * sqrt(noise);
    const double within = fmin(noise * (1 - share) / spread, 1);
    const double overall = fmin(2 * noise * share / (mean * mean), 1);
    for (size_t j = 0; j < count; j++) {
        const double move = within * (ratio[j] - mean) + overall * (mean - noise / 2);
        ratio[j] = isnan(move) ? NAN : exp(-fm_clamp(move, -limit, limit));
    }
    const double removed = within * (1 - share) + overall * share;
    return 2 / (2 / df - fm_clamp(df / ENOUGH_DF, 0.5, 1) * removed * noise);
}
