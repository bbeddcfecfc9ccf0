/* Sparse factors and eigenpairs, against spectra known in closed form and against dense algebra. */
#include "support.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "base/sort.h"
#include "countdown.h"
#include "domain/eigen.h"
#include "domain/eigen_slice.h"
#include "domain/laplacian.h"

/* A grid of rings, or without `across`, separate rings. */
static fm_sparse torus(fm_scope *scope, size_t rings, size_t length, double across)
{
    const size_t n = rings * length;
    fm_entry *edges = FM_NEW2(scope, fm_entry, 2, n);
    for (size_t j = 0; j < n; j++) {
        edges[j] = (fm_entry){j, j - j % length + (j + 1) % length, 1};
        edges[n + j] = (fm_entry){j, (j + length) % n, across};
    }
    fm_sparse a;
    must(fm_laplacian(scope, n, edges, across > 0 ? 2 * n : n, &a));
    return a;
}

static double *torus_spectrum(fm_scope *scope, size_t rings, size_t length, double across)
{
    const size_t n = rings * length;
    double *values = FM_NEW(scope, double, n), *sorted = FM_NEW(scope, double, n);
    for (size_t i = 0; i < rings; i++)
        for (size_t j = 0; j < length; j++)
            values[i * length + j] = 2 - 2 * cos(2 * M_PI * (double)j / (double)length) +
                                     across * (2 - 2 * cos(2 * M_PI * (double)i / (double)rings));
    const size_t *order = fm_order_numbers(scope, values, n);
    for (size_t k = 0; k < n; k++)
        sorted[k] = values[order[k]];
    return sorted;
}

static double *ones(fm_scope *scope, size_t count)
{
    const fm_matrix all = zeros(scope, 1, count);
    fm_fill(all, 1);
    return all.v;
}

/* The pairs, once they are seen to be orthonormal solutions. */
static fm_eigenpairs lowest(fm_scope *scope, const fm_sparse *a, const double *mass, size_t count)
{
    fm_eigenpairs pairs;
    fm_matrix weighted, gram, identity, image = zeros(scope, count, a->size);
    must(fm_eigen_lowest(scope, a, mass, count, &pairs) &&
         fm_clone(scope, pairs.vectors, &weighted) && fm_identity(scope, count, &identity));
    for (size_t j = 0; j < a->size; j++)
        fm_scale(fm_cols(weighted, j, 1), mass[j]);
    must(fm_product(scope, "NT", weighted, pairs.vectors, &gram));
    assert_matrix_near(gram, identity, 1e-8);
    fm_sparse_apply(a, pairs.vectors, image);
    for (size_t k = 0; k < count; k++)
        fm_scale(fm_rows(weighted, k, 1), pairs.values[k]);
    assert_matrix_near(image, weighted, 1e-7);
    return pairs;
}

static void check_torus(fm_scope *scope, size_t rings, size_t length, double across, size_t count)
{
    const fm_sparse a = torus(scope, rings, length, across);
    const fm_eigenpairs pairs = lowest(scope, &a, ones(scope, a.size), count);
    assert_matrix_near(fm_view(pairs.values, 1, count),
                       fm_view(torus_spectrum(scope, rings, length, across), 1, count), 1e-10);
}

/* Large enough for panels of the greatest width. */
TEST(indefinite_factors_count_and_solve)
{
    const fm_sparse a = torus(scope, 40, 44, 1);
    const double *values = torus_spectrum(scope, 40, 44, 1), shift = 1.2345;
    fm_ldl_plan plan;
    fm_ldl factor = {0};
    must(fm_ldl_analyse(scope, &a, &plan) && fm_ldl_factor(scope, &plan, &a, -1, &factor));
    assert_int_equal(fm_ldl_negatives(&factor), 0);
    must(fm_ldl_factor(scope, &plan, &a, shift, &factor));
    const size_t below = fm_ldl_negatives(&factor);
    assert_true(values[below - 1] < shift && shift < values[below]);

    fm_random random = fm_random_start(1, 0);
    const fm_matrix x = normals(scope, &random, 15, a.size);
    const fm_matrix b = fm_rows(zeros(scope, 17, a.size), 1, 15);
    fm_sparse_apply(&a, x, b);
    fm_add(b, -shift, x);
    fm_ldl_solve(&factor, b);
    assert_matrix_near(b, x, 1e-8);
}

TEST(small_problems_are_solved_densely)
{
    check_torus(scope, 7, 9, 1, 63);
    check_torus(scope, 12, 12, 1, 10);
}

TEST(slices_lose_no_repeated_eigenvalue)
{
    check_torus(scope, 26, 26, 1, 2);
    check_torus(scope, 26, 26, 1, 170);
}

TEST(eigenvalues_may_repeat_more_often_than_a_block_is_wide)
{
    check_torus(scope, 12, 50, 0, 40);
}

/* A tiny mass has a huge eigenvalue, as a thin triangle's corner does. */
TEST(both_routes_agree_despite_tiny_masses)
{
    const fm_sparse a = torus(scope, 23, 24, 0.7);
    fm_random random = fm_random_start(2, 0);
    double *mass = ones(scope, a.size);
    for (size_t j = 0; j < a.size; j++)
        mass[j] = j % 50 ? 0.5 + fm_uniform(&random) : 1e-14;
    const fm_eigenpairs sliced = lowest(scope, &a, mass, 60), dense = lowest(scope, &a, mass, 280);
    assert_matrix_near(fm_view(sliced.values, 1, 60), fm_view(dense.values, 1, 60), 1e-11);
    assert_matrix_near(sliced.vectors, fm_rows(dense.vectors, 0, 60), 1e-6);
}

/* The 23rd eigenvalue is one of four equals, so the count cuts through them. */
TEST(repeated_eigenvalues_have_the_same_vectors_by_any_route)
{
    const fm_sparse a = torus(scope, 23, 23, 1);
    const double *mass = ones(scope, a.size);
    const fm_matrix few = lowest(scope, &a, mass, 23).vectors;
    assert_matrix_near(few, fm_rows(lowest(scope, &a, mass, 270).vectors, 0, 23), 1e-7);
    scope->threads = 1;
    assert_matrix_near(few, lowest(scope, &a, mass, 23).vectors, 1e-12);
}

TEST(negative_eigenvalues_are_refused)
{
    for (size_t rings = 5; rings <= 30; rings += 25) {
        const fm_sparse a = torus(scope, rings, 20, 1);
        a.value[fm_sparse_find(&a, 7, 7)] -= 3;
        fm_eigenpairs pairs;
        refuses(fm_eigen_lowest(scope, &a, ones(scope, a.size), 10, &pairs), "negative eigenvalue");
    }
}

/* The three lowest of a ring of 80, which is a smaller space than a run would like. */
static bool solve_slice(fm_scope *scope, const void *context)
{
    const fm_sparse *a = context;
    fm_ldl_plan plan;
    fm_matrix vectors;
    double values[3];
    return fm_ldl_analyse(scope, a, &plan) && fm_zeros(scope, 3, a->size, &vectors) &&
           fm_eigen_slice(scope, &plan, a, -0.001, 0.01, values, vectors);
}

TEST(want_of_memory_is_reported)
{
    const fm_sparse a = torus(scope, 1, 80, 0);
    starve(scope, solve_slice, &a);
}

RUN_TESTS(CASE(indefinite_factors_count_and_solve), CASE(small_problems_are_solved_densely),
          CASE(slices_lose_no_repeated_eigenvalue),
          CASE(eigenvalues_may_repeat_more_often_than_a_block_is_wide),
          CASE(both_routes_agree_despite_tiny_masses),
          CASE(repeated_eigenvalues_have_the_same_vectors_by_any_route),
          CASE(negative_eigenvalues_are_refused), CASE(want_of_memory_is_reported))
