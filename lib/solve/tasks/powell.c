/* The expected curvature of a loss with corners, for degrees of freedom and sandwiches: the
 * difference of its slope across a bandwidth, as in Powell, "Estimation of Monotonic Regression
 * Models under Quantile Restrictions". */
#include "solve/tasks/working.h"

#include <math.h>

#include "base/sort.h"

static double slope_at(fm_loss loss, double residual)
{
    return loss.type->expand((fm_loss_point){residual, 0, loss.parameter, 0, NAN}).slope;
}

/* Reaches about n^(4/5) / 2 of the residuals that are larger than `zero`. */
static bool bandwidth(fm_scope *scope, const fm_task *task, const double *u, double zero,
                      double *out)
{
    FM_SCRATCH(scratch, scope);
    double *size = FM_NEW(scratch, double, task->count);
    if (!size)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < task->count; i++)
        if (fabs(task->response[i] - u[i]) > zero)
            size[count++] = fabs(task->response[i] - u[i]);
    const size_t *order = fm_order_numbers(scratch, size, count);
    if (!order)
        return false;
    const size_t k = (size_t)(pow((double)count, 0.8) / 2);
    *out = count ? size[order[k]] * (1 + 1e-6) : 0;
    return true;
}

/* Rows that the fit passes through say nothing of the density.  A row's own difference is noisy,
 * so it is blended with its task's mean until the rows far outnumber the coefficients. */
static bool smooth_task(fm_scope *scope, fm_working *working, size_t m)
{
    const fm_task task = fm_task_of(working->designs, m);
    const double *u = working->u + task.cell, rows = (double)working->designs->task_rows[m];
    const double zero =
        task.loss.type->has_barrier ? 5 * working->barrier * working->null_deviance[m] : 0;
    double *weight = working->weight + task.cell, width, mean = 0;
    if (!bandwidth(scope, &task, u, zero, &width))
        return false;
    if (width == 0)
        return true;
    for (size_t i = 0; i < task.count; i++) {
        const double r = task.response[i] - u[i];
        const double rise = slope_at(task.loss, r - width) - slope_at(task.loss, r + width);
        weight[i] = fabs(r) >= zero ? rise / (2 * width) : 0;
        mean += weight[i] / rows;
    }
    const double own = rows / (rows + 20 * (double)task.design.rows);
    for (size_t i = 0; i < task.count; i++)
        if (!isnan(task.response[i]))
            weight[i] = own * weight[i] + (1 - own) * mean;
    return true;
}

bool fm_working_expected(fm_scope *scope, fm_working *working, size_t size)
{
    if (working->quadratic)
        return true;
    for (size_t m = 0; m < working->designs->tasks; m++)
        if (!working->designs->problem->loss[m].type->likelihood && !smooth_task(scope, working, m))
            return false;
    return fm_working_assemble(scope, working, size);
}
