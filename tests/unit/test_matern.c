/* The Matern kernel against closed forms, and its eigenpairs against the whole matrix's. */
#include "support.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "basis/basis.h"
#include "basis/kernel.h"

static double correlation(const fm_kernel *kernel, double distance)
{
    double origin = 0, value;
    fm_kernel_fill(kernel, fm_view(&origin, 1, 1), fm_view(&distance, 1, 1), fm_view(&value, 1, 1));
    return value;
}

/* For nu = p + 1/2, a polynomial times exp(-r). */
static double half_integer(int p, double r)
{
    double term = 1, sum = 1;
    for (int i = 1; i <= p; i++)
        sum += term *= 2 * r * (p - i + 1) / (i * (2 * p - i + 1));
    return sum * exp(-r);
}

TEST(kernel_matches_closed_forms)
{
    const int orders[] = {0, 1, 2, 5, 40};
    for (size_t i = 0; i < FM_COUNT(orders); i++) {
        const double nu = orders[i] + 0.5;
        const fm_kernel *kernel = fm_kernel_make(scope, nu, 3);
        assert_near(correlation(kernel, 0), 1, 0);
        for (int step = -2000; step < 750; step++) {
            const double d = exp(step / 100.0);
            assert_near(correlation(kernel, d), half_integer(orders[i], sqrt(2 * nu) * d / 3),
                        4e-15);
        }
    }
}

/* K_nu(r) is the integral of exp(-r cosh t) cosh(nu t) over positive t. */
TEST(kernel_matches_the_bessel_integral)
{
    const double orders[] = {0.01, 0.3, 1, 2.2, 7};
    for (size_t i = 0; i < FM_COUNT(orders); i++) {
        const double nu = orders[i];
        const fm_kernel *kernel = fm_kernel_make(scope, nu, 1);
        for (int step = -12; step < 5; step++) {
            const double r = sqrt(2 * nu) * exp(step);
            double bessel = exp(-r) / 2;
            for (int q = 1; q < 600; q++)
                bessel += exp(-r * cosh(q / 20.0)) * cosh(nu * q / 20);
            assert_near(correlation(kernel, exp(step)),
                        pow(2, 1 - nu) / tgamma(nu) * pow(r, nu) * bessel / 20, 1e-13);
        }
    }
    assert_near(correlation(fm_kernel_make(scope, 1e300, 1), 1), exp(-0.5), 1e-9);
    assert_near(correlation(fm_kernel_make(scope, 1e-300, 1), 1), 0, 1e-9);
}

static fm_basis shaped(fm_scope *scope, fm_matrix points, size_t size, double nu, double rho)
{
    fm_basis start, basis;
    must(fm_basis_default(scope, points, size, &start) &&
         fm_basis_reshape(scope, &start, (double[]){nu, rho}, &basis));
    return basis;
}

static fm_matrix uniform_points(fm_scope *scope, size_t count)
{
    fm_random random = fm_random_start(count, 0);
    const fm_matrix points = zeros(scope, 2, count);
    for (size_t i = 0; i < 2 * count; i++)
        points.v[i] = fm_uniform(&random);
    return points;
}

/* The kernel times v / m is tau v, v is orthonormal, and tau is the top of the spectrum. */
static void check_eigenpairs(fm_scope *scope, size_t count, double tolerance)
{
    const fm_matrix points = uniform_points(scope, count), kernel = zeros(scope, count, count);
    const fm_basis basis = shaped(scope, points, 25, 2.5, 0.4);
    for (size_t j = 0; j < count; j++)
        for (size_t i = 0; i < count; i++) {
            const double *a = fm_col(points, i), *b = fm_col(points, j);
            const double r = sqrt(5) * hypot(a[0] - b[0], a[1] - b[1]) / 0.4;
            FM_AT(kernel, i, j) = half_integer(2, r) / (double)count;
        }
    fm_matrix image, gram, identity;
    double *tau = FM_NEW(scope, double, count);
    must(fm_product(scope, "NN", basis.values, kernel, &image) && fm_eigen(scope, kernel, tau) &&
         fm_product(scope, "NT", basis.values, basis.values, &gram) &&
         fm_identity(scope, 25, &identity));
    for (size_t k = 0; k < 25; k++) {
        assert_near(basis.tau[k] / tau[count - 1 - k], 1, tolerance);
        fm_scale(fm_rows(image, k, 1), FM_AT(basis.penalty, k, k));
    }
    assert_matrix_near(image, basis.values, tolerance);
    fm_scale(gram, 1 / (double)count);
    assert_matrix_near(gram, identity, 1e-10);
}

TEST(few_points_give_exact_eigenpairs)
{
    check_eigenpairs(scope, 80, 1e-9);
}

TEST(many_points_give_close_eigenpairs)
{
    check_eigenpairs(scope, 600, 5e-3);
}

/* A square grid is full of ties: among landmarks, and between its second and third eigenvalues. */
TEST(order_origin_and_units_do_not_matter)
{
    enum { SIDE = 17, COUNT = SIDE * SIDE };
    for (size_t side = 9; side <= SIDE; side += SIDE - 9) {
        const size_t count = side * side;
        const fm_matrix a = zeros(scope, 2, count), b = zeros(scope, 2, count);
        size_t order[COUNT];
        for (size_t j = 0; j < count; j++) {
            const size_t row = j / side;
            order[j] = j;
            FM_AT(a, 0, j) = (double)row;
            FM_AT(a, 1, j) = (double)(j % side);
        }
        fm_random random = fm_random_start(1, 0);
        fm_shuffle(&random, order, count);
        for (size_t j = 0; j < count; j++)
            for (size_t axis = 0; axis < 2; axis++)
                FM_AT(b, axis, j) = 273.15 + 0.037 * FM_AT(a, axis, order[j]);
        for (size_t size = 2; size <= 20; size += 18) {
            fm_basis plain, moved;
            fm_matrix expected;
            must(fm_basis_default(scope, a, size, &plain) &&
                 fm_basis_default(scope, b, size, &moved) &&
                 fm_pick_cols(scope, plain.values, order, count, &expected));
            assert_matrix_near(moved.values, expected, 1e-7);
        }
    }
}

TEST(size_is_bounded_by_the_numerical_rank)
{
    assert_int_equal(shaped(scope, uniform_points(scope, 7), 0, 1, 0.3).size, 7);
    const fm_basis smooth = shaped(scope, uniform_points(scope, 150), 0, 10, 5);
    assert_true(smooth.size > 10 && smooth.size < 60);
    fm_matrix gram, identity;
    must(fm_product(scope, "NT", smooth.values, smooth.values, &gram) &&
         fm_identity(scope, smooth.size, &identity));
    fm_scale(gram, 1.0 / 150);
    assert_matrix_near(gram, identity, 1e-4);
    fm_basis rough;
    must(fm_basis_reshape(scope, &smooth, (double[]){1, 0.3}, &rough));
    assert_int_equal(rough.size, 100);
}

TEST(new_points_are_evaluated_and_far_ones_refused)
{
    const fm_matrix points = uniform_points(scope, 60);
    const fm_basis basis = shaped(scope, points, 10, 1.5, 0.5);
    fm_matrix values;
    must(fm_basis_evaluate(scope, &basis, points, &values));
    assert_matrix_near(values, basis.values, 1e-12);
    refuses(fm_basis_evaluate(scope, &basis, fm_view((double[]){0.5, 30}, 2, 1), &values),
            "(0.5, 30) is far outside");
}

RUN_TESTS(CASE(kernel_matches_closed_forms), CASE(kernel_matches_the_bessel_integral),
          CASE(few_points_give_exact_eigenpairs), CASE(many_points_give_close_eigenpairs),
          CASE(order_origin_and_units_do_not_matter), CASE(size_is_bounded_by_the_numerical_rank),
          CASE(new_points_are_evaluated_and_far_ones_refused))
