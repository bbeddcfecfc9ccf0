/* Whether the rows fix what the penalty leaves free.  That is asked of each task with the others
 * held still, and of each connected set of tasks moving as one; for a graph's Laplacian the two
 * together are sufficient.  Only the leading directions, which some task has no penalty of its own
 * on, are in question. */
#include "solve/tasks/solver.h"

#include <math.h>

#include "base/sort.h"

static size_t unpenalised_directions(const fm_solver *solver)
{
    for (size_t k = solver->directions; k > 0; k--)
        for (size_t m = 0; m < solver->designs.tasks; m++)
            if (!(fm_penalty_alone(&solver->penalty, k - 1, m) > 0))
                return k;
    return 0;
}

static bool connected_sets(fm_scope *scope, const fm_penalty *penalty, fm_buckets *sets,
                           size_t *count)
{
    fm_sparse ties = penalty->pattern;
    const size_t entries = ties.start[ties.size];
    size_t *set;
    ties.value = FM_NEW(scope, double, entries);
    if (!ties.value)
        return false;
    for (const fm_penalty_part *part = penalty->part; part < penalty->part + penalty->parts; part++)
        for (size_t p = 0; part->right.value && p < entries; p++)
            ties.value[p] += fabs(part->right.value[p]);
    return fm_sparse_components(scope, &ties, &set, count) &&
           fm_bucket(scope, set, ties.size, *count, sets);
}

/* The Gram matrix of the rows that have a response, with the scalars swept out of it. */
static void task_gram(const fm_working *working, size_t m, fm_matrix gram, double *work)
{
    const fm_designs *designs = working->designs;
    const fm_task task = fm_task_of(designs, m);
    const size_t scalars = designs->scalars, size = gram.rows - scalars;
    if (working->quadratic) {
        fm_unpack(fm_gram_of(working, m), fm_block(gram, scalars, scalars, size, size));
        return;
    }
    fm_fill(gram, 0);
    for (size_t i = 0; i < task.count; i++) {
        const double *row = fm_col(task.design, i);
        for (size_t q = 0; q < gram.cols && !isnan(task.response[i]); q++)
            for (size_t p = 0; p < gram.rows; p++)
                FM_AT(gram, p, q) += designs->scale * row[p] * row[q];
    }
    fm_sweep(gram, scalars, 1e-12, work);
}

/* Whether gram, which is used up, is definite with the parts that hold these tasks, alone or
 * together.  The parts' weights are beside the point, so each is scaled to match the data. */
static bool definite(const fm_solver *solver, const size_t *tasks, size_t count, fm_matrix gram,
                     double *work)
{
    const fm_penalty *penalty = &solver->penalty;
    for (const fm_penalty_part *part = penalty->part; part < penalty->part + penalty->parts;
         part++) {
        double hold = 0, scale = 0;
        for (size_t i = 0; i < count; i++)
            hold += (count == 1 ? part->right.diagonal : part->right.row_sum)[tasks[i]];
        for (size_t k = 0; hold > 0 && k < gram.rows; k++)
            if (FM_AT(part->left, k, k) > 0)
                scale = fmax(scale, fmax(solver->variance[k], 1e-12) / FM_AT(part->left, k, k));
        fm_add(gram, scale, fm_block(part->left, 0, 0, gram.rows, gram.cols));
    }
    for (size_t k = 0; k < gram.rows; k++)
        FM_AT(gram, k, k) -= 1e-14 * solver->variance[k];
    return fm_sweep(gram, gram.rows, 1e-11, work) == FM_NONE;
}

static bool pin_down(fm_scope *scope, fm_solver *solver, const size_t *tasks, size_t count)
{
    size_t rows = 0;
    for (size_t i = 0; i < count; i++)
        rows += solver->designs.task_rows[tasks[i]];
    if (rows && !solver->problem.lenient)
        return fm_fail(
            scope,
            "task %s%s: %zu row%s cannot identify the part of the slope that the "
            "penalty leaves free; give it more rows, or join it to other tasks by a graph",
            fm_task_name(scope, &solver->problem, tasks[0]),
            count > 1 ? " and those joined to it" : "", rows, rows == 1 ? "" : "s");
    for (size_t i = 0; i < count; i++)
        solver->penalty.ridge[tasks[i]] = solver->working.curvature * (rows ? 1e-6 : 1);
    return true;
}

static bool identify_set(fm_scope *scope, fm_solver *solver, const size_t *tasks, size_t count)
{
    FM_SCRATCH(scratch, scope);
    const size_t scalars = solver->designs.scalars, size = solver->penalty.unpenalised;
    double *work = FM_NEW(scratch, double, scalars + size);
    fm_matrix whole, pooled;
    if (!work || !fm_zeros(scratch, scalars + size, scalars + size, &whole) ||
        !fm_zeros(scratch, size, size, &pooled))
        return false;
    const fm_matrix own = fm_block(whole, scalars, scalars, size, size);
    for (size_t i = 0; i < count; i++) {
        task_gram(&solver->working, tasks[i], whole, work);
        fm_add(pooled, 1, own);
        if (!definite(solver, tasks + i, 1, own, work) && !pin_down(scope, solver, tasks + i, 1))
            return false;
    }
    return count == 1 || definite(solver, tasks, count, pooled, work) ||
           pin_down(scope, solver, tasks, count);
}

bool fm_solver_identify(fm_scope *scope, fm_solver *solver)
{
    FM_SCRATCH(scratch, scope);
    fm_penalty *penalty = &solver->penalty;
    fm_buckets sets;
    size_t count;
    fm_fill(fm_view(penalty->ridge, penalty->tasks, 1), 0);
    penalty->unpenalised = unpenalised_directions(solver);
    if (!penalty->unpenalised)
        return true;
    if (!connected_sets(scratch, penalty, &sets, &count))
        return false;
    for (size_t s = 0; s < count; s++)
        if (!identify_set(scope, solver, sets.item + sets.start[s],
                          sets.start[s + 1] - sets.start[s]))
            return false;
    return true;
}
