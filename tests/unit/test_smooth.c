/* Smooths of a covariate and of a curve, against their definitions. */
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/blas.h"
#include "basis/hermite.h"
#include "data/data.h"
#include "term/design.h"

enum { ROWS = 80 };

/* Skewed ages, and a factor. */
static fm_records read_rows(fm_scope *scope, const fm_formula *formula)
{
    fm_random random = fm_random_start(1, 0);
    const char *text = "age,g,1,2\n";
    for (size_t i = 0; i < ROWS; i++)
        must(text = fm_format(scope, "%s%.17g,%c,0,1\n", text, 20 * exp(0.5 * fm_normal(&random)),
                              "ab"[i % 2]));
    fm_source *source = fm_source_memory(scope, "t.csv", text, strlen(text));
    fm_data data;
    must(source &&
         fm_data_read(scope, formula, &(fm_inputs){.table = &source, .tables = 1}, &data));
    return data.records;
}

/* The fitted columns at `count` ages that are `step` apart. */
static fm_matrix columns_along(fm_scope *scope, const fm_design *design, double from, double step,
                               size_t count)
{
    fm_column age = {.name = "age", .number = zeros(scope, count, 1).v};
    const fm_records records = {.count = count,
                                .origin = FM_NEW(scope, fm_origin, count),
                                .covariates = 1,
                                .covariate = &age};
    for (size_t i = 0; i < count; i++)
        age.number[i] = from + step * (double)i;
    fm_matrix x;
    must(fm_design_apply(scope, design, &records, NULL, count, false, &x));
    return x;
}

/* The grid reaches far beyond the data, where the spline must be straight. */
TEST(the_penalty_is_the_integral_of_the_squared_second_derivative)
{
    enum { POINTS = 20000 };
    fm_formula formula;
    fm_design design;
    fm_matrix found;
    must(fm_formula_parse(scope, "y() ~ s(age)", &formula));
    const fm_records records = read_rows(scope, &formula);
    must(fm_design_learn(scope, &formula, &records, NULL, ROWS, false, &design));
    const fm_matrix x = columns_along(scope, &design, -20, 0.01, POINTS);
    const fm_matrix second = zeros(scope, x.rows, POINTS - 2),
                    expected = zeros(scope, x.rows, x.rows);
    for (size_t k = 0; k < 3; k++)
        fm_add(second, k == 1 ? -2 : 1, fm_cols(x, k, POINTS - 2));
    must(fm_product(scope, "NT", second, second, &found));
    fm_scale(found, 1 / FM_AT(found, 2, 2));
    for (size_t j = 0; j < x.rows; j++)
        FM_AT(expected, j, j) = design.penalty[j];
    assert_int_equal(x.rows, 10);
    assert_matrix_near(found, expected, 1e-4);
}

TEST(a_smooths_coefficients_are_its_values_at_the_knots)
{
    fm_formula formula;
    must(fm_formula_parse(scope, "y() ~ s(age, k = 5)", &formula));
    const fm_records records = read_rows(scope, &formula);
    for (int as_written = 0; as_written < 2; as_written++) {
        fm_design design;
        fm_matrix at = {0}, curve;
        must(fm_design_learn(scope, &formula, &records, NULL, ROWS, as_written, &design) &&
             fm_design_smooth(scope, &design, 1, &at, &curve));
        const fm_matrix intercept = zeros(scope, 5, 1), coefficient = zeros(scope, 5, 1);
        fm_transpose(intercept, fm_rows(design.to_user, 0, 1));
        for (size_t j = 1; j < 5; j++) {
            const double knot = strtod(design.name[j] + strlen("s(age, k = 5)"), NULL);
            fm_transpose(coefficient, fm_rows(design.to_user, j, 1));
            fm_add(coefficient, 1, intercept);
            assert_matrix_near(coefficient, columns_along(scope, &design, knot, 0, 1), 1e-10);
        }
        for (size_t i = 0; i < at.cols; i++)
            fm_add(fm_cols(curve, i, 1), 1, intercept);
        assert_matrix_near(
            curve, columns_along(scope, &design, at.v[0], at.v[1] - at.v[0], at.cols), 1e-10);
    }
}

TEST(a_product_with_a_smooth_has_the_smooths_penalty_at_each_level)
{
    fm_formula formula;
    fm_design design;
    must(fm_formula_parse(scope, "y() ~ g/s(age, k = 4)", &formula));
    const fm_records records = read_rows(scope, &formula);
    must(fm_design_learn(scope, &formula, &records, NULL, ROWS, false, &design));
    const double roughest = design.penalty[7];
    assert_true(roughest > 1 && design.term[2].penalised && !design.term[1].penalised);
    assert_matrix_near(fm_view(design.penalty, 8, 1),
                       fm_view((double[]){0, 0, 0, 0, 1, 1, roughest, roughest}, 8, 1), 0);
}

/* Mercer's theorem, and the derivative of the kernel. */
TEST(hermite_functions_rebuild_the_gaussian_kernel)
{
    enum { SIZE = 600, POINTS = 6 };
    const double variance[] = {0.5, 0.1, 0.02, 1e-30};
    fm_random random = fm_random_start(2, 0);
    fm_hermite hermite;
    must(fm_hermite_choose(scope, variance, 4, SIZE, &hermite));
    assert_int_equal(hermite.dims, 3);
    const fm_matrix z = normals(scope, &random, 3, POINTS), phi = zeros(scope, SIZE, POINTS);
    const fm_matrix kernel = zeros(scope, POINTS, POINTS), slope = zeros(scope, 3, POINTS);
    for (size_t d = 0; d < 3; d++)
        fm_scale(fm_rows(z, d, 1), sqrt(variance[d]));
    for (size_t i = 0; i < POINTS; i++)
        for (size_t j = 0; j < POINTS; j++) {
            double step[3];
            for (size_t d = 0; d < 3; d++)
                step[d] = FM_AT(z, d, j) - FM_AT(z, d, i);
            FM_AT(kernel, i, j) = exp(-fm_dot(3, step, step) / 2);
            fm_axpy(3, FM_AT(kernel, i, j) / POINTS, step, fm_col(slope, j));
        }
    fm_matrix found, gradient;
    must(fm_hermite_evaluate(scope, &hermite, z, phi) && fm_product(scope, "TN", phi, phi, &found));
    assert_matrix_near(found, kernel, 1e-6);
    must(fm_hermite_gradient(scope, &hermite, z, &gradient) &&
         fm_product(scope, "NN", gradient, phi, &found));
    assert_matrix_near(found, slope, 1e-4);
}

RUN_TESTS(CASE(hermite_functions_rebuild_the_gaussian_kernel),
          CASE(the_penalty_is_the_integral_of_the_squared_second_derivative),
          CASE(a_smooths_coefficients_are_its_values_at_the_knots),
          CASE(a_product_with_a_smooth_has_the_smooths_penalty_at_each_level))
