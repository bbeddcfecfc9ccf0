/* The sandwich's noise, B S B, where groups may span tasks that a penalty or a constraint joins,
 * and B is too large to hold.  Each group's score is carried through the whole system.  If there
 * are too many groups for that, a solve takes the sum of several, with random signs. */
#include "infer/tasks/covariance.h"

#include <math.h>

/* With the fewest solves a standard error is typically off by up to 9%, which costs an interval
 * half a point of its coverage.  Between the limits, the solves together have so many unknowns. */
enum { FEWEST_SOLVES = 64, MOST_SOLVES = 512, ALL_UNKNOWNS = 1 << 20 };

/* Ranks the groups by their last task, so that those of one task fall to different solves, and then
 * by their first score, so that their signs do not depend on their numbers. */
static size_t *place_groups(fm_scope *scope, const fm_inference *inference)
{
    const fm_working *working = &inference->solver->working;
    const size_t groups = inference->noise.groups;
    double *key = FM_NEW(scope, double, groups);
    size_t *last = FM_NEW(scope, size_t, groups);
    if (!key || !last)
        return NULL;
    for (size_t m = 0; m < working->designs->tasks; m++) {
        const fm_task task = fm_task_of(working->designs, m);
        for (size_t i = 0; i < task.count; i++) {
            const size_t g = inference->noise.group[task.source[i]];
            key[g] +=
                working->gradient[task.cell + i] * FM_AT(task.design, working->designs->scalars, i);
            last[g] = fm_max(last[g], inference->solver->system.task_order[m]);
        }
    }
    for (size_t g = 0; g < groups; g++)
        key[g] = (double)last[g] + atan(key[g]) / M_PI;
    return fm_ranks(scope, key, groups);
}

/* The scores in (a, c) of every `solves`-th group from `first` on. */
static void sum_groups(const fm_inference *inference, const size_t *place, size_t first,
                       size_t solves, fm_matrix scores)
{
    fm_fill(scores, 0);
    for (size_t m = 0; m < scores.cols; m++) {
        const fm_task task = fm_task_of(&inference->solver->designs, m);
        for (size_t i = 0; i < task.count; i++) {
            const size_t number = place[inference->noise.group[task.source[i]]];
            if (number % solves != first)
                continue;
            fm_random random = fm_random_start(0, number);
            fm_add_score(inference, m, i, fm_sign(&random), fm_cols(scores, m, 1));
        }
    }
}

/* error = B scores. */
static bool carry(fm_scope *scope, fm_solver *solver, fm_matrix scores, fm_matrix error)
{
    const size_t scalars = solver->designs.scalars;
    const fm_matrix rhs = fm_solver_vector(solver, solver->gradient);
    const fm_matrix answer = fm_solver_vector(solver, solver->step);
    fm_system *system = &solver->system;
    fm_outcome outcome;
    fm_assign(rhs, fm_rows(scores, scalars, rhs.rows));
    if ((system->tangent && !fm_tangent_gradient(scope, system->tangent, rhs)) ||
        !fm_system_solve(scope, system, rhs, (fm_goal){.relative = 1e-5}, answer, &outcome))
        return false;
    fm_assign(fm_rows(error, scalars, answer.rows), answer);
    for (size_t m = 0; m < scores.cols; m++)
        for (size_t p = 0; p < scalars; p++)
            FM_AT(error, p, m) =
                fm_dot(scalars, fm_col(fm_swept_of(&solver->working, m), p), fm_col(scores, m));
    return true;
}

bool fm_add_joint_noise(fm_scope *scope, const fm_inference *inference)
{
    FM_SCRATCH(scratch, scope);
    fm_solver *solver = inference->solver;
    const size_t size = solver->system.hessian.size, tasks = solver->designs.tasks;
    const size_t height = solver->designs.scalars + size, kept = inference->out->scalars + size;
    const size_t afforded = fm_min(fm_max(ALL_UNKNOWNS / size / tasks, FEWEST_SOLVES), MOST_SOLVES);
    const size_t solves = fm_min(inference->noise.groups, afforded);
    const size_t *place = place_groups(scratch, inference);
    fm_matrix scores, error;
    if (!place || !fm_zeros(scratch, height, tasks, &scores) ||
        !fm_clone(scratch, scores, &error) ||
        !fm_system_prepare(scope, &solver->system, fm_system_choose(&solver->system)))
        return false;
    for (size_t first = 0; first < solves; first++) {
        sum_groups(inference, place, first, solves, scores);
        if (!carry(scope, solver, scores, error))
            return false;
        fm_add_squares(inference, fm_rows(error, height - kept, kept), 1);
    }
    return true;
}
