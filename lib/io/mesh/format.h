/* What a mesh format provides.  Each has a file in this folder, and a line in io/surface.c. */
#ifndef FM_IO_MESH_FORMAT_H
#define FM_IO_MESH_FORMAT_H

#include "io/mesh/draft.h"
#include "io/source.h"

typedef struct {
    /* Judges a file by its first bytes. */
    bool (*recognise)(fm_cursor head);

    /* Reads the file into an empty draft.  It may hold a mesh, arrays of values, or both. */
    bool (*read)(fm_scope *scope, fm_cursor *in, fm_draft *draft);
} fm_mesh_format;

extern const fm_mesh_format fm_obj_format, fm_off_format, fm_ply_format, fm_vtk_format,
    fm_freesurfer_format, fm_curv_format, fm_curv_text_format, fm_label_format, fm_gifti_format,
    fm_foreign_format;

/* NULL if the file is in none of them. */
const fm_mesh_format *fm_mesh_format_of(const fm_source *source);

/* Holds the rest of the file in memory; reads it, in whichever format, into a draft. */
FM_MUST bool fm_cursor_load(fm_scope *scope, fm_source *source, fm_cursor *out);
FM_MUST bool fm_draft_read(fm_scope *scope, fm_source *source, fm_draft *draft);

/* Reads a FreeSurfer label as a row of `points`: 1 for its vertices, and 0 for the rest. */
FM_MUST bool fm_label_read(fm_scope *scope, fm_cursor *in, size_t points, fm_matrix *out);

#endif
