/* Quantile and Huber fits feel only the sign of a large residual, so a wild response can be moved
 * to a fence without changing the fit.  The solver's scales and tolerances are then those of the
 * other responses.  A fence that the fit comes near is moved out, which keeps the fit exact. */
#include "solve/tasks/solver.h"

#include <math.h>

static double given_response(const fm_designs *designs, const fm_task *task, size_t m, size_t i)
{
    return FM_AT(designs->problem->response, task->source[i], m % designs->problem->response.cols);
}

/* Where the loss turns linear. */
static double corner(fm_loss loss)
{
    return loss.type->has_barrier ? 0 : loss.parameter;
}

bool fm_winsorise(fm_scope *scope, fm_designs *designs)
{
    for (size_t m = 0; m < designs->tasks; m++) {
        FM_SCRATCH(scratch, scope);
        const fm_task task = fm_task_of(designs, m);
        if (task.loss.type->likelihood)
            continue;
        double *y = FM_NEW(scratch, double, task.count), low, high;
        for (size_t i = 0; y && i < task.count; i++)
            y[i] = given_response(designs, &task, m, i) - task.offset[i];
        if (!y || !fm_tame_range(scratch, y, task.count, &low, &high))
            return false;
        const double margin = designs->margin[m] = high - low + corner(task.loss);
        for (size_t i = 0; i < task.count; i++)
            designs->response[task.cell + i] = y[i] < low - margin ? task.offset[i] + low - margin
                                               : y[i] > high + margin
                                                   ? task.offset[i] + high + margin
                                                   : given_response(designs, &task, m, i);
    }
    designs->widened = false;
    return true;
}

bool fm_widen_fences(fm_designs *designs, const double *u)
{
    bool any = false;
    for (size_t m = 0; m < designs->tasks; m++) {
        const fm_task task = fm_task_of(designs, m);
        const double near = corner(task.loss) + designs->margin[m] / 20;
        bool reached = false;
        for (size_t i = 0; designs->margin[m] > 0 && i < task.count; i++) {
            const double beyond = given_response(designs, &task, m, i) - task.response[i];
            const double residual = task.response[i] - u[task.cell + i];
            reached |= (beyond > 0 && residual < near) || (beyond < 0 && residual > -near);
        }
        designs->margin[m] *= reached ? 30 : 1;
        for (size_t i = 0; reached && i < task.count; i++) {
            const double y = given_response(designs, &task, m, i), beyond = y - task.response[i];
            designs->response[task.cell + i] =
                fabs(beyond) > designs->margin[m]
                    ? task.response[i] + copysign(designs->margin[m], beyond)
                    : y;
        }
        any |= reached;
    }
    designs->widened |= any;
    return any;
}

void fm_unwinsorise(const fm_designs *designs, const double *u, fm_multitask_fit *fit)
{
    for (size_t m = 0; m < designs->tasks; m++) {
        const fm_task task = fm_task_of(designs, m);
        const fm_loss whole = {.type = task.loss.type, .parameter = task.loss.parameter};
        if (whole.type->likelihood)
            continue;
        fit->task_deviance[m] = 0;
        for (size_t i = 0; i < task.count; i++) {
            const double y = given_response(designs, &task, m, i), at = u[task.cell + i];
            const double weight = task.root[i] * task.root[i];
            if (isnan(y))
                continue;
            fit->task_deviance[m] +=
                weight * (y == task.response[i] ? fm_loss_deviance(whole, y, at)
                                                : fm_loss_deviance(whole, corner(whole), 0));
            fit->objective +=
                designs->scale * weight *
                (fm_loss_deviance(whole, y, at) - fm_loss_deviance(whole, task.response[i], at));
        }
    }
}
