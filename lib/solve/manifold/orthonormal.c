/* Orthonormal slopes, B' G B = I: Absil, Mahony and Sepulchre, "Optimization Algorithms on Matrix
 * Manifolds", on the generalised Stiefel manifold. */
#include "solve/manifold/builtin.h"

#include "base/blas.h"
#include "base/factor.h"

/* The normal space is N S, with N = G B and S symmetric.  With N = U D V', the normal part of v is
 * U D T V', where T = V' S V solves D^2 T + T D^2 = D U' v V + its transpose. */
static bool project(fm_scope *scratch, fm_geometry at, fm_matrix v)
{
    fm_matrix normals, half, core;
    fm_singular svd;
    if (!fm_product(scratch, "NN", at.gram, at.point, &normals) ||
        !fm_svd(scratch, normals, &svd) || !fm_product(scratch, "TN", svd.u, v, &half) ||
        !fm_product(scratch, "NT", half, svd.vt, &core))
        return false;
    const double *d = svd.values;
    for (size_t j = 0; j < core.cols; j++)
        for (size_t i = 0; i <= j; i++) {
            const double t =
                (d[i] * FM_AT(core, i, j) + d[j] * FM_AT(core, j, i)) / (d[i] * d[i] + d[j] * d[j]);
            FM_AT(core, i, j) = d[i] * t;
            FM_AT(core, j, i) = d[j] * t;
        }
    fm_gemm(scratch, "NN", 1, core, svd.vt, 0, half);
    fm_gemm(scratch, "NN", -1, svd.u, half, 1, v);
    return true;
}

/* The polar factor of L' B, where G = L L'.  Coordinates of norm 0 are padding, and stay 0. */
static bool retract(fm_scope *scratch, fm_geometry at)
{
    size_t size = at.gram.rows;
    while (size && FM_AT(at.gram, size - 1, size - 1) == 0)
        size--;
    if (size < at.point.cols)
        return fm_no_fit(scratch, "too few directions for orthonormal slopes");
    const fm_matrix point = fm_rows(at.point, 0, size);
    fm_matrix root, plain;
    fm_singular svd;
    if (!fm_clone(scratch, fm_block(at.gram, 0, 0, size, size), &root) ||
        !fm_cholesky(scratch, root))
        return false;
    for (size_t j = 0; j < size; j++)
        fm_fill(fm_block(root, 0, j, j, 1), 0);
    if (!fm_product(scratch, "TN", root, point, &plain) || !fm_svd(scratch, plain, &svd))
        return false;
    fm_gemm(scratch, "NN", 1, svd.u, svd.vt, 0, point);
    fm_solve_left(scratch, FM_TRANSPOSED, root, point);
    return true;
}

const fm_manifold_type fm_orthonormal = {
    .name = "orthonormal", .independent = true, .project = project, .retract = retract};
