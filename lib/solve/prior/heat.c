/* By Weyl's law the k-th mode has a frequency proportional to k^(1/dimension), so the modes' order
 * is all that is needed of a basis.  Scale s has the spectrum exp(-(frequency / cutoff_s)^2).  The
 * cutoffs halve, from twice the highest frequency to the lowest. */
#include "solve/prior/heat.h"

#include <math.h>

#include "base/blas.h"
#include "base/sort.h"

size_t fm_heat_centres(size_t modes)
{
    return 2 * modes;
}

/* Two kernels along each direction for every mode below the cutoff, which puts them about 1.6 of
 * their standard deviations apart. */
static size_t kernels_at(fm_matrix modes, size_t dimension, double cutoff)
{
    const size_t wanted = (size_t)ceil(pow(2 * cutoff, (double)dimension) - 1e-9);
    return fm_min(wanted, fm_min(modes.cols, fm_heat_centres(modes.rows)));
}

bool fm_heat_kernels(fm_scope *scope, fm_matrix modes, size_t dimension, fm_heat *out)
{
    const double power = 1 / (double)dimension, finest = 2 * pow((double)modes.rows, power);
    const size_t scales = (size_t)(log2(finest) + 1e-9) + 1;
    size_t *first = out->first = FM_NEW(scope, size_t, scales + 1);
    if (!first)
        return false;
    /* The two finest scales would have nearly the same kernels, so the first has none. */
    for (size_t s = 1; s < scales; s++)
        first[s + 1] = first[s] + kernels_at(modes, dimension, ldexp(finest, -(int)s));
    if (!fm_zeros(scope, modes.rows, scales, &out->spectra) ||
        !fm_zeros(scope, modes.rows, first[scales], &out->kernels) ||
        !fm_zeros(scope, first[scales], first[scales], &out->overlap))
        return false;

    for (size_t s = 0; s < scales; s++) {
        double *spectrum = fm_col(out->spectra, s);
        for (size_t k = 0; k < modes.rows; k++) {
            const double ratio = pow((double)k, power) / ldexp(finest, -(int)s);
            spectrum[k] = ratio < 12 ? exp(-ratio * ratio) : 0; /* subnormal numbers are slow */
        }
        fm_scale(fm_cols(out->spectra, s, 1), 1 / fm_sum(modes.rows, spectrum));

        const size_t count = first[s + 1] - first[s];
        for (size_t a = 0; a < count; a++) {
            const size_t centre = dimension == 1 ? fm_even_index(a, count, modes.cols) : a;
            const fm_matrix kernel = fm_cols(out->kernels, first[s] + a, 1);
            for (size_t k = 0; k < modes.rows; k++)
                kernel.v[k] = sqrt(spectrum[k]) * FM_AT(modes, k, centre);
            const double length = sqrt(fm_inner(kernel, kernel));
            fm_scale(kernel, length > 0 ? 1 / length : 0);
        }
    }
    fm_syrk(scope, FM_TRANSPOSED, 1, out->kernels, 0, out->overlap);
    for (size_t at = 0; at < first[scales] * first[scales]; at++)
        out->overlap.v[at] = fabs(out->overlap.v[at]);
    return true;
}
