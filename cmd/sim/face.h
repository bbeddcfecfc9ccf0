/* A made-up human face, in millimetres: x runs across it, y upward and z forward. */
#ifndef FM_SIM_FACE_H
#define FM_SIM_FACE_H

#include "base/mesh.h"

/* A Gaussian swelling and its mirror image.  Its long axis rises by `slant` for each millimetre
 * away from the midline.  A list of them ends with a height of 0. */
typedef struct {
    double height, x, y, width, length, slant;
} fm_bump;

enum { FM_FACE_LEAST_VERTICES = 20 };

typedef struct {
    fm_mesh mesh;
    fm_matrix oval, outward; /* the featureless head under each vertex, and its unit normal */
} fm_face;

FM_MUST bool fm_face_build(fm_scope *scope, size_t vertices, fm_face *out);

/* Adds the bumps, along the head's normals, to a shape with a column for each vertex. */
void fm_face_swell(const fm_face *face, const fm_bump *bumps, fm_matrix shape);

#endif
