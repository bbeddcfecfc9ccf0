/* Files of meshes and of values on their vertices, known by content, in the file's vertex order. */
#ifndef FM_IO_SURFACE_H
#define FM_IO_SURFACE_H

#include "base/labels.h"
#include "base/mesh.h"
#include "io/sink.h"
#include "io/source.h"

/* True for any mesh format, also one that fm_mesh_read only explains, such as STL. */
bool fm_is_mesh(const fm_source *source);

/* Polygons are cut into triangles. */
FM_MUST bool fm_mesh_read(fm_scope *scope, fm_source *source, fm_mesh *out);

/* One subject's values, a column for each vertex, from a mesh or a FreeSurfer curv, MGH, GIFTI,
 * .npy or text file.  `array` is an array's name or its number from 1, or "coordinates".  If it is
 * NULL, a mesh gives the values that it holds, or else its coordinates, and `tell` asks for a note
 * where there was a choice. */
FM_MUST bool fm_vertex_values_read(fm_scope *scope, fm_source *source, const char *array, bool tell,
                                   fm_matrix *out);

/* The same for a mask over `points`.  It may also be a FreeSurfer label, a cohort in MGH, or a
 * table in any order whose labels are the points' `names`. */
FM_MUST bool fm_mask_read(fm_scope *scope, fm_source *source, size_t points, const fm_labels *names,
                          fm_matrix *out);

bool fm_is_mgh(const fm_source *source);

/* Values to put on a mesh: a column for each vertex, with one row, or three for a vector. */
typedef struct {
    const char *name;
    fm_matrix values;
} fm_layer;

FM_MUST bool fm_ply_write(fm_scope *scope, fm_sink *sink, const fm_mesh *mesh,
                          const fm_layer *layers, size_t count);
FM_MUST bool fm_vtk_write(fm_scope *scope, fm_sink *sink, const fm_mesh *mesh,
                          const fm_layer *layers, size_t count);

/* A format that holds maps without their mesh, in single precision.  They are written one by one,
 * and each is a row of the same number of points. */
typedef struct {
    void (*begin)(fm_sink *sink, size_t points, size_t maps);
    void (*put)(fm_sink *sink, const char *name, fm_matrix row);
    void (*end)(fm_sink *sink);
} fm_overlay_format;
extern const fm_overlay_format fm_mgh_overlay, fm_gifti_overlay;

#endif
