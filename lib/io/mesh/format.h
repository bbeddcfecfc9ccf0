/* What a mesh format provides.  Each has a file in this folder, and a line in io/surface.c. */
#ifndef FM_IO_MESH_FORMAT_H
#define FM_IO_MESH_FORMAT_H

#include "io/mesh/draft.h"

typedef struct {
    /* Judges a file by its first bytes. */
    bool (*recognise)(fm_cursor head);

    /* Reads the whole file into an empty draft. */
    bool (*read)(fm_scope *scope, fm_cursor *in, fm_draft *draft);

    /* Reads values, a column for each vertex; NULL where they can only be the coordinates. */
    bool (*read_values)(fm_scope *scope, fm_cursor *in, fm_matrix *out);
} fm_mesh_format;

extern const fm_mesh_format fm_obj_format, fm_off_format, fm_ply_format, fm_vtk_format,
    fm_freesurfer_format, fm_curv_format, fm_gifti_format, fm_foreign_format;

#endif
