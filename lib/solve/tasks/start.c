/* The fit of the scalars alone: where the solver starts, and what sets its scales. */
#include "solve/tasks/misfit.h"

#include <math.h>

#include "base/parallel.h"
#include "solve/tasks/lanes.h"

static bool refuse_collinear(fm_scope *scope, const fm_panel *panel, size_t m, size_t scalar)
{
    const fm_multitask *problem = panel->problem;
    const char *task = fm_task_name(scope, problem, m);
    if (panel->task_rows[m] < panel->scalars)
        return fm_fail(scope, "task %s has too few rows (%zu) for its %zu scalar coefficients",
                       task, panel->task_rows[m], panel->scalars);
    const char *name = problem->scalar_name ? problem->scalar_name[scalar]
                                            : fm_format(scope, "scalar %zu", scalar);
    return name && fm_fail(scope,
                           "in task %s, \"%s\" is constant or collinear with the terms before it; "
                           "leave it out of the formula",
                           task, name);
}

/* Least squares on a guess at the linear predictor, by sweeping the Gram matrix of (z, guess). */
static bool fit_scalars(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const fm_misfit *misfit = context;
    const fm_panel *panel = misfit->panel;
    const size_t count = panel->scalars;
    double *row = FM_NEW(scratch, double, count + 1);
    fm_matrix gram;
    if (!row || !fm_zeros(scratch, count + 1, count + 1, &gram))
        return false;
    for (size_t m = begin; m < end; m++) {
        const fm_task task = fm_task_of(panel, m);
        fm_fill(gram, 0);
        for (size_t i = 0; i < task.count; i++) {
            const double y = task.response[i];
            if (isnan(y))
                continue;
            for (size_t p = 0; p < count; p++)
                row[p] = FM_AT(task.design, p, i);
            const double guess = task.loss.type->guess ? task.loss.type->guess(y) : y;
            row[count] = task.root[i] * (guess - task.offset[i]);
            for (size_t q = 0; q <= count; q++)
                for (size_t p = 0; p <= count; p++)
                    FM_AT(gram, p, q) += row[p] * row[q];
        }
        const size_t lost = fm_sweep(gram, count, 1e-12, row);
        if (lost != FM_NONE && panel->task_rows[m] && !panel->problem->lenient)
            return refuse_collinear(scratch, panel, m, lost);
        for (size_t p = 0; p < count; p++)
            FM_AT(misfit->start, p, m) = FM_AT(gram, count, p);
    }
    return true;
}

/* The mean squared slope over the mean deviance is of the order of the curvature, even for a loss
 * that has none. */
static void measure(fm_misfit *misfit)
{
    const fm_panel *panel = misfit->panel;
    double total = 0, squares = 0;
    misfit->saturated = 0;
    for (size_t m = 0; m < panel->tasks; m++) {
        const fm_task task = fm_task_of(panel, m);
        const double deviance = fm_misfit_deviance(misfit, m);
        const double above = task.loss.type->deviance ? deviance / 2 : deviance;
        for (size_t i = 0; i < task.count; i++) {
            const double slope = task.root[i] * misfit->slope[task.cell + i];
            squares += slope * slope;
        }
        misfit->spread[m] = deviance / (double)fm_max(panel->task_rows[m], 1);
        misfit->saturated += panel->scale * (misfit->value[m] - above);
        total += above;
    }
    misfit->null = panel->scale * total;
    misfit->stiffness = total > 0 && squares > 0 ? squares / (4 * total) : 1;
}

/* Where the scalars fit exactly, the null misfit is still no less than rounding allows, and a
 * barrier still needs a scale. */
static void floor_scales(fm_misfit *misfit)
{
    const size_t tasks = misfit->panel->tasks;
    const double mean = misfit->null / (double)tasks;
    double least = 1e-100;
    for (size_t m = 0; m < tasks; m++) {
        const fm_task task = fm_task_of(misfit->panel, m);
        const double *u = misfit->u + task.cell;
        const double square = fm_dot(task.count, u, u) / (double)fm_max(task.count, 1);
        if (task.loss.type->has_barrier && misfit->spread[m] <= 1e-12 * sqrt(square))
            misfit->spread[m] = mean > 1e-12 * sqrt(square) ? mean : square > 0 ? sqrt(square) : 1;
        least += misfit->panel->scale * (double)misfit->panel->task_rows[m] *
                 (task.loss.type->has_barrier ? misfit->spread[m] : 1e-16 * square);
    }
    misfit->null = fmax(misfit->null, least);
}

bool fm_misfit_start(fm_scope *scope, fm_misfit *misfit)
{
    const fm_panel *panel = misfit->panel;
    const size_t work = 10 * (panel->scalars + 1) * (panel->cells / panel->tasks);
    const fm_point start = {misfit->start, fm_rows(misfit->pull, 0, 0)};
    if (!fm_parallel(scope, panel->tasks, fm_task_grain(work), fit_scalars, misfit) ||
        !fm_misfit_differentiate(scope, misfit, start))
        return false;
    measure(misfit);
    if (!isfinite(misfit->null))
        return fm_fail(scope, "the responses are too large to fit");
    floor_scales(misfit);
    return true;
}
