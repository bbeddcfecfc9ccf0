/* Layer k of the Hessian is diag_m(G_m[k, k]) + sum of left[k, k] right.  When all tasks are alike
 * this is the Kronecker form of He, Ye and He's Lemma 20; it also follows tasks of unequal size or
 * none, unequal weights, and any further term. */
#include "solve/multitask/hessian.h"

#include "base/parallel.h"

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

static bool factor(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const job *work = context;
    const fm_penalty *penalty = work->hessian->penalty;
    fm_summand *summand = FM_NEW(scratch, fm_summand, penalty->parts);
    fm_matrix row_sum;
    if (!summand || !fm_zeros(scratch, FM_LANES, penalty->tasks, &row_sum))
        return false;
    for (size_t b = begin; b < end; b++) {
        size_t count = 0;
        fm_assign(row_sum, lanes_of(work->layers->data, b));
        for (const fm_part *part = penalty->part; part < penalty->part + penalty->parts; part++) {
            fm_lanes weight = {0};
            for (size_t lane = 0, k = b * FM_LANES; lane < FM_LANES; lane++, k++)
                weight[lane] = FM_AT(part->left, k, k);
            for (size_t m = 0; m < penalty->tasks; m++)
                *(fm_lanes *)fm_col(row_sum, m) += weight * part->right.row_sum[m];
            if (part->right.value)
                summand[count++] = (fm_summand){weight, part->right.value};
        }
        if (!fm_bundle_factor(scratch, &work->layers->fill, summand, count, row_sum,
                              work->layers->bundle[b]))
            return false;
    }
    return true;
}

static bool make_room(const fm_hessian *hessian, fm_layers *layers)
{
    if (!layers->bundle) {
        if (!fm_fill_in_from(layers->owner, &hessian->penalty->pattern, &layers->fill))
            return false;
        layers->bundle = FM_NEW(layers->owner, fm_bundle, hessian->misfit->pull.rows / FM_LANES);
        if (!layers->bundle)
            return false;
    }
    const size_t entries = layers->fill.plan.start[hessian->tasks];
    for (size_t b = 0; b < hessian->size / FM_LANES; b++) {
        if (layers->bundle[b].pivot)
            continue;
        fm_lanes *room = FM_NEW(layers->owner, fm_lanes, hessian->tasks + entries);
        if (!room)
            return false;
        layers->bundle[b] = (fm_bundle){.pivot = room, .value = room + hessian->tasks};
    }
    return true;
}

bool fm_layers_factor(fm_scope *scope, const fm_hessian *hessian, fm_layers *layers)
{
    return make_room(hessian, layers) &&
           over_bundles(scope, hessian->size, factor, (job){.hessian = hessian, .layers = layers});
}

static bool solve(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const job *work = context;
    for (size_t b = begin; b < end; b++)
        if (!fm_bundle_solve(scratch, &work->layers->fill, work->layers->bundle[b],
                             lanes_of(work->x, b), lanes_of(work->y, b)))
            return false;
    return true;
}

bool fm_layers_solve(fm_scope *scope, const fm_layers *layers, fm_matrix x, fm_matrix y)
{
    return over_bundles(scope, x.rows, solve, (job){.layers = layers, .x = x, .y = y});
}

/* A task's whole precision is the reciprocal of its entry in the layer's inverse. */
static bool cavity(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const job *work = context;
    const fm_layers *layers = work->layers;
    fm_matrix variance;
    if (!fm_zeros(scratch, FM_LANES, work->y.cols, &variance))
        return false;
    for (size_t b = begin; b < end; b++) {
        if (!fm_bundle_inverse_diagonal(scratch, &layers->fill, layers->bundle[b], variance))
            return false;
        for (size_t m = 0; m < variance.cols; m++)
            for (size_t lane = 0, k = b * FM_LANES; lane < FM_LANES; lane++, k++) {
                const double own = FM_AT(layers->data, k, m);
                const double lent = 1 / FM_AT(variance, lane, m) - own;
                FM_AT(work->y, k, m) = lent > 1e-14 * own ? lent : 1e-14 * own;
            }
    }
    return true;
}

bool fm_layers_cavity(fm_scope *scope, const fm_hessian *hessian, const fm_layers *layers,
                      fm_matrix out)
{
    return over_bundles(scope, hessian->size, cavity, (job){.layers = layers, .y = out});
}
