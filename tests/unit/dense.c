#include "dense.h"

#include <math.h>
#include <string.h>

#include "base/blas.h"
#include "base/factor.h"
#include "support.h"

static void make_terms(fm_scope *scope, sample *data)
{
    const size_t size = data->problem.scores.rows, tasks = data->problem.tasks;
    const fm_matrix bends = zeros(scope, size, size - 2), rough = zeros(scope, size, size);
    const fm_matrix covariance = zeros(scope, size, size), x = data->problem.scores;
    for (size_t j = 0; j < size - 2; j++)
        for (size_t i = 0; i < 3; i++)
            FM_AT(bends, j + i, j) = i == 1 ? -2 : 1;
    fm_syrk(scope, FM_AS_IS, pow((double)size / 8, 3), bends, 0, rough);
    fm_syrk(scope, FM_AS_IS, 1 / (double)x.cols, x, 0, covariance);
    data->l2 = zeros(scope, size, size);
    for (size_t j = 0; j < size; j++)
        for (size_t i = j ? j - 1 : 0; i < fm_min(j + 2, size); i++)
            FM_AT(data->l2, i, j) = (i == j ? 4 : 1) / (6 * (double)size);

    fm_entry *ring = FM_NEW2(scope, fm_entry, 3, tasks),
             *other = FM_NEW2(scope, fm_entry, 3, tasks);
    must(ring && other);
    for (size_t m = 0, e = 0; m < tasks; m++, e += 3) {
        const size_t next = (m + 1) % tasks, far = (m + 2) % tasks;
        const double tie = 1 + (double)(m % 3) / 3;
        ring[e] = (fm_entry){m, m, tie};
        ring[e + 1] = (fm_entry){next, next, tie};
        ring[e + 2] = (fm_entry){m, next, next == m ? -2 * tie : -tie};
        other[e] = (fm_entry){m, m, 1};
        other[e + 1] = (fm_entry){far, far, 4.1};
        other[e + 2] = (fm_entry){m, far, m % 2 ? 2 : -2};
    }
    must(fm_sparse_from(scope, tasks, ring, 3 * tasks, &data->ring) &&
         fm_sparse_from(scope, tasks, other, 3 * tasks, &data->general));
    data->term[ROUGHNESS] = (fm_penalty_term){rough, NULL};
    data->term[COVARIANCE_GRAPH] = (fm_penalty_term){covariance, &data->ring};
    data->term[ROUGHNESS_GRAPH] = (fm_penalty_term){rough, &data->ring};
    data->term[L2_GENERAL] = (fm_penalty_term){data->l2, &data->general};
    data->problem.term = data->term;
    data->problem.terms = SAMPLE_TERMS;
}

static double respond(fm_random *random, const fm_loss_type *loss, double u)
{
    if (loss == &fm_binomial)
        return fm_uniform(random) < 1 / (1 + exp(-u));
    if (loss != &fm_poisson)
        return u + 0.3 * fm_normal(random) / (loss == &fm_huber ? sqrt(fm_uniform(random)) : 1);
    double count = 0, time = -log(fm_uniform(random));
    while (time < exp(u + 1))
        count++, time -= log(fm_uniform(random));
    return count;
}

static double signal(const fm_multitask *problem, size_t n, size_t m)
{
    const double angle = 2 * M_PI * (double)m / (double)problem->tasks;
    double sum = 0.3 * sin(angle);
    for (size_t k = 0; k < problem->scores.rows; k++) {
        const double t = (double)k / (double)(problem->scores.rows - 1);
        sum += FM_AT(problem->scores, k, n) *
               ((1 + cos(angle)) * sin(6 * t) + 2 * sin(angle) * cos(4 * t) + cos(2 * angle) * t);
    }
    return sum;
}

static void make_rows(fm_scope *scope, fm_random *random, sample_plan plan, fm_multitask *problem)
{
    size_t *task = FM_NEW2(scope, size_t, plan.tasks, plan.rows), count = 0;
    must(task);
    for (size_t m = 0; m < plan.tasks; m++) {
        const bool hollow = plan.hollow && m && m % plan.hollow == 0;
        for (size_t left = plan.rows - fm_below(random, plan.rows / 2 + 1); !hollow && left; left--)
            task[count++] = m;
    }
    fm_shuffle(random, task, count);
    count = plan.shared ? plan.rows : count;
    problem->task = plan.shared ? NULL : task;
    problem->scores = normals(scope, random, plan.size, count);
    problem->scalars = normals(scope, random, plan.plain ? 1 : 2, count);
    fm_scale(problem->scores, pow((double)plan.size, -1.5));
    fm_fill(fm_rows(problem->scalars, 0, 1), 1);
    for (size_t k = 1; k < plan.size; k++)
        fm_add(fm_rows(problem->scores, k, 1), 1, fm_rows(problem->scores, k - 1, 1));
}

sample *make_sample(fm_scope *scope, sample_plan plan)
{
    fm_random random = fm_random_start(plan.seed, 0);
    sample *data = FM_NEW(scope, sample, 1);
    fm_loss *loss = FM_NEW(scope, fm_loss, plan.tasks);
    must(data && loss);
    fm_multitask *problem = &data->problem;
    *problem = (fm_multitask){.tasks = plan.tasks, .loss = loss};
    make_rows(scope, &random, plan, problem);
    static const char *const mixed[] = {"gaussian", "poisson", "quantile:0.3", "binomial",
                                        "huber:1"};
    for (size_t m = 0; m < plan.tasks; m++)
        must(fm_loss_parse(scope, strcmp(plan.loss, "mixed") ? plan.loss : mixed[m % 5], &loss[m]));

    const size_t count = problem->scores.cols, columns = plan.shared ? plan.tasks : 1;
    problem->response = zeros(scope, count, columns);
    for (size_t j = 0; j < columns; j++)
        for (size_t n = 0; n < count; n++) {
            const size_t m = plan.shared ? j : problem->task[n];
            const bool missing = !plan.plain && m && fm_below(&random, 10) == 0;
            FM_AT(problem->response, n, j) =
                missing ? NAN : respond(&random, loss[m].type, signal(problem, n, m));
        }
    if (!plan.plain) {
        double *weight = zeros(scope, count, 1).v;
        for (size_t n = 0; n < count; n++)
            weight[n] = n == 3 ? 0 : 0.5 + fm_uniform(&random);
        problem->weight = weight;
        problem->offset = normals(scope, &random, count, columns);
        fm_scale(problem->offset, 0.1);
    }
    make_terms(scope, data);
    return data;
}

fm_multitask_fit fit_of(fm_scope *scope, const fm_multitask *problem, const fm_weight *weights,
                        fm_solver **solver)
{
    fm_solver *own;
    fm_multitask_fit fit;
    solver = solver ? solver : &own;
    must(fm_multitask_prepare(scope, problem, solver));
    must(fm_multitask_solve(scope, *solver, weights, (fm_effort){FM_TIGHT, .edf = true}, &fit));
    must(fm_multitask_accept(scope, *solver, &fit));
    return fit;
}

/* The losses again, from their definitions. */
static fm_expansion plain_loss(fm_loss loss, double y, double u)
{
    const double r = y - u, c = loss.parameter, p = 1 / (1 + exp(-u));
    if (loss.type == &fm_binomial)
        return (fm_expansion){log(1 + exp(u)) - y * u, p - y, p * (1 - p)};
    if (loss.type == &fm_poisson)
        return (fm_expansion){exp(u) - y * u, exp(u) - y, exp(u)};
    if (loss.type == &fm_quantile)
        return (fm_expansion){r * (c - (r < 0)), (r < 0) - c, 1};
    if (loss.type == &fm_huber && fabs(r) > c)
        return (fm_expansion){2 * c * fabs(r) - c * c, r > 0 ? -2 * c : 2 * c, 1};
    return (fm_expansion){r * r, -2 * r, 2};
}

static fm_matrix dense_penalty(fm_scope *scope, const fm_multitask *problem,
                               const fm_weight *weights)
{
    const size_t scalars = problem->scalars.rows, size = problem->scores.rows;
    const size_t height = scalars + size, tasks = problem->tasks;
    const fm_matrix sum = zeros(scope, height * tasks, height * tasks);
    for (size_t j = 0; j < problem->terms; j++)
        for (size_t m = 0; m < tasks; m++)
            for (size_t n = 0; n < tasks; n++) {
                const fm_sparse *right = problem->term[j].right;
                const size_t at = right ? fm_sparse_find(right, m, n) : FM_NONE;
                const double tie = !right ? m == n : at == FM_NONE ? 0 : right->value[at];
                fm_add(fm_block(sum, m * height + scalars, n * height + scalars, size, size),
                       tie * (weights[j].each ? weights[j].each[m] : weights[j].value),
                       problem->term[j].left);
            }
    return sum;
}

static void add_row(fm_scope *scope, const fm_multitask *problem, size_t n, size_t j, double scale,
                    dense_model *model)
{
    const size_t scalars = problem->scalars.rows, height = scalars + problem->scores.rows;
    const size_t m = problem->task ? problem->task[n] : j, at = model->design.cols++;
    const fm_matrix row = fm_block(model->design, m * height, at, height, 1);
    fm_assign(fm_rows(row, 0, scalars), fm_cols(problem->scalars, n, 1));
    fm_assign(fm_rows(row, scalars, height - scalars), fm_cols(problem->scores, n, 1));
    const double y = FM_AT(problem->response, n, j), w = problem->weight ? problem->weight[n] : 1;
    const double u = fm_dot(height, row.v, model->unknowns.v + m * height) +
                     (problem->offset.v ? FM_AT(problem->offset, n, j) : 0);
    const fm_expansion loss = plain_loss(problem->loss[m], y, u);
    model->objective += scale * w * loss.value;
    model->deviance += w * fm_loss_deviance(problem->loss[m], y, u);
    model->residual[at] = y - u;
    model->weight[at] = scale * w / 2;
    model->slope[at] = loss.slope;
    model->source[at] = n;
    fm_add(fm_rows(model->gradient, m * height, height), scale * w * loss.slope / 2, row);
    fm_gemm(scope, "NT", scale * w * loss.curvature / 2, row, row, 1,
            fm_block(model->gram, m * height, m * height, height, height));
}

dense_model dense_at(fm_scope *scope, const fm_multitask *problem, const fm_weight *weights,
                     const fm_multitask_fit *fit)
{
    const size_t scalars = problem->scalars.rows, height = scalars + problem->scores.rows;
    const size_t count = height * problem->tasks;
    const fm_matrix both = zeros(scope, height, problem->tasks);
    fm_assign(fm_rows(both, 0, scalars), fit->scalars);
    fm_assign(fm_rows(both, scalars, fit->slopes.rows), fit->slopes);
    dense_model model = {.unknowns = fm_view(both.v, count, 1),
                         .gram = zeros(scope, count, count),
                         .penalty = dense_penalty(scope, problem, weights),
                         .design = fm_cols(zeros(scope, count, fit->rows), 0, 0),
                         .residual = zeros(scope, fit->rows, 1).v,
                         .weight = zeros(scope, fit->rows, 1).v,
                         .slope = zeros(scope, fit->rows, 1).v,
                         .source = FM_NEW(scope, size_t, fit->rows)};
    must(model.source && fm_product(scope, "NN", model.penalty, model.unknowns, &model.gradient));
    model.objective = fm_inner(model.unknowns, model.gradient);
    for (size_t j = 0; j < problem->response.cols; j++)
        for (size_t n = 0; n < problem->response.rows; n++)
            if (!isnan(FM_AT(problem->response, n, j)) &&
                (!problem->weight || problem->weight[n] > 0))
                add_row(scope, problem, n, j, (double)problem->tasks / (double)fit->rows, &model);
    assert_int_equal(model.design.cols, fit->rows);
    return model;
}

/* Adds the outer product of one constraint's normal. */
static void add_normal(fm_scope *scope, fm_matrix sum, size_t scalars, fm_matrix normal)
{
    const fm_matrix both = zeros(scope, scalars + normal.rows, normal.cols);
    fm_assign(fm_rows(both, scalars, normal.rows), normal);
    fm_syrk(scope, FM_AS_IS, 1 / fm_inner(normal, normal), fm_view(both.v, sum.rows, 1), 1, sum);
}

fm_matrix dense_tangent(fm_scope *scope, const sample *data, const char *manifold, size_t rank,
                        const fm_multitask_fit *fit)
{
    const fm_matrix b = fit->slopes, normal = zeros(scope, b.rows, b.cols);
    const size_t scalars = fit->scalars.rows, count = (scalars + b.rows) * b.cols;
    fm_matrix all;
    if (!strcmp(manifold, "free")) {
        must(fm_identity(scope, count, &all));
        return all;
    }
    const fm_matrix sum = zeros(scope, count, count), values = zeros(scope, count, 1);
    fm_matrix weighted, left = zeros(scope, b.rows, b.rows), right = zeros(scope, b.cols, b.cols);
    if (!strcmp(manifold, "rank")) {
        fm_syrk(scope, FM_AS_IS, 1, b, 0, left);
        fm_syrk(scope, FM_TRANSPOSED, 1, b, 0, right);
        must(fm_eigen(scope, left, values.v) && fm_eigen(scope, right, values.v));
        for (size_t k = 0; k < b.rows - rank; k++)
            for (size_t m = 0; m < b.cols - rank; m++) {
                fm_gemm(scope, "NT", 1, fm_cols(left, k, 1), fm_cols(right, m, 1), 0, normal);
                add_normal(scope, sum, scalars, normal);
            }
    }
    const bool pairs = !strcmp(manifold, "orthonormal"), norms = pairs || !strcmp(manifold, "unit");
    must(fm_product(scope, "NN", data->l2, b, &weighted));
    for (size_t m = 0; norms && m < b.cols; m++)
        for (size_t n = pairs ? 0 : m; n <= m; n++) {
            assert_near(fm_dot(b.rows, fm_col(b, n), fm_col(weighted, m)), m == n, 1e-9);
            fm_fill(normal, 0);
            fm_assign(fm_cols(normal, m, 1), fm_cols(weighted, n, 1));
            fm_assign(fm_cols(normal, n, 1), fm_cols(weighted, m, 1));
            add_normal(scope, sum, scalars, normal);
        }
    must(fm_eigen(scope, sum, values.v));
    size_t dimension = 0;
    while (dimension < count && values.v[dimension] < 1e-9)
        dimension++;
    return fm_cols(sum, 0, dimension);
}

fm_matrix dense_inverse(fm_scope *scope, const dense_model *model, fm_matrix basis)
{
    fm_matrix hessian, within, across, inverse;
    must(fm_clone(scope, model->gram, &hessian));
    fm_add(hessian, 1, model->penalty);
    for (size_t i = 0; i < hessian.rows; i++) /* the scalars of a task without rows */
        FM_AT(hessian, i, i) += FM_AT(hessian, i, i) == 0;
    must(fm_congruence(scope, basis, hessian, &within) && fm_cholesky(scope, within) &&
         fm_cholesky_invert(scope, within) && fm_transposed(scope, basis, &across) &&
         fm_congruence(scope, across, within, &inverse));
    return inverse;
}
