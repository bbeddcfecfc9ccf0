/* Scalars on functions, from a table to predictions, against the normal equations written out. */
#include "support.h"

#include <math.h>
#include <string.h>

#include "base/blas.h"
#include "base/factor.h"
#include "countdown.h"
#include "model/effects.h"

static bool predict_all(fm_scope *scope, const fm_model *model, const fm_data *data, double level,
                        fm_effects *out)
{
    fm_combinations rows;
    return fm_model_rows(scope, model, data, false, &rows) &&
           fm_model_predict(scope, model, &rows, 0, rows.x.cols, &(fm_query){.level = level}, out);
}

/* The tasks lie on a path, and task 2 has no rows.  A task's unknowns are alpha, theta and b. */
enum { TASKS = 4, EMPTY = 2, ROWS = 45, POINTS = 7, SIZE = 6, EACH = 2 + SIZE, ALL = TASKS * EACH };
enum { FOLDS = 4 };
static const double grid[POINTS] = {2, 2.25, 3, 3.5, 4.25, 4.5, 5};
static const double ETA1 = 0.02, ETA2 = 0.3;

typedef struct {
    size_t task[ROWS];
    double y[ROWS], offset[ROWS], weight[ROWS];
    fm_matrix design; /* a column for each row */
    fm_matrix penalty;
    const char *table;
} example;

/* The curve at t: linear between its points. */
static double curve_at(const double *x, double t)
{
    size_t j = 1;
    while (j + 1 < POINTS && grid[j] < t)
        j++;
    return x[j - 1] + (x[j] - x[j - 1]) * (t - grid[j - 1]) / (grid[j] - grid[j - 1]);
}

/* Boole's rule on panels of a quarter is exact, as knots and grid points lie on their ends. */
static void integrate(fm_scope *scope, const fm_basis *basis, const double *x, double *score)
{
    static const double rule[] = {7, 32, 12, 32, 7};
    for (int panel = 0; panel < 12; panel++)
        for (int q = 0; q < 5; q++) {
            double t = 2 + (panel + q / 4.0) / 4;
            fm_matrix phi;
            must(fm_basis_evaluate(scope, basis, fm_view(&t, 1, 1), &phi));
            fm_axpy(SIZE, rule[q] / 360 * curve_at(x, t), phi.v, score);
        }
}

static double laplacian(size_t a, size_t b)
{
    return a == b ? 1 + (a > 0 && a + 1 < TASKS) : -(a + 1 == b || b + 1 == a);
}

static fm_matrix within_covariance(fm_scope *scope, const example *e)
{
    const fm_matrix sum = zeros(scope, SIZE, SIZE), gap = zeros(scope, SIZE, 1);
    double all = 0;
    for (size_t i = 0; i < ROWS; i++) {
        const fm_matrix scores = fm_rows(e->design, e->task[i] * EACH + 2, SIZE);
        double total = 0;
        fm_fill(gap, 0);
        for (size_t j = 0; j < ROWS; j++) {
            total += e->task[j] == e->task[i] ? e->weight[j] : 0;
            fm_add(gap, e->weight[j], fm_cols(scores, j, 1));
        }
        fm_scale(gap, -1 / total);
        fm_add(gap, 1, fm_cols(scores, i, 1));
        fm_syrk(scope, FM_AS_IS, e->weight[i], gap, 1, sum);
        all += e->weight[i];
    }
    fm_scale(sum, 1 / all);
    return sum;
}

static void add_penalty(fm_scope *scope, example *e, fm_matrix roughness)
{
    const fm_matrix covariance = within_covariance(scope, e);
    e->penalty = zeros(scope, ALL, ALL);
    for (size_t a = 0; a < TASKS; a++)
        for (size_t b = 0; b < TASKS; b++) {
            const fm_matrix block = fm_block(e->penalty, a * EACH + 2, b * EACH + 2, SIZE, SIZE);
            fm_add(block, ETA1 * ((a == b) + ETA2 * laplacian(a, b)), roughness);
            fm_add(block, ETA2 * laplacian(a, b), covariance);
        }
    for (size_t j = 0, first = (size_t)EMPTY * EACH; j < 2; j++)
        FM_AT(e->penalty, first + j, first + j) = 1; /* nothing else holds these */
}

static example make_example(fm_scope *scope)
{
    fm_random random = fm_random_start(1, 0);
    example e = {.design = zeros(scope, ALL, ROWS), .table = "task,fold,y,z,o,w"};
    fm_basis basis;
    must(fm_basis_default(scope, fm_view((double *)grid, 1, POINTS), SIZE, &basis));
    for (size_t j = 0; j < POINTS; j++)
        e.table = fm_format(scope, "%s,%g", e.table, grid[j]);
    double total = 0;
    for (size_t i = 0; i < ROWS; i++) {
        const size_t m = e.task[i] = (size_t[]){0, 1, 3, 1, 0}[i % 5];
        double *column = fm_col(e.design, i) + m * EACH, x[POINTS];
        column[0] = 1;
        column[1] = 3 + fm_normal(&random);
        e.offset[i] = fm_normal(&random);
        total += e.weight[i] = 1 + 4 * fm_uniform(&random);
        for (size_t j = 0; j < POINTS; j++)
            x[j] = 1 + fm_normal(&random);
        integrate(scope, &basis, x, column + 2);
        e.y[i] = e.offset[i] + column[1] + (double)m * column[4] + fm_normal(&random);
        e.table = fm_format(scope, "%s\nt%zu,%zu,%.17g,%.17g,%.17g,%.17g", e.table, m, i % FOLDS,
                            e.y[i], column[1], e.offset[i], e.weight[i]);
        for (size_t j = 0; j < POINTS; j++)
            e.table = fm_format(scope, "%s,%.17g", e.table, x[j]);
    }
    e.table = fm_format(scope, "%s\n", e.table);
    fm_scale(fm_view(e.weight, ROWS, 1), ROWS / total);
    add_penalty(scope, &e, basis.penalty);
    return e;
}

/* The coefficients without one fold, or FM_NONE, and the trace of the hat matrix. */
static fm_matrix solve_densely(fm_scope *scope, const example *e, size_t fold, double *edf)
{
    const fm_matrix gram = zeros(scope, ALL, ALL), system = zeros(scope, ALL, ALL);
    const fm_matrix solution = zeros(scope, ALL, 1);
    double rows = 0;
    for (size_t i = 0; i < ROWS; i++)
        if (i % FOLDS != fold) {
            const fm_matrix x = fm_cols(e->design, i, 1);
            fm_syrk(scope, FM_AS_IS, e->weight[i], x, 1, gram);
            fm_add(solution, e->weight[i] * (e->y[i] - e->offset[i]), x);
            rows++;
        }
    fm_assign(system, gram);
    fm_add(system, rows / TASKS, e->penalty);
    must(fm_cholesky(scope, system));
    fm_cholesky_solve(scope, system, solution);
    fm_cholesky_solve(scope, system, gram);
    *edf = fm_trace(gram);
    return solution;
}

static double residual(const example *e, fm_matrix solution, size_t i)
{
    return e->y[i] - e->offset[i] - fm_dot(ALL, fm_col(e->design, i), solution.v);
}

typedef struct {
    fm_formula formula;
    fm_data data;
    fm_model model;
    fm_search_trace trace;
} fitted;

static bool fit(fm_scope *scope, const char *table, fm_criterion criterion, fitted *out)
{
    fm_param given[] = {{"eta1", FM_FIXED, .value = ETA1}, {"eta2", FM_FIXED, .value = ETA2}};
    fm_request request = {.size = SIZE,
                          .params = {given, .count = FM_COUNT(given)},
                          .criterion = criterion,
                          .as_written = true,
                          .tabulated = true,
                          .graph.source = "path"};
    fm_entry entries[2 * TASKS];
    size_t count = 0;
    for (size_t m = 0; m < TASKS; m++) {
        if (!fm_labels_add(scope, &request.graph.names, (char[]){'t', (char)('0' + m), 0}, NULL))
            return false;
        for (size_t before = m ? m - 1 : 0; before <= m; before++)
            entries[count++] = (fm_entry){before, m, laplacian(before, m)};
    }
    fm_source *source = fm_source_memory(scope, "table", table, strlen(table));
    const fm_inputs inputs = {.table = &source, .tables = 1, .weight = "w", .fold = "fold"};
    return source && fm_sparse_from(scope, TASKS, entries, count, &request.graph.matrix) &&
           fm_formula_parse(scope, "y ~ x() + z + offset(o) | task", &out->formula) &&
           fm_data_read(scope, &out->formula, &inputs, &out->data) &&
           fm_model_fit(scope, &request, &out->data, &out->model, &out->trace);
}

static double fact(const fm_model *model, const char *key)
{
    for (size_t i = 0; i < model->facts; i++)
        if (strcmp(model->fact[i].key, key) == 0)
            return model->fact[i].value;
    return NAN;
}

TEST(graph_fit_equals_the_dense_solve)
{
    const example e = make_example(scope);
    double edf, squares = 0;
    const fm_matrix solution = solve_densely(scope, &e, FM_NONE, &edf);
    fitted f;
    fm_effects predictions;
    fm_matrix penalty;
    must(fit(scope, e.table, FM_GCV, &f) &&
         predict_all(scope, &f.model, &f.data, 0, &predictions) &&
         fm_congruence(scope, solution, e.penalty, &penalty));
    for (size_t i = 0; i < ROWS; i++) {
        const double r = residual(&e, solution, i);
        assert_near(*predictions.item[i].estimate, e.y[i] - r, 1e-7);
        squares += e.weight[i] * r * r / ROWS;
    }
    assert_near(fact(&f.model, "objective"), TASKS * squares + penalty.v[0], 1e-8);
    assert_near(fact(&f.model, "edf"), edf, 1e-6);
    assert_near(fact(&f.model, "score"), squares / pow(1 - 1.4 * edf / ROWS, 2), 1e-6);
}

TEST(scalars_are_reported_as_written_and_extended_to_empty_nodes)
{
    const example e = make_example(scope);
    double edf;
    const double *solution = solve_densely(scope, &e, FM_NONE, &edf).v;
    fitted f;
    fm_effects effects;
    must(fit(scope, e.table, FM_GCV, &f) &&
         fm_model_effects(scope, &f.model, &(fm_query){0}, &effects));
    assert_int_equal(effects.count, 3 * TASKS);
    for (size_t j = 0; j < 2; j++)
        for (size_t m = 0; m < TASKS; m++)
            if (m != EMPTY)
                assert_near(*effects.item[j * TASKS + m].estimate, solution[m * EACH + j], 1e-6);
    assert_near(*effects.item[TASKS + EMPTY].estimate,
                (solution[(EMPTY - 1) * EACH + 1] + solution[(EMPTY + 1) * EACH + 1]) / 2, 1e-6);
}

TEST(cross_validation_equals_dense_refits)
{
    const example e = make_example(scope);
    double edf, score = 0;
    for (size_t fold = 0; fold < FOLDS; fold++) {
        const fm_matrix solution = solve_densely(scope, &e, fold, &edf);
        for (size_t i = fold; i < ROWS; i += FOLDS)
            score += e.weight[i] * pow(residual(&e, solution, i), 2) / ROWS;
    }
    fitted f;
    must(fit(scope, e.table, FM_CV, &f));
    assert_near(fm_trace_best(&f.trace).score, score, 2e-3 * score);
}

static bool fit_and_report(fm_scope *scope, const void *table)
{
    fitted f;
    fm_effects predictions;
    fm_effects effects;
    return fit(scope, table, FM_CV, &f) &&
           predict_all(scope, &f.model, &f.data, 0.9, &predictions) &&
           fm_model_effects(scope, &f.model, &(fm_query){.level = 0.9}, &effects);
}

TEST(survives_any_failed_allocation)
{
    starve(scope, fit_and_report, make_example(scope).table);
}

RUN_TESTS(CASE(graph_fit_equals_the_dense_solve),
          CASE(scalars_are_reported_as_written_and_extended_to_empty_nodes),
          CASE(cross_validation_equals_dense_refits), CASE(survives_any_failed_allocation))
