/* The sandwich B S B + k (B - B G B), where B is the inverse Hessian, S sums the outer products of
 * the groups' scores, and k G is what a model would put for S.  The second term allows for the
 * bias of smoothing, as the Bayesian covariance k B does.  When B is one task's block, it also
 * holds the noise that reaches the task from its neighbours. */
#include "solve/multitask/covariance.h"

#include <math.h>

#include "base/blas.h"
#include "base/random.h"
#include "base/sort.h"

/* A row's score in (a, c), with the scalars' part profiled out of c's, added to `sum`. */
static void add_score(const fm_misfit *misfit, size_t m, size_t i, double factor, fm_matrix sum)
{
    const fm_task task = fm_task_of(misfit->panel, m);
    const fm_matrix swept = fm_swept_of(misfit, m);
    const double *row = fm_col(task.design, i);
    const size_t scalars = swept.cols;
    factor *= misfit->panel->scale / 2 * task.root[i] * misfit->slope[task.cell + i];
    fm_axpy(sum.rows, factor, row, sum.v);
    for (size_t p = 0; p < scalars; p++)
        fm_axpy(sum.rows - scalars, -factor * row[p], fm_col(swept, p) + scalars, sum.v + scalars);
}

/* The cells of some tasks, and the group or else the row of each. */
typedef struct {
    size_t count, *task, *row;
    double *unit;
} cells;

static bool list_cells(fm_scope *scope, const fm_inference *inference, size_t first, size_t count,
                       cells *out)
{
    const fm_panel *panel = &inference->solver->panel;
    size_t total = 0;
    for (size_t m = first; m < first + count; m++)
        total += panel->task_rows[m];
    *out = (cells){0, FM_NEW(scope, size_t, total), FM_NEW(scope, size_t, total),
                   FM_NEW(scope, double, total)};
    if (!out->task || !out->row || !out->unit)
        return false;
    for (size_t m = first; m < first + count; m++) {
        const fm_task task = fm_task_of(panel, m);
        for (size_t i = 0; i < task.count; i++) {
            if (isnan(task.response[i]))
                continue;
            out->task[out->count] = m;
            out->row[out->count] = i;
            out->unit[out->count++] =
                (double)(inference->group ? inference->group[task.source[i]] : task.source[i]);
        }
    }
    return true;
}

/* S, and the number of units in each task. */
static bool sum_scores(fm_scope *scope, const fm_inference *inference, size_t first, size_t count,
                       fm_matrix meat, double *units)
{
    FM_SCRATCH(scratch, scope);
    const size_t height = meat.rows / count;
    cells all;
    fm_matrix batch;
    if (!list_cells(scratch, inference, first, count, &all) ||
        !fm_zeros(scratch, meat.rows, fm_min(all.count, 256), &batch))
        return false;
    const size_t *order = fm_order_numbers(scratch, all.unit, all.count);
    for (size_t at = 0, filled = 0; order && at < all.count; at++) {
        const size_t e = order[at], t = all.task[e] - first;
        const bool ends = at + 1 == all.count || all.unit[order[at + 1]] != all.unit[e];
        add_score(&inference->solver->misfit, all.task[e], all.row[e], 1,
                  fm_block(batch, t * height, filled, height, 1));
        units[t] += ends || all.task[order[at + 1]] != all.task[e];
        filled += ends;
        if (filled == batch.cols || at + 1 == all.count) {
            fm_syrk(scope, FM_AS_IS, 1, fm_cols(batch, 0, filled), 1, meat);
            fm_fill(batch, 0);
            filled = 0;
        }
    }
    return order != NULL;
}

/* Writes a task's block.  Residuals are smaller than errors by the task's share of the edf, and
 * most so where they matter most, so that is made up for twice, as in HC3. */
static void combine(const fm_inference *inference, size_t m, double units, double edf,
                    fm_matrix noise, fm_matrix bias, fm_matrix block)
{
    const size_t scalars = inference->solver->panel.scalars;
    const double *inflation = inference->inflation;
    fm_fill(block, 0);
    fm_add(block, units > 0 ? pow(units / fmax(units - edf, units / 2), 2) : 1, noise);
    const double variance = inference->prior[m];
    for (size_t j = scalars; j < block.cols; j++)
        for (size_t i = scalars; i < block.rows; i++)
            FM_AT(block, i, j) += variance * FM_AT(bias, i, j) *
                                  (inflation ? inflation[i - scalars] * inflation[j - scalars] : 1);
}

bool fm_task_sandwiches(fm_scope *scope, const fm_inference *inference, size_t first, size_t count,
                        fm_matrix bread, fm_matrix blocks)
{
    FM_SCRATCH(scratch, scope);
    const size_t scalars = inference->solver->panel.scalars, height = bread.rows / count;
    const size_t size = height - scalars;
    double *units = FM_NEW(scratch, double, count);
    fm_matrix meat, gram, noise, bias;
    if (!units || !fm_zeros(scratch, bread.rows, bread.cols, &meat) ||
        !fm_clone(scratch, meat, &gram) ||
        !sum_scores(scratch, inference, first, count, meat, units))
        return false;
    for (size_t t = 0, at = scalars; t < count; t++, at += height)
        fm_unpack(fm_gram_of(&inference->solver->misfit, first + t),
                  fm_block(gram, at, at, size, size));
    if (!fm_congruence(scratch, bread, meat, &noise) || !fm_congruence(scratch, bread, gram, &bias))
        return false;
    fm_scale(bias, -1);
    fm_add(bias, 1, bread);
    for (size_t t = 0, at = 0; t < count; t++, at += height) {
        const double edf =
            (double)scalars + fm_inner(fm_cols(gram, at, height), fm_cols(bread, at, height));
        if (fm_needs_sandwich(inference, first + t))
            combine(inference, first + t, units[t], edf, fm_block(noise, at, at, height, height),
                    fm_block(bias, at, at, height, height),
                    fm_block(blocks, at, at, height, height));
    }
    return true;
}

/* Ranks the groups by their first score, so that their signs do not depend on their numbers. */
static size_t *place_groups(fm_scope *scope, const fm_inference *inference)
{
    const fm_misfit *misfit = &inference->solver->misfit;
    double *key = FM_NEW(scope, double, inference->groups);
    for (size_t m = 0; key && m < misfit->panel->tasks; m++) {
        const fm_task task = fm_task_of(misfit->panel, m);
        for (size_t i = 0; i < task.count; i++)
            key[inference->group[task.source[i]]] +=
                misfit->slope[task.cell + i] * FM_AT(task.design, misfit->panel->scalars, i);
    }
    return key ? fm_ranks(scope, key, inference->groups) : NULL;
}

/* The scores in c, each group's under a random sign. */
static void flip_scores(const fm_inference *inference, const size_t *place, size_t draw,
                        fm_matrix work, fm_matrix scores)
{
    const fm_misfit *misfit = &inference->solver->misfit;
    for (size_t m = 0; m < scores.cols; m++) {
        const fm_task task = fm_task_of(misfit->panel, m);
        fm_fill(work, 0);
        for (size_t i = 0; i < task.count; i++) {
            fm_random random = fm_random_start(draw, place[inference->group[task.source[i]]]);
            add_score(misfit, m, i, fm_sign(&random), work);
        }
        fm_assign(fm_cols(scores, m, 1), fm_rows(work, work.rows - scores.rows, scores.rows));
    }
}

/* Adds `factor` times the squares of H^-1 scores, summed over the tasks, to `sum`. */
static bool add_squares(fm_scope *scope, fm_solver *solver, fm_matrix scores, double factor,
                        double *sum)
{
    const fm_matrix answer = fm_solver_vector(solver, solver->step);
    const fm_tangent *tangent = solver->system.tangent;
    fm_outcome outcome;
    solver->system.tangent = NULL;
    solver->system.confined = false;
    const bool done = fm_system_solve(scope, &solver->system, scores, (fm_goal){.relative = 1e-2},
                                      answer, &outcome);
    solver->system.tangent = tangent;
    for (size_t m = 0; done && m < answer.cols; m++)
        for (size_t k = 0; k < answer.rows; k++)
            sum[k] += factor * FM_AT(answer, k, m) * FM_AT(answer, k, m);
    return done;
}

/* The second term's variance in each direction, summed over the tasks. */
static void sum_bias(const fm_inference *inference, double *sum)
{
    const fm_system *system = &inference->solver->system;
    for (size_t m = 0; m < system->hessian.tasks; m++) {
        const double variance = inference->prior[m];
        for (size_t k = 0; k < system->hessian.size; k++)
            sum[k] += variance * FM_AT(inference->inverses, fm_packed_row(k) + k, m) *
                      fmax(1 - FM_AT(system->leverage, k, m), 0);
    }
}

/* Neighbours that share a shock pass on more noise than independent ones.  A wild bootstrap by
 * group, less one that also flips each task, measures how much more. */
bool fm_measure_inflation(fm_scope *scope, fm_inference *inference)
{
    enum { DRAWS = 24 };
    fm_solver *solver = inference->solver;
    const size_t size = solver->system.hessian.size;
    const fm_matrix scores = fm_solver_vector(solver, solver->gradient);
    const size_t *place = place_groups(scope, inference);
    double *excess = inference->inflation = FM_NEW(scope, double, size);
    double *bias = FM_NEW(scope, double, size);
    fm_matrix work;
    if (!place || !excess || !bias || !fm_zeros(scope, solver->panel.scalars + size, 1, &work))
        return false;
    sum_bias(inference, bias);
    for (size_t draw = 0; draw < DRAWS; draw++) {
        flip_scores(inference, place, draw, work, scores);
        if (!add_squares(scope, solver, scores, 1.0 / DRAWS, excess))
            return false;
        for (size_t m = 0; m < scores.cols; m++) {
            fm_random random = fm_task_random(&solver->system, DRAWS + draw, m);
            fm_scale(fm_cols(scores, m, 1), fm_sign(&random));
        }
        if (!add_squares(scope, solver, scores, -1.0 / DRAWS, excess))
            return false;
    }
    for (size_t k = 0; k < size; k++)
        excess[k] = excess[k] > 0 && bias[k] > 0 ? sqrt(1 + excess[k] / bias[k]) : 1;
    return true;
}
