#include "base/ldl.h"

#include <amd.h>
#include <ldl.h>

/* SuiteSparse indexes by the signed twin of size_t, which may alias it. */
_Static_assert(sizeof(SuiteSparse_long) == sizeof(size_t), "indices must be of one width");
#define SIGNED(indices) ((SuiteSparse_long *)(indices))

bool fm_ldl_analyse(fm_scope *scope, const fm_sparse *pattern, fm_ldl_plan *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t n = pattern->size;
    size_t *kept = FM_NEW2(scope, size_t, 4, n + 1), *work = FM_NEW2(scratch, size_t, 2, n);
    if (!kept || !work)
        return false;
    *out = (fm_ldl_plan){n, kept, kept + n, kept + 2 * n, kept + 3 * n};
    if (amd_l_order((SuiteSparse_long)n, SIGNED(pattern->start), SIGNED(pattern->row),
                    SIGNED(out->order), NULL, NULL) < AMD_OK)
        return fm_no_memory(scope);
    ldl_l_symbolic((SuiteSparse_long)n, SIGNED(pattern->start), SIGNED(pattern->row),
                   SIGNED(out->start), SIGNED(out->parent), SIGNED(work), SIGNED(work + n),
                   SIGNED(out->order), SIGNED(out->place));
    return true;
}

bool fm_ldl_factor(fm_scope *scope, const fm_ldl_plan *plan, const fm_sparse *a, fm_ldl *factor)
{
    FM_SCRATCH(scratch, scope);
    const size_t n = plan->size, entries = plan->start[n];
    if (!factor->plan) {
        const fm_ldl fresh = {plan, FM_NEW(scope, size_t, entries), FM_NEW(scope, double, entries),
                              FM_NEW(scope, double, n)};
        if (!fresh.row || !fresh.value || !fresh.pivot)
            return false;
        *factor = fresh;
    }
    size_t *work = FM_NEW2(scratch, size_t, 3, n);
    double *column = FM_NEW(scratch, double, n);
    if (!work || !column)
        return false;
    const SuiteSparse_long done = ldl_l_numeric(
        (SuiteSparse_long)n, SIGNED(a->start), SIGNED(a->row), a->value, SIGNED(plan->start),
        SIGNED(plan->parent), SIGNED(work), SIGNED(factor->row), factor->value, factor->pivot,
        column, SIGNED(work + n), SIGNED(work + 2 * n), SIGNED(plan->order), SIGNED(plan->place));
    return (size_t)done == n || fm_no_fit(scope, "a sparse factorisation met a zero pivot");
}

FM_VECTORISED void fm_ldl_solve(const fm_ldl *factor, fm_matrix x)
{
    const size_t *order = factor->plan->order, *start = factor->plan->start;
    for (size_t k = 0; k < x.cols; k++) {
        const double *known = fm_col(x, order[k]);
        for (size_t p = start[k]; p < start[k + 1]; p++) {
            double *restrict later = fm_col(x, order[factor->row[p]]);
            for (size_t i = 0; i < x.rows; i++)
                later[i] -= factor->value[p] * known[i];
        }
    }
    for (size_t k = x.cols; k--;) {
        double *restrict unknown = fm_col(x, order[k]);
        for (size_t i = 0; i < x.rows; i++)
            unknown[i] /= factor->pivot[k];
        for (size_t p = start[k]; p < start[k + 1]; p++) {
            const double *later = fm_col(x, order[factor->row[p]]);
            for (size_t i = 0; i < x.rows; i++)
                unknown[i] -= factor->value[p] * later[i];
        }
    }
}

size_t fm_ldl_negatives(const fm_ldl *factor)
{
    size_t count = 0;
    for (size_t k = 0; k < factor->plan->size; k++)
        count += factor->pivot[k] < 0;
    return count;
}
