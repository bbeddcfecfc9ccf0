/* Bases on an interval, against closed forms and plain sums. */
#include "support.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "basis/bspline.h"
#include "recipes.h"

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

TEST(other_integrators_match_a_fine_sum)
{
    const fm_basis fourier = built(scope, &(wish){"fourier", 12, .params = "from=-3,to=4"});
    const fm_basis matern = built(scope, &(wish){"matern", 8, .params = "from=-3,to=4,nu=2,rho=3"});
    const fm_basis own =
        built(scope, &(wish){"matrix", .axis = "t", .domain = "t,a,b\n4,1,0\n-3,2,1\n0.5,-1,7\n"});
    check_integrator(scope, &fourier, 1e-5);
    check_integrator(scope, &matern, 1e-5);
    check_integrator(scope, &own, 1e-5);
}

/* For x = t on [0, 1], the integral of x sqrt(2) sin(2 pi k t) is -1 / (sqrt(2) pi k). */
TEST(fourier_integrals_are_exact)
{
    const fm_basis basis =
        built(scope, &(wish){"fourier", 41, .params = "from=0,to=1,derivative=1"});
    fm_matrix gram, identity, w;
    must(fm_basis_gram(scope, &basis, &gram) && fm_identity(scope, 41, &identity) &&
         fm_basis_integrator(scope, &basis, (double[]){0, 1}, 2, &w));
    assert_matrix_near(gram, identity, 1e-13);
    for (size_t k = 1; k <= 20; k++) {
        assert_near(FM_AT(w, 2 * k - 1, 1), -1 / (M_SQRT2 * M_PI * (double)k), 1e-14);
        assert_near(FM_AT(w, 2 * k, 1), 0, 1e-14);
        assert_near(sqrt(FM_AT(basis.penalty, 2 * k, 2 * k)), 2 * M_PI * (double)k, 1e-12);
    }
}

/* The kernel exp(-d) on [0, 1] has tau = 2 / (1 + w^2), where tan w = 2 w / (w^2 - 1). */
TEST(exponential_kernel_has_its_known_spectrum)
{
    const fm_basis basis =
        built(scope, &(wish){"matern", 5, .params = "from=10,to=17,nu=0.5,rho=7"});
    fm_matrix gram, identity;
    must(fm_basis_gram(scope, &basis, &gram) && fm_identity(scope, 5, &identity));
    fm_scale(identity, 7);
    assert_matrix_near(gram, identity, 1e-10);
    for (size_t k = 0; k < 5; k++) {
        const double w = sqrt(2 / basis.tau[k] - 1);
        assert_near(w, (double)k * M_PI + 2 * atan(1 / w), 2e-3);
    }
}

TEST(penalty_unit_undoes_the_length)
{
    const char *types[] = {"bspline", "fourier"};
    for (size_t t = 0; t < FM_COUNT(types); t++) {
        const fm_basis unit = built(scope, &(wish){types[t], 9, .params = "from=0,to=1"});
        const fm_basis far =
            built(scope, &(wish){types[t], 9, .params = "from=1700000000,to=1700000060"});
        fm_scale(far.penalty, far.penalty_unit);
        assert_matrix_near(far.penalty, unit.penalty, 1e-14);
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
          CASE(other_integrators_match_a_fine_sum), CASE(fourier_integrals_are_exact),
          CASE(exponential_kernel_has_its_known_spectrum), CASE(penalty_unit_undoes_the_length),
          CASE(one_point_is_a_constant_curve), CASE(only_rounding_error_may_leave_the_range),
          CASE(default_fits_tiny_grids), CASE(default_knots_follow_very_uneven_positions))
