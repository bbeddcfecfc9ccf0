/* The mixed model, against its equations written out densely. */
#include "support.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "infer/glmm.h"

/* Sites with two effects on a ring, one of them without rows, crossed with days. */
enum {
    ROWS = 90,
    SHARED = 4,
    FREE = 2,
    SITES = 6,
    DAYS = 7,
    EFFECTS = 2 * SITES + DAYS,
    ALL = SHARED + EFFECTS
};

typedef struct {
    fm_glmm model;
    fm_random_effects term[2];
    fm_sparse ring;
    size_t site[ROWS], day[ROWS];
    double y[ROWS], offset[ROWS], weight[ROWS];
    fm_matrix design, prior; /* dense, for (beta, v) */
} example;

static example *make_example(fm_scope *scope, const fm_loss_type *loss)
{
    fm_random random = fm_random_start(5, 0);
    example *e = FM_NEW(scope, example, 1);
    fm_entry entries[2 * SITES];
    must(e);
    for (size_t m = 0; m < SITES; m++) {
        entries[2 * m] = (fm_entry){m, m, 2};
        entries[2 * m + 1] = (fm_entry){m, (m + 1) % SITES, -1};
    }
    must(fm_sparse_from(scope, SITES, entries, FM_COUNT(entries), &e->ring));
    e->term[0] = (fm_random_effects){normals(scope, &random, 2, ROWS),
                                     e->site,
                                     SITES,
                                     &e->ring,
                                     0,
                                     zeros(scope, 2, 2),
                                     .tie = 0.7};
    e->term[1] = (fm_random_effects){normals(scope, &random, 1, ROWS), e->day, DAYS,
                                     .precision = zeros(scope, 1, 1)};
    fm_syrk(scope, FM_AS_IS, 1, normals(scope, &random, 2, 4), 0, e->term[0].precision);
    e->term[1].precision.v[0] = 3;
    e->model = (fm_glmm){normals(scope, &random, SHARED, ROWS),
                         e->y,
                         e->offset,
                         e->weight,
                         {.type = loss, .dispersion = loss != &fm_gaussian},
                         e->term,
                         2,
                         zeros(scope, SHARED, SHARED),
                         .free = FREE};
    fm_syrk(scope, FM_AS_IS, 5, normals(scope, &random, 2, 4), 0,
            fm_block(e->model.penalty, FREE, FREE, 2, 2));

    e->design = zeros(scope, ALL, ROWS);
    e->prior = zeros(scope, ALL, ALL);
    fm_assign(fm_rows(e->design, 0, SHARED), e->model.x);
    for (size_t i = 0; i < ROWS; i++) {
        e->site[i] = fm_below(&random, SITES - 1);
        e->day[i] = fm_below(&random, DAYS);
        e->y[i] = fm_uniform(&random) < 0.4;
        e->offset[i] = fm_normal(&random) / 3;
        e->weight[i] = 0.5 + fm_uniform(&random);
        fm_assign(fm_block(e->design, SHARED + 2 * e->site[i], i, 2, 1),
                  fm_cols(e->term[0].z, i, 1));
        FM_AT(e->design, ALL - DAYS + e->day[i], i) = e->term[1].z.v[i];
    }
    fm_assign(fm_block(e->prior, 0, 0, SHARED, SHARED), e->model.penalty);
    for (size_t m = 0; m < SITES; m++)
        for (size_t n = 0; n < SITES; n++)
            fm_add(fm_block(e->prior, SHARED + 2 * m, SHARED + 2 * n, 2, 2),
                   m == n                                         ? 2.4
                   : (m + 1) % SITES == n || (n + 1) % SITES == m ? -0.7
                                                                  : 0,
                   e->term[0].precision);
    for (size_t j = ALL - DAYS; j < ALL; j++)
        FM_AT(e->prior, j, j) = 3;
    must(fm_glmm_prepare(scope, &e->model));
    return e;
}

static double log_det(fm_scope *scope, fm_matrix a)
{
    double value[ALL], sum = 0;
    must(fm_clone(scope, a, &a) && fm_eigen(scope, a, value));
    for (size_t k = 0; k < a.rows; k++)
        sum += log(value[k]);
    return sum;
}

static void check(fm_scope *scope, const fm_loss_type *loss)
{
    example *e = make_example(scope, loss);
    fm_glmm_fit fit;
    must(fm_glmm_solve(scope, &e->model, &fit));

    const fm_matrix all = zeros(scope, ALL, 1), gram = zeros(scope, ALL, ALL);
    fm_matrix gradient, inverse;
    fm_assign(fm_rows(all, 0, SHARED), e->model.beta);
    fm_assign(fm_rows(all, SHARED, EFFECTS), e->model.v);
    must(fm_product(scope, "NN", e->prior, all, &gradient));
    double objective = fm_inner(all, gradient);
    for (size_t i = 0; i < ROWS; i++) {
        const double u = e->offset[i] + fm_dot(ALL, all.v, fm_col(e->design, i));
        const double mean = loss == &fm_gaussian ? u : 1 / (1 + exp(-u)), r = e->y[i] - mean;
        objective += e->weight[i] * (loss == &fm_gaussian ? r * r : -2 * log(1 - fabs(r)));
        fm_add(gradient, -e->weight[i] * r, fm_cols(e->design, i, 1));
        fm_syrk(scope, FM_AS_IS, e->weight[i] * (loss == &fm_gaussian ? 1 : mean * (1 - mean)),
                fm_cols(e->design, i, 1), 1, gram);
    }
    assert_near(fm_inner(gradient, gradient), 0, 1e-16);
    must(fm_clone(scope, gram, &inverse));
    fm_add(inverse, 1, e->prior);
    const double phi = loss == &fm_gaussian ? objective / (ROWS - FREE) : 1;
    assert_near(fit.reml,
                objective / phi + (ROWS - FREE) * log(phi) + log_det(scope, inverse) -
                    log_det(scope, fm_block(e->prior, FREE, FREE, ALL - FREE, ALL - FREE)),
                1e-5);
    must(fm_cholesky(scope, inverse) && fm_cholesky_invert(scope, inverse));
    double edf;
    must(fm_glmm_edf(scope, &e->model, &edf));
    assert_near(edf, fm_inner(inverse, gram), 1e-6);

    fm_random random = fm_random_start(6, 0);
    const fm_matrix map = normals(scope, &random, SHARED, 2),
                    found = zeros(scope, SHARED, 1 + SITES);
    fm_matrix identity;
    fm_covariance covariance;
    must(fm_identity(scope, SHARED, &identity) &&
         fm_covariance_room(scope, 0, identity, identity.cols, 1 + SITES, &covariance) &&
         fm_glmm_covariance(scope, &e->model, e->term, map, 1, &covariance));
    fm_glmm_coefficients(scope, &e->model, e->term, map, found);
    for (size_t m = 0; m <= SITES; m++) {
        const fm_matrix combination = zeros(scope, ALL, SHARED);
        fm_matrix expected, block;
        fm_assign(fm_rows(combination, 0, SHARED), identity);
        if (m)
            fm_transpose(fm_rows(combination, SHARED + 2 * (m - 1), 2), map);
        must(fm_product(scope, "TN", combination, all, &expected));
        assert_matrix_near(fm_cols(found, m, 1), expected, 1e-10);
        must(fm_congruence(scope, combination, inverse, &expected) &&
             fm_covariance_block(scope, &covariance, m, &block));
        assert_matrix_near(block, expected, 1e-6);
    }
}

TEST(fit_likelihood_edf_and_covariances_are_the_dense_ones)
{
    check(scope, &fm_gaussian);
    check(scope, &fm_binomial);
}

RUN_TESTS(CASE(fit_likelihood_edf_and_covariances_are_the_dense_ones))
