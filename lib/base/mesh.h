/* A triangle mesh, in its file's vertex order.  Without faces it is a set of points. */
#ifndef FM_BASE_MESH_H
#define FM_BASE_MESH_H

#include "base/matrix.h"

typedef struct {
    fm_matrix vertices; /* a column for each; 3 rows if there are faces */
    size_t faces;
    size_t *corner; /* three vertex numbers for each face */
} fm_mesh;

#endif
