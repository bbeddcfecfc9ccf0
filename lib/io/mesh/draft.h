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

/* What an array beside a mesh is likely to be. */
typedef enum {
    FM_MEASURED,   /* what the file was saved for, such as thickness */
    FM_INCIDENTAL, /* a scanner's confidence, a parcellation, or values on the faces */
    FM_DECORATION  /* normals, colours and the like */
} fm_purpose;

typedef struct {
    const char *name;
    fm_purpose purpose;
    fm_matrix values; /* a column for each vertex; empty unless it is wanted */
    size_t capacity;
} fm_draft_array;

typedef struct {
    /* What the caller asks for.  If it wants values, a reader need not read the faces. */
    bool wants_values;
    const char
        *wanted; /* an array's name or its number from 1, or NULL for those that are FM_MEASURED */

    fm_draft_array *array;
    size_t arrays, array_capacity;
    size_t declared; /* the vertices that the whole file has; set before any corner is added */
    double *xyz;
    size_t vertices, capacity;
    fm_indices corners, ends; /* polygon p's corners stop before ends.item[p] */
} fm_draft;

/* Lists an array, under a name that is not copied.  The result lasts until the next is listed. */
FM_MUST fm_draft_array *fm_draft_list(fm_scope *scope, fm_draft *draft, const char *name,
                                      fm_purpose purpose);

/* Whether the reader is to fill that array's values, or to pass over them. */
bool fm_draft_wants(const fm_draft *draft, const fm_draft_array *array);

/* Takes one more column of an array's values, whose rows have been set. */
FM_MUST bool fm_take_column(fm_scope *scope, fm_cursor *in, fm_storage storage,
                            fm_draft_array *array);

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
