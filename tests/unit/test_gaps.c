/* Filling gaps, against the Gaussian conditional distribution written out in full. */
#include "support.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "model/scalar/gaps.h"

enum { POINTS = 9, RANK = 3, SEEN = 5 };

TEST(a_fill_is_the_conditional_mean_and_has_its_variance)
{
    fm_random random = fm_random_start(3, 0);
    double noise[POINTS], mass[POINTS], filled[POINTS], given, prior;
    size_t own[POINTS];
    const fm_components model = {.basis = normals(scope, &random, 1 + RANK, POINTS),
                                 .noise = noise};
    const fm_matrix x = normals(scope, &random, POINTS, 1), g = normals(scope, &random, POINTS, 1);
    const fm_matrix covariance = zeros(scope, POINTS, POINTS), departure = zeros(scope, SEEN, 1);
    fm_syrk(scope, FM_TRANSPOSED, 1, fm_rows(model.basis, 1, RANK), 0, covariance);
    for (size_t j = 0; j < POINTS; j++) {
        FM_AT(covariance, j, j) += noise[j] = 0.1 + fm_uniform(&random);
        own[j] = j;
        mass[j] = 1;
        if (j < SEEN)
            departure.v[j] = x.v[j] - FM_AT(model.basis, 0, j);
        else
            x.v[j] = NAN;
    }
    const fm_sample sample = {.records = 1, .points = POINTS, .outputs = 1, .values = x};
    fm_filler filler;
    must(fm_filler_open(scope, &model, &sample, own, mass, &filler));
    assert_true(fm_filler_take(&filler, 0));
    must(fm_filler_fill(scope, &filler, filled));
    fm_filler_variance(scope, &filler, g.v, &given, &prior);

    fm_matrix seen, gain, expected, whole;
    must(fm_clone(scope, fm_block(covariance, 0, 0, SEEN, SEEN), &seen));
    must(fm_clone(scope, fm_rows(covariance, 0, SEEN), &gain));
    must(fm_lu_solve(scope, seen, gain));
    must(fm_product(scope, "TN", gain, departure, &expected));
    for (size_t j = 0; j < POINTS; j++)
        assert_near(filled[j], FM_AT(model.basis, 0, j) + expected.v[j], 1e-10);
    must(fm_congruence(scope, g, covariance, &whole));
    assert_near(prior, whole.v[0], 1e-10);
    fm_matrix known;
    must(fm_product(scope, "TN", fm_rows(covariance, 0, SEEN), gain, &known));
    must(fm_congruence(scope, g, known, &known));
    assert_near(given, whole.v[0] - known.v[0], 1e-10);
}

/* No curve is complete, and none lies near a straight line. */
TEST(curves_of_low_rank_are_recovered_from_gappy_ones)
{
    enum { CURVES = 200, GRID = 20 };
    fm_random random = fm_random_start(4, 0);
    fm_matrix truth, values, grid = zeros(scope, 1, GRID);
    must(fm_product(scope, "NN", normals(scope, &random, GRID, 2),
                    normals(scope, &random, 2, CURVES), &truth));
    must(fm_clone(scope, truth, &values));
    bool picked[CURVES];
    for (size_t i = 0; i < CURVES; i++) {
        FM_AT(values, i % GRID, i) = FM_AT(values, (7 * i + i / GRID) % GRID, i) = NAN;
        grid.v[i % GRID] = (double)(i % GRID);
        picked[i] = true;
    }
    const fm_sample sample = {
        .records = CURVES, .points = GRID, .outputs = 1, .positions = grid, .values = values};
    fm_components model = {.grid = grid, .basis = zeros(scope, 1, GRID)};
    const fm_matrix found = zeros(scope, GRID, CURVES);
    fm_filler filler;
    must(fm_components_learn(scope, &sample, NULL, NULL, picked, &model));
    must(fm_filler_open(scope, &model, &sample, NULL, NULL, &filler));
    for (size_t i = 0; i < CURVES; i++)
        must(fm_filler_take(&filler, i) && fm_filler_fill(scope, &filler, fm_col(found, i)));
    assert_matrix_near(found, truth, 0.03);
}

RUN_TESTS(CASE(a_fill_is_the_conditional_mean_and_has_its_variance),
          CASE(curves_of_low_rank_are_recovered_from_gappy_ones))
