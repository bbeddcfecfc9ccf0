/* A pivot is found from its row's sum, as in Grassmann, Taksar and Heyman, "Regenerative Analysis
 * and Steady State Distributions for Markov Chains": for a Laplacian plus a diagonal nothing then
 * cancels, however heavy the Laplacian.  The inverse's entries on the pattern of L come from
 * Erisman and Tinney, "On Computing Certain Elements of the Inverse of a Sparse Matrix". */
#include "solve/multitask/bundle.h"

#include <math.h>

#define LANES_AT(a, j) (*(fm_lanes *)fm_col(a, j))

/* Row k of L is what the elimination tree reaches from row k of the matrix. */
static void find_rows(fm_fill_in *fill, size_t *next, size_t *seen)
{
    const fm_sparse *a = fill->pattern;
    const fm_ldl_plan *plan = &fill->plan;
    for (size_t k = 0; k < plan->size; k++) {
        const size_t node = plan->order[k];
        fill->row_start[k + 1] = fill->row_start[k];
        seen[k] = k;
        for (size_t p = a->start[node]; p < a->start[node + 1]; p++)
            for (size_t j = plan->place[a->row[p]]; j < k && seen[j] != k; j = plan->parent[j]) {
                seen[j] = k;
                fill->row[next[j]++] = (uint32_t)k;
                fill->row_start[k + 1]++;
            }
    }
}

bool fm_fill_in_from(fm_scope *scope, const fm_sparse *pattern, fm_fill_in *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t n = pattern->size;
    out->pattern = pattern;
    if (!fm_ldl_analyse(scope, pattern, &out->plan))
        return false;
    const size_t *start = out->plan.start;
    size_t *next = FM_COPY(scratch, size_t, start, n), *seen = FM_NEW(scratch, size_t, n);
    out->row = FM_NEW(scope, uint32_t, start[n]);
    out->column = FM_NEW(scope, uint32_t, start[n]);
    out->entry = FM_NEW(scope, size_t, start[n]);
    out->row_start = FM_NEW(scope, size_t, n + 1);
    if (!next || !seen || !out->row || !out->column || !out->entry || !out->row_start)
        return false;
    find_rows(out, next, seen);
    for (size_t k = 0; k < n; k++)
        next[k] = out->row_start[k];
    for (size_t j = 0; j < n; j++)
        for (size_t p = start[j]; p < start[j + 1]; p++) {
            out->column[next[out->row[p]]] = (uint32_t)j;
            out->entry[next[out->row[p]]++] = p;
        }
    return true;
}

/* Column k, from the columns before it.  `dense` holds the matrix's column, and is left zero. */
FM_VECTORISED static void eliminate(const fm_fill_in *fill, size_t k, fm_lanes *dense,
                                    fm_lanes *sum, fm_bundle bundle)
{
    const size_t *start = fill->plan.start;
    const uint32_t *row = fill->row;
    for (size_t e = fill->row_start[k]; e < fill->row_start[k + 1]; e++) {
        const size_t j = fill->column[e], p = fill->entry[e], end = start[j + 1];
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
    const fm_sparse *a = fill->pattern;
    fm_lanes *dense = FM_NEW(scratch, fm_lanes, a->size), *sum = FM_NEW(scratch, fm_lanes, a->size);
    if (!dense || !sum)
        return false;
    for (size_t k = 0; k < a->size; k++) {
        const size_t node = fill->plan.order[k];
        sum[k] = LANES_AT(row_sum, node);
        for (size_t p = a->start[node]; p < a->start[node + 1]; p++) {
            const size_t i = fill->plan.place[a->row[p]];
            for (size_t s = 0; i > k && s < count; s++)
                dense[i] += summands[s].weight * summands[s].value[p];
        }
        eliminate(fill, k, dense, sum, bundle);
    }
    return true;
}

FM_VECTORISED static void substitute(const fm_fill_in *fill, fm_bundle bundle, fm_lanes *x)
{
    const size_t *start = fill->plan.start;
    const uint32_t *row = fill->row;
    for (size_t k = 0; k < fill->plan.size; k++) {
        const fm_lanes known = x[k];
        for (size_t p = start[k], end = start[k + 1]; p < end; p++)
            x[row[p]] -= bundle.value[p] * known;
    }
    for (size_t k = fill->plan.size; k--;) {
        fm_lanes unknown = x[k] / bundle.pivot[k];
        for (size_t p = start[k + 1]; p-- > start[k];)
            unknown -= bundle.value[p] * x[row[p]];
        x[k] = unknown;
    }
}

bool fm_bundle_solve(fm_scope *scope, const fm_fill_in *fill, fm_bundle bundle, fm_matrix x,
                     fm_matrix y)
{
    FM_SCRATCH(scratch, scope);
    const size_t *place = fill->plan.place;
    fm_lanes *ordered = FM_NEW(scratch, fm_lanes, x.cols);
    if (!ordered)
        return false;
    for (size_t m = 0; m < x.cols; m++)
        ordered[place[m]] = LANES_AT(x, m);
    substitute(fill, bundle, ordered);
    for (size_t m = 0; m < x.cols; m++)
        LANES_AT(y, m) = ordered[place[m]];
    return true;
}

/* Z = D^-1 L^-1 + (I - L') Z, a row at a time from the last.  `dense` is the row in hand. */
FM_VECTORISED static void select_inverse(const fm_fill_in *fill, fm_bundle bundle, fm_lanes *z,
                                         fm_lanes *dense, fm_matrix out)
{
    const size_t *start = fill->plan.start;
    const uint32_t *row = fill->row;
    for (size_t k = fill->plan.size; k--;) {
        fm_lanes diagonal = 1 / bundle.pivot[k];
        for (size_t p = start[k]; p < start[k + 1]; p++) {
            dense[row[p]] = z[p];
            diagonal -= bundle.value[p] * z[p];
        }
        LANES_AT(out, fill->plan.order[k]) = dense[k] = diagonal;
        for (size_t e = fill->row_start[k + 1]; e-- > fill->row_start[k];) {
            const size_t j = fill->column[e], first = start[j];
            fm_lanes even = {0}, odd = {0};
            size_t p = start[j + 1];
            for (; p >= first + 2; p -= 2) {
                even -= bundle.value[p - 1] * dense[row[p - 1]];
                odd -= bundle.value[p - 2] * dense[row[p - 2]];
            }
            if (p > first)
                even -= bundle.value[first] * dense[row[first]];
            z[fill->entry[e]] = dense[j] = even + odd;
        }
    }
}

bool fm_bundle_inverse_diagonal(fm_scope *scope, const fm_fill_in *fill, fm_bundle bundle,
                                fm_matrix out)
{
    FM_SCRATCH(scratch, scope);
    const size_t n = fill->plan.size;
    fm_lanes *z = FM_NEW(scratch, fm_lanes, fill->plan.start[n] + n);
    if (z)
        select_inverse(fill, bundle, z + n, z, out);
    return z != NULL;
}
