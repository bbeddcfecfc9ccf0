/* Block Lanczos on (a - shift I)^-1, with the shift in the middle of the slice and full
 * reorthogonalisation.  See Grimes, Lewis and Simon, A Shifted Block Lanczos Algorithm for Solving
 * Sparse Symmetric Generalized Eigenproblems.
 *
 * One run sees no more copies of an eigenvalue than its block has vectors.  Since the slice's count
 * is known, runs follow one another, each orthogonal to what was found, until none is missing. */
#include "domain/eigen_slice.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "base/random.h"
#include "base/sort.h"

enum { BLOCK = 8, WIDEST_BLOCK = 64, PASSES = 8, SHIFTS = 4 };

#define CONVERGED 1e-9 /* the recurrence's residual, relative to the Ritz value */

typedef struct {
    const fm_ldl *factor;
    double shift, low, high;
    fm_random random;
    double *values; /* the results, of which `found` are there */
    fm_matrix vectors;
    size_t found;
} slice;

/* A block has a row for each vector, as the sparse solver likes; the basis has a column. */
typedef struct {
    fm_matrix basis; /* the vectors found before this run, and then its own */
    size_t locked, used;
    fm_matrix projection; /* the lower triangle of the operator on the run's own vectors */
    fm_matrix block, image, spare;
} run;

static void randomise(fm_random *random, fm_matrix a)
{
    for (size_t j = 0; j < a.cols; j++)
        for (size_t i = 0; i < a.rows; i++)
            FM_AT(a, i, j) = fm_uniform(random) - 0.5;
}

/* block -= block v v'. */
static bool project_out(fm_scope *scope, fm_matrix v, fm_matrix block)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix along;
    if (!fm_product(scratch, "NN", block, v, &along))
        return false;
    fm_gemm(scope, "NT", -1, along, v, 1, block);
    return true;
}

/* Makes the block's rows orthonormal through their Gram matrix, and gives its least eigenvalue.  A
 * direction that cancellation has hidden comes out short, and one that is gone comes out random. */
static bool normalise(fm_scope *scope, slice *s, run *r, double *least)
{
    FM_SCRATCH(scratch, scope);
    double square[WIDEST_BLOCK];
    fm_matrix gram;
    if (!fm_product(scratch, "NT", r->block, r->block, &gram) || !fm_eigen(scratch, gram, square))
        return false;
    const double floor = fmax(1e-14 * square[gram.cols - 1], 1e-300);
    for (size_t k = 0; k < gram.cols; k++)
        fm_scale(fm_cols(gram, k, 1), 1 / sqrt(fmax(square[k], floor)));
    const fm_matrix before = r->block;
    r->block = r->spare;
    r->spare = before;
    fm_gemm(scope, "TN", 1, gram, before, 0, r->block);
    for (size_t k = 0; k < gram.cols && square[k] <= floor; k++)
        if (fm_inner(fm_rows(r->block, k, 1), fm_rows(r->block, k, 1)) < 1e-14)
            randomise(&s->random, fm_rows(r->block, k, 1));
    *least = square[0];
    return true;
}

/* Appends the block to the basis, orthonormal.  In exact arithmetic only the last two blocks would
 * have to be projected out, so they go first; one pass over the whole basis is then enough unless
 * it shortens the block much. */
static bool append(fm_scope *scope, slice *s, run *r)
{
    const size_t recent = fm_min(2 * r->block.rows, r->used - r->locked);
    double least;
    if (!project_out(scope, fm_cols(r->basis, r->used - recent, recent), r->block) ||
        !normalise(scope, s, r, &least))
        return false;
    for (size_t pass = 0; pass < PASSES; pass++) {
        if (!project_out(scope, fm_cols(r->basis, 0, r->used), r->block) ||
            !normalise(scope, s, r, &least))
            return false;
        if (least > 0.5 && least < 2) {
            fm_transpose(fm_cols(r->basis, r->used, r->block.rows), r->block);
            r->used += r->block.rows;
            return true;
        }
    }
    return fm_no_fit(scope, "the Lanczos vectors could not be kept orthogonal");
}

static bool step(fm_scope *scope, slice *s, run *r)
{
    const size_t width = r->block.rows, last = r->used - width, own = last - r->locked;
    fm_ldl_solve(s->factor, r->block);
    fm_assign(r->image, r->block);
    if (!append(scope, s, r))
        return false;
    fm_gemm(scope, "TT", 1, fm_cols(r->basis, last, 2 * width), r->image, 0,
            fm_block(r->projection, own, own, 2 * width, width));
    return true;
}

/* The converged Ritz pairs within the slice, with the vectors as coordinates in the basis. */
typedef struct {
    size_t count, pending;
    double *values;
    fm_matrix coordinates;
} ritz_pairs;

/* The coordinates reach into the newest block, which makes the vector its own image under the
 * operator.  That removes what it holds of the huge eigenvalues that thin triangles cause. */
static bool find_ritz_pairs(fm_scope *scope, const slice *s, const run *r, ritz_pairs *out)
{
    const size_t width = r->block.rows, size = r->used - r->locked - width;
    *out = (ritz_pairs){.values = FM_NEW(scope, double, size)};
    if (!out->values || !fm_zeros(scope, size + width, size, &out->coordinates))
        return false;
    const fm_matrix y = fm_rows(out->coordinates, 0, size);
    const fm_matrix residual = fm_rows(out->coordinates, size, width);
    fm_assign(y, fm_block(r->projection, 0, 0, size, size));
    if (!fm_eigen(scope, y, out->values))
        return false;
    fm_gemm(scope, "NN", 1, fm_block(r->projection, size, size - width, width, width),
            fm_rows(y, size - width, width), 0, residual);

    for (size_t k = 0; k < size; k++) {
        const double theta = out->values[k], value = s->shift + 1 / theta;
        if (!(value >= s->low && value < s->high))
            continue;
        const fm_matrix tail = fm_cols(residual, k, 1);
        fm_scale(tail, 1 / theta);
        if (fm_inner(tail, tail) > CONVERGED * CONVERGED) {
            out->pending++;
            continue;
        }
        out->values[out->count] = value;
        if (out->count < k)
            fm_assign(fm_cols(out->coordinates, out->count, 1), fm_cols(out->coordinates, k, 1));
        out->count++;
    }
    return true;
}

/* Keeps the converged pairs if they are all that this run will give. */
static bool keep_converged(fm_scope *scope, slice *s, const run *r, bool *over)
{
    FM_SCRATCH(scratch, scope);
    const size_t missing = s->vectors.rows - s->found;
    ritz_pairs pairs;
    if (!find_ritz_pairs(scratch, s, r, &pairs))
        return false;
    if (pairs.count > missing)
        return fm_no_fit(scope, "more eigenvalues were found than were counted");
    *over = pairs.count == missing || (pairs.count && !pairs.pending) ||
            r->used + r->block.rows > r->basis.cols;
    if (*over) {
        fm_gemm(scope, "TT", 1, fm_cols(pairs.coordinates, 0, pairs.count),
                fm_cols(r->basis, r->locked, r->used - r->locked), 0,
                fm_rows(s->vectors, s->found, pairs.count));
        for (size_t k = 0; k < pairs.count; k++)
            s->values[s->found++] = pairs.values[k];
    }
    return true;
}

/* A run from a random block, expected to take `likely` vectors and given room for twice that. */
static bool lanczos(fm_scope *scope, slice *s, size_t width, size_t likely)
{
    FM_SCRATCH(scratch, scope);
    const size_t n = s->vectors.cols, room = fm_min(2 * likely, n - s->found);
    run r = {.locked = s->found, .used = s->found};
    if (!fm_zeros(scratch, n, s->found + room, &r.basis) ||
        !fm_zeros(scratch, room, room, &r.projection) || !fm_zeros(scratch, width, n, &r.block) ||
        !fm_zeros(scratch, width, n, &r.image) || !fm_zeros(scratch, width, n, &r.spare))
        return false;
    fm_transpose(fm_cols(r.basis, 0, s->found), fm_rows(s->vectors, 0, s->found));
    randomise(&s->random, r.block);
    fm_ldl_solve(s->factor, r.block);
    if (!append(scratch, s, &r))
        return false;
    for (bool over = false; !over; likely += fm_max(likely / 12, width)) {
        while (r.used - r.locked < likely && r.used + width <= r.basis.cols)
            if (!step(scratch, s, &r))
                return false;
        if (!keep_converged(scratch, s, &r, &over))
            return false;
    }
    return true;
}

static bool find_all(fm_scope *scope, slice *s)
{
    size_t stretch = 1;
    for (s->found = 0; s->found < s->vectors.rows;) {
        const size_t before = s->found, missing = s->vectors.rows - before;
        const size_t width = before ? fm_min(fm_max(missing, BLOCK), WIDEST_BLOCK) : BLOCK;
        const size_t likely = 2 * fm_min(missing, 16 * width) + 17 * width;
        if (!lanczos(scope, s, width, stretch * likely))
            return false;
        if (s->found == before && (stretch *= 2) > 8)
            return fm_no_fit(scope, "%zu eigenvalues that were counted were not found", missing);
    }
    return true;
}

/* A factorisation without pivoting can be inaccurate, which the recurrence would not notice.  So
 * |a v - value v| must be small, but for what rounding leaves of the terms that make it. */
FM_VECTORISED static bool verify(fm_scope *scope, const fm_sparse *a, const slice *s)
{
    FM_SCRATCH(scratch, scope);
    const size_t count = s->vectors.rows;
    double *entry = FM_NEW2(scratch, double, 3, count);
    if (!entry)
        return false;
    double *residual = entry + count, *terms = residual + count;
    for (size_t j = 0; j < a->size; j++) {
        const double *own = fm_col(s->vectors, j), diagonal = a->value[fm_sparse_find(a, j, j)];
        for (size_t k = 0; k < count; k++)
            entry[k] = -s->values[k] * own[k];
        for (size_t p = a->start[j]; p < a->start[j + 1]; p++)
            for (size_t k = 0; k < count; k++)
                entry[k] += a->value[p] * FM_AT(s->vectors, k, a->row[p]);
        for (size_t k = 0; k < count; k++) {
            residual[k] += entry[k] * entry[k];
            terms[k] += diagonal * own[k] * diagonal * own[k];
        }
    }
    for (size_t k = 0; k < count; k++)
        if (!(sqrt(residual[k]) <= 1e-8 * s->high + 1e-11 * sqrt(terms[k])))
            return fm_no_fit(scope, "an eigenvector could not be computed accurately");
    return true;
}

static void permute(double *numbers, const size_t *order, size_t count, double *spare)
{
    for (size_t k = 0; k < count; k++)
        spare[k] = numbers[order[k]];
    for (size_t k = 0; k < count; k++)
        numbers[k] = spare[k];
}

static bool sort(fm_scope *scope, const slice *s)
{
    const size_t count = s->found, *order = fm_order_numbers(scope, s->values, count);
    double *spare = FM_NEW(scope, double, count);
    if (!order || !spare)
        return false;
    permute(s->values, order, count, spare);
    for (size_t j = 0; j < s->vectors.cols; j++)
        permute(fm_col(s->vectors, j), order, count, spare);
    return true;
}

bool fm_eigen_slice(fm_scope *scope, const fm_ldl_plan *plan, const fm_sparse *a, double low,
                    double high, double *values, fm_matrix vectors)
{
    FM_SCRATCH(scratch, scope);
    fm_ldl factor = {0};
    slice s = {.factor = &factor, .low = low, .high = high, .vectors = vectors};
    s.values = values;
    /* What fails at one shift, by a tiny pivot or an eigenvalue too near, works at another. */
    for (size_t attempt = 0; attempt < SHIFTS; attempt++) {
        s.random = fm_random_start(0, attempt);
        s.shift = low + (high - low) * (0.49 + 0.02 * fm_uniform(&s.random));
        if (fm_ldl_factor(scratch, plan, a, s.shift, &factor) && find_all(scratch, &s) &&
            verify(scratch, a, &s))
            return sort(scratch, &s);
        if (scope->error->status != FMTR_NO_FIT)
            break;
    }
    return false;
}
