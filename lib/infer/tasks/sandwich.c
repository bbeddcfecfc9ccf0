/* The sandwich B S B + s k (B - B G B).  B is the inverse Hessian, G the loss's part of the
 * Hessian, and S the variance of the score: k G by a likelihood, or else the sum of the outer
 * products of the groups' scores.  The second term is the squared bias that the prior expects, when
 * the penalty is a share s of the prior's precision.  With s = 1 and S = k G the sum is the
 * Bayesian k B.
 *
 * When B is one task's block, B - B G B also holds the noise B D B that reaches the task from its
 * neighbours.  D is from fm_lent_noise, and is moved to the first term. */
#include "infer/tasks/covariance.h"

#include <math.h>

#include "base/blas.h"
#include "base/sort.h"

/* Residuals are smaller than errors, and most so in the directions that were fitted, so a fit's own
 * sandwich makes up for that twice, as HC3 does.  An undersmoothed one lies mostly in the others.
 */
static double restoration(const fm_inference *inference, size_t m)
{
    const double left = 1 - inference->noise.leverage[m];
    return 1 / (inference->share < 1 ? sqrt(left) : left);
}

void fm_add_score(const fm_inference *inference, size_t m, size_t i, double factor, fm_matrix sum)
{
    const fm_working *working = &inference->solver->working;
    const fm_task task = fm_task_of(working->designs, m);
    const fm_matrix swept = fm_swept_of(working, m);
    const double *row = fm_col(task.design, i);
    const size_t scalars = swept.cols;
    factor *= working->designs->scale / 2 * task.root[i] * restoration(inference, m) *
              working->gradient[task.cell + i];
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
    const fm_designs *designs = &inference->solver->designs;
    size_t total = 0;
    for (size_t m = first; m < first + count; m++)
        total += designs->task_rows[m];
    *out = (cells){0, FM_NEW(scope, size_t, total), FM_NEW(scope, size_t, total),
                   FM_NEW(scope, double, total)};
    if (!out->task || !out->row || !out->unit)
        return false;
    for (size_t m = first; m < first + count; m++) {
        const fm_task task = fm_task_of(designs, m);
        for (size_t i = 0; i < task.count; i++) {
            if (isnan(task.response[i]))
                continue;
            out->task[out->count] = m;
            out->row[out->count] = i;
            out->unit[out->count++] =
                (double)(inference->noise.group ? inference->noise.group[task.source[i]]
                                                : task.source[i]);
        }
    }
    return true;
}

static bool sum_scores(fm_scope *scope, const fm_inference *inference, size_t first, size_t count,
                       fm_matrix meat)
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
        const size_t e = order[at];
        fm_add_score(inference, all.task[e], all.row[e], 1,
                     fm_block(batch, (all.task[e] - first) * height, filled, height, 1));
        filled += at + 1 == all.count || all.unit[order[at + 1]] != all.unit[e];
        if (filled == batch.cols || at + 1 == all.count) {
            fm_syrk(scope, FM_AS_IS, 1, fm_cols(batch, 0, filled), 1, meat);
            fm_fill(batch, 0);
            filled = 0;
        }
    }
    return order != NULL;
}

/* The multiple of a task's G that S takes from the model. */
static double modelled(const fm_inference *inference, size_t m, bool residuals)
{
    return inference->variance[m] * (residuals ? inference->unseen[m] : 1);
}

/* Fills the tasks' blocks of G, and of S as far as the model gives it. */
static void fill_model(const fm_inference *inference, size_t first, size_t count, bool residuals,
                       fm_matrix gram, fm_matrix meat)
{
    const size_t scalars = inference->solver->designs.scalars, height = gram.rows / count;
    const size_t size = height - scalars;
    const double lent_share = (inference->joint ? 0 : 1) - inference->share;
    for (size_t m = first, at = scalars; m < first + count; m++, at += height) {
        const fm_matrix own = fm_block(gram, at, at, size, size);
        fm_unpack(fm_gram_of(&inference->solver->working, m), own);
        fm_add(fm_block(meat, at, at, size, size), modelled(inference, m, residuals), own);
        for (size_t k = 0; k < inference->lent_noise.rows; k++)
            FM_AT(meat, at + k, at + k) += lent_share * FM_AT(inference->lent_noise, k, m);
    }
}

bool fm_task_sandwiches(fm_scope *scope, const fm_inference *inference, size_t first, size_t count,
                        fm_matrix bread, fm_matrix blocks)
{
    FM_SCRATCH(scratch, scope);
    const size_t scalars = inference->solver->designs.scalars, height = bread.rows / count;
    const size_t size = height - scalars;
    bool residuals = false;
    for (size_t m = first; m < first + count; m++)
        residuals |= fm_needs_residuals(inference, m);
    fm_matrix meat, gram, middle, half;
    if (!fm_zeros(scratch, bread.rows, bread.cols, &meat) || !fm_clone(scratch, meat, &gram) ||
        !fm_clone(scratch, meat, &middle) || !fm_zeros(scratch, bread.rows, height, &half) ||
        (residuals && !inference->joint && !sum_scores(scratch, inference, first, count, meat)))
        return false;
    fill_model(inference, first, count, residuals, gram, meat);
    for (size_t m = first, at = 0; m < first + count; m++, at += height) {
        if (!fm_needs_sandwich(inference, m))
            continue;
        const double bias = inference->share * inference->prior[m];
        const fm_matrix slice = fm_cols(bread, at, height);
        const fm_matrix block = fm_block(blocks, at, at, height, height);
        fm_assign(middle, meat);
        fm_add(middle, -bias, gram);
        fm_gemm(scope, "NN", 1, middle, slice, 0, half);
        fm_gemm(scope, "TN", 1, slice, half, 0, block);
        fm_add(fm_block(block, 0, 0, scalars, scalars), modelled(inference, m, residuals),
               fm_block(slice, at, 0, scalars, scalars));
        fm_add(fm_block(block, scalars, scalars, size, size), bias,
               fm_block(slice, at + scalars, scalars, size, size));
    }
    return true;
}
