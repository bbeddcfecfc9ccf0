/* Reproducible signs and rotations for eigenvectors. */
#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "base/random.h"
#include "domain/eigen.h"

#define TIE 1e-8 /* a relative gap that rounding error could close */

size_t fm_eigen_tie_end(const double *values, size_t count, size_t first)
{
    size_t end = first + 1;
    while (end < count && fabs(values[end] - values[first]) <= TIE * fabs(values[first]))
        end++;
    return end;
}

/* With q r = samples probes and r's diagonal positive, q' samples is the same for any rotation of
 * the samples.  The first probe is positive, so a function of one sign comes out positive. */
static bool rotation(fm_scope *scope, fm_matrix samples, fm_matrix probes, fm_matrix *q)
{
    fm_matrix r;
    if (!fm_product(scope, "NN", samples, fm_cols(probes, 0, samples.rows), q) ||
        !fm_zeros(scope, q->cols, q->cols, &r) || !fm_qr(scope, *q, r))
        return false;
    for (size_t k = 0; k < r.cols; k++)
        fm_scale(fm_cols(*q, k, 1), copysign(1, FM_AT(r, k, k)));
    return true;
}

static bool rotate(fm_scope *scope, fm_matrix samples, fm_matrix probes, fm_matrix vectors)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix q, before;
    if (!rotation(scratch, samples, probes, &q) || !fm_clone(scratch, vectors, &before))
        return false;
    fm_gemm(scope, "TN", 1, q, before, 0, vectors);
    return true;
}

/* As many as the most repeated eigenvalue has vectors. */
static bool draw_probes(fm_scope *scope, const double *values, fm_matrix samples, fm_matrix *out)
{
    size_t widest = 1;
    for (size_t k = 0, end; k < samples.rows; k = end) {
        end = fm_eigen_tie_end(values, samples.rows, k);
        widest = fm_max(widest, end - k);
    }
    if (!fm_zeros(scope, samples.cols, widest, out))
        return false;
    fm_random random = fm_random_start(0, 0);
    for (size_t i = 0; i < out->rows * out->cols; i++)
        out->v[i] = fm_uniform(&random);
    return true;
}

bool fm_eigen_orient(fm_scope *scope, const double *values, fm_matrix samples, fm_matrix vectors)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix probes, sign;
    if (!draw_probes(scratch, values, samples, &probes) ||
        !fm_product(scratch, "NN", samples, fm_cols(probes, 0, 1), &sign))
        return false;
    for (size_t k = 0, tied; k < vectors.rows; k += tied) {
        tied = fm_eigen_tie_end(values, vectors.rows, k) - k;
        fm_fill(fm_rows(sign, k, tied), tied > 1 ? 1 : copysign(1, sign.v[k]));
        if (tied > 1 &&
            !rotate(scratch, fm_rows(samples, k, tied), probes, fm_rows(vectors, k, tied)))
            return false;
    }
    /* The other vectors need only a sign, and take it in one pass along memory. */
    for (size_t j = 0; j < vectors.cols; j++)
        for (size_t k = 0; k < vectors.rows; k++)
            FM_AT(vectors, k, j) *= sign.v[k];
    return true;
}
