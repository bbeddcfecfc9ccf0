#include "solve/tasks/misfit.h"

#include <math.h>

#include "base/blas.h"
#include "base/parallel.h"
#include "solve/tasks/lanes.h"

typedef struct {
    fm_misfit *misfit;
    fm_point at;
    size_t size;
    double length;
} job;

static bool over_rows(fm_scope *scope, fm_job *step, job work, size_t cost)
{
    const fm_panel *panel = work.misfit->panel;
    const size_t grain = fm_task_grain(cost * (panel->cells / panel->tasks));
    return fm_parallel(scope, panel->tasks, grain, step, &work);
}

static fm_expansion expand_cell(const fm_misfit *misfit, const fm_task *task, size_t m, size_t i,
                                double dual)
{
    if (isnan(task->response[i]))
        return (fm_expansion){0};
    return task->loss.type->expand((fm_loss_point){task->response[i], misfit->u[task->cell + i],
                                                   task->loss.parameter,
                                                   misfit->barrier * misfit->spread[m], dual});
}

static bool predict(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const job *work = context;
    fm_misfit *misfit = work->misfit;
    const fm_matrix a = work->at.a, c = work->at.c;
    fm_matrix both;
    if (!fm_zeros(scratch, a.rows + c.rows, 1, &both))
        return false;
    for (size_t m = begin; m < end; m++) {
        const fm_task task = fm_task_of(misfit->panel, m);
        fm_assign(fm_rows(both, 0, a.rows), fm_cols(a, m, 1));
        fm_assign(fm_rows(both, a.rows, c.rows), fm_cols(c, m, 1));
        double sum = 0;
        for (size_t i = 0; i < task.count; i++) {
            const double fitted = fm_dot(both.rows, both.v, fm_col(task.design, i));
            misfit->u[task.cell + i] = task.offset[i] + fitted / task.root[i];
            sum += task.root[i] * task.root[i] * expand_cell(misfit, &task, m, i, NAN).value;
        }
        misfit->value[m] = sum;
    }
    return true;
}

static bool differentiate(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    (void)scratch;
    const job *work = context;
    fm_misfit *misfit = work->misfit;
    for (size_t m = begin; m < end; m++) {
        const fm_task task = fm_task_of(misfit->panel, m);
        for (size_t i = 0, cell = task.cell; i < task.count; i++, cell++) {
            const double moved = misfit->u[cell] - misfit->anchor[cell];
            const double dual =
                work->length > 0 ? misfit->slope[cell] + misfit->bend[cell] * moved / work->length
                                 : NAN;
            const fm_expansion near = expand_cell(misfit, &task, m, i, dual);
            misfit->anchor[cell] = misfit->u[cell];
            misfit->slope[cell] = near.slope;
            misfit->bend[cell] = near.curvature;
        }
    }
    return true;
}

bool fm_misfit_differentiate(fm_scope *scope, fm_misfit *misfit, fm_point at)
{
    const job work = {.misfit = misfit, .at = at};
    return over_rows(scope, predict, work, 100) && over_rows(scope, differentiate, work, 100);
}

/* Squared loss, from the Gram blocks alone. */
static bool move_model(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    (void)scratch;
    const job *work = context;
    fm_misfit *misfit = work->misfit;
    const fm_panel *panel = misfit->panel;
    const size_t size = work->at.c.rows;
    for (size_t m = begin; m < end; m++) {
        const double *c = fm_col(work->at.c, m), *first = fm_col(misfit->null_pull, m);
        double *pull = fm_col(misfit->pull, m);
        fm_packed_apply(size, fm_gram_of(misfit, m), c, pull);
        fm_axpy(size, 1, first, pull);
        const double change = (fm_dot(size, c, first) + fm_dot(size, c, pull)) / panel->scale;
        misfit->value[m] = misfit->spread[m] * (double)panel->task_rows[m] + change;
        const fm_matrix swept = fm_swept_of(misfit, m);
        for (size_t p = 0; p < swept.cols; p++)
            FM_AT(work->at.a, p, m) =
                FM_AT(misfit->start, p, m) - fm_dot(size, fm_col(swept, p) + swept.cols, c);
    }
    return true;
}

bool fm_misfit_evaluate(fm_scope *scope, fm_misfit *misfit, fm_point at, double *value)
{
    const size_t tasks = misfit->panel->tasks, grain = fm_task_grain(at.c.rows * at.c.rows);
    job work = {.misfit = misfit, .at = at};
    if (!(misfit->quadratic ? fm_parallel(scope, tasks, grain, move_model, &work)
                            : over_rows(scope, predict, work, 200)))
        return false;
    long double sum = 0;
    for (size_t m = 0; m < tasks; m++)
        sum += misfit->value[m];
    *value = misfit->panel->scale * (double)sum;
    return true;
}

/* The sum of (bend / 2) d d' over a task's rows.  Squared loss in a shared design subtracts its
 * missing rows from the whole, if they are the fewer. */
static bool weighted_gram(fm_scope *scope, const fm_misfit *misfit, size_t m, fm_matrix gram)
{
    FM_SCRATCH(scratch, scope);
    const fm_panel *panel = misfit->panel;
    const fm_task task = fm_task_of(panel, m);
    const fm_matrix design = fm_rows(task.design, 0, gram.rows);
    const size_t missing = task.count - panel->task_rows[m];
    if (task.loss.type->quadratic && !missing) {
        fm_syrk(scope, FM_AS_IS, panel->scale, design, 0, gram);
        return true;
    }
    const bool subtract = task.loss.type->quadratic && 2 * missing < task.count;
    fm_matrix rows;
    if (!fm_zeros(scratch, gram.rows, subtract ? missing : task.count, &rows))
        return false;
    for (size_t i = 0, next = 0; i < task.count; i++)
        if (!subtract || isnan(task.response[i]))
            fm_axpy(rows.rows, subtract ? 1 : sqrt(misfit->bend[task.cell + i] / 2),
                    fm_col(design, i), fm_col(rows, next++));
    if (subtract)
        fm_assign(gram, fm_block(misfit->whole, 0, 0, gram.rows, gram.rows));
    fm_syrk(scope, FM_AS_IS, subtract ? -panel->scale : panel->scale, rows, subtract, gram);
    return true;
}

/* Profiles the scalars out of a Gram matrix, into its block.  `work` has a number for each. */
static void store_block(fm_misfit *misfit, size_t block, fm_matrix gram, double *work)
{
    const size_t scalars = misfit->panel->scalars, size = gram.rows - scalars;
    const fm_matrix swept = {fm_col(misfit->swept, block), gram.rows, scalars,
                             misfit->panel->design.rows};
    fm_sweep(gram, scalars, 1e-13, work);
    fm_assign(swept, fm_cols(gram, 0, scalars));
    fm_pack(fm_block(gram, scalars, scalars, size, size), fm_col(misfit->gram, block));
    for (size_t k = 0; k < size; k++)
        FM_AT(misfit->diagonal, k, block) = fmax(FM_AT(gram, scalars + k, scalars + k), 0);
}

/* Profiles them out of the gradient. */
FM_VECTORISED static void store_gradient(fm_misfit *misfit, size_t m, fm_matrix gradient)
{
    const fm_task task = fm_task_of(misfit->panel, m);
    const fm_matrix swept = fm_swept_of(misfit, m);
    const size_t scalars = swept.cols, size = gradient.rows - scalars;
    fm_fill(gradient, 0);
    for (size_t i = 0; i < task.count; i++) {
        const double *row = fm_col(task.design, i),
                     slope = task.root[i] * misfit->slope[task.cell + i];
#pragma omp simd
        for (size_t k = 0; k < gradient.rows; k++)
            gradient.v[k] += slope * row[k];
    }
    fm_scale(gradient, misfit->panel->scale / 2);
    for (size_t p = 0; p < scalars; p++) {
        FM_AT(misfit->shift, p, m) = -fm_dot(scalars, fm_col(swept, p), gradient.v);
        fm_axpy(size, -gradient.v[p], fm_col(swept, p) + scalars, gradient.v + scalars);
    }
    misfit->gain[m] = fmax(-fm_dot(scalars, gradient.v, fm_col(misfit->shift, m)), 0);
    fm_assign(fm_block(misfit->pull, 0, m, size, 1), fm_rows(gradient, scalars, size));
}

static bool assemble(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const job *work = context;
    fm_misfit *misfit = work->misfit;
    const size_t height = misfit->panel->scalars + work->size;
    fm_matrix gram, gradient;
    if (!fm_zeros(scratch, height, height, &gram) || !fm_zeros(scratch, height, 1, &gradient))
        return false;
    for (size_t m = begin; m < end; m++) {
        if (misfit->block[m] || !misfit->whole.v) {
            if (!weighted_gram(scratch, misfit, m, gram))
                return false;
            store_block(misfit, misfit->block[m], gram, gradient.v);
        }
        store_gradient(misfit, m, gradient);
    }
    return true;
}

bool fm_misfit_assemble(fm_scope *scope, fm_misfit *misfit, size_t size)
{
    return over_rows(scope, assemble, (job){.misfit = misfit, .size = size}, size * size / 2);
}

bool fm_misfit_expand(fm_scope *scope, fm_misfit *misfit, size_t size, double length)
{
    return misfit->quadratic ||
           (over_rows(scope, differentiate, (job){.misfit = misfit, .length = length}, 200) &&
            fm_misfit_assemble(scope, misfit, size));
}

bool fm_misfit_reframe(fm_scope *scope, fm_misfit *misfit)
{
    FM_SCRATCH(scratch, scope);
    if (misfit->whole.v) {
        fm_matrix gram;
        double *work = FM_NEW(scratch, double, misfit->panel->scalars);
        fm_syrk(scope, FM_AS_IS, misfit->panel->scale, misfit->panel->design, 0, misfit->whole);
        if (!work || !fm_clone(scratch, misfit->whole, &gram))
            return false;
        store_block(misfit, 0, gram, work);
    }
    if (!misfit->quadratic)
        return true;
    const fm_point start = {misfit->start, fm_rows(misfit->pull, 0, 0)};
    if (!fm_misfit_differentiate(scope, misfit, start) ||
        !fm_misfit_assemble(scope, misfit, misfit->pull.rows))
        return false;
    fm_assign(misfit->null_pull, misfit->pull);
    fm_fill(misfit->shift, 0);
    fm_fill(fm_view(misfit->gain, misfit->panel->tasks, 1), 0);
    return true;
}

double fm_misfit_deviance(const fm_misfit *misfit, size_t m)
{
    if (misfit->quadratic)
        return fmax(misfit->value[m], 0);
    const fm_task task = fm_task_of(misfit->panel, m);
    const fm_loss uncapped = {.type = task.loss.type, .parameter = task.loss.parameter};
    double sum = 0;
    for (size_t i = 0; i < task.count; i++)
        if (!isnan(task.response[i]))
            sum += task.root[i] * task.root[i] *
                   fm_loss_deviance(uncapped, task.response[i], misfit->u[task.cell + i]);
    return fmax(sum, 0);
}

/* Where the loss falls for ever, a Newton step of no worth still moves u by about 1. */
bool fm_misfit_diverges(const fm_misfit *misfit, size_t m)
{
    const fm_task task = fm_task_of(misfit->panel, m);
    const double *u = misfit->u + task.cell, *before = misfit->anchor + task.cell;
    for (size_t i = 0; task.loss.type->temper && i < task.count; i++)
        if (!isnan(task.response[i]) && fabs(u[i]) > 10 && fabs(u[i] - before[i]) > 0.3)
            return true;
    return false;
}

size_t fm_misfit_separated(const fm_misfit *misfit)
{
    for (size_t m = 0; !misfit->quadratic && m < misfit->panel->tasks; m++)
        if (fm_misfit_diverges(misfit, m))
            return m;
    return FM_NONE;
}

/* In a shared design, block 0 serves every task of squared loss that misses no response. */
static void share_blocks(fm_misfit *misfit)
{
    const fm_panel *panel = misfit->panel;
    const bool shared = !panel->problem->task;
    misfit->blocks = shared;
    for (size_t m = 0; m < panel->tasks; m++) {
        const fm_loss_type *loss = panel->problem->loss[m].type;
        if (!shared || !loss->quadratic || panel->task_rows[m] < panel->design.cols)
            misfit->block[m] = misfit->blocks++;
        misfit->quadratic &= loss->quadratic;
        misfit->likelihood &= loss->likelihood;
        misfit->has_barrier |= loss->has_barrier;
    }
}

bool fm_misfit_from(fm_scope *scope, const fm_panel *panel, fm_misfit *out)
{
    const size_t tasks = panel->tasks, cells = panel->cells, scalars = panel->scalars;
    const size_t height = panel->design.rows, size = height - scalars;
    double *by_task = FM_NEW2(scope, double, 3, tasks), *by_cell = FM_NEW2(scope, double, 4, cells);
    size_t *block = FM_NEW(scope, size_t, tasks);
    if (!by_task || !by_cell || !block)
        return false;
    *out = (fm_misfit){.panel = panel,
                       .quadratic = true,
                       .likelihood = true,
                       .block = block,
                       .spread = by_task,
                       .value = by_task + tasks,
                       .gain = by_task + 2 * tasks,
                       .u = by_cell,
                       .anchor = by_cell + cells,
                       .slope = by_cell + 2 * cells,
                       .bend = by_cell + 3 * cells};
    share_blocks(out);
    return fm_zeros(scope, scalars, tasks, &out->start) &&
           fm_zeros(scope, scalars, tasks, &out->shift) &&
           fm_zeros(scope, size, tasks, &out->pull) &&
           fm_zeros(scope, size, out->quadratic ? tasks : 0, &out->null_pull) &&
           fm_zeros(scope, fm_packed_row(size), out->blocks, &out->gram) &&
           fm_zeros(scope, size, out->blocks, &out->diagonal) &&
           fm_zeros(scope, height * scalars, out->blocks, &out->swept) &&
           (panel->problem->task || fm_zeros(scope, height, height, &out->whole)) &&
           fm_misfit_start(scope, out);
}
