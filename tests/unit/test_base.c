/* The base layer, against sums written out by hand. */
#include "support.h"

#include <math.h>
#include <stdio.h>

#include "base/blas.h"
#include "base/factor.h"
#include "base/labels.h"
#include "base/ldl.h"
#include "base/parallel.h"
#include "base/sort.h"

static fm_matrix naive_product(fm_scope *scope, fm_matrix a, fm_matrix b)
{
    const fm_matrix c = zeros(scope, a.rows, b.cols);
    for (size_t j = 0; j < b.cols; j++)
        for (size_t k = 0; k < a.cols; k++)
            for (size_t i = 0; i < a.rows; i++)
                FM_AT(c, i, j) += FM_AT(a, i, k) * FM_AT(b, k, j);
    return c;
}

TEST(threaded_products_equal_plain_sums)
{
    fm_random random = fm_random_start(1, 0);
    scope->threads = 3;
    for (size_t rows = 150; rows <= 350; rows += 200) {
        fm_matrix a = normals(scope, &random, rows, 400), b = normals(scope, &random, 400, 210);
        fm_matrix at, bt, c, square = zeros(scope, rows, rows);
        must(fm_transposed(scope, a, &at) && fm_transposed(scope, b, &bt));
        const fm_matrix expected = naive_product(scope, a, b), gram = naive_product(scope, a, at);
        must(fm_product(scope, "NN", a, b, &c));
        assert_matrix_near(c, expected, 1e-13);
        must(fm_product(scope, "TT", at, bt, &c));
        assert_matrix_near(c, expected, 1e-13);
        fm_syrk(scope, FM_AS_IS, 1, a, 0, square);
        assert_matrix_near(square, gram, 1e-13);
        fm_syrk(scope, FM_TRANSPOSED, 2, at, -1, square);
        assert_matrix_near(square, gram, 1e-13);
    }
}

TEST(panelled_cholesky_solves)
{
    fm_random random = fm_random_start(2, 0);
    fm_matrix a = zeros(scope, 1000, 1000), x = normals(scope, &random, 1000, 12), b;
    fm_syrk(scope, FM_AS_IS, 1, normals(scope, &random, 1000, 50), 0, a);
    for (size_t i = 0; i < a.rows; i++)
        FM_AT(a, i, i) += 1;
    must(fm_product(scope, "NN", a, x, &b) && fm_cholesky(scope, a));
    fm_cholesky_solve(scope, a, b);
    assert_matrix_near(b, x, 1e-10);
    refuses(fm_cholesky(scope, zeros(scope, 2, 2)), "Cholesky");
}

TEST(sparse_factor_solves_and_counts_eigenvalues)
{
    enum { SIZE = 40, ENTRIES = 150 };
    fm_random random = fm_random_start(3, 0);
    fm_matrix dense = zeros(scope, SIZE, SIZE), x = normals(scope, &random, 5, SIZE);
    fm_entry entries[ENTRIES];
    for (size_t e = 0; e < ENTRIES; e++) {
        const size_t i = e % SIZE, j = e < SIZE ? e : fm_below(&random, SIZE);
        entries[e] = (fm_entry){i, j, fm_normal(&random)};
        FM_AT(dense, j, i) = FM_AT(dense, i, j) += entries[e].value;
    }
    fm_sparse a;
    fm_ldl_plan plan;
    fm_ldl factor = {0};
    must(fm_sparse_from(scope, SIZE, entries, ENTRIES, &a) && fm_ldl_analyse(scope, &a, &plan) &&
         fm_ldl_factor(scope, &plan, &a, 0, &factor));

    const fm_matrix y = zeros(scope, 5, SIZE);
    fm_sparse_apply(&a, x, y);
    assert_matrix_near(y, naive_product(scope, x, dense), 1e-14);
    fm_ldl_solve(&factor, y);
    assert_matrix_near(y, x, 1e-8);

    double values[SIZE];
    must(fm_eigen(scope, dense, values));
    const size_t negatives = fm_ldl_negatives(&factor);
    assert_true(values[negatives - 1] < 0 && values[negatives] > 0);
}

static bool fail_from_seven(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    (void)context;
    return end <= 7 || fm_fail(scratch, "item %zu", begin);
}

TEST(the_first_failure_is_reported)
{
    refuses(fm_parallel(scope, 1000, 1, fail_from_seven, NULL), "item 7");
    refuses(fm_alloc(scope, SIZE_MAX / 2, 3, 8), "out of memory");
}

TEST(orders_are_stable)
{
    const double numbers[] = {3, 1, 2, 1, 3, 0, 2};
    const size_t expected[] = {5, 1, 3, 2, 6, 0, 4}, keys[] = {3, 1, 2, 1, 3, 0, 2};
    fm_buckets buckets;
    must(fm_bucket(scope, keys, 7, 4, &buckets));
    assert_memory_equal(fm_order_numbers(scope, numbers, 7), expected, sizeof expected);
    assert_memory_equal(buckets.item, expected, sizeof expected);
    assert_memory_equal(buckets.start, ((size_t[]){0, 1, 3, 5, 7}), 5 * sizeof(size_t));
}

TEST(quantiles_pass_over_missing_values)
{
    double values[] = {8, NAN, 1, 2, 4}, found[4];
    const double shares[] = {0, 0.25, 0.5, 1};
    must(fm_quantiles(scope, fm_view(values, 1, 5), shares, 4, found));
    assert_memory_equal(found, ((double[]){1, 1.75, 3, 8}), sizeof found);
    must(fm_quantiles(scope, fm_view(values + 1, 1, 1), shares, 4, found));
    assert_true(isnan(found[0]) && isnan(found[3]));
}

TEST(penalties_are_checked_in_any_units)
{
    for (int power = -200; power <= 200; power += 200) {
        const double u = pow(10, power), near = -u * (1 + 1e-7);
        must(fm_check_penalty(scope, fm_view((double[]){u, near, -u, u}, 2, 2), 1e-6));
        refuses(fm_check_penalty(scope, fm_view((double[]){u, near, near, u}, 2, 2), 1e-9),
                "semi-definite");
        refuses(fm_check_penalty(scope, fm_view((double[]){u, near, -u, u}, 2, 2), 1e-9),
                "row 1, column 2");
    }
    must(fm_check_penalty(scope, zeros(scope, 2, 2), 1e-6));
}

TEST(labels_keep_their_numbers)
{
    fm_labels labels = {0};
    for (size_t i = 0, number; i < 2000; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "Site %zu", i % 1000);
        must(fm_labels_add(scope, &labels, name, &number));
        assert_int_equal(number, i % 1000);
    }
    assert_int_equal(fm_labels_find(&labels, "site12"), FM_NONE);
    assert_string_equal(fm_labels_lookalike(&labels, "site12"), "Site 12");
}

RUN_TESTS(CASE(threaded_products_equal_plain_sums), CASE(panelled_cholesky_solves),
          CASE(sparse_factor_solves_and_counts_eigenvalues), CASE(the_first_failure_is_reported),
          CASE(orders_are_stable), CASE(quantiles_pass_over_missing_values),
          CASE(penalties_are_checked_in_any_units), CASE(labels_keep_their_numbers))
