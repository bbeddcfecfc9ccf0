/* A finite fit for tasks whose likelihood has no maximum, such as one without events.  Such a task
 * gets half an event of each kind for every coefficient that no penalty holds, spread evenly over
 * its rows.  That is Firth's "Bias Reduction of Maximum Likelihood Estimates" with equal leverages.
 */
#include "solve/tasks/solver.h"

#include <math.h>

static void temper_task(fm_solver *solver, size_t m)
{
    const fm_panel *panel = &solver->panel;
    const fm_task task = fm_task_of(panel, m);
    const size_t free = panel->scalars + (solver->penalty.coupled ? 0 : solver->penalty.loose);
    const double trials = task.loss.dispersion > 0 ? 1 / task.loss.dispersion : 1;
    const double share = (double)fm_max(free, 1) / ((double)panel->task_rows[m] * trials);
    double *response = panel->response + task.cell;
    for (size_t i = 0; i < task.count; i++)
        response[i] = task.loss.type->temper(response[i], share);
    solver->tempered[m] = true;
}

/* Tempers the tasks that the last descent ran away with, unless no others would remain. */
static size_t temper_separated(fm_solver *solver)
{
    size_t separated = 0, sound = 0;
    for (size_t m = 0; m < solver->panel.tasks; m++)
        if (solver->panel.task_rows[m] && !solver->tempered[m])
            ++*(fm_misfit_diverges(&solver->misfit, m) ? &separated : &sound);
    for (size_t m = 0; sound && m < solver->panel.tasks; m++)
        if (!solver->tempered[m] && fm_misfit_diverges(&solver->misfit, m))
            temper_task(solver, m);
    return sound ? separated : 0;
}

static bool may_separate(const fm_multitask *problem)
{
    bool bounded = false;
    for (size_t m = 0; m < problem->tasks; m++)
        bounded |= problem->loss[m].type->temper != NULL;
    return bounded && problem->tasks > 1;
}

/* Only what is unpenalised can run away, so a fit in the leading directions tells, at any weights.
 */
bool fm_solver_temper(fm_scope *scope, fm_solver *solver)
{
    if (!solver->problem.temper || solver->tempered || !may_separate(&solver->problem))
        return true;
    if (!(solver->tempered = FM_NEW(&solver->own, bool, solver->panel.tasks)))
        return false;
    for (;;) {
        fm_descent descent;
        fm_solver_resize(solver, fm_whole_lanes(fm_max(solver->penalty.loose, 1)));
        if (!fm_solver_descend(scope, solver, 1e-7, &descent))
            return false;
        if (!temper_separated(solver))
            return true;
        if (!fm_misfit_start(scope, &solver->misfit))
            return false;
    }
}
