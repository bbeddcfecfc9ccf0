/* Legacy VTK's keywords and arrays, which its geometry and its attributes share. */
#ifndef FM_IO_MESH_VTK_H
#define FM_IO_MESH_VTK_H

#include "io/mesh/draft.h"

/* Both take the keyword if it comes next; for the second it must. */
bool fm_vtk_accept(fm_cursor *in, const char *keyword);
FM_MUST bool fm_vtk_expect(fm_scope *scope, fm_cursor *in, const char *keyword);

/* An array's heading ends with its type, and its values begin on the next line. */
FM_MUST bool fm_vtk_begin_array(fm_scope *scope, fm_cursor *in, fm_storage *storage);

/* Any array may be followed by a block of METADATA. */
void fm_vtk_skip_metadata(fm_cursor *in, size_t components);

/* What follows the keyword FIELD, where it belongs to the whole data set. */
FM_MUST bool fm_vtk_skip_field(fm_scope *scope, fm_cursor *in);

/* Reads POINT_DATA and CELL_DATA, to the end of the file. */
FM_MUST bool fm_vtk_read_attributes(fm_scope *scope, fm_cursor *in, fm_draft *draft);

#endif
