/* The mean's part outside the basis is signal plus noise.  The noise follows from how the subjects
 * vary outside the basis, the signal's variance is what is left over, and each point keeps the
 * share signal / (signal + noise), as in James and Stein's estimator. */
#include "solve/grid/mean.h"

#include <math.h>

#include "base/blas.h"

bool fm_find_intercept(fm_scope *scope, const fm_regression *regression, double *intercept,
                       bool *found)
{
    FM_SCRATCH(scratch, scope);
    const fm_curves *curves = regression->curves;
    fm_matrix ones, fit;
    if (!fm_zeros(scratch, 1, curves->count, &ones))
        return false;
    for (size_t i = 0; i < curves->count; i++)
        ones.v[i] = sqrt(curves->weight[i]);
    if (!fm_residualise(scratch, regression, ones, &fit))
        return false;
    *found = fm_inner(ones, ones) < 1e-20;
    for (size_t p = 0; *found && p < fit.cols; p++)
        intercept[p] = fabs(fit.v[p] - round(fit.v[p])) < 1e-12 ? round(fit.v[p]) : fit.v[p];
    return true;
}

/* A point with gaps is the mean of other subjects than the rest: takes their fitted mean from it.
 */
static bool adjust_for_gaps(fm_scope *scope, const fm_regression *regression, fm_matrix pilot,
                            const fm_mean_function *mean)
{
    FM_SCRATCH(scratch, scope);
    const fm_curves *curves = regression->curves;
    fm_matrix field, sums;
    if (!fm_regression_field(scratch, regression, pilot, &field) ||
        !fm_curves_weigh(scratch, curves, field, regression->x, &sums))
        return false;
    for (size_t j = 0; j < sums.cols; j++)
        for (size_t row = 0; row < sums.rows; row++) {
            const size_t p = row / curves->outputs, l = row % curves->outputs;
            if (FM_AT(curves->mass, l, j) > 0)
                FM_AT(mean->outside, l, j) -=
                    mean->intercept[p] * FM_AT(sums, row, j) / FM_AT(curves->mass, l, j);
        }
    return true;
}

static bool project_out(fm_scope *scope, const fm_regression *regression, fm_matrix outside)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix b;
    if (!fm_regression_project(scratch, regression, outside, &b))
        return false;
    fm_gemm(scope, "TN", -1, fm_recut(b, regression->gram.rows), regression->curves->values, 1,
            outside);
    return true;
}

/* The variance of a point's mean, for values of variance 1. */
static double spread(const fm_curves *curves, size_t at)
{
    const double mass = curves->mass.v[at];
    return mass > 0 ? curves->mass_squared.v[at] / (mass * mass) : 0;
}

/* Shrinks the part of the mean that lies outside the basis, given the residual loss in all and
 * there.  The rows of one unit may share their noise, so they count as one. */
static void shrink(const fm_regression *regression, size_t units, double loss, double outside,
                   const fm_mean_function *mean)
{
    const fm_curves *curves = regression->curves;
    const size_t count = curves->mass.rows * curves->mass.cols;
    double *rest = mean->outside.v, mass = 0, energy = 0, mean_spread = 0, seen = 0;
    for (size_t at = 0; at < count; at++) {
        mass += curves->mass.v[at];
        energy += curves->mass.v[at] * rest[at] * rest[at];
        mean_spread += curves->mass.v[at] * spread(curves, at);
        seen += curves->mass.v[at] > 0;
    }
    mean_spread /= mass;
    const double grid_spread = fm_dot(curves->count, curves->weight, curves->weight);
    const double rows_in_unit = (double)curves->count / (double)units;
    const double noise = fmax(mean_spread * loss - grid_spread * (loss - outside), 0) *
                         rows_in_unit / fmax(1 - mean_spread * rows_in_unit, 0.1);
    const double df = seen - (double)(curves->outputs * regression->dr.t.cols);
    const double signal = df > 0 ? fmax(energy - noise * (1 + sqrt(2 / df)), 0) : 0;
    for (size_t at = 0; at < count; at++) {
        const double own = noise * spread(curves, at) / mean_spread;
        const double share = signal > 0 && curves->mass.v[at] > 0 ? signal / (signal + own) : 0;
        rest[at] *= share;
    }
}

static bool find_outside(fm_scope *scope, const fm_regression *regression, size_t units,
                         fm_mean_function *mean, fm_filled *filled)
{
    FM_SCRATCH(scratch, scope);
    const fm_curves *curves = regression->curves;
    fm_matrix pilot;
    double outside;
    for (size_t at = 0; at < curves->mass.rows * curves->mass.cols; at++)
        mean->outside.v[at] = curves->reference.v[at] - mean->level[at % curves->outputs];
    if (!fm_regression_pilot(scratch, regression, &pilot) ||
        (!fm_curves_complete(curves) && !adjust_for_gaps(scope, regression, pilot, mean)) ||
        !project_out(scope, regression, mean->outside) ||
        !fm_regression_fill(scope, regression, pilot, filled) ||
        !fm_filled_outside(scope, regression, filled, NULL, &outside))
        return false;
    shrink(regression, units, filled->loss, outside, mean);
    return true;
}

bool fm_mean_take(fm_scope *scope, const fm_regression *regression, size_t units, bool wanted,
                  fm_curves *curves, fm_mean_function *out, fm_filled *filled)
{
    FM_SCRATCH(scratch, scope);
    FM_SCRATCH(first, scope);
    const size_t outputs = curves->outputs, points = curves->values.cols;
    fm_matrix reference, pilot;
    *out = (fm_mean_function){.intercept = FM_NEW(scope, double, regression->x.rows),
                              .level = FM_NEW(scope, double, outputs)};
    if (!out->intercept || !out->level || !fm_zeros(scope, outputs, points, &out->outside) ||
        (wanted && !fm_find_intercept(scope, regression, out->intercept, &wanted)) ||
        (wanted && !fm_curves_centre(scope, curves)))
        return false;
    for (size_t l = 0; wanted && l < outputs; l++)
        out->level[l] = fm_curves_level(curves, l);

    const bool detailed = wanted && units > 1 && fm_curves_share_points(curves);
    if ((detailed && !find_outside(first, regression, units, out, filled)) ||
        !fm_clone(scratch, out->outside, &reference))
        return false;
    for (size_t j = 0; j < points; j++)
        fm_axpy(outputs, 1, out->level, fm_col(reference, j));
    if (!fm_curves_refer(scope, curves, reference))
        return false;
    if (detailed && fm_curves_complete(curves)) {
        fm_adopt(scope, first);
        return fm_filled_move(scope, regression, filled);
    }
    fm_scope_release(first);
    return fm_regression_pilot(scratch, regression, &pilot) &&
           fm_regression_fill(scope, regression, pilot, filled);
}
