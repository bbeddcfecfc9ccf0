/* When all tasks are alike, the H_k are the Kronecker form of He, Ye and He's Lemma 20.  They also
 * follow tasks of unequal size or none, unequal weights, and any further term.  Once the penalty
 * outweighs the data they differ in little but scale, and share a factor. */
#include "solve/tasks/hessian.h"

#include <float.h>
#include <math.h>

#include "base/parallel.h"

/* Matrices whose terms are all within this ratio, after scaling, are alike. */
#define ALIKE 1.3

/* The relative step of a finite difference. */
#define NUDGE 1e-3

typedef struct {
    const fm_hessian *hessian;
    const fm_by_direction *by_direction;
    fm_matrix x, y;
} job;

/* Runs `step` on each batch of directions, on one thread unless they are large. */
static bool over_batches(fm_scope *scope, size_t size, fm_job *step, job work)
{
    const fm_ldl_plan *plan = &work.by_direction->fill.plan;
    const size_t batches = size / FM_SIMD_WIDTH;
    return fm_parallel(scope, batches, plan->start[plan->size] > 30000 ? 1 : batches, step, &work);
}

static fm_matrix batch_of(fm_matrix a, size_t batch)
{
    return fm_rows(a, batch * FM_SIMD_WIDTH, FM_SIMD_WIDTH);
}

static void sum_rows(const fm_hessian *hessian, const fm_by_direction *by_direction)
{
    const fm_penalty *penalty = hessian->penalty;
    const fm_matrix sum = fm_rows(by_direction->row_sum, 0, hessian->size);
    fm_assign(sum, fm_rows(by_direction->data, 0, sum.rows));
    for (const fm_penalty_part *part = penalty->part; part < penalty->part + penalty->parts; part++)
        for (size_t m = 0; m < sum.cols; m++)
            for (size_t k = 0; part->right.row_sum[m] != 0 && k < sum.rows; k++)
                FM_AT(sum, k, m) += FM_AT(part->left, k, k) * part->right.row_sum[m];
}

static bool alike(double a, double b)
{
    return a <= ALIKE * b && b <= ALIKE * a;
}

/* Whether each H_k after `model`, padding apart, is a multiple of it; if so, their scales. */
static bool are_multiples(const fm_hessian *hessian, const fm_by_direction *by_direction,
                          size_t model)
{
    const fm_penalty *penalty = hessian->penalty;
    const size_t end = fm_min(hessian->size, penalty->directions);
    for (size_t k = model + 1; k < end; k++) {
        double *scale = &by_direction->scale[k];
        *scale = NAN;
        for (const fm_penalty_part *part = penalty->part; part < penalty->part + penalty->parts;
             part++) {
            const double own = FM_AT(part->left, k, k), other = FM_AT(part->left, model, model);
            if (part->right.value && isnan(*scale))
                *scale = other / own;
            if (part->right.value && !(isnormal(*scale) && alike(*scale * own, other)))
                return false;
        }
    }
    for (size_t m = 0; m < hessian->tasks; m++)
        for (size_t k = model + 1; k < end; k++)
            if (!alike(by_direction->scale[k] * FM_AT(by_direction->row_sum, k, m),
                       FM_AT(by_direction->row_sum, model, m)))
                return false;
    return true;
}

static bool factor(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const job *work = context;
    const fm_penalty *penalty = work->hessian->penalty;
    const fm_by_direction *by_direction = work->by_direction;
    fm_summand *summand = FM_NEW(scratch, fm_summand, penalty->parts);
    for (size_t b = begin; summand && b < end; b++) {
        size_t count = 0;
        for (const fm_penalty_part *part = penalty->part; part < penalty->part + penalty->parts;
             part++) {
            for (size_t lane = 0, k = b * FM_SIMD_WIDTH; lane < FM_SIMD_WIDTH; lane++, k++)
                summand[count].weight[lane] = FM_AT(part->left, k, k);
            summand[count].value = part->right.value;
            count += part->right.value != NULL;
        }
        fm_batched_ldl_factor(&by_direction->fill, summand, count,
                              batch_of(by_direction->row_sum, b), by_direction->ldl[b]);
    }
    return summand != NULL;
}

static bool make_room(const fm_hessian *hessian, fm_by_direction *by_direction)
{
    const size_t size = by_direction->data.rows;
    if (by_direction->ldl)
        return true;
    by_direction->scale = FM_NEW(by_direction->owner, double, size);
    if (!by_direction->scale ||
        !fm_zeros(by_direction->owner, size, hessian->tasks, &by_direction->row_sum) ||
        !fm_fill_in_from(by_direction->owner, &hessian->penalty->pattern, &by_direction->fill))
        return false;
    by_direction->ldl = FM_NEW(by_direction->owner, fm_batched_ldl, size / FM_SIMD_WIDTH);
    return by_direction->ldl != NULL;
}

bool fm_by_direction_factor(fm_scope *scope, const fm_hessian *hessian,
                            fm_by_direction *by_direction)
{
    if (!make_room(hessian, by_direction))
        return false;
    sum_rows(hessian, by_direction);
    fm_fill(fm_view(by_direction->scale, hessian->size, 1), 1);
    by_direction->own = 0;
    do {
        fm_batched_ldl *ldl = &by_direction->ldl[by_direction->own / FM_SIMD_WIDTH];
        if (!ldl->pivot && !fm_batched_ldl_room(by_direction->owner, &by_direction->fill, ldl))
            return false;
        by_direction->own += FM_SIMD_WIDTH;
    } while (!are_multiples(hessian, by_direction, by_direction->own - 1));
    fm_fill(fm_view(by_direction->scale, by_direction->own, 1), 1);
    return over_batches(scope, by_direction->own, factor,
                        (job){.hessian = hessian, .by_direction = by_direction});
}

static bool solve(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const job *work = context;
    const fm_by_direction *by_direction = work->by_direction;
    const size_t last = by_direction->own / FM_SIMD_WIDTH - 1;
    for (size_t b = begin; b < end; b++)
        if (!fm_batched_ldl_solve(scratch, &by_direction->fill, by_direction->ldl[fm_min(b, last)],
                                  b > last, by_direction->scale + b * FM_SIMD_WIDTH,
                                  batch_of(work->x, b), batch_of(work->y, b)))
            return false;
    return true;
}

bool fm_by_direction_solve(fm_scope *scope, const fm_by_direction *by_direction, fm_matrix x,
                           fm_matrix y)
{
    return over_batches(scope, x.rows, solve, (job){.by_direction = by_direction, .x = x, .y = y});
}

static bool variances(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const job *work = context;
    const fm_by_direction *by_direction = work->by_direction;
    for (size_t b = begin; b < end; b++)
        if (!fm_batched_ldl_inverse_diagonal(scratch, &by_direction->fill, by_direction->ldl[b],
                                             batch_of(work->y, b)))
            return false;
    return true;
}

/* A task's whole precision is the reciprocal of its entry in H_k's inverse.  What exceeds its
 * own row's sum comes from the other tasks. */
bool fm_lent_precision(fm_scope *scope, const fm_by_direction *by_direction, fm_matrix out)
{
    if (!over_batches(scope, by_direction->own, variances,
                      (job){.by_direction = by_direction, .y = out}))
        return false;
    for (size_t m = 0; m < out.cols; m++) {
        double others = 0;
        for (size_t k = 0; k < out.rows; k++) {
            const double sum = FM_AT(by_direction->row_sum, k, m),
                         own = FM_AT(by_direction->data, k, m);
            if (k < by_direction->own)
                others = 1 / FM_AT(out, k, m) - sum;
            const double lent = others / by_direction->scale[k] + (sum - own);
            FM_AT(out, k, m) = lent > 1e-14 * own ? lent : 1e-14 * own;
        }
    }
    return true;
}

/* The data of an H_k that shares a factor, as a multiple of those that went into the factor. */
static double relative_data(const fm_by_direction *by_direction, size_t k)
{
    double here = 0, model = 0;
    for (size_t m = 0; m < by_direction->data.cols; m++) {
        here += FM_AT(by_direction->data, k, m);
        model += FM_AT(by_direction->data, by_direction->own - 1, m);
    }
    return model > 0 ? by_direction->scale[k] * here / model : 0;
}

/* The noise in an inverse B = (G + P)^-1 is B V G B, its derivative as G grows by V G. */
bool fm_lent_noise(fm_scope *scope, const fm_hessian *hessian, const fm_by_direction *by_direction,
                   fm_matrix lent_precision, const double *variance, fm_matrix *out)
{
    if (!fm_zeros(scope, lent_precision.rows, lent_precision.cols, out))
        return false;
    double most = DBL_MIN;
    for (size_t m = 0; m < hessian->tasks; m++)
        most = fmax(most, variance[m]);
    for (size_t m = 0; m < hessian->tasks; m++)
        fm_scale(fm_cols(by_direction->data, m, 1), 1 + NUDGE * variance[m] / most);
    sum_rows(hessian, by_direction);
    if (!over_batches(scope, by_direction->own, factor,
                      (job){.hessian = hessian, .by_direction = by_direction}) ||
        !fm_lent_precision(scope, by_direction, *out))
        return false;
    for (size_t k = 0; k < out->rows; k++) {
        const double rate = (k < by_direction->own ? 1 : relative_data(by_direction, k)) / NUDGE;
        for (size_t m = 0; m < out->cols; m++) {
            const double lent = FM_AT(lent_precision, k, m);
            FM_AT(*out, k, m) = most * fm_clamp(rate * (FM_AT(*out, k, m) - lent), 0, lent);
        }
    }
    return true;
}
