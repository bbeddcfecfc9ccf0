/* The multi-task covariance, against dense inverses and against theory. */
#include "support.h"

#include <math.h>

#include "base/blas.h"
#include "dense.h"
#include "solve/manifold.h"

static const fm_weight graph[SAMPLE_TERMS] = {{1e-3, NULL}, {0.2, NULL}, {2e-4, NULL}};
static const fm_weight apart[SAMPLE_TERMS] = {{1e-3, NULL}};

typedef struct {
    fm_multitask_fit fit;
    fm_covariance covariance;
    size_t height;
} inferred;

static inferred infer(fm_scope *scope, const fm_multitask *problem, const fm_weight *weights,
                      const size_t *group, size_t groups)
{
    fm_solver *solver;
    inferred out = {fit_of(scope, problem, weights, &solver),
                    .height = problem->scalars.rows + problem->scores.rows};
    must(fm_multitask_covariance(scope, solver, NULL, group, groups, &out.covariance));
    assert_true(fm_covariance_valid(&out.covariance, problem->scalars.rows, problem->scores.rows,
                                    problem->tasks));
    return out;
}

static fm_matrix block_of(fm_scope *scope, const inferred *found, size_t task)
{
    const fm_matrix block = zeros(scope, found->height, found->height);
    must(fm_covariance_block(scope, &found->covariance, task, block));
    return block;
}

/* The variance of the fitted values, summed over the rows, as a share of that under `expected`. */
static double variance_ratio(fm_scope *scope, const inferred *found, fm_matrix gram,
                             fm_matrix expected)
{
    double sum = 0;
    for (size_t m = 0, h = found->height; m < found->fit.slopes.cols; m++)
        sum += fm_inner(block_of(scope, found, m), fm_block(gram, m * h, m * h, h, h));
    return sum / fm_inner(expected, gram);
}

TEST(bayesian_blocks_are_the_inverse_hessians)
{
    const struct {
        size_t tasks;
        const char *loss, *manifold;
        bool shared, coupled;
        double error;
    } cases[] = {
        {4, "gaussian", "free", false, true, 1e-8},  {4, "gaussian", "free", true, false, 1e-8},
        {4, "binomial", "free", false, false, 1e-6}, {4, "poisson", "rank", true, true, 1e-6},
        {35, "gaussian", "free", false, true, 0.02}, {35, "gaussian", "rank", false, false, 0.15}};
    for (size_t c = 0; c < FM_COUNT(cases); c++) {
        sample *data = make_sample(
            scope, (sample_plan){cases[c].tasks, 70, 9, cases[c].loss, cases[c].shared, .seed = c});
        const fm_weight *weights = cases[c].coupled ? graph : apart;
        fmtr_manifold manifold;
        must(fm_manifold_rank(scope, 2, &manifold));
        data->problem.manifold = cases[c].manifold[0] == 'r' ? &manifold : NULL;
        const inferred found = infer(scope, &data->problem, weights, NULL, 0);
        const dense_model model = dense_at(scope, &data->problem, weights, &found.fit);
        const fm_matrix expected = dense_inverse(
            scope, &model, dense_tangent(scope, data, cases[c].manifold, 2, &found.fit));
        fm_scale(expected, (double)cases[c].tasks / (double)found.fit.rows /
                               (data->problem.loss->type->quadratic ? 1 : 2));
        assert_near(variance_ratio(scope, &found, model.gram, expected), 1, cases[c].error);
        for (size_t m = 0, h = found.height; cases[c].tasks == 4 && m < 4; m++)
            assert_matrix_near(block_of(scope, &found, m), fm_block(expected, m * h, m * h, h, h),
                               cases[c].error);
    }
}

/* Errors that all the tasks share within a group, which averaging over neighbours cannot shrink. */
TEST(group_sandwich_sees_shared_shocks)
{
    for (size_t tasks = 6; tasks <= 36; tasks += 30) {
        enum { GROUPS = 150 };
        sample *data =
            make_sample(scope, (sample_plan){tasks, GROUPS, 9, "gaussian", true, true, .seed = 1});
        const fm_weight weights[SAMPLE_TERMS] = {{1e-3, NULL}, {3, NULL}, {3e-3, NULL}};
        fm_random random = fm_random_start(9, 0);
        size_t group[GROUPS];
        data->problem.response = normals(scope, &random, GROUPS, tasks);
        fm_scale(data->problem.response, 0.3);
        for (size_t n = 0; n < GROUPS; n++) {
            const double shock = sqrt(1 - 0.09) * fm_sign(&random);
            for (size_t m = 0; m < tasks; m++)
                FM_AT(data->problem.response, n, m) += shock;
            group[n] = n;
        }
        const inferred found = infer(scope, &data->problem, weights, group, GROUPS);
        const dense_model model = dense_at(scope, &data->problem, weights, &found.fit);
        const fm_matrix bread =
            dense_inverse(scope, &model, dense_tangent(scope, data, "free", 0, &found.fit));
        const fm_matrix scores = zeros(scope, bread.rows, GROUPS);
        fm_matrix meat, expected;
        must(fm_clone(scope, model.penalty, &meat));
        for (size_t i = 0; i < model.design.cols; i++)
            fm_add(fm_cols(scores, model.source[i], 1), model.weight[i] * model.slope[i],
                   fm_cols(model.design, i, 1));
        fm_syrk(scope, FM_AS_IS, 1, scores, 1.0 / GROUPS, meat);
        must(fm_congruence(scope, bread, meat, &expected));
        assert_near(variance_ratio(scope, &found, model.gram, expected), 1,
                    tasks == 6 ? 0.04 : 0.25);
    }
}

/* With standard normal errors, the median's variance is pi / 2 times the mean's, and that of
 * Huber's estimate 1.05 times. */
TEST(robust_sandwiches_match_their_asymptotics)
{
    const char *const losses[] = {"quantile:0.5", "huber:1.345"};
    const double efficiency[] = {M_PI / 2, 1.05};
    for (size_t l = 0; l < 2; l++) {
        sample *data = make_sample(scope, (sample_plan){12, 300, 5, losses[l], .plain = true});
        const fm_weight weights[SAMPLE_TERMS] = {{1e-7, NULL}};
        fm_random random = fm_random_start(4, 0);
        data->problem.response = normals(scope, &random, data->problem.scores.cols, 1);
        const inferred found = infer(scope, &data->problem, weights, NULL, 0);
        for (size_t m = 0; m < 12; m++)
            ((fm_loss *)data->problem.loss)[m].type = &fm_gaussian;
        const dense_model model = dense_at(scope, &data->problem, weights, &found.fit);
        const fm_matrix expected =
            dense_inverse(scope, &model, dense_tangent(scope, data, "free", 0, &found.fit));
        fm_scale(expected, efficiency[l] * 12 / (double)found.fit.rows);
        assert_near(variance_ratio(scope, &found, model.gram, expected), 1.05, 0.2);
    }
}

RUN_TESTS(CASE(bayesian_blocks_are_the_inverse_hessians), CASE(group_sandwich_sees_shared_shocks),
          CASE(robust_sandwiches_match_their_asymptotics))
