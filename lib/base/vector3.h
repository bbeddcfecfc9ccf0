/* Vectors in space, for the geometry of meshes. */
#ifndef FM_BASE_VECTOR3_H
#define FM_BASE_VECTOR3_H

#include <math.h>

#include "base/matrix.h"

typedef struct {
    double x, y, z;
} fm_vector3;

/* Column j of a matrix with three rows. */
static inline fm_vector3 fm_get3(fm_matrix a, size_t j)
{
    return (fm_vector3){FM_AT(a, 0, j), FM_AT(a, 1, j), FM_AT(a, 2, j)};
}

static inline void fm_set3(fm_matrix a, size_t j, fm_vector3 v)
{
    FM_AT(a, 0, j) = v.x;
    FM_AT(a, 1, j) = v.y;
    FM_AT(a, 2, j) = v.z;
}

static inline fm_vector3 fm_times3(double factor, fm_vector3 a)
{
    return (fm_vector3){factor * a.x, factor * a.y, factor * a.z};
}

/* a + factor b */
static inline fm_vector3 fm_step3(fm_vector3 a, double factor, fm_vector3 b)
{
    return (fm_vector3){a.x + factor * b.x, a.y + factor * b.y, a.z + factor * b.z};
}

static inline fm_vector3 fm_minus3(fm_vector3 a, fm_vector3 b)
{
    return fm_step3(a, -1, b);
}

static inline double fm_dot3(fm_vector3 a, fm_vector3 b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static inline double fm_length3(fm_vector3 a)
{
    return sqrt(fm_dot3(a, a));
}

static inline fm_vector3 fm_cross3(fm_vector3 a, fm_vector3 b)
{
    return (fm_vector3){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

/* A triangle's normal by the right-hand rule, with the triangle's area as its length. */
static inline fm_vector3 fm_area_vector(fm_matrix vertices, const size_t corner[3])
{
    const fm_vector3 origin = fm_get3(vertices, corner[0]);
    return fm_times3(0.5, fm_cross3(fm_minus3(fm_get3(vertices, corner[1]), origin),
                                    fm_minus3(fm_get3(vertices, corner[2]), origin)));
}

#endif
