#include "solve/grid/regression.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"

bool fm_regression_on(fm_scope *scope, fm_regression *regression, fm_matrix x)
{
    regression->x = x;
    if (!fm_clone(scope, x, &regression->rooted))
        return false;
    fm_weigh_cols(regression->rooted, regression->curves->weight);
    return fm_product(scope, "NT", regression->rooted, regression->rooted, &regression->moment);
}

bool fm_regression_field(fm_scope *scope, const fm_regression *regression, fm_matrix coefficients,
                         fm_matrix *out)
{
    const fm_matrix values = regression->curves->values;
    return fm_product(scope, "TN", fm_recut(coefficients, values.rows), values, out);
}

/* The sum of w_i scores_i x_i'. */
static bool cross_products(fm_scope *scope, const fm_regression *regression, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix weighted;
    if (!fm_clone(scratch, regression->rooted, &weighted))
        return false;
    fm_weigh_cols(weighted, regression->curves->weight);
    return fm_product(scope, "NT", regression->curves->scores, weighted, out);
}

/* The same sum for the fitted curves: the loss's half of the system's matrix, times b. */
static bool fitted_products(fm_scope *scope, const fm_regression *regression, fm_matrix b,
                            fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_curves *curves = regression->curves;
    fm_matrix half, sums;
    if (fm_curves_complete(curves)
            ? !fm_product(scratch, "NN", b, regression->moment, &half) ||
                  !fm_product(scope, "NN", regression->gram, fm_recut(half, curves->values.rows),
                              out)
            : !fm_regression_field(scratch, regression, b, &half) ||
                  !fm_curves_weigh(scratch, curves, half, regression->x, &sums) ||
                  !fm_product(scope, "NT", curves->values, sums, out))
        return false;
    *out = fm_recut(*out, b.rows);
    return true;
}

bool fm_regression_loss(fm_scope *scope, const fm_regression *regression, fm_matrix coefficients,
                        double *out)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix cross, fitted;
    if (!cross_products(scratch, regression, &cross) ||
        !fitted_products(scratch, regression, coefficients, &fitted))
        return false;
    fm_add(fitted, -2, cross);
    *out = fmax(regression->curves->squares + fm_inner(fitted, coefficients), 0);
    return true;
}

bool fm_regression_project(fm_scope *scope, const fm_regression *regression, fm_matrix field,
                           fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_curves *curves = regression->curves;
    fm_matrix weighted, scores, c;
    if (!fm_clone(scratch, field, &weighted))
        return false;
    for (size_t j = 0; j < field.cols; j++)
        fm_scale(fm_cols(weighted, j, 1),
                 fm_sum(curves->outputs, fm_col(curves->mass, j)) / (double)curves->outputs);
    return fm_product(scratch, "NT", curves->values, weighted, &scores) &&
           fm_dr_enter(scratch, &regression->dr, fm_recut(scores, curves->scores.rows), &c) &&
           fm_dr_leave(scope, &regression->dr, c, out);
}

/* A row of ones below x, with no coefficient, gets the change in the sums from fm_curves_weigh. */
bool fm_regression_add(fm_scope *scope, const fm_regression *regression, fm_matrix coefficients,
                       fm_curves *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_curves *curves = regression->curves;
    const size_t columns = regression->x.rows, outputs = curves->outputs;
    fm_matrix minus, field, x, sums;
    *out = *curves;
    if (!fm_clone(scope, curves->scores, &out->scores) ||
        !fm_clone(scope, curves->sum, &out->sum) ||
        !fm_clone(scope, curves->reference, &out->reference) ||
        !fm_zeros(scratch, coefficients.rows, columns + 1, &minus) ||
        !fm_zeros(scratch, columns + 1, curves->count, &x))
        return false;
    fm_add(fm_cols(minus, 0, columns), -1, coefficients);
    fm_fill(x, 1);
    fm_assign(fm_rows(x, 0, columns), regression->x);
    if (!fm_regression_loss(scope, regression, fm_cols(minus, 0, columns), &out->squares) ||
        !fm_regression_field(scratch, regression, minus, &field) ||
        !fm_curves_subtract(scope, curves, field, x, out->scores) ||
        !fm_curves_weigh(scratch, curves, field, x, &sums))
        return false;
    fm_add(out->sum, -1, fm_rows(sums, columns * outputs, outputs));
    return true;
}

/* The system's matrix times c, in Demmler-Reinsch coordinates. */
static bool apply(fm_scope *scope, const fm_regression *regression, const double *lambda,
                  fm_matrix c, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_dr_basis *dr = &regression->dr;
    fm_matrix b, fitted;
    if (!fm_dr_leave(scratch, dr, c, &b) || !fitted_products(scratch, regression, b, &fitted) ||
        !fm_dr_enter(scope, dr, fitted, out))
        return false;
    for (size_t p = 0; p < c.cols; p++)
        for (size_t row = 0; row < c.rows; row++)
            FM_AT(*out, row, p) += lambda[p] * dr->roughness[row % dr->t.cols] * FM_AT(c, row, p);
    return true;
}

/* Conjugate gradients, preconditioned by the Kronecker system.  `residual` is the right-hand side
 * at first, and c is zero. */
static bool iterate(fm_scope *scope, const fm_regression *regression, const fm_kronecker *near,
                    const double *lambda, fm_matrix residual, fm_matrix c)
{
    const double tolerance = 1e-10;
    fm_matrix direction, descent, image;
    if (!fm_clone(scope, c, &direction) || !fm_clone(scope, c, &descent))
        return false;
    double first = 0, last = INFINITY;
    for (size_t step = 0; step < 1000 + 20 * c.rows * c.cols; step++) {
        FM_SCRATCH(scratch, scope);
        fm_kronecker_solve(scope, near, residual, descent);
        const double size = fm_inner(residual, descent);
        first = fmax(first, size);
        if (size <= tolerance * tolerance * first)
            return true;
        fm_scale(direction, size / last);
        fm_add(direction, 1, descent);
        if (!apply(scratch, regression, lambda, direction, &image))
            return false;
        const double length = size / fm_inner(direction, image);
        if (!(length > 0))
            break;
        fm_add(c, length, direction);
        fm_add(residual, -length, image);
        last = size;
    }
    return fm_no_fit(scope,
                     "the fit did not converge: the curves have too many gaps for so small a "
                     "lambda; raise it, or use a smaller basis");
}

bool fm_regression_solve(fm_scope *scope, const fm_regression *regression, const double *lambda,
                         fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_dr_basis *dr = &regression->dr;
    fm_kronecker system;
    fm_matrix cross, target, c;
    if (!fm_kronecker_from(scratch, dr, regression->moment, regression->curves->outputs, &system) ||
        !cross_products(scratch, regression, &cross) || !fm_dr_enter(scratch, dr, cross, &target) ||
        !fm_zeros(scratch, target.rows, target.cols, &c))
        return false;
    fm_kronecker_set(&system, lambda);
    if (fm_curves_complete(regression->curves))
        fm_kronecker_solve(scope, &system, target, c);
    else if (!iterate(scratch, regression, &system, lambda, target, c))
        return false;
    return fm_dr_leave(scope, dr, c, out);
}

static bool moment_root(fm_scope *scope, const fm_regression *regression, fm_matrix *out)
{
    return fm_clone(scope, regression->moment, out) && fm_cholesky(scope, *out);
}

bool fm_regression_precision(fm_scope *scope, const fm_regression *regression, fm_matrix *out)
{
    return moment_root(scope, regression, out) && fm_cholesky_invert(scope, *out);
}

bool fm_regression_pilot(fm_scope *scope, const fm_regression *regression, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_curves *curves = regression->curves;
    const size_t columns = regression->x.rows;
    if (fm_curves_complete(curves) || !columns)
        return fm_zeros(scope, curves->scores.rows, columns, out);
    double *lambda = FM_NEW(scratch, double, columns);
    fm_matrix inverse;
    if (!lambda || !fm_regression_precision(scratch, regression, &inverse))
        return false;

    /* The penalty halves a direction late in the Demmler-Reinsch basis, or sooner if there are
     * under ten values for each coefficient up to there. */
    const double affordable = curves->cells / 10 / (double)(columns * curves->scores.rows);
    const double roughness = fm_dr_roughness(&regression->dr, fmin(0.9, affordable));
    fm_fill(fm_view(lambda, columns, 1), (double)columns / fm_trace(inverse) / roughness);
    return fm_regression_solve(scope, regression, lambda, out);
}

bool fm_residualise(fm_scope *scope, const fm_regression *regression, fm_matrix c, fm_matrix *fit)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix root, coefficients;
    if (!moment_root(scratch, regression, &root) ||
        !fm_product(fit ? scope : scratch, "NT", c, regression->rooted, &coefficients))
        return false;
    if (root.rows) {
        fm_solve_right(scope, FM_TRANSPOSED, root, coefficients);
        fm_solve_right(scope, FM_AS_IS, root, coefficients);
        fm_gemm(scope, "NN", -1, coefficients, regression->rooted, 1, c);
    }
    if (fit)
        *fit = coefficients;
    return true;
}

bool fm_regression_fill(fm_scope *scope, const fm_regression *regression, fm_matrix coefficients,
                        fm_filled *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_curves *curves = regression->curves;
    const size_t size = curves->values.rows;
    fm_matrix field;
    *out = (fm_filled){.loss = curves->squares};
    if (!fm_clone(scope, curves->scores, &out->residuals) ||
        !fm_zeros(scope, size, size, &out->scatter))
        return false;
    if (fm_inner(coefficients, coefficients) > 0 &&
        (!fm_regression_loss(scope, regression, coefficients, &out->loss) ||
         !fm_regression_field(scratch, regression, coefficients, &field) ||
         !fm_curves_subtract(scope, curves, field, regression->x, out->residuals)))
        return false;
    fm_weigh_cols(out->residuals, curves->weight);
    if (!fm_residualise(scope, regression, out->residuals, &out->step) ||
        !fm_clone(scope, out->step, &out->estimate))
        return false;
    fm_gemm(scope, "NN", 1, regression->gram, fm_recut(coefficients, size), 1,
            fm_recut(out->estimate, size));
    fm_syrk(scope, FM_AS_IS, 1, fm_recut(out->residuals, size), 0, out->scatter);
    return true;
}

bool fm_filled_move(fm_scope *scope, const fm_regression *regression, fm_filled *filled)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix cross, inverse;
    if (!cross_products(scratch, regression, &cross) ||
        !fm_regression_precision(scratch, regression, &inverse))
        return false;
    fm_gemm(scope, "NN", 1, cross, inverse, 0, filled->estimate);
    fm_assign(filled->step, filled->estimate);
    filled->loss = regression->curves->squares;
    return true;
}

bool fm_filled_outside(fm_scope *scope, const fm_regression *regression, const fm_filled *filled,
                       double *rss, double *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix t = regression->dr.t;
    fm_matrix half, step, moved;
    if (!fm_product(scratch, "NN", filled->scatter, t, &half) ||
        !fm_dr_enter(scratch, &regression->dr, filled->step, &step) ||
        !fm_product(scratch, "NN", step, regression->moment, &moved))
        return false;
    for (size_t k = 0; rss && k < t.cols; k++)
        rss[k] = fmax(fm_dot(t.rows, fm_col(t, k), fm_col(half, k)), 0);
    *out = filled->loss - fm_inner(t, half) - fm_inner(step, moved);
    return true;
}
