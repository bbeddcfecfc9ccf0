/* Confidence bands.  The simultaneous one comes from Gaussian multipliers (Chernozhukov,
 * Chetverikov and Kato, "Gaussian Approximations and Multiplier Bootstrap for Maxima of Sums of
 * High-Dimensional Random Vectors"), which give the level needed at each point; Student's t at that
 * level then allows for the noise in the standard errors. */
#include "solve/curves/sandwich.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

#include "base/blas.h"
#include "base/random.h"

enum { DRAWS = 2000, BLOCK = 256 };

static void fill_normal(fm_random *random, fm_matrix a)
{
    for (size_t at = 0; at < a.rows * a.cols; at++)
        a.v[at] = fm_normal(random);
}

/* Finds the standard errors of a block of points, and raises each draw's largest ratio. */
static bool cover_block(fm_scope *scope, const fm_error_field *field, size_t first, size_t count,
                        fm_matrix multipliers, fm_random *random, double *se, double *largest)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix errors, draws;
    if (!fm_product(scratch, "TN", field->errors, fm_cols(field->values, first, count), &errors) ||
        !fm_product(scratch, "NN", multipliers, errors, &draws))
        return false;
    for (size_t j = 0; j < count; j++) {
        const double variance = field->variance[first + j], own = sqrt(variance);
        se[j] = sqrt(fm_dot(errors.rows, fm_col(errors, j), fm_col(errors, j)) + variance);
        for (size_t d = 0; se[j] > 0 && d < draws.rows; d++) {
            const double ratio =
                fabs(FM_AT(draws, d, j) + (own > 0 ? own * fm_normal(random) : 0)) / se[j];
            largest[d] = ratio > largest[d] ? ratio : largest[d];
        }
    }
    return true;
}

bool fm_band(fm_scope *scope, const fm_error_field *field, double level, bool simultaneous,
             uint64_t seed, double *se, double *multiple)
{
    FM_SCRATCH(scratch, scope);
    const size_t draws = simultaneous ? DRAWS : 0, points = field->values.cols;
    fm_random random = fm_random_start(seed, 0);
    double *largest = FM_NEW(scratch, double, draws), tail = (1 - level) / 2;
    fm_matrix multipliers;
    if (!largest || !fm_zeros(scratch, draws, field->errors.cols, &multipliers))
        return false;
    fill_normal(&random, multipliers);
    for (size_t first = 0; first < points; first += BLOCK)
        if (!cover_block(scope, field, first, fm_min(points - first, BLOCK), multipliers, &random,
                         se + first, largest))
            return false;
    if (simultaneous) {
        const size_t *order = fm_order_numbers(scratch, largest, draws);
        if (!order)
            return false;
        /* Beyond the reach of the draws, Bonferroni's bound takes over. */
        const size_t rank = (size_t)ceil(level * (DRAWS + 1));
        const double bound = tail / (double)points;
        tail = rank > DRAWS
                   ? bound
                   : fmax(fmin(erfc(largest[order[rank - 1]] * M_SQRT1_2) / 2, tail), bound);
    }
    *multiple = gsl_cdf_tdist_Qinv(tail, field->freedom);
    return true;
}
