/* What the writers of PLY and VTK share. */
#ifndef FM_IO_MESH_LAYERS_H
#define FM_IO_MESH_LAYERS_H

#include "io/mesh/cursor.h"
#include "io/surface.h"

/* Refuses what neither format can hold. */
FM_MUST bool fm_layers_check(fm_scope *scope, const fm_mesh *mesh, const fm_layer *layers,
                             size_t count);

/* The layer that a viewer shows first: the first of one row, else the first; NULL if none. */
const fm_layer *fm_layer_shown(const fm_layer *layers, size_t count);

/* A binary number; integers are not negative. */
void fm_put_binary(fm_sink *sink, fm_storage storage, fm_encoding encoding, double value);

/* Column j as `rows` doubles, padded with zeros. */
void fm_put_column(fm_sink *sink, fm_encoding encoding, fm_matrix a, size_t j, size_t rows);

#endif
