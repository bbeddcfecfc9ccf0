/* Confidence bands.  The simultaneous one comes from Gaussian multipliers (Chernozhukov,
 * Chetverikov and Kato, "Gaussian Approximations and Multiplier Bootstrap for Maxima of Sums of
 * High-Dimensional Random Vectors"), which give the level needed at each point; Student's t at that
 * level then allows for the noise in the standard errors. */
#include "infer/band.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

#include "base/blas.h"
#include "base/random.h"
#include "base/sort.h"

enum { DRAWS = 2000, BLOCK = 256 };

static double tail_multiple(double tail, double df)
{
    return df > 1e6 ? gsl_cdf_ugaussian_Qinv(tail) : gsl_cdf_tdist_Qinv(tail, df);
}

double fm_interval_multiple(double level, double df)
{
    return tail_multiple((1 - level) / 2, df);
}

bool fm_band_draws(fm_scope *scope, size_t columns, uint64_t seed, fm_matrix *out)
{
    fm_random random = fm_random_start(seed, 0);
    if (!fm_zeros(scope, DRAWS, columns, out))
        return false;
    fm_normals(&random, DRAWS * columns, out->v);
    return true;
}

/* Raises each draw's largest ratio of error to standard error.  A point's own errors are `own`
 * times the normals `spare`. */
static void raise_maxima(size_t draws, const double *error, const double *spare, double own,
                         double se, double *largest)
{
    for (size_t d = 0; d < draws; d++) {
        const double ratio = fabs(error[d] + own * spare[d]) / se;
        largest[d] = ratio > largest[d] ? ratio : largest[d];
    }
}

/* What the points add up to. */
typedef struct {
    double *largest;        /* for each draw */
    double lumpiness, seen; /* the sum of sum(e^4) / sum(e^2)^2 over the units' e, and its terms */
} tally;

static void weigh_units(size_t units, const double *error, tally *sum)
{
    const double second = fm_dot(units, error, error);
    for (size_t i = 0; second > 0 && i < units; i++) {
        const double share = error[i] * error[i] / second;
        sum->lumpiness += share * share;
    }
    sum->seen += second > 0;
}

static bool cover_block(fm_scope *scope, const fm_error_field *field, size_t first, size_t count,
                        fm_matrix draws, double *se, tally *sum)
{
    FM_SCRATCH(scratch, scope);
    double *spare = FM_NEW(scratch, double, draws.rows);
    fm_random random = fm_random_start(1, first);
    fm_matrix errors, drawn;
    if (!spare ||
        !fm_product(scratch, "TN", field->errors, fm_cols(field->values, first, count), &errors) ||
        !fm_product(scratch, "NN", draws, errors, &drawn))
        return false;
    for (size_t j = 0; j < count; j++) {
        const double variance = field->variance ? field->variance[first + j] : 0;
        se[j] = sqrt(fm_dot(errors.rows, fm_col(errors, j), fm_col(errors, j)) + variance);
        if (!draws.rows || !(se[j] > 0))
            continue;
        if (variance > 0)
            fm_normals(&random, draws.rows, spare);
        raise_maxima(draws.rows, fm_col(drawn, j), spare, sqrt(variance), se[j], sum->largest);
        weigh_units(field->units, fm_col(errors, j), sum);
    }
    return true;
}

bool fm_band(fm_scope *scope, const fm_error_field *field, double level, fm_matrix draws,
             double *se, double *multiple)
{
    FM_SCRATCH(scratch, scope);
    const size_t points = field->values.cols;
    tally sum = {.largest = FM_NEW(scratch, double, draws.rows)};
    for (size_t first = 0; sum.largest && first < points; first += BLOCK)
        if (!cover_block(scope, field, first, fm_min(points - first, BLOCK), draws, se + first,
                         &sum))
            return false;
    const size_t *order = sum.largest ? fm_order_numbers(scratch, sum.largest, draws.rows) : NULL;
    if (!order)
        return false;
    double tail = (1 - level) / 2, df = field->df;
    if (draws.rows) {
        /* Beyond the reach of the draws, Bonferroni's bound takes over. */
        const size_t rank = (size_t)ceil(level * (double)(draws.rows + 1));
        const double drawn =
            rank > draws.rows ? 0 : erfc(sum.largest[order[rank - 1]] * M_SQRT1_2) / 2;
        tail = fmax(fmin(drawn, tail), tail / (double)points);
    }
    /* So far out, it matters if few units carry each point, as on sparse curves or with unequal
     * variances.  For n equal normal errors the mean lumpiness is 3 / (n + 2). */
    if (sum.seen > 0)
        df = fmin(df, 3 * sum.seen / sum.lumpiness - 2);
    *multiple = tail_multiple(tail, df);
    return true;
}
