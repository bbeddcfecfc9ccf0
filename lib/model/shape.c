#include "model/shape.h"

#include <math.h>

#include "base/factor.h"

/* Aligned shapes are nearly a rigid motion of their template, and displacements are not. */
#define LIKENESS 0.8

bool fm_shape_vectors(fm_scope *scope, const fm_effect *xyz, fm_matrix *out)
{
    if (!fm_zeros(scope, 3, xyz->count, out))
        return false;
    for (size_t d = 0; d < 3; d++)
        fm_assign(fm_rows(*out, d, 1), fm_view(xyz[d].estimate, 1, xyz->count));
    return true;
}

/* The correlation of two sets of points after the best rotation (Procrustes): the sum of the
 * singular values of their cross-covariance, over the product of their sizes. */
static bool likeness(fm_scope *scope, fm_matrix a, fm_matrix b, double *out)
{
    FM_SCRATCH(scratch, scope);
    double mean_a[3] = {0}, mean_b[3] = {0}, cross[9] = {0}, size_a = 0, size_b = 0;
    for (size_t j = 0; j < a.cols; j++) {
        fm_axpy(3, 1 / (double)a.cols, fm_col(a, j), mean_a);
        fm_axpy(3, 1 / (double)a.cols, fm_col(b, j), mean_b);
    }
    for (size_t j = 0; j < a.cols; j++)
        for (size_t d = 0; d < 3; d++) {
            const double x = FM_AT(a, d, j) - mean_a[d], y = FM_AT(b, d, j) - mean_b[d];
            size_a += x * x;
            size_b += y * y;
            for (size_t e = 0; e < 3; e++)
                cross[3 * e + d] += x * (FM_AT(b, e, j) - mean_b[e]);
        }
    fm_singular svd;
    if (!fm_svd(scratch, fm_view(cross, 3, 3), &svd))
        return false;
    *out = (svd.values[0] + svd.values[1] + svd.values[2]) / sqrt(size_a * size_b);
    return true;
}

bool fm_shape_of(fm_scope *scope, const fm_mesh *pattern, const fm_effect *xyz, fm_mesh *out)
{
    fm_matrix shape;
    double like;
    *out = *pattern;
    if (!fm_shape_vectors(scope, xyz, &shape))
        return false;
    if (pattern->vertices.rows != 3 || !fm_finite(shape)) /* masked points have no place */
        return true;
    if (!likeness(scope, pattern->vertices, shape, &like))
        return false;
    if (like > LIKENESS)
        out->vertices = shape;
    return true;
}

bool fm_shape_outward(fm_scope *scope, const char *name, fm_matrix normals, const fm_effect *xyz,
                      fm_effect *out)
{
    *out = (fm_effect){.term = xyz->term,
                       .task = fm_format(scope, "%s_outward", name),
                       .count = xyz->count,
                       .position = xyz->position,
                       .estimate = FM_NEW(scope, double, xyz->count)};
    if (!out->task || !out->estimate)
        return false;
    for (size_t j = 0; j < xyz->count; j++)
        for (size_t d = 0; d < 3; d++)
            out->estimate[j] += FM_AT(normals, d, j) * xyz[d].estimate[j];
    return true;
}
