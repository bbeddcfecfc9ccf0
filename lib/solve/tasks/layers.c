/* Layer k of the Hessian is diag_m(G_m[k, k]) + sum of left[k, k] right.  When all tasks are alike
 * this is the Kronecker form of He, Ye and He's Lemma 20; it also follows tasks of unequal size or
 * none, unequal weights, and any further term.  Once the penalty outweighs the data the layers
 * differ in little but scale, and share a factor. */
#include "solve/tasks/hessian.h"

#include <float.h>
#include <math.h>

#include "base/parallel.h"

/* Layers whose terms are all within this ratio, after scaling, are alike. */
#define ALIKE 1.3

/* The relative step of a finite difference. */
#define NUDGE 1e-3

typedef struct {
    const fm_hessian *hessian;
    const fm_layers *layers;
    fm_matrix x, y;
} job;

/* Runs `step` on each bundle of layers, on one thread unless they are large. */
static bool over_bundles(fm_scope *scope, size_t size, fm_job *step, job work)
{
    const fm_ldl_plan *plan = &work.layers->fill.plan;
    const size_t bundles = size / FM_LANES;
    return fm_parallel(scope, bundles, plan->start[plan->size] > 30000 ? 1 : bundles, step, &work);
}

static fm_matrix lanes_of(fm_matrix a, size_t bundle)
{
    return fm_rows(a, bundle * FM_LANES, FM_LANES);
}

static void sum_rows(const fm_hessian *hessian, const fm_layers *layers)
{
    const fm_penalty *penalty = hessian->penalty;
    const fm_matrix sum = fm_rows(layers->row_sum, 0, hessian->size);
    fm_assign(sum, fm_rows(layers->data, 0, sum.rows));
    for (const fm_penalty_part *part = penalty->part; part < penalty->part + penalty->parts; part++)
        for (size_t m = 0; m < sum.cols; m++)
            for (size_t k = 0; part->right.row_sum[m] != 0 && k < sum.rows; k++)
                FM_AT(sum, k, m) += FM_AT(part->left, k, k) * part->right.row_sum[m];
}

static bool alike(double a, double b)
{
    return a <= ALIKE * b && b <= ALIKE * a;
}

/* Whether each layer after `model`, padding apart, is a multiple of it; if so, their scales. */
static bool follow(const fm_hessian *hessian, const fm_layers *layers, size_t model)
{
    const fm_penalty *penalty = hessian->penalty;
    const size_t end = fm_min(hessian->size, penalty->directions);
    for (size_t k = model + 1; k < end; k++) {
        double *scale = &layers->scale[k];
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
            if (!alike(layers->scale[k] * FM_AT(layers->row_sum, k, m),
                       FM_AT(layers->row_sum, model, m)))
                return false;
    return true;
}

static bool factor(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const job *work = context;
    const fm_penalty *penalty = work->hessian->penalty;
    const fm_layers *layers = work->layers;
    fm_summand *summand = FM_NEW(scratch, fm_summand, penalty->parts);
    for (size_t b = begin; summand && b < end; b++) {
        size_t count = 0;
        for (const fm_penalty_part *part = penalty->part; part < penalty->part + penalty->parts;
             part++) {
            for (size_t lane = 0, k = b * FM_LANES; lane < FM_LANES; lane++, k++)
                summand[count].weight[lane] = FM_AT(part->left, k, k);
            summand[count].value = part->right.value;
            count += part->right.value != NULL;
        }
        fm_bundle_factor(&layers->fill, summand, count, lanes_of(layers->row_sum, b),
                         layers->bundle[b]);
    }
    return summand != NULL;
}

static bool make_room(const fm_hessian *hessian, fm_layers *layers)
{
    const size_t size = layers->data.rows;
    if (layers->bundle)
        return true;
    layers->scale = FM_NEW(layers->owner, double, size);
    if (!layers->scale || !fm_zeros(layers->owner, size, hessian->tasks, &layers->row_sum) ||
        !fm_fill_in_from(layers->owner, &hessian->penalty->pattern, &layers->fill))
        return false;
    layers->bundle = FM_NEW(layers->owner, fm_bundle, size / FM_LANES);
    return layers->bundle != NULL;
}

bool fm_layers_factor(fm_scope *scope, const fm_hessian *hessian, fm_layers *layers)
{
    if (!make_room(hessian, layers))
        return false;
    sum_rows(hessian, layers);
    fm_fill(fm_view(layers->scale, hessian->size, 1), 1);
    layers->own = 0;
    do {
        fm_bundle *bundle = &layers->bundle[layers->own / FM_LANES];
        if (!bundle->pivot && !fm_bundle_room(layers->owner, &layers->fill, bundle))
            return false;
        layers->own += FM_LANES;
    } while (!follow(hessian, layers, layers->own - 1));
    fm_fill(fm_view(layers->scale, layers->own, 1), 1);
    return over_bundles(scope, layers->own, factor, (job){.hessian = hessian, .layers = layers});
}

static bool solve(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const job *work = context;
    const fm_layers *layers = work->layers;
    const size_t last = layers->own / FM_LANES - 1;
    for (size_t b = begin; b < end; b++)
        if (!fm_bundle_solve(scratch, &layers->fill, layers->bundle[fm_min(b, last)], b > last,
                             layers->scale + b * FM_LANES, lanes_of(work->x, b),
                             lanes_of(work->y, b)))
            return false;
    return true;
}

bool fm_layers_solve(fm_scope *scope, const fm_layers *layers, fm_matrix x, fm_matrix y)
{
    return over_bundles(scope, x.rows, solve, (job){.layers = layers, .x = x, .y = y});
}

static bool variances(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const job *work = context;
    const fm_layers *layers = work->layers;
    for (size_t b = begin; b < end; b++)
        if (!fm_bundle_inverse_diagonal(scratch, &layers->fill, layers->bundle[b],
                                        lanes_of(work->y, b)))
            return false;
    return true;
}

/* A task's whole precision is the reciprocal of its entry in the layer's inverse.  What exceeds its
 * own row's sum comes from the other tasks. */
bool fm_layers_cavity(fm_scope *scope, const fm_layers *layers, fm_matrix out)
{
    if (!over_bundles(scope, layers->own, variances, (job){.layers = layers, .y = out}))
        return false;
    for (size_t m = 0; m < out.cols; m++) {
        double others = 0;
        for (size_t k = 0; k < out.rows; k++) {
            const double sum = FM_AT(layers->row_sum, k, m), own = FM_AT(layers->data, k, m);
            if (k < layers->own)
                others = 1 / FM_AT(out, k, m) - sum;
            const double lent = others / layers->scale[k] + (sum - own);
            FM_AT(out, k, m) = lent > 1e-14 * own ? lent : 1e-14 * own;
        }
    }
    return true;
}

/* The data of a layer that shares a factor, as a multiple of those that went into the factor. */
static double relative_data(const fm_layers *layers, size_t k)
{
    double here = 0, model = 0;
    for (size_t m = 0; m < layers->data.cols; m++) {
        here += FM_AT(layers->data, k, m);
        model += FM_AT(layers->data, layers->own - 1, m);
    }
    return model > 0 ? layers->scale[k] * here / model : 0;
}

/* The noise in an inverse B = (G + P)^-1 is B V G B, its derivative as G grows by V G. */
bool fm_layers_echo(fm_scope *scope, const fm_hessian *hessian, const fm_layers *layers,
                    fm_matrix cavity, const double *variance, fm_matrix *out)
{
    if (!fm_zeros(scope, cavity.rows, cavity.cols, out))
        return false;
    double most = DBL_MIN;
    for (size_t m = 0; m < hessian->tasks; m++)
        most = fmax(most, variance[m]);
    for (size_t m = 0; m < hessian->tasks; m++)
        fm_scale(fm_cols(layers->data, m, 1), 1 + NUDGE * variance[m] / most);
    sum_rows(hessian, layers);
    if (!over_bundles(scope, layers->own, factor, (job){.hessian = hessian, .layers = layers}) ||
        !fm_layers_cavity(scope, layers, *out))
        return false;
    for (size_t k = 0; k < out->rows; k++) {
        const double rate = (k < layers->own ? 1 : relative_data(layers, k)) / NUDGE;
        for (size_t m = 0; m < out->cols; m++) {
            const double lent = FM_AT(cavity, k, m);
            FM_AT(*out, k, m) = most * fm_clamp(rate * (FM_AT(*out, k, m) - lent), 0, lent);
        }
    }
    return true;
}
