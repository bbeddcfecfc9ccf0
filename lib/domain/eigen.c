/* The lowest eigenpairs, by cutting the spectrum into slices that are solved side by side.
 *
 * One long Lanczos run would spend its time keeping hundreds of vectors orthogonal; slices are
 * orthogonal to each other for nothing.  The negative pivots of a - cut I count the eigenvalues
 * below each cut, so every slice knows how many it must find. */
#include "domain/eigen.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "base/factor.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "domain/eigen_slice.h"

enum { SLICE = 64, SMALL = 500, MAX_PROBES = 60 };

typedef struct {
    double at;
    size_t below;
} cut;

typedef struct {
    fm_sparse a;  /* mass^-1/2 stiffness mass^-1/2 */
    double guess; /* at the last eigenvalue wanted */
    size_t wanted, slices;
    fm_ldl_plan plan;
    cut *cuts; /* slices + 1 of them */
    atomic_size_t done;
    fm_eigenpairs *out;
} problem;

/* By Weyl's law a surface's eigenvalues grow evenly, up to about twice the usual diagonal. */
static bool standardise(fm_scope *scope, const fm_sparse *stiffness, const double *mass, problem *p)
{
    const size_t n = stiffness->size;
    p->a = *stiffness;
    p->a.value = FM_NEW(scope, double, stiffness->start[n]);
    if (!p->a.value)
        return false;
    double logs = 0, count = 0;
    for (size_t j = 0; j < n; j++)
        for (size_t e = p->a.start[j]; e < p->a.start[j + 1]; e++) {
            p->a.value[e] = stiffness->value[e] / (sqrt(mass[j]) * sqrt(mass[p->a.row[e]]));
            if (!isfinite(p->a.value[e]))
                return fm_fail(scope, "the Laplacian's weights are too large for its masses");
            if (p->a.row[e] == j && p->a.value[e] > 0) {
                logs += log(p->a.value[e]);
                count++;
            }
        }
    p->guess = M_PI * exp(logs / fmax(count, 1)) * (double)p->wanted / (double)n;
    return true;
}

static bool indefinite(fm_scope *scope)
{
    return fm_fail(scope, "the Laplacian has a negative eigenvalue");
}

/* Through the inverse, in which a thin triangle's huge eigenvalue cannot swamp the low ones. */
static bool solve_densely(fm_scope *scope, const problem *p)
{
    const size_t n = p->a.size;
    fm_matrix a;
    double *values = p->out->values = FM_NEW(scope, double, n);
    if (!values || !fm_zeros(scope, n, n, &a))
        return false;
    for (size_t j = 0; j < n; j++) {
        for (size_t e = p->a.start[j]; e < p->a.start[j + 1]; e++)
            FM_AT(a, p->a.row[e], j) = p->a.value[e] / p->guess;
        FM_AT(a, j, j) += 1;
    }
    if (!fm_cholesky(scope, a))
        return indefinite(scope);
    if (!fm_cholesky_invert(scope, a))
        return false;
    fm_scale(a, -1);
    if (!fm_eigen(scope, a, values))
        return false;
    for (size_t k = 0; k < n; k++)
        values[k] = p->guess * (1 / fmax(-values[k], DBL_EPSILON) - 1);
    for (size_t j = 0; j < n; j++)
        for (size_t i = 0; i < j; i++) {
            const double upper = FM_AT(a, i, j);
            FM_AT(a, i, j) = FM_AT(a, j, i);
            FM_AT(a, j, i) = upper;
        }
    p->out->vectors = a;
    return values[0] > -1e-6 * p->guess || indefinite(scope);
}

static bool count_below(fm_scope *scope, const problem *p, fm_ldl *factor, cut *c)
{
    if (!fm_ldl_factor(scope, &p->plan, &p->a, c->at, factor))
        return false;
    c->below = fm_ldl_negatives(factor);
    return true;
}

/* Between two cuts, one with from `least` to `most` eigenvalues below it.  Where they come in a
 * clump, which had better not be cut, it soon settles for the upper end. */
static bool find_cut(fm_scope *scope, const problem *p, cut low, cut high, size_t least,
                     size_t most, cut *out)
{
    FM_SCRATCH(scratch, scope);
    fm_ldl factor = {0};
    const double aim = (double)(least + most) / 2;
    for (size_t probe = 0; high.below > most && probe < MAX_PROBES; probe++) {
        const bool near = probe >= 3 && high.below <= least + SLICE;
        if (near || high.at - low.at < 1e-3 * fmax(low.at, 1e-3 * p->guess))
            break;
        const double share = (aim - (double)low.below) / (double)(high.below - low.below);
        cut next = {low.at + (high.at - low.at) * (probe < 2 ? share : 1 / M_E), 0};
        if (isinf(high.at))
            next.at =
                low.at > 0 ? low.at * fmin(aim / (double)fm_max(low.below, 1), 4) * 1.01 : p->guess;
        if (!count_below(scratch, p, &factor, &next))
            return false;
        *(next.below < least ? &low : &high) = next;
    }
    *out = high;
    return isfinite(high.at) || fm_no_fit(scope, "the eigenvalues could not be counted");
}

static bool cut_part(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    problem *p = context;
    const cut top = p->cuts[p->slices];
    const size_t aim = top.below * end / p->slices, slack = top.below / p->slices / 4;
    if (begin + 1 < p->slices)
        return find_cut(scratch, p, p->cuts[0], top, aim - slack, aim + slack, &p->cuts[end]);

    /* The last job makes sure that nothing lies below the first cut. */
    fm_ldl factor = {0};
    cut bottom = p->cuts[0];
    return count_below(scratch, p, &factor, &bottom) && (!bottom.below || indefinite(scratch));
}

/* An even number of slices, since most machines have an even number of threads. */
static bool place_cuts(fm_scope *scope, problem *p)
{
    p->slices = 2 * ((p->wanted - 1) / SLICE / 2 + 1);
    p->cuts = FM_NEW(scope, cut, p->slices + 1);
    if (!p->cuts || !fm_ldl_analyse(scope, &p->a, &p->plan))
        return false;
    p->cuts[0].at = -1e-6 * p->guess;
    if (!find_cut(scope, p, p->cuts[0], (cut){INFINITY, SIZE_MAX}, p->wanted,
                  p->wanted + p->wanted / 32 + 8, &p->cuts[p->slices]) ||
        !fm_parallel(scope, p->slices, 1, cut_part, p))
        return false;
    for (size_t s = p->slices; --s;)
        if (p->cuts[s].below >= p->cuts[s + 1].below)
            p->cuts[s] = p->cuts[s + 1];
    return true;
}

static bool slice_part(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    problem *p = context;
    const cut low = p->cuts[begin], high = p->cuts[end];
    const size_t count = high.below - low.below;
    if (!count)
        return true;
    if (!fm_eigen_slice(scratch, &p->plan, &p->a, low.at, high.at, p->out->values + low.below,
                        fm_rows(p->out->vectors, low.below, count)))
        return false;
    fm_progress(scratch, "eigenpairs", atomic_fetch_add(&p->done, count) + count,
                p->out->vectors.rows);
    return true;
}

/* At least the pairs wanted. */
static bool solve(fm_scope *scope, fm_scope *scratch, problem *p)
{
    const size_t n = p->a.size;
    if (n <= SMALL || 2 * p->wanted > n)
        return solve_densely(scope, p);
    if (!place_cuts(scratch, p))
        return false;
    const size_t count = p->cuts[p->slices].below;
    if (3 * count > 2 * n)
        return solve_densely(scope, p);
    fm_progress(scope, "eigenpairs", 0, count);
    p->out->values = FM_NEW(scope, double, count);
    return p->out->values && fm_zeros(scope, count, n, &p->out->vectors) &&
           fm_parallel(scratch, p->slices, 1, slice_part, p);
}

bool fm_eigen_lowest(fm_scope *scope, const fm_sparse *stiffness, const double *mass, size_t count,
                     fm_eigenpairs *out)
{
    FM_SCRATCH(scratch, scope);
    problem p = {.wanted = count, .out = out};
    if (!standardise(scratch, stiffness, mass, &p) || !solve(scope, scratch, &p))
        return false;
    size_t whole = 0;
    while (whole < count)
        whole = fm_eigen_tie_end(out->values, out->vectors.rows, whole);
    const fm_matrix found = fm_rows(out->vectors, 0, whole);
    if (!fm_eigen_orient(scratch, out->values, found, found))
        return false;

    /* The vectors close up in place, since they may fill much of the memory. */
    out->vectors = fm_view(found.v, count, found.cols);
    for (size_t j = 0; j < found.cols; j++) {
        memmove(fm_col(out->vectors, j), fm_col(found, j), count * sizeof(double));
        fm_scale(fm_cols(out->vectors, j, 1), 1 / sqrt(mass[j]));
    }
    return true;
}
