/* The Matern correlation is a mixture of Gaussians: with q = (d / rho)^2, it is the mean of
 * exp(-q / 2w) where w has the gamma distribution of shape nu and mean 1.  The trapezoid rule in
 * log w converges geometrically, and gives every derivative in q as well.  So a table holds Taylor
 * polynomials about points that the leading bits of q select, and no Bessel function is called. */
#include "basis/kernel.h"

#include <math.h>
#include <string.h>

enum {
    TERMS = 9,
    CELL_BITS = 4, /* 16 cells to each power of 2 */
    SHIFT = 52 - CELL_BITS,
    LEAST_EXPONENT = -32,
    FIRST_CELL = (1023 + LEAST_EXPONENT) << CELL_BITS,
    CELLS = 48 << CELL_BITS,
    MAX_GAUSSIANS = 512
};

#define NEGLIGIBLE 42.0 /* exp(-42) is 6e-19 */

struct fm_kernel {
    double rho;
    size_t gaussians;
    double weight[MAX_GAUSSIANS], rate[MAX_GAUSSIANS]; /* the rates ascend */
    double taylor[CELLS][TERMS];
};

static double log_density(double nu, double log_w)
{
    return nu * (log_w - expm1(log_w));
}

static void set_mixture(fm_kernel *kernel, double nu)
{
    const double step = 0.6 / sqrt(nu + 7), narrowest = -80;
    double place = 0, total = 0, weight;
    while (log_density(nu, place * step) > -NEGLIGIBLE)
        place++;
    do {
        weight = exp(log_density(nu, --place * step));
        total += kernel->weight[kernel->gaussians] = weight;
        kernel->rate[kernel->gaussians++] = exp(-place * step) / 2;
    } while (weight > exp(-NEGLIGIBLE) && place * step > narrowest &&
             kernel->gaussians < MAX_GAUSSIANS);
    /* Narrower Gaussians count only at d = 0, and their weights fall geometrically. */
    total += weight / expm1(nu * step);
    for (size_t g = 0; g < kernel->gaussians; g++)
        kernel->weight[g] /= total;
}

/* The Taylor coefficients at q. */
static void expand(const fm_kernel *kernel, double q, size_t terms, double *taylor)
{
    for (size_t g = 0; g < kernel->gaussians && q * kernel->rate[g] < NEGLIGIBLE; g++) {
        double derivative = kernel->weight[g] * exp(-q * kernel->rate[g]);
        for (size_t k = 0; k < terms; k++) {
            taylor[k] += derivative;
            derivative *= -kernel->rate[g];
        }
    }
    double factorial = 1;
    for (size_t k = 2; k < terms; k++)
        taylor[k] /= factorial *= (double)k;
}

static inline double middle_of(uint64_t cell)
{
    const uint64_t bits = (2 * (cell + FIRST_CELL) + 1) << (SHIFT - 1);
    double q;
    memcpy(&q, &bits, sizeof q);
    return q;
}

const fm_kernel *fm_kernel_make(fm_scope *scope, double nu, double rho)
{
    fm_kernel *kernel = FM_NEW(scope, fm_kernel, 1);
    if (!kernel)
        return NULL;
    kernel->rho = rho;
    set_mixture(kernel,
                fm_clamp(nu, 1e-12, 1e12)); /* white noise and the Gaussian, to ten digits */
    for (size_t cell = 0; cell < CELLS; cell++)
        expand(kernel, middle_of(cell), TERMS, kernel->taylor[cell]);
    return kernel;
}

static inline double correlation(const fm_kernel *kernel, double q)
{
    uint64_t bits;
    memcpy(&bits, &q, sizeof bits);
    const uint64_t cell = (bits >> SHIFT) - FIRST_CELL;
    if (cell >= CELLS) {
        double value = q == 0;
        if (q > 0)
            expand(kernel, q, 1, &value);
        return value;
    }
    const double *c = kernel->taylor[cell], h = q - middle_of(cell), h2 = h * h, h4 = h2 * h2;
    return c[0] + (h * c[1] + h2 * (c[2] + h * c[3]) +
                   h4 * (c[4] + h * c[5] + h2 * (c[6] + h * c[7]) + h4 * c[8]));
}

FM_VECTORISED void fm_kernel_fill(const fm_kernel *kernel, fm_matrix centres, fm_matrix points,
                                  fm_matrix out)
{
    const double per_rho = 1 / kernel->rho;
    for (size_t j = 0; j < points.cols; j++) {
        double *restrict q = fm_col(out, j);
        memset(q, 0, centres.rows * sizeof *q);
        for (size_t axis = 0; axis < points.rows; axis++) {
            const double *centre = fm_col(centres, axis), x = FM_AT(points, axis, j);
            for (size_t i = 0; i < centres.rows; i++) {
                const double gap = (centre[i] - x) * per_rho;
                q[i] += gap * gap;
            }
        }
        for (size_t i = 0; i < centres.rows; i++)
            q[i] = correlation(kernel, q[i]);
    }
}
