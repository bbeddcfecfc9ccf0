/* A right-looking supernodal factorisation, so that most of the work is dense products.  CHOLMOD's
 * would not serve, as it takes only definite matrices.  See Davis, Direct Methods for Sparse Linear
 * Systems, for the elimination tree and its row subtrees. */
#include "base/ldl.h"

#include <amd.h>
#include <string.h>

#include "base/blas.h"

/* SuiteSparse indexes by the signed twin of size_t, which may alias it. */
_Static_assert(sizeof(SuiteSparse_long) == sizeof(size_t), "indices must be of one width");
#define SIGNED(indices) ((SuiteSparse_long *)(indices))

enum { WIDEST_PANEL = 48, WORTH_BLAS = 2000 /* multiplications */ };

static size_t length(const fm_ldl_plan *plan, size_t k)
{
    return plan->start[k + 1] - plan->start[k];
}

/* Row i of L holds the columns on the tree's paths from a's entries in that row up to i. */
static void grow_tree(const fm_sparse *a, fm_ldl_plan *plan, size_t *seen)
{
    for (size_t i = 0; i < plan->size; i++) {
        plan->parent[i] = FM_NONE;
        seen[i] = i;
        for (size_t p = a->start[plan->order[i]]; p < a->start[plan->order[i] + 1]; p++)
            for (size_t k = plan->place[a->row[p]]; k < i && seen[k] != i; k = plan->parent[k]) {
                plan->parent[k] = fm_min(plan->parent[k], i);
                plan->start[k + 1]++;
                seen[k] = i;
            }
    }
    for (size_t k = 0; k < plan->size; k++)
        plan->start[k + 1] += plan->start[k];
}

/* Returns the length of all the panels' lists of rows. */
static size_t find_panels(fm_ldl_plan *plan)
{
    size_t listed = 0;
    for (size_t first = 0, end; first < plan->size; first = end) {
        end = first + 1;
        while (end - first < WIDEST_PANEL && plan->parent[end - 1] == end &&
               length(plan, end - 1) == length(plan, end) + 1)
            end++;
        for (size_t k = first; k < end; k++) {
            plan->end[k] = end;
            plan->first_row[k] = listed + k - first;
        }
        listed += length(plan, first);
    }
    return listed;
}

/* The same paths again, a panel at a step.  `next` is where a panel's list grows. */
static void list_rows(const fm_sparse *a, fm_ldl_plan *plan, size_t *seen, size_t *next)
{
    for (size_t i = 0; i < plan->size; i++) {
        seen[i] = i;
        next[i] = plan->first_row[i];
        if (i && plan->end[i - 1] > i)
            plan->row[next[i - 1]] = i;
        for (size_t p = a->start[plan->order[i]]; p < a->start[plan->order[i] + 1]; p++)
            for (size_t k = plan->place[a->row[p]]; k < i; k = plan->parent[k]) {
                k = plan->end[k] - 1;
                if (k >= i || seen[k] == i)
                    break;
                plan->row[next[k]++] = i;
                seen[k] = i;
            }
    }
}

bool fm_ldl_analyse(fm_scope *scope, const fm_sparse *pattern, fm_ldl_plan *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t n = pattern->size;
    size_t *kept = FM_NEW2(scope, size_t, 6, n + 1), *work = FM_NEW2(scratch, size_t, 2, n);
    if (!kept || !work)
        return false;
    *out = (fm_ldl_plan){.size = n,
                         .order = kept,
                         .place = kept + n,
                         .parent = kept + 2 * n,
                         .end = kept + 3 * n,
                         .first_row = kept + 4 * n,
                         .start = kept + 5 * n};
    if (amd_l_order((SuiteSparse_long)n, SIGNED(pattern->start), SIGNED(pattern->row),
                    SIGNED(out->order), NULL, NULL) < AMD_OK)
        return fm_no_memory(scope);
    for (size_t k = 0; k < n; k++)
        out->place[out->order[k]] = k;
    grow_tree(pattern, out, work);
    const size_t listed = find_panels(out);
    out->row = FM_NEW2(scope, size_t, 2, listed);
    if (!out->row)
        return false;
    list_rows(pattern, out, work, work + n);
    out->node = out->row + listed;
    for (size_t p = 0; p < listed; p++)
        out->node[p] = out->order[out->row[p]];
    return true;
}

static void scatter(const fm_sparse *a, double shift, const fm_ldl *f, size_t *slot)
{
    const fm_ldl_plan *plan = f->plan;
    memset(f->value, 0, plan->start[plan->size] * sizeof *f->value);
    for (size_t first = 0; first < plan->size; first = plan->end[first]) {
        for (size_t i = 0; i < length(plan, first); i++)
            slot[plan->row[plan->first_row[first] + i]] = i;
        for (size_t k = first; k < plan->end[first]; k++)
            for (size_t p = a->start[plan->order[k]]; p < a->start[plan->order[k] + 1]; p++) {
                const size_t i = plan->place[a->row[p]];
                if (i == k)
                    f->pivot[k] = a->value[p] - shift;
                else if (i > k)
                    f->value[plan->start[k] + slot[i] - (k - first)] = a->value[p];
            }
    }
}

/* Finishes a panel's columns, and copies what lies below the panel to l, and times D to ld. */
FM_VECTORISED static bool eliminate(const fm_ldl *f, size_t first, fm_matrix l, fm_matrix ld)
{
    const fm_ldl_plan *plan = f->plan;
    for (size_t k = first; k < first + l.cols; k++) {
        double *restrict column = f->value + plan->start[k];
        const size_t count = length(plan, k);
        for (size_t j = first; j < k; j++) {
            const double *earlier = f->value + plan->start[j + 1] - count;
            const double weight = earlier[-1] * f->pivot[j];
            f->pivot[k] -= weight * earlier[-1];
            for (size_t i = 0; i < count; i++)
                column[i] -= weight * earlier[i];
        }
        if (f->pivot[k] == 0)
            return false;
        const double *below = column + count - l.rows, inverse = 1 / f->pivot[k];
        memcpy(fm_col(ld, k - first), below, l.rows * sizeof *below);
        for (size_t i = 0; i < count; i++)
            column[i] *= inverse;
        memcpy(fm_col(l, k - first), below, l.rows * sizeof *below);
    }
    return true;
}

/* c = a b', at least in its lower triangle. */
FM_VECTORISED static void multiply(fm_scope *scope, fm_matrix a, fm_matrix b, fm_matrix c)
{
    if (c.rows * c.cols * a.cols > WORTH_BLAS) {
        fm_gemm(scope, "NT", 1, a, b, 0, c);
        return;
    }
    for (size_t j = 0; j < c.cols; j++) {
        double *restrict sum = fm_col(c, j);
        for (size_t i = j; i < c.rows; i++)
            sum[i] = FM_AT(a, i, 0) * FM_AT(b, j, 0);
        for (size_t k = 1; k < a.cols; k++)
            for (size_t i = j; i < c.rows; i++)
                sum[i] += FM_AT(a, i, k) * FM_AT(b, j, k);
    }
}

/* Subtracts c from the later panel that holds columns row[0] to row[c.cols - 1]. */
static void subtract(const fm_ldl *f, const size_t *row, fm_matrix c, size_t *slot)
{
    const fm_ldl_plan *plan = f->plan;
    const size_t *theirs = plan->row + plan->first_row[row[0]];
    for (size_t i = 1, p = 0; i < c.rows; i++) {
        while (theirs[p] != row[i])
            p++;
        slot[i] = p;
    }
    for (size_t j = 0; j < c.cols; j++) {
        const size_t origin = plan->start[row[j]] - (row[j] - row[0]);
        f->pivot[row[j]] -= FM_AT(c, j, j);
        for (size_t i = j + 1; i < c.rows; i++)
            f->value[origin + slot[i]] -= FM_AT(c, i, j);
    }
}

/* `work` has three panels' room. */
static bool factor_panel(fm_scope *scope, const fm_ldl *f, size_t first, double *work, size_t *slot)
{
    const fm_ldl_plan *plan = f->plan;
    const size_t last = plan->end[first] - 1, width = last + 1 - first, count = length(plan, last);
    const size_t *row = plan->row + plan->first_row[last];
    const fm_matrix l = fm_view(work, count, width), ld = fm_view(fm_col(l, width), count, width);
    if (!eliminate(f, first, l, ld))
        return fm_no_fit(scope, "a sparse factorisation met a zero pivot");
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        while (end < count && row[end] < plan->end[row[begin]])
            end++;
        const fm_matrix c = fm_view(fm_col(ld, width), count - begin, end - begin);
        multiply(scope, fm_rows(l, begin, c.rows), fm_rows(ld, begin, c.cols), c);
        subtract(f, row + begin, c, slot);
    }
    return true;
}

bool fm_ldl_factor(fm_scope *scope, const fm_ldl_plan *plan, const fm_sparse *a, double shift,
                   fm_ldl *factor)
{
    FM_SCRATCH(scratch, scope);
    scratch->threads = 1; /* the products are too small to share */
    const size_t n = plan->size;
    if (!factor->plan) {
        const fm_ldl fresh = {plan, FM_NEW(scope, double, plan->start[n]),
                              FM_NEW(scope, double, n)};
        if (!fresh.value || !fresh.pivot)
            return false;
        *factor = fresh;
    }
    size_t longest = 0;
    for (size_t k = 0; k < n; k++)
        longest = fm_max(longest, length(plan, k));
    size_t *slot = FM_NEW(scratch, size_t, n);
    double *work = FM_NEW2(scratch, double, 3 * longest, WIDEST_PANEL);
    if (!slot || !work)
        return false;
    scatter(a, shift, factor, slot);
    for (size_t first = 0; first < n; first = plan->end[first])
        if (!factor_panel(scratch, factor, first, work, slot))
            return false;
    return true;
}

size_t fm_ldl_negatives(const fm_ldl *factor)
{
    size_t count = 0;
    for (size_t k = 0; k < factor->plan->size; k++)
        count += factor->pivot[k] < 0;
    return count;
}
