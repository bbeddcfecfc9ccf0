/* Slopes of norm 1: b' G b = 1 for each task. */
#include "solve/manifold/builtin.h"

#include <math.h>

#include "base/blas.h"

static bool project(fm_scope *scratch, fm_geometry at, fm_matrix v)
{
    fm_matrix normals;
    if (!fm_product(scratch, "NN", at.gram, at.point, &normals))
        return false;
    for (size_t m = 0; m < v.cols; m++) {
        const double *normal = fm_col(normals, m);
        const double part = fm_dot(v.rows, normal, fm_col(v, m)) / fm_dot(v.rows, normal, normal);
        fm_axpy(v.rows, -part, normal, fm_col(v, m));
    }
    return true;
}

/* A slope of 0 has no direction, and takes the first coordinate's. */
static bool retract(fm_scope *scratch, fm_geometry at)
{
    fm_matrix normals;
    if (!fm_product(scratch, "NN", at.gram, at.point, &normals))
        return false;
    for (size_t m = 0; m < normals.cols; m++) {
        const double square = fm_dot(normals.rows, fm_col(normals, m), fm_col(at.point, m));
        if (square > 0)
            fm_scale(fm_cols(at.point, m, 1), 1 / sqrt(square));
        else
            FM_AT(at.point, 0, m) = 1 / sqrt(FM_AT(at.gram, 0, 0));
    }
    return true;
}

const fm_manifold_type fm_unit = {.name = "unit", .project = project, .retract = retract};
