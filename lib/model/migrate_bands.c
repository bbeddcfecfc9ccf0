/* A response function of format versions 1 and 2.  Its bands cannot be put in today's form: they
 * come from each unit's change in a lightly smoothed fit when it is left out (HC3), an allowance
 * for bias, and the variance of the mean's part outside the basis. */
#include <math.h>

#include "base/blas.h"
#include "infer/band.h"
#include "model/function/fitted.h"
#include "model/migrate.h"

typedef struct {
    fm_matrix directions; /* the Demmler-Reinsch basis */
    fm_matrix errors;     /* stacked coefficients of those: each unit's change, then the centre's */
    fm_matrix spread, axes;    /* the bias is (z .* spread) axes', for standard normals z */
    fm_matrix levers;          /* how a shift of a unit's curves would move each coefficient */
    fm_matrix whole, expected; /* least squares' covariance, and HC3's mean estimate of it */
    fm_matrix variance;        /* of the mean outside the basis: outputs by points */
} jackknife;

/* What the errors are multiplied by, to be unbiased where variances are equal. */
static double calibration(const jackknife *old, const double *x)
{
    double whole = 0, expected = 0;
    for (size_t p = 0; p < old->whole.cols; p++) {
        whole += x[p] * fm_dot(old->whole.rows, x, fm_col(old->whole, p));
        expected += x[p] * fm_dot(old->whole.rows, x, fm_col(old->expected, p));
    }
    return whole == 0 ? 1 : expected > 1e-8 * whole ? sqrt(whole / expected) : NAN;
}

static double satterthwaite(const jackknife *old, const double *x)
{
    double second = 0, fourth = 0;
    for (size_t unit = 0; unit < old->levers.cols; unit++) {
        const double lever = fm_dot(old->levers.rows, x, fm_col(old->levers, unit));
        second += lever * lever;
        fourth += lever * lever * lever * lever;
    }
    const double most = (double)old->levers.cols - 1;
    return fmax(fourth > 0 ? fmin(second * second / fourth, most) : most, 1);
}

/* The basis's coefficients, in a column for each unit, each direction's bias, and the centre. */
static bool combine(fm_scope *scope, const jackknife *old, const double *x, size_t output,
                    fm_matrix *out)
{
    const size_t size = old->directions.cols, units = old->levers.cols;
    fm_matrix sum;
    if (!fm_zeros(scope, size, units + size + 1, &sum))
        return false;
    for (size_t p = 0; p < old->axes.rows; p++) {
        const fm_matrix own = fm_rows(old->errors, p * old->spread.rows + output * size, size);
        const double along = fm_dot(old->axes.rows, x, fm_col(old->axes, p));
        fm_add(fm_cols(sum, 0, units), x[p], fm_cols(own, 0, units));
        fm_add(fm_cols(sum, units + size, 1), -x[p], fm_cols(own, units, 1));
        for (size_t k = 0; k < size; k++)
            FM_AT(sum, k, units + k) =
                hypot(FM_AT(sum, k, units + k), along * FM_AT(old->spread, output * size + k, p));
    }
    fm_scale(fm_cols(sum, 0, units + size), calibration(old, x));
    return fm_product(scope, "NN", old->directions, sum, out);
}

static bool bound(fm_scope *scope, const fm_function_at *at, const double *x, size_t output,
                  const fm_query *query, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const jackknife *old = at->fit->kept;
    const size_t count = at->values.cols;
    const double carried = fm_dot(old->axes.rows, x, at->fit->intercept);
    fm_matrix errors, known, variance, se, draws = {0};
    double multiple = NAN;
    if (!combine(scratch, old, x, output, &errors) ||
        !fm_interpolate(scratch, fm_rows(old->variance, output, 1), at->own, count, 0, &known) ||
        !fm_clone(scratch, known, &variance) || !fm_zeros(scratch, 1, count, &se) ||
        !fm_zeros(scope, 3, count, out))
        return false;
    fm_scale(variance, carried * carried);
    const fm_error_field field = {at->values, fm_cols(errors, 0, errors.cols - 1), variance.v,
                                  satterthwaite(old, x), old->levers.cols};
    if ((query->simultaneous && !fm_band_draws(scratch, field.errors.cols, query->seed, &draws)) ||
        (fm_finite(errors) && !fm_band(scope, &field, query->level, draws, se.v, &multiple)))
        return false;
    fm_gemm(scope, "TN", 1, fm_cols(errors, errors.cols - 1, 1), at->values, 0,
            fm_rows(*out, 0, 1));
    fm_assign(fm_rows(*out, 1, 1), se);
    fm_add(fm_rows(*out, 2, 1), multiple, se);
    return true;
}

bool fm_migrate_function(fm_scope *scope, fm_archive folder, size_t points, fm_fitted_function *fit)
{
    const size_t columns = fit->coefficients.cols, outputs = fit->outputs;
    jackknife *old = FM_NEW(scope, jackknife, 1);
    fm_matrix outside;
    if (!old || !fm_fetch_finite(scope, folder, "detail", outputs, points, &outside) ||
        !fm_fetch_finite(scope, folder, "detail_variance", outputs, points, &old->variance) ||
        !fm_zeros(scope, columns * outputs, points, &fit->remainder))
        return false;
    for (size_t p = 0; p < columns; p++)
        fm_add(fm_rows(fit->remainder, p * outputs, outputs), fit->intercept[p], outside);
    if (!fm_archive_has(folder, "errors"))
        return true;
    fit->bound = bound;
    fit->kept = old;
    return fm_fetch_finite(scope, folder, "directions", fit->basis.size, FM_ANY,
                           &old->directions) &&
           fm_fetch_finite(scope, folder, "errors", old->directions.cols * outputs * columns,
                           FM_ANY, &old->errors) &&
           fm_fetch_finite(scope, folder, "bias_spread", old->directions.cols * outputs, columns,
                           &old->spread) &&
           fm_fetch_finite(scope, folder, "bias_axes", columns, columns, &old->axes) &&
           fm_fetch_finite(scope, folder, "levers", columns, old->errors.cols - 1, &old->levers) &&
           fm_fetch_finite(scope, folder, "whole", columns, columns, &old->whole) &&
           fm_fetch_finite(scope, folder, "expected", columns, columns, &old->expected);
}
