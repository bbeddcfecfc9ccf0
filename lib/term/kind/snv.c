/* snv(nir()): each curve less its mean, over its standard deviation (Barnes, Dhanoa and Lister,
 * "Standard Normal Variate Transformation and De-Trending of Near-Infrared Diffuse Reflectance
 * Spectra").  Both are taken over the points that the curve has. */
#include <math.h>

#include "term/term.h"

/* A spread below this share of the mean is rounding error. */
#define FLAT 1e-13

static bool standardise(fm_scope *scope, const void *context, fm_matrix values)
{
    (void)context;
    for (size_t l = 0; l < values.rows; l++) {
        double count = 0, sum = 0, squares = 0;
        for (size_t j = 0; j < values.cols; j++)
            if (!isnan(FM_AT(values, l, j))) {
                count++;
                sum += FM_AT(values, l, j);
            }
        if (count == 0)
            continue;
        const double mean = sum / count;
        for (size_t j = 0; j < values.cols; j++)
            if (!isnan(FM_AT(values, l, j) -= mean))
                squares += FM_AT(values, l, j) * FM_AT(values, l, j);
        const double deviation = sqrt(squares / (count - 1));
        if (!(deviation > FLAT * fabs(mean)))
            return fm_fail(scope, "the curve is flat, so it has no spread to divide by");
        fm_scale(fm_rows(values, l, 1), 1 / deviation);
    }
    return true;
}

static bool apply(fm_scope *scope, const fm_call *call, const void *learnt, fm_value *out)
{
    (void)learnt;
    return fm_change_curves(scope, call, standardise, NULL, out);
}

const fm_term_kind fm_snv_terms[] = {{"snv",
                                      "one function, such as x()",
                                      {{"x", FM_OF_CURVES, false}},
                                      FM_OF_CURVES,
                                      .apply = apply,
                                      .standardises = true},
                                     {0}};
