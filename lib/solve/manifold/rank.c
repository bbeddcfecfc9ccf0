/* Matrices of rank R.  Vandereycken, "Low-Rank Matrix Completion by Riemannian Optimization". */
#include "solve/manifold/builtin.h"

#include "base/blas.h"
#include "base/factor.h"
#include "solve/span.h"

static bool unbounded(fm_geometry at)
{
    return at.rank >= fm_min(at.point.rows, at.point.cols);
}

/* v = U U' v + (I - U U') v V V', where U and V span the point's columns and rows. */
static bool project(fm_scope *scratch, fm_geometry at, fm_matrix v)
{
    fm_matrix rows, left, right, along, across, both;
    if (unbounded(at))
        return true;
    if (!fm_transposed(scratch, at.point, &rows) || !fm_zeros(scratch, v.cols, at.rank, &right))
        return false;
    fm_leading_span(rows, &right);
    if (!fm_product(scratch, "NN", at.point, right, &left) ||
        !fm_qr(scratch, left, (fm_matrix){0}) || !fm_product(scratch, "TN", left, v, &along) ||
        !fm_product(scratch, "NN", v, right, &across) ||
        !fm_product(scratch, "TN", left, across, &both))
        return false;
    fm_gemm(scratch, "NN", -1, left, both, 1, across);
    fm_gemm(scratch, "NN", 1, left, along, 0, v);
    fm_gemm(scratch, "NT", 1, across, right, 1, v);
    return true;
}

/* The truncated singular value decomposition. */
static bool retract(fm_scope *scratch, fm_geometry at)
{
    fm_matrix tall, loadings;
    fm_singular svd;
    if (unbounded(at))
        return true;
    if (!fm_transposed(scratch, at.point, &tall) || !fm_svd(scratch, tall, &svd))
        return false;
    const fm_matrix shared = fm_rows(svd.vt, 0, at.rank);
    if (!fm_product(scratch, "NN", shared, at.point, &loadings))
        return false;
    fm_gemm(scratch, "TN", 1, shared, loadings, 0, at.point);
    return true;
}

const fm_manifold_type fm_fixed_rank = {.name = "rank", .project = project, .retract = retract};
