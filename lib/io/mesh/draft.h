/* A mesh while it is being read.  It grows with what the file holds, never with what a header
 * claims, so every call must use the same scope. */
#ifndef FM_IO_MESH_DRAFT_H
#define FM_IO_MESH_DRAFT_H

#include "base/mesh.h"
#include "io/mesh/cursor.h"

enum { FM_MAX_CORNERS = 1000 }; /* of one polygon */

typedef struct {
    size_t *item, count, capacity;
} fm_indices;

FM_MUST bool fm_indices_push(fm_scope *scope, fm_indices *list, size_t index);

typedef struct {
    size_t declared; /* the vertices that the whole file has; set before any corner is added */
    double *xyz;
    size_t vertices, capacity;
    fm_indices corners, ends; /* polygon p's corners stop before ends.item[p] */
} fm_draft;

FM_MUST bool fm_draft_vertex(fm_scope *scope, const fm_cursor *in, fm_draft *draft,
                             const double xyz[3]);

/* Takes three coordinates for each of `count` vertices. */
FM_MUST bool fm_take_vertices(fm_scope *scope, fm_cursor *in, fm_storage storage, size_t count,
                              fm_draft *draft);

/* Adds a vertex's number to the list, if it is below `vertices`; takes and adds `count` of them. */
FM_MUST bool fm_push_corner(fm_scope *scope, const fm_cursor *in, double index, size_t vertices,
                            fm_indices *list);
FM_MUST bool fm_take_corners(fm_scope *scope, fm_cursor *in, fm_storage storage, size_t count,
                             size_t vertices, fm_indices *list);

/* Makes a polygon of the corners added since the last one. */
FM_MUST bool fm_draft_close(fm_scope *scope, const fm_cursor *in, fm_draft *draft);

/* Takes a polygon's `count` corners, and closes it. */
FM_MUST bool fm_take_polygon(fm_scope *scope, fm_cursor *in, fm_storage storage, size_t count,
                             fm_draft *draft);

/* Copies the draft to `scope`, with its polygons cut into triangles. */
FM_MUST bool fm_draft_finish(fm_scope *scope, const fm_draft *draft, fm_mesh *out);

#endif
