/* Bases on an interval, against closed forms and plain sums. */
#include "support.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "basis/bspline.h"

static fm_matrix spaced(fm_scope *scope, double from, double to, size_t count)
{
    const fm_matrix t = zeros(scope, 1, count);
    for (size_t j = 0; j < count; j++)
        t.v[j] = from + (to - from) * (double)j / (double)(count - 1);
    return t;
}

static fm_matrix values_at(fm_scope *scope, const fm_basis *basis, fm_matrix positions)
{
    fm_matrix values;
    must(fm_basis_evaluate(scope, basis, positions, &values));
    return values;
}

/* The coefficients of t^power, by least squares. */
static fm_matrix monomial(fm_scope *scope, const fm_basis *basis, double power)
{
    const fm_matrix t = spaced(scope, basis->from, basis->to, 2000);
    const fm_matrix phi = values_at(scope, basis, t);
    for (size_t j = 0; j < t.cols; j++)
        t.v[j] = pow(t.v[j], power);
    fm_matrix gram, b;
    must(fm_product(scope, "NT", phi, phi, &gram) && fm_product(scope, "NT", phi, t, &b) &&
         fm_lu_solve(scope, gram, b));
    return b;
}

static double quadratic(fm_scope *scope, fm_matrix a, fm_matrix b)
{
    fm_matrix form;
    must(fm_congruence(scope, b, a, &form));
    return form.v[0];
}

TEST(spline_integrals_of_monomials_are_exact)
{
    for (size_t order = 1; order <= 7; order++)
        for (size_t derivative = 0; derivative < order; derivative++) {
            fm_basis basis;
            fm_matrix gram;
            must(fm_bspline(scope, 0, 2, order + 3, order, derivative, &basis) &&
                 fm_basis_gram(scope, &basis, &gram));
            const double p = (double)order - 1, left = p - (double)derivative;
            const fm_matrix b = monomial(scope, &basis, p);
            const double factor = tgamma(p + 1) / tgamma(left + 1);
            const double roughness = factor * factor * pow(2, 2 * left + 1) / (2 * left + 1);
            assert_near(quadratic(scope, basis.penalty, b) / roughness, 1, 1e-8);
            assert_near(quadratic(scope, gram, b) / pow(2, 2 * p + 1), 1 / (2 * p + 1), 1e-11);
        }
}

/* The integral of x phi by the midpoint rule, with x interpolated by hand. */
static void check_integrator(fm_scope *scope, const fm_basis *basis, double tolerance)
{
    enum { STEPS = 4000, COUNT = 5 };
    const double length = basis->to - basis->from, step = length / STEPS;
    double grid[COUNT] = {0.1, 0.13, 0.5, 0.501, 0.93}, x[COUNT] = {1, -2, 0.5, 3, 2};
    for (size_t j = 0; j < COUNT; j++)
        grid[j] = basis->from + length * grid[j];
    const fm_matrix t = spaced(scope, basis->from + step / 2, basis->to - step / 2, STEPS);
    const fm_matrix phi = values_at(scope, basis, t);
    for (size_t q = 0, j = 0; q < STEPS; q++) {
        j += j + 2 < COUNT && t.v[q] > grid[j + 1];
        const double share = fmin(fmax((t.v[q] - grid[j]) / (grid[j + 1] - grid[j]), 0), 1);
        t.v[q] = step * (x[j] + share * (x[j + 1] - x[j]));
    }
    fm_matrix w, found, expected;
    must(fm_basis_integrator(scope, basis, grid, COUNT, &w) &&
         fm_product(scope, "NN", w, fm_view(x, COUNT, 1), &found) &&
         fm_product(scope, "NT", phi, t, &expected));
    assert_matrix_near(found, expected, tolerance);
}

TEST(spline_integrator_matches_a_fine_sum)
{
    for (size_t order = 2; order <= 5; order++) {
        fm_basis basis;
        must(fm_bspline(scope, 850, 1050, 12, order, 1, &basis));
        check_integrator(scope, &basis, 1e-5);
    }
}

TEST(one_point_is_a_constant_curve)
{
    fm_basis basis;
    fm_matrix w;
    must(fm_bspline(scope, 1, 4, 9, 4, 2, &basis) &&
         fm_basis_integrator(scope, &basis, &(double){2}, 1, &w));
    double total = 0;
    for (size_t k = 0; k < basis.size; k++)
        total += w.v[k];
    assert_near(total, 3, 1e-14);
}

TEST(only_rounding_error_may_leave_the_range)
{
    fm_basis basis;
    fm_matrix out;
    must(fm_bspline(scope, 0.1, 0.7, 8, 4, 2, &basis));
    double close[] = {0.1 - 1e-12, (float)0.7 + 2e-8}, far = 0.71;
    const fm_matrix ends = values_at(scope, &basis, fm_view(close, 1, 2));
    assert_near(FM_AT(ends, 0, 0) + FM_AT(ends, 7, 1), 2, 1e-12);
    refuses(fm_basis_evaluate(scope, &basis, fm_view(&far, 1, 1), &out), "0.71 is outside");
    refuses(fm_basis_integrator(scope, &basis, &far, 1, &out), "0.71 is outside");
}

TEST(default_fits_tiny_grids)
{
    for (size_t count = 2; count <= 6; count++) {
        fm_basis basis;
        const fm_matrix t = spaced(scope, 1, 9, count);
        must(fm_basis_default(scope, t, 0, &basis));
        assert_int_equal(basis.size, count);
        fm_matrix gram;
        const fm_matrix phi = values_at(scope, &basis, t);
        must(fm_product(scope, "NT", phi, phi, &gram) && fm_cholesky(scope, gram));
        assert_true(fm_trace(basis.penalty) > 0);
    }
    fm_basis basis;
    refuses(fm_basis_default(scope, zeros(scope, 1, 1), 0, &basis), "two or more positions");
}

TEST(default_knots_follow_very_uneven_positions)
{
    double hours[] = {0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 24, 48, 96};
    const fm_matrix t = fm_view(hours, 1, FM_COUNT(hours));
    fm_basis basis;
    must(fm_basis_default(scope, t, 0, &basis));
    assert_true(basis.breaks[3] * 96 <= 2);
    assert_near(quadratic(scope, basis.penalty, monomial(scope, &basis, 2)), 4 * 96, 1e-4);
    check_integrator(scope, &basis, 1e-4);
    must(fm_basis_default(scope, t, 7, &basis));
    assert_near(basis.breaks[1], 0.25, 0);
}

RUN_TESTS(CASE(spline_integrals_of_monomials_are_exact), CASE(spline_integrator_matches_a_fine_sum),
          CASE(one_point_is_a_constant_curve), CASE(only_rounding_error_may_leave_the_range),
          CASE(default_fits_tiny_grids), CASE(default_knots_follow_very_uneven_positions))
