#include "model/shape.h"

#include <math.h>

#include "base/factor.h"
#include "base/vector3.h"

/* The least Procrustes correlation of a shape with its template.  What is much smaller than the
 * template may be in other units, but may be displacements, and has to be more like it. */
#define LIKENESS 0.5
#define SMALL 0.5
#define LIKENESS_IF_SMALL 0.8

bool fm_shape_vectors(fm_scope *scope, const fm_effect *xyz, fm_matrix *out)
{
    if (!fm_zeros(scope, 3, xyz->count, out))
        return false;
    for (size_t d = 0; d < 3; d++)
        fm_assign(fm_rows(*out, d, 1), fm_view(xyz[d].estimate, 1, xyz->count));
    return true;
}

static bool is_placed(const fm_effect *xyz, size_t j)
{
    return isfinite(xyz[0].estimate[j] + xyz[1].estimate[j] + xyz[2].estimate[j]);
}

/* The mean of the points at which `xyz` has a place. */
static fm_vector3 centre_of(fm_matrix points, const fm_effect *xyz)
{
    fm_vector3 mean = {0};
    for (size_t j = 0, count = 0; j < points.cols; j++)
        if (is_placed(xyz, j))
            mean = fm_step3(mean, 1 / (double)++count, fm_minus3(fm_get3(points, j), mean));
    return mean;
}

/* The correlation of two sets of points after the best rotation or reflection is the sum of the
 * singular values of their cross-covariance, over the product of their sizes.  Shrinkage, as a
 * field of displacements, is a small mirror image. */
bool fm_shape_resembles(fm_scope *scope, const fm_mesh *pattern, const fm_effect *xyz, bool *out)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix shape, cross;
    *out = false;
    if (pattern->vertices.rows != 3)
        return true;
    if (!fm_shape_vectors(scratch, xyz, &shape) || !fm_zeros(scratch, 3, 3, &cross))
        return false;
    const fm_vector3 mean_a = centre_of(pattern->vertices, xyz), mean_b = centre_of(shape, xyz);
    double size_a = 0, size_b = 0;
    for (size_t j = 0; j < shape.cols; j++) {
        if (!is_placed(xyz, j))
            continue;
        const fm_vector3 a = fm_minus3(fm_get3(pattern->vertices, j), mean_a);
        const fm_vector3 b = fm_minus3(fm_get3(shape, j), mean_b);
        size_a += fm_dot3(a, a);
        size_b += fm_dot3(b, b);
        for (size_t d = 0; d < 3; d++)
            fm_set3(cross, d, fm_step3(fm_get3(cross, d), (double[]){b.x, b.y, b.z}[d], a));
    }
    const double volume =
        fm_dot3(fm_get3(cross, 0), fm_cross3(fm_get3(cross, 1), fm_get3(cross, 2)));
    fm_singular svd;
    if (!fm_svd(scratch, cross, &svd))
        return false;
    const double likeness = (svd.values[0] + svd.values[1] + svd.values[2]) / sqrt(size_a * size_b);
    *out = sqrt(size_b / size_a) > SMALL ? likeness > LIKENESS
                                         : likeness > LIKENESS_IF_SMALL && volume >= 0;
    return true;
}

bool fm_shape_mesh(fm_scope *scope, const fm_mesh *pattern, const fm_effect *xyz, fm_mesh *out)
{
    size_t *kept = FM_NEW2(scope, size_t, 3, pattern->faces);
    *out = (fm_mesh){.corner = kept};
    if (!kept || !fm_shape_vectors(scope, xyz, &out->vertices))
        return false;
    const fm_vector3 centre = centre_of(out->vertices, xyz);
    for (size_t j = 0; j < xyz->count; j++)
        if (!is_placed(xyz, j))
            fm_set3(out->vertices, j, centre);
    for (size_t f = 0; f < pattern->faces; f++) {
        bool whole = true;
        for (size_t c = 0; c < 3; c++)
            whole &= is_placed(xyz, kept[3 * out->faces + c] = pattern->corner[3 * f + c]);
        out->faces += whole;
    }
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
    for (size_t j = 0; j < xyz->count; j++) {
        const fm_vector3 normal = fm_get3(normals, j); /* none at a vertex that is in no face */
        const fm_vector3 move = {xyz[0].estimate[j], xyz[1].estimate[j], xyz[2].estimate[j]};
        out->estimate[j] = fm_length3(normal) > 0 ? fm_dot3(normal, move) : NAN;
    }
    return true;
}
