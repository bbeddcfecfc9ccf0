/* A pivot is found from its row's sum, as in Grassmann, Taksar and Heyman, "Regenerative Analysis
 * and Steady State Distributions for Markov Chains": for a Laplacian plus a diagonal nothing then
 * cancels, however heavy the Laplacian.  The inverse's entries on the pattern of L come from
 * Erisman and Tinney, "On Computing Certain Elements of the Inverse of a Sparse Matrix". */
#include "solve/multitask/bundle.h"

#include <math.h>

#define LANES_AT(a, j) (*(fm_lanes *)fm_col(a, j))

static bool links_room(fm_scope *scope, size_t nodes, size_t entries, fm_links *out)
{
    *out = (fm_links){FM_NEW(scope, size_t, nodes + 2), FM_NEW(scope, size_t, entries),
                      FM_NEW(scope, uint32_t, entries)};
    return out->start && out->entry && out->node;
}

static void list_below(const fm_sparse *a, const fm_ldl_plan *plan, fm_links below)
{
    for (size_t k = 0, next = 0; k < plan->size; below.start[++k] = next)
        for (size_t p = a->start[plan->order[k]]; p < a->start[plan->order[k] + 1]; p++)
            if (plan->place[a->row[p]] > k) {
                below.node[next] = (uint32_t)plan->place[a->row[p]];
                below.entry[next++] = p;
            }
}

static void list_rows(const fm_ldl_plan *plan, uint32_t *row, fm_links across)
{
    for (size_t j = 0; j < plan->size; j++)
        for (size_t p = plan->start[j]; p < plan->start[j + 1]; p++) {
            row[p] = (uint32_t)plan->row[plan->first_row[j] + p - plan->start[j]];
            across.start[row[p] + 2]++;
        }
    for (size_t k = 0; k < plan->size; k++)
        across.start[k + 2] += across.start[k + 1];
    for (size_t j = 0; j < plan->size; j++)
        for (size_t p = plan->start[j]; p < plan->start[j + 1]; p++) {
            const size_t next = across.start[row[p] + 1]++;
            across.node[next] = (uint32_t)j;
            across.entry[next] = p;
        }
}

bool fm_fill_in_from(fm_scope *scope, const fm_sparse *pattern, fm_fill_in *out)
{
    const size_t n = pattern->size;
    if (!fm_ldl_analyse(scope, pattern, &out->plan))
        return false;
    out->row = FM_NEW(scope, uint32_t, out->plan.start[n]);
    if (!out->row || !links_room(scope, n, out->plan.start[n], &out->across) ||
        !links_room(scope, n, pattern->start[n] / 2, &out->below))
        return false;
    list_rows(&out->plan, out->row, out->across);
    list_below(pattern, &out->plan, out->below);
    return true;
}

bool fm_bundle_room(fm_scope *scope, const fm_fill_in *fill, fm_bundle *out)
{
    const size_t n = fill->plan.size, entries = fill->plan.start[n];
    fm_lanes *room = fm_new_lanes(scope, n + 2 * entries);
    if (room)
        *out = (fm_bundle){.pivot = room, .value = room + n, .inverse = room + n + entries};
    return room != NULL;
}

/* Column k, from the columns before it.  `dense` holds the matrix's column, and is left zero. */
FM_VECTORISED static void eliminate(const fm_fill_in *fill, size_t k, fm_lanes *dense,
                                    fm_lanes *sum, fm_bundle bundle)
{
    const size_t *start = fill->plan.start;
    const uint32_t *row = fill->row;
    for (size_t e = fill->across.start[k]; e < fill->across.start[k + 1]; e++) {
        const size_t j = fill->across.node[e], p = fill->across.entry[e], end = start[j + 1];
        const fm_lanes factor = bundle.value[p] * bundle.pivot[j];
        sum[k] -= bundle.value[p] * sum[j];
        for (size_t q = p + 1; q < end; q++)
            dense[row[q]] -= bundle.value[q] * factor;
    }
    fm_lanes pivot = sum[k];
    for (size_t p = start[k]; p < start[k + 1]; p++)
        pivot -= dense[row[p]];
    for (size_t lane = 0; lane < FM_LANES; lane++)
        pivot[lane] = fabs(pivot[lane]) + 1e-200;
    bundle.pivot[k] = pivot;
    const fm_lanes inverse = 1 / pivot;
    for (size_t p = start[k]; p < start[k + 1]; p++) {
        bundle.value[p] = dense[row[p]] * inverse;
        dense[row[p]] = (fm_lanes){0};
    }
}

bool fm_bundle_factor(fm_scope *scope, const fm_fill_in *fill, const fm_summand *summands,
                      size_t count, fm_matrix row_sum, fm_bundle bundle)
{
    FM_SCRATCH(scratch, scope);
    const size_t n = fill->plan.size;
    const fm_links below = fill->below;
    fm_lanes *dense = fm_new_lanes(scratch, n), *sum = fm_new_lanes(scratch, n);
    double *value = FM_NEW2(scratch, double, count, below.start[n]);
    if (!dense || !sum || !value)
        return false;
    for (size_t e = 0; e < below.start[n]; e++)
        for (size_t s = 0; s < count; s++)
            value[e * count + s] = summands[s].value[below.entry[e]];
    for (size_t m = 0; m < n; m++)
        sum[fill->plan.place[m]] = LANES_AT(row_sum, m);
    for (size_t k = 0; k < n; k++) {
        for (size_t e = below.start[k]; e < below.start[k + 1]; e++)
            for (size_t s = 0; s < count; s++)
                dense[below.node[e]] += summands[s].weight * value[e * count + s];
        eliminate(fill, k, dense, sum, bundle);
    }
    return true;
}

/* Each lane of x by its own factor, or all by the last. */
#define FACTOR(lanes, x) (last_lane ? (lanes)[FM_LANES - 1] * (x) : (lanes) * (x))

FM_VECTORISED static void substitute(const fm_fill_in *fill, fm_bundle bundle, bool last_lane,
                                     fm_lanes *x)
{
    const size_t *start = fill->plan.start;
    const uint32_t *row = fill->row;
    for (size_t k = 0; k < fill->plan.size; k++) {
        const fm_lanes known = x[k];
        for (size_t p = start[k], end = start[k + 1]; p < end; p++)
            x[row[p]] -= FACTOR(bundle.value[p], known);
    }
    for (size_t k = fill->plan.size; k--;) {
        const fm_lanes inverse = 1 / bundle.pivot[k];
        fm_lanes unknown = FACTOR(inverse, x[k]);
        for (size_t p = start[k + 1], first = start[k]; p-- > first;)
            unknown -= FACTOR(bundle.value[p], x[row[p]]);
        x[k] = unknown;
    }
}

bool fm_bundle_solve(fm_scope *scope, const fm_fill_in *fill, fm_bundle bundle, bool last_lane,
                     const double *scale, fm_matrix x, fm_matrix y)
{
    FM_SCRATCH(scratch, scope);
    const size_t *place = fill->plan.place;
    const fm_lanes factor = *(const fm_lanes *)scale;
    fm_lanes *ordered = fm_new_lanes(scratch, x.cols);
    if (!ordered)
        return false;
    for (size_t m = 0; m < x.cols; m++)
        ordered[place[m]] = LANES_AT(x, m);
    substitute(fill, bundle, last_lane, ordered);
    for (size_t m = 0; m < x.cols; m++)
        LANES_AT(y, m) = factor * ordered[place[m]];
    return true;
}

/* Z = D^-1 L^-1 + (I - L') Z, a row at a time from the last.  `dense` is the row in hand. */
FM_VECTORISED static void select_inverse(const fm_fill_in *fill, fm_bundle bundle, fm_lanes *dense,
                                         fm_matrix out)
{
    fm_lanes *z = bundle.inverse;
    const size_t *start = fill->plan.start;
    const uint32_t *row = fill->row;
    for (size_t k = fill->plan.size; k--;) {
        fm_lanes diagonal = 1 / bundle.pivot[k];
        for (size_t p = start[k]; p < start[k + 1]; p++) {
            dense[row[p]] = z[p];
            diagonal -= bundle.value[p] * z[p];
        }
        LANES_AT(out, fill->plan.order[k]) = dense[k] = diagonal;
        for (size_t e = fill->across.start[k + 1]; e-- > fill->across.start[k];) {
            const size_t j = fill->across.node[e], first = start[j];
            fm_lanes even = {0}, odd = {0};
            size_t p = start[j + 1];
            for (; p >= first + 2; p -= 2) {
                even -= bundle.value[p - 1] * dense[row[p - 1]];
                odd -= bundle.value[p - 2] * dense[row[p - 2]];
            }
            if (p > first)
                even -= bundle.value[first] * dense[row[first]];
            z[fill->across.entry[e]] = dense[j] = even + odd;
        }
    }
}

bool fm_bundle_inverse_diagonal(fm_scope *scope, const fm_fill_in *fill, fm_bundle bundle,
                                fm_matrix out)
{
    FM_SCRATCH(scratch, scope);
    fm_lanes *dense = fm_new_lanes(scratch, fill->plan.size);
    if (dense)
        select_inverse(fill, bundle, dense, out);
    return dense != NULL;
}
