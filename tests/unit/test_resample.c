/* Sign-flip tests, against least squares and against their definitions by brute force. */
#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "domain/laplacian.h"
#include "infer/scan.h"
#include "support.h"

static bool read_matrix(fm_scope *scope, const fm_field *field, size_t first, fm_matrix to)
{
    (void)scope;
    fm_assign(to, fm_rows(*(const fm_matrix *)field->source, first * field->outputs, to.rows));
    return true;
}

/* Units of `size` rows, a constant and random covariates. */
static fm_mixed *make_design(fm_scope *scope, fm_random *random, size_t columns, size_t rows,
                             size_t size)
{
    fm_mixed *design = FM_NEW(scope, fm_mixed, 1);
    size_t *unit = FM_NEW(scope, size_t, rows);
    const fm_matrix weight = zeros(scope, rows, 1);
    must(design && unit);
    for (size_t i = 0; i < rows; i++)
        unit[i] = i / size;
    fm_fill(weight, 1);
    *design = (fm_mixed){.x = normals(scope, random, columns, rows), .weight = weight.v};
    fm_fill(fm_rows(design->x, 0, 1), 1);
    design->units.count = rows / size;
    must(fm_bucket(scope, unit, rows, rows / size, &design->units.members));
    return design;
}

/* The hypothesis that the last `width` coefficients are 0. */
static fm_hypothesis last_columns(fm_scope *scope, const fm_mixed *design, size_t width)
{
    fm_matrix identity;
    fm_hypothesis hypothesis;
    must(fm_identity(scope, design->x.rows, &identity) &&
         fm_hypothesis_from(scope, design, fm_rows(identity, identity.rows - width, width),
                            &hypothesis));
    return hypothesis;
}

static fm_map plain_map(fm_scope *scope, fm_hypothesis hypothesis, const fm_matrix *y,
                        size_t outputs, size_t wanted)
{
    fm_map map = {hypothesis, .field = {y->rows / outputs, outputs, read_matrix, y}};
    const fm_draws draws = fm_draws_for(hypothesis.design->units.count, wanted, 1, "x");
    must(fm_test_maps(scope, &draws, FM_POINTS, 0, &map, 1));
    return map;
}

/* Of y's weighted regression on the first columns of x, by the normal equations. */
static double rss(fm_scope *scope, const fm_mixed *design, size_t columns, fm_matrix y)
{
    fm_matrix x, gram, cross, b;
    must(fm_clone(scope, fm_rows(design->x, 0, columns), &x) && fm_clone(scope, y, &y));
    for (size_t i = 0; i < y.cols; i++)
        if (isnan(FM_AT(y, 0, i))) {
            fm_fill(fm_cols(x, i, 1), 0);
            fm_fill(fm_cols(y, i, 1), 0);
        }
    fm_weigh_cols(x, design->weight);
    fm_weigh_cols(y, design->weight);
    must(fm_product(scope, "NT", x, x, &gram) && fm_product(scope, "NT", x, y, &cross) &&
         fm_clone(scope, cross, &b) && fm_lu_solve(scope, gram, b));
    return fm_inner(y, y) - fm_inner(b, cross);
}

TEST(each_point_has_the_f_of_its_own_regression)
{
    enum { ROWS = 25, POINTS = 9, COLUMNS = 4 };
    fm_random random = fm_random_start(1, 0);
    for (size_t width = 1; width <= 2; width++)
        for (size_t outputs = 1; outputs <= 3; outputs += 2) {
            fm_mixed *design = make_design(scope, &random, COLUMNS, ROWS, 1);
            const fm_matrix y = normals(scope, &random, POINTS * outputs, ROWS);
            double weight[ROWS];
            for (size_t i = 0; i < ROWS; i++)
                weight[i] = 0.2 + fm_uniform(&random);
            design->weight = weight;
            for (size_t j = 0; j < POINTS; j++)
                fm_fill(fm_block(y, j * outputs, j / 2, outputs, j / 2), NAN);
            const fm_map map = plain_map(scope, last_columns(scope, design, width), &y, outputs, 9);
            for (size_t j = 0; j < POINTS; j++) {
                const fm_matrix own = fm_rows(y, j * outputs, outputs);
                const size_t df = ROWS - j / 2 - COLUMNS;
                const double ratio =
                    rss(scope, design, COLUMNS - width, own) / rss(scope, design, COLUMNS, own);
                assert_near(map.f[j], (ratio - 1) * (double)df / (double)width, 1e-9);
            }
        }
}

/* Pairs of rows give the paired t, and with so few units every flip of their differences is tried.
 */
TEST(pairs_give_the_exact_step_down_test_of_their_differences)
{
    enum { PAIRS = 8, POINTS = 5, FLIPS = 1 << PAIRS };
    fm_random random = fm_random_start(2, 0);
    const fm_mixed *design = make_design(scope, &random, 2, (size_t)2 * PAIRS, 2);
    const fm_matrix y = normals(scope, &random, POINTS, (size_t)2 * PAIRS);
    for (size_t i = 0; i < y.cols; i++)
        for (size_t j = 0; j < POINTS; j++)
            FM_AT(y, j, i) += 0.5 * (double)j * (FM_AT(design->x, 1, i) = (double)(i % 2));
    double t[FLIPS][POINTS], own[POINTS] = {0};
    for (size_t flip = 0; flip < FLIPS; flip++)
        for (size_t j = 0; j < POINTS; j++) {
            double sum = 0, squares = 0;
            for (size_t g = 0; g < PAIRS; g++) {
                const double change = FM_AT(y, j, 2 * g + 1) - FM_AT(y, j, 2 * g);
                sum += flip >> g & 1 ? -change : change;
                squares += change * change;
            }
            t[flip][j] = sum / sqrt((PAIRS * squares - sum * sum) / (PAIRS - 1));
        }
    for (size_t j = 0; j < POINTS; j++)
        for (size_t flip = 0; flip < FLIPS; flip++) {
            bool reached = false;
            for (size_t k = 0; k < POINTS; k++)
                reached |= fabs(t[0][k]) <= fabs(t[0][j]) && fabs(t[flip][k]) >= fabs(t[0][j]);
            own[j] += reached / (double)FLIPS;
        }
    const fm_map map = plain_map(scope, last_columns(scope, design, 1), &y, 1, 999);
    for (size_t j = 0; j < POINTS; j++) {
        double p = 0;
        for (size_t k = 0; k < POINTS; k++)
            p = fabs(t[0][k]) >= fabs(t[0][j]) ? fmax(p, own[k]) : p;
        assert_near(map.t[j], t[0][j], 1e-9);
        assert_near(map.p[j], p, 1e-12);
    }
}

/* Six rows have three times the deviation of the other thirty.  Permuted, the largest t would
 * reject in most of these trials. */
TEST(a_small_noisy_group_keeps_the_level)
{
    enum { TRIALS = 300, ROWS = 36, POINTS = 16 };
    fm_random random = fm_random_start(3, 0);
    const fm_mixed *design = make_design(scope, &random, 2, ROWS, 1);
    const fm_draws draws = fm_draws_for(ROWS, 99, 1, "x");
    double mapped = 0, scanned = 0, roughness[POINTS], statistic[100];
    fm_matrix identity;
    must(fm_identity(scope, POINTS, &identity));
    for (size_t j = 0; j < POINTS; j++)
        roughness[j] = (double)j;
    for (size_t i = 0; i < ROWS; i++)
        FM_AT(design->x, 1, i) = i < 6;
    const fm_hypothesis hypothesis = last_columns(scope, design, 1);
    for (size_t trial = 0; trial < TRIALS; trial++) {
        const fm_matrix y = normals(scope, &random, POINTS, ROWS);
        fm_scale(fm_cols(y, 0, 6), 3);
        const fm_map map = plain_map(scope, hypothesis, &y, 1, 99);
        double least = 1;
        for (size_t j = 0; j < POINTS; j++)
            least = fmin(least, map.p[j]);
        mapped += least <= 0.05;
        const fm_scanned function = {hypothesis, map.field, y, identity, .roughness = roughness};
        must(fm_scan(scope, &draws, &function, 1, statistic));
        scanned += fm_share_reaching(statistic, draws.count, *statistic) <= 0.05;
    }
    assert_near(mapped / TRIALS, 0.05, 0.04);
    assert_near(scanned / TRIALS, 0.05, 0.04);
}

/* With few rows each flip of the null residuals gets the F of its own regression. */
TEST(few_rows_are_refitted_in_every_draw)
{
    enum { ROWS = 12, COLUMNS = 5, POINTS = 3, DRAWS = 20 };
    fm_random random = fm_random_start(6, 0);
    const fm_mixed *design = make_design(scope, &random, COLUMNS, ROWS, 1);
    const fm_draws draws = fm_draws_for(ROWS, DRAWS - 1, 1, "x");
    const fm_matrix ones = zeros(scope, ROWS, 1);
    fm_matrix identity, signs;
    fm_flips flips;
    fm_fill(ones, 1);
    must(fm_flips_from(scope, &draws, ROWS, 0, 0, &flips) && fm_identity(scope, ROWS, &identity) &&
         fm_flipped_sums(scope, &flips, identity, ones.v, ones.v, &signs));
    for (size_t width = 1; width <= 2; width++) {
        const size_t outputs = width;
        const fm_hypothesis hypothesis = last_columns(scope, design, width);
        const fm_matrix y = normals(scope, &random, POINTS * outputs, ROWS);
        const fm_matrix null = fm_null_columns(&hypothesis), flipped = zeros(scope, outputs, ROWS);
        const fm_field field = {POINTS, outputs, read_matrix, &y};
        fm_point_test point[POINTS];
        float ratio[DRAWS * POINTS];
        must(fm_flip_field(scope, &flips, &hypothesis, &field, point, ratio, POINTS) &&
             fm_remove_fit(scope, null, null, y));
        for (size_t d = 0; d < DRAWS; d++)
            for (size_t j = 0; j < POINTS; j++) {
                fm_assign(flipped, fm_rows(y, j * outputs, outputs));
                for (size_t i = 0; i < ROWS; i++)
                    fm_scale(fm_cols(flipped, i, 1), FM_AT(signs, i, d));
                const double gain = rss(scope, design, COLUMNS - width, flipped) /
                                    rss(scope, design, COLUMNS, flipped);
                assert_near(fm_f_of_ratio(&point[j], fabsf(ratio[d * POINTS + j])),
                            (gain - 1) * (ROWS - COLUMNS) / (double)width, 1e-3);
            }
    }
}

/* Twelve rows, three covariates, and an effect of five standard deviations: max-T always finds it.
 */
TEST(a_dozen_rows_show_a_strong_effect)
{
    enum { TRIALS = 100, ROWS = 12, POINTS = 16 };
    fm_random random = fm_random_start(7, 0);
    double mapped = 0;
    for (size_t trial = 0; trial < TRIALS; trial++) {
        const fm_mixed *design = make_design(scope, &random, 4, ROWS, 1);
        const fm_matrix y = normals(scope, &random, POINTS, ROWS);
        for (size_t i = 0; i < ROWS; i++)
            FM_AT(y, 0, i) += 5 * FM_AT(design->x, 3, i);
        mapped += plain_map(scope, last_columns(scope, design, 1), &y, 1, 99).p[0] <= 0.05;
    }
    assert_true(mapped >= 0.97 * TRIALS);
}

/* Sums of the identity's columns are the signs themselves. */
TEST(flipped_sums_are_products_with_signs)
{
    enum { UNITS = 61, ROWS = 37 };
    fm_random random = fm_random_start(5, 0);
    const fm_draws draws = fm_draws_for(UNITS, 200, 1, "x");
    const fm_matrix shares = normals(scope, &random, ROWS, UNITS), ones = zeros(scope, UNITS, 1);
    fm_flips flips, some;
    fm_matrix identity, signs, found, expected;
    fm_fill(ones, 1);
    must(fm_flips_from(scope, &draws, UNITS, 1, 0, &flips) &&
         fm_identity(scope, UNITS, &identity) &&
         fm_flipped_sums(scope, &flips, identity, NULL, ones.v, &signs) &&
         fm_flipped_sums(scope, &flips, shares, NULL, ones.v, &found) &&
         fm_product(scope, "NN", shares, signs, &expected));
    assert_matrix_near(found, expected, 1e-6);
    must(fm_product(scope, "NT", signs, signs, &found));
    fm_scale(found, 1.0 / 200);
    assert_near(fm_trace(found), UNITS, 1e-9);
    assert_matrix_near(found, identity, 0.35);
    must(fm_flips_pick(scope, &flips, (const size_t[]){47, 48, 49}, 3, &some) &&
         fm_flipped_sums(scope, &some, fm_block(identity, 0, 0, 3, 3), NULL, ones.v, &found));
    assert_matrix_near(found, fm_rows(signs, 47, 3), 0);
}

enum { NODES = 40 };

/* The sum of area times |f|^power over the points that `point` reaches above a height of |t|. */
static double flood(const fm_adjacency *domain, const double *f, size_t point, double height,
                    double power)
{
    bool reached[NODES] = {0};
    double sum = 0;
    reached[point] = true;
    for (size_t round = 0; round < NODES; round++)
        for (size_t j = 0; j < NODES; j++)
            for (size_t e = domain->neighbours.start[j]; e < domain->neighbours.start[j + 1]; e++)
                reached[j] |= reached[domain->neighbours.row[e]] && f[j] * f[point] > 0 &&
                              sqrt(fabs(f[j])) > height;
    for (size_t j = 0; j < NODES; j++)
        sum += reached[j] * domain->area[j] * pow(fabs(f[j]), power);
    return sum;
}

TEST(clusters_and_tfce_are_as_defined)
{
    enum { EDGES = 70 };
    fm_random random = fm_random_start(4, 0);
    double f[NODES], area[NODES], mass[NODES], tfce[NODES];
    size_t cluster[NODES];
    fm_entry edges[EDGES];
    fm_adjacency domain = {.area = area, .extent_power = 0.5, .height_power = 2};
    for (size_t e = 0; e < EDGES; e++)
        edges[e] = (fm_entry){fm_below(&random, NODES), fm_below(&random, NODES), 1};
    for (size_t j = 0; j < NODES; j++) {
        const double t = (double)fm_below(&random, 6) / 2 + 1e-9;
        f[j] = t < 0.1 ? 0 : j % 3 ? t * t : -t * t;
        area[j] = 0.5 + fm_uniform(&random);
    }
    must(fm_laplacian(scope, NODES, edges, EDGES, &domain.neighbours) &&
         fm_tfce(scope, &domain, f, tfce));
    fm_clusters(&domain, f, cluster, mass);
    for (size_t j = 0; j < NODES; j++) {
        double integral = 0;
        for (int step = 1; step * step <= 4 * fabs(f[j]); step++)
            integral += sqrt(flood(&domain, f, j, step / 2.0 - 0.25, 0)) *
                        (pow(step / 2.0, 3) - pow(step / 2.0 - 0.5, 3)) / 3;
        assert_near(tfce[j], integral, 1e-9);
        assert_near(mass[j], flood(&domain, f, j, 0, 1), 1e-9);
        assert_true(f[j] == 0 ? cluster[j] == FM_NONE : mass[cluster[j]] == mass[j]);
    }
}

RUN_TESTS(CASE(each_point_has_the_f_of_its_own_regression),
          CASE(pairs_give_the_exact_step_down_test_of_their_differences),
          CASE(a_small_noisy_group_keeps_the_level), CASE(few_rows_are_refitted_in_every_draw),
          CASE(a_dozen_rows_show_a_strong_effect), CASE(flipped_sums_are_products_with_signs),
          CASE(clusters_and_tfce_are_as_defined))
