/* Iteratively reweighted least squares.  Each step takes out the tasks' own columns, and then what
 * is left of the shared ones, as in Frisch and Waugh's theorem. */
#include "infer/null_fit.h"

#include <math.h>

#include "base/sort.h"
#include "infer/score.h"

/* In deviations of the residuals: Huber's usual threshold, and where a corner is rounded off. */
#define HUBER_C 1.345
#define CORNER 0.1

#define MAD_TO_DEVIATION 1.4826
#define LONGEST_STEP 3 /* on the scale of a link */

enum { MOST_STEPS = 50 };

static bool remove_own(fm_scope *scope, const fm_task_rows *rows, const fm_null_fit *fit,
                       fm_matrix c)
{
    bool ok = true;
    for (size_t m = 0; ok && m < rows->tasks; m++) {
        const size_t first = rows->start[m], count = rows->start[m + 1] - first;
        const fm_matrix basis = fm_block(fit->basis, 0, first, fit->own, count);
        ok = fm_remove_fit(scope, basis, basis, fm_cols(c, first, count));
    }
    return ok;
}

static void weigh(const fm_null_fit *fit, fm_matrix c)
{
    for (size_t i = 0; i < c.cols; i++)
        fm_scale(fm_cols(c, i, 1), fit->root[i]);
}

bool fm_null_fit_remove(fm_scope *scope, const fm_task_rows *rows, const fm_null_fit *fit,
                        fm_matrix c)
{
    const fm_matrix shared = fm_rows(fit->basis, fit->own, fit->basis.rows - fit->own);
    weigh(fit, c);
    return remove_own(scope, rows, fit, c) && fm_remove_fit(scope, shared, shared, c);
}

static bool orthonormalise(fm_scope *scope, fm_matrix a, double size, double *df)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix found;
    double rank;
    if (!fm_orthonormalise(scratch, a, size / (double)fm_max(a.rows, 1), &found, &rank))
        return false;
    fm_assign(a, found);
    *df -= rank;
    return true;
}

static bool find_basis(fm_scope *scope, const fm_task_rows *rows, const fm_task_columns *columns,
                       fm_null_fit *fit)
{
    const fm_matrix shared = fm_rows(fit->basis, fit->own, columns->shared.rows);
    bool ok = true;
    fit->df = (double)shared.cols;
    for (size_t m = 0; ok && m < rows->tasks; m++) {
        const size_t first = rows->start[m], count = rows->start[m + 1] - first;
        const fm_matrix own = fm_block(fit->basis, 0, first, columns->width[m], count);
        fm_assign(own, fm_block(columns->own, 0, first, own.rows, count));
        for (size_t i = 0; i < count; i++)
            fm_scale(fm_cols(own, i, 1), fit->root[first + i]);
        ok = orthonormalise(scope, own, fm_inner(own, own), &fit->df);
    }
    fm_assign(shared, columns->shared);
    weigh(fit, shared);
    const double size = fm_inner(shared, shared);
    return ok && remove_own(scope, rows, fit, shared) &&
           orthonormalise(scope, shared, size, &fit->df);
}

/* The loss at each u, with the gradient, and the weight of the next step: a likelihood's curvature,
 * or else the gradient over the residual. */
static bool expand(fm_scope *scope, const fm_task_rows *rows, const double *u, double *gradient,
                   fm_null_fit *fit)
{
    const size_t count = fit->basis.cols;
    fm_loss loss = rows->loss;
    double deviation = 0;
    for (size_t i = 0; !loss.type->likelihood && i < count; i++)
        gradient[i] = fabs(rows->y[i] - u[i]);
    if (!loss.type->likelihood) {
        if (!fm_median(scope, fm_view(gradient, count, 1), &deviation))
            return false;
        deviation = fmax(MAD_TO_DEVIATION * deviation, 1e-9);
        loss.parameter = isnan(loss.parameter) ? HUBER_C * deviation : loss.parameter;
    }
    fit->deviance = 0;
    for (size_t i = 0; i < count; i++) {
        const double y = loss.type->firth ? loss.type->firth(rows->y[i], rows->firth) : rows->y[i];
        const double reach = copysign(fmax(fabs(y - u[i]), CORNER * deviation), y - u[i]);
        const fm_expansion at = loss.type->expand(
            (fm_loss_point){y, loss.type->likelihood ? u[i] : y - reach, loss.parameter, 0, NAN});
        const double weight = loss.type->likelihood ? fmax(at.curvature, 1e-9) : -at.slope / reach;
        gradient[i] = rows->weight[i] * (loss.type->likelihood ? -at.slope : weight * (y - u[i]));
        fit->root[i] = sqrt(rows->weight[i] * weight);
        fit->deviance += rows->weight[i] * fm_loss_deviance(loss, y, u[i]);
    }
    return true;
}

bool fm_null_fit_from(fm_scope *scope, const fm_task_rows *rows, const fm_task_columns *columns,
                      fm_null_fit *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_loss_type *type = rows->loss.type;
    const size_t count = rows->start[rows->tasks];
    double *u = FM_NEW2(scratch, double, 3, count);
    *out = (fm_null_fit){.root = FM_NEW(scope, double, count), .own = columns->own.rows};
    if (!u || !out->root || !fm_zeros(scope, 1, count, &out->pearson) ||
        !fm_zeros(scope, out->own + columns->shared.rows, count, &out->basis))
        return false;
    double *gradient = u + count, *target = gradient + count, *left = out->pearson.v;
    for (size_t i = 0; i < count; i++)
        u[i] = type->guess ? type->guess(rows->y[i]) : 0;

    double moved = INFINITY;
    for (size_t step = 0; step < MOST_STEPS && moved > 1e-4; step++) {
        if (!expand(scope, rows, u, gradient, out) || !find_basis(scope, rows, columns, out))
            return false;
        for (size_t i = 0; i < count; i++) {
            target[i] = u[i] + gradient[i] / (out->root[i] * out->root[i]);
            left[i] = target[i] - rows->offset[i];
        }
        if (!fm_null_fit_remove(scope, rows, out, out->pearson))
            return false;
        moved = 0;
        for (size_t i = 0; i < count; i++) {
            const double change = target[i] - left[i] / out->root[i] - u[i];
            u[i] += step && type->mean ? fm_clamp(change, -LONGEST_STEP, LONGEST_STEP) : change;
            moved = type->quadratic ? 0 : fmax(moved, fabs(change));
        }
    }

    /* The weights of a loss that is no likelihood follow the errors, so the test does without. */
    if (!expand(scope, rows, u, gradient, out))
        return false;
    for (size_t i = 0; i < count; i++) {
        out->root[i] = type->likelihood ? out->root[i] : sqrt(rows->weight[i]);
        left[i] = gradient[i] / (out->root[i] * out->root[i]);
    }
    return (type->quadratic || find_basis(scope, rows, columns, out)) &&
           fm_null_fit_remove(scope, rows, out, out->pearson);
}
