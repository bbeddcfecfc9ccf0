/* A unit's column is the change in the coefficients when it is left out, which makes the
 * covariance MacKinnon and White's HC3. */
#include "infer/sandwich.h"

#include <math.h>

#include "base/blas.h"
#include "base/random.h"
#include "solve/grid/gappy.h"
#include "solve/grid/jackknife.h"

enum { ROOM = 1 << 22, LEAST_COLUMNS = 200, MOST_COLUMNS = 2000 };

#define FEW_GAPS 0.98   /* the fill above which the Kronecker system stands in for the true one */
#define THIN 25         /* units at a point, for each covariate */
#define AFFORDABLE 3e10 /* multiplications */
#define JACKKNIFE 3e9   /* fewer for the jackknife, whose memory grows with them */

static double sign_of(size_t unit)
{
    fm_random random = fm_random_start(0, unit);
    return fm_sign(&random);
}

static bool exact_errors(fm_scope *scope, const fm_regression *regression,
                         const fm_partition *units, const double *lambda, fm_matrix errors)
{
    FM_SCRATCH(scratch, scope);
    const fm_jackknife *jackknife = fm_jackknife_from(scratch, regression, units);
    fm_matrix changes;
    fm_left_out unused;
    if (!jackknife || !fm_zeros(scratch, errors.rows, units->count, &changes) ||
        !fm_jackknife_run(scratch, jackknife, lambda, changes, &unused))
        return false;
    fm_fill(errors, 0);
    for (size_t unit = 0; unit < units->count; unit++)
        fm_axpy(errors.rows, sign_of(unit), fm_col(changes, unit),
                fm_col(errors, unit % errors.cols));
    return true;
}

static void add_unit(const fm_partition *units, size_t unit, fm_matrix residuals, fm_matrix x,
                     fm_matrix sum)
{
    const double sign = sign_of(unit);
    for (size_t member = 0; member < fm_part_size(units, unit); member++) {
        const size_t i = fm_part(units, unit)[member];
        for (size_t p = 0; p < x.rows; p++)
            fm_axpy(sum.rows, sign * FM_AT(x, p, i), fm_col(residuals, i), fm_col(sum, p));
    }
}

/* The sums of residual_i x_i' over each column's units, with leverage undone. */
static bool find_gradients(fm_scope *scope, const fm_regression *regression, fm_matrix residuals,
                           const fm_partition *units, fm_matrix gradients)
{
    enum { AT_ONCE = 16 };
    FM_SCRATCH(scratch, scope);
    const fm_matrix t = regression->frame.t;
    fm_matrix x, room;
    if (!fm_clone(scratch, regression->rooted, &x) ||
        !fm_undo_leverage(scope, regression, units, 1, x) ||
        !fm_zeros(scratch, residuals.rows * x.rows, AT_ONCE, &room))
        return false;
    for (size_t first = 0; first < gradients.cols; first += AT_ONCE) {
        const fm_matrix sums = fm_cols(room, 0, fm_min(gradients.cols - first, AT_ONCE));
        fm_fill(sums, 0);
        for (size_t column = 0; column < sums.cols; column++)
            for (size_t unit = first + column; unit < units->count; unit += gradients.cols)
                add_unit(units, unit, residuals, x,
                         fm_recut(fm_cols(sums, column, 1), residuals.rows));
        fm_gemm(scope, "TN", 1, t, fm_recut(sums, t.rows), 0,
                fm_recut(fm_cols(gradients, first, sums.cols), t.cols));
    }
    return true;
}

/* Turns gradients into errors. */
static bool split_errors(fm_scope *scope, const fm_regression *regression, const double *lambda,
                         fm_matrix errors)
{
    FM_SCRATCH(scratch, scope);
    fm_kronecker system;
    if (!fm_kronecker_from(scratch, &regression->frame, regression->moment,
                           regression->curves->outputs, &system))
        return false;
    fm_kronecker_set(&system, lambda);
    for (size_t column = 0; column < errors.cols; column++) {
        const fm_matrix own = fm_recut(fm_cols(errors, column, 1), system.work.rows);
        fm_kronecker_solve(scope, &system, own, own);
    }
    return true;
}

/* Whether some point is seen by few units for each covariate. */
static bool has_thin_point(const fm_regression *regression, const fm_partition *units)
{
    const fm_curves *curves = regression->curves;
    const double rows = THIN * (double)(regression->x.rows * curves->count) / (double)units->count;
    bool thin = false;
    for (size_t at = 0; at < curves->mass.rows * curves->mass.cols; at++)
        thin |= curves->mass.v[at] * curves->mass.v[at] < rows * curves->mass_squared.v[at];
    return thin;
}

/* The gradients allow for the leverage of the covariates, but only the jackknife for that of a thin
 * point. */
static bool solve_errors(fm_scope *scope, const fm_regression *regression,
                         const fm_partition *units, const double *lambda, fm_matrix errors)
{
    const bool gaps = regression->curves->fill < FEW_GAPS;
    if (gaps && has_thin_point(regression, units) &&
        fm_jackknife_cost(regression, units) < JACKKNIFE)
        return exact_errors(scope, regression, units, lambda, errors);
    if (gaps && fm_gappy_cost(regression, errors.cols) < AFFORDABLE)
        return fm_gappy_solve(scope, regression, lambda, errors);
    return split_errors(scope, regression, lambda, errors);
}

static bool weigh_design(fm_scope *scope, const fm_regression *regression,
                         const fm_partition *units, size_t columns, fm_sandwich *out)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix moved;
    if (!fm_zeros(scope, regression->x.rows, columns, &out->levers) ||
        !fm_regression_precision(scope, regression, &out->whole) ||
        !fm_product(scratch, "NN", out->whole, regression->rooted, &moved))
        return false;
    for (size_t unit = 0; unit < units->count; unit++)
        for (size_t member = 0; member < fm_part_size(units, unit); member++) {
            const size_t i = fm_part(units, unit)[member];
            fm_axpy(moved.rows, sign_of(unit) * sqrt(regression->curves->weight[i]),
                    fm_col(moved, i), fm_col(out->levers, unit % columns));
        }
    return fm_undo_leverage(scope, regression, units, 0.5, moved) &&
           fm_product(scope, "NT", moved, moved, &out->expected);
}

bool fm_sandwich_from(fm_scope *scope, const fm_regression *regression, const fm_filled *filled,
                      const fm_partition *units, const size_t *term, const double *lambda,
                      fm_sandwich *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t size = regression->frame.t.cols * regression->curves->outputs * regression->x.rows;
    const size_t most = fm_min(fm_max(ROOM / size, LEAST_COLUMNS), MOST_COLUMNS);
    const size_t columns = fm_min(units->count, most);
    double *lighter = FM_COPY(scratch, double, lambda, regression->x.rows);
    out->directions = regression->frame.t;
    if (!lighter || !fm_zeros(scope, size, columns + 1, &out->errors))
        return false;
    const fm_matrix errors = fm_cols(out->errors, 0, columns),
                    removed = fm_cols(out->errors, columns, 1);
    if (!find_gradients(scope, regression, filled->residuals, units, errors) ||
        !fm_find_oversmoothing(scope, regression, filled, errors, term, lighter, removed,
                               &out->bias))
        return false;
    return solve_errors(scope, regression, units, lighter, errors) &&
           weigh_design(scope, regression, units, columns, out);
}

size_t fm_sandwich_sources(const fm_sandwich *sandwich)
{
    return sandwich->levers.cols + sandwich->directions.cols;
}

/* What the errors of x' coefficients are multiplied by, to be unbiased where variances are equal.
 */
static double calibration(const fm_sandwich *sandwich, const double *x)
{
    double whole = 0, expected = 0;
    for (size_t p = 0; p < sandwich->whole.cols; p++) {
        whole += x[p] * fm_dot(sandwich->whole.rows, x, fm_col(sandwich->whole, p));
        expected += x[p] * fm_dot(sandwich->whole.rows, x, fm_col(sandwich->expected, p));
    }
    return whole == 0 ? 1 : expected > 1e-8 * whole ? sqrt(whole / expected) : NAN;
}

bool fm_sandwich_combine(fm_scope *scope, const fm_sandwich *sandwich, const double *x,
                         size_t output, fm_matrix *out, fm_matrix *removed)
{
    FM_SCRATCH(scratch, scope);
    const fm_usual_bias *bias = &sandwich->bias;
    const size_t size = sandwich->directions.cols, units = sandwich->levers.cols;
    fm_matrix errors, along;
    if (!fm_zeros(scratch, size, units + 1, &errors) ||
        !fm_zeros(scratch, bias->axes.cols, 1, &along) ||
        !fm_zeros(scope, sandwich->directions.rows, units + size, out))
        return false;
    for (size_t p = 0; p < bias->axes.rows; p++) {
        fm_add(errors, x[p],
               fm_rows(sandwich->errors, p * bias->spread.rows + output * size, size));
        along.v[p] = fm_dot(bias->axes.rows, x, fm_col(bias->axes, p));
    }
    fm_gemm(scope, "NN", 1, sandwich->directions, fm_cols(errors, 0, units), 0,
            fm_cols(*out, 0, units));
    for (size_t k = 0; k < size; k++) {
        double variance = 0;
        for (size_t a = 0; a < along.rows; a++) {
            const double own = along.v[a] * FM_AT(bias->spread, output * size + k, a);
            variance += own * own;
        }
        fm_add(fm_cols(*out, units + k, 1), sqrt(variance), fm_cols(sandwich->directions, k, 1));
    }
    fm_scale(*out, calibration(sandwich, x));
    return fm_product(scope, "NN", sandwich->directions, fm_cols(errors, units, 1), removed);
}

double fm_sandwich_freedom(const fm_sandwich *sandwich, const double *x)
{
    double second = 0, fourth = 0;
    for (size_t column = 0; column < sandwich->levers.cols; column++) {
        const double lever = fm_dot(sandwich->levers.rows, x, fm_col(sandwich->levers, column));
        second += lever * lever;
        fourth += lever * lever * lever * lever;
    }
    const double most = (double)sandwich->levers.cols - 1;
    return fmax(fourth > 0 ? fmin(second * second / fourth, most) : most, 1);
}
