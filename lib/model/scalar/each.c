/* An eta1 for each task.  All tasks move along one grid together, and each takes the minimum of its
 * own score.  That is exact for independent tasks, and costs the same for any number of them. */
#include "model/scalar/tune.h"

#include <math.h>

static const double STEP = 1.15; /* half a decade */
static const double NOISE = 1e-9;

/* The place of the least score, between grid points where a parabola finds it.  Of equal scores the
 * first wins. */
static double lowest(fm_matrix scores, size_t task)
{
    size_t best = 0;
    for (size_t j = 1; j < scores.cols; j++)
        if (FM_AT(scores, task, j) < (1 - NOISE) * FM_AT(scores, task, best))
            best = j;
    if (best == 0 || best + 1 == scores.cols)
        return (double)best;
    const double before = FM_AT(scores, task, best - 1) - FM_AT(scores, task, best);
    const double after = fmax(FM_AT(scores, task, best + 1) - FM_AT(scores, task, best), 0);
    return (double)best + (isfinite(before + after) ? (before - after) / (before + after) / 2 : 0);
}

/* Each task's score as the shared eta1 falls from `high`. */
static bool walk(fm_scope *scope, fm_candidate *c, double high, fm_matrix scores)
{
    for (size_t j = 0; j < scores.cols; j++) {
        FM_SCRATCH(scratch, scope);
        const fm_weight *weights =
            fm_weights_with(scratch, c, &(double){high * exp(-STEP * (double)j)});
        if (!weights || !fm_criteria_score(scratch, &c->criteria, c->problem.frame->criterion,
                                           weights, false, &(fm_score){0}, fm_col(scores, j)))
            return false;
        fm_progress(scope, "tuning each task", j + 1, scores.cols);
    }
    return true;
}

bool fm_tune_each(fm_scope *scope, fm_candidate *candidate)
{
    FM_SCRATCH(scratch, scope);
    const fm_problem *problem = &candidate->problem;
    const size_t tasks = problem->multitask.tasks;
    fm_range range;
    fm_matrix scores;
    bool *observed = FM_NEW(scratch, bool, tasks);
    if (!observed || !fm_multitask_range(scratch, candidate->criteria.solver, 0, &range) ||
        !fm_zeros(scratch, tasks, (size_t)ceil(log(range.high / range.low) / STEP) + 1, &scores) ||
        !walk(scope, candidate, range.high, scores))
        return false;
    for (size_t j = 0; j < problem->rows; j++)
        for (size_t r = 0; r < problem->frame->response.cols; r++)
            observed[fm_problem_task(problem, problem->row[j], r)] = true;
    for (size_t m = 0; m < tasks; m++) {
        const char *name = fm_format(scratch, "eta1.%s", problem->frame->tasks.name[m]);
        if (!name || (observed[m] && !fm_hypers_find(&candidate->hypers, name) &&
                      !fm_hypers_fix(&candidate->home, &candidate->hypers, name,
                                     range.high * exp(-STEP * lowest(scores, m)))))
            return false;
    }
    return true;
}
