/* Writes legacy VTK POLYDATA.  It is binary, because VTK's reader of text stops at a NaN. */
#include "io/mesh/layers.h"

enum { LONGEST_NAME = 240 }; /* VTK reads a name into 256 bytes */

/* VTK decodes %XX, so a name arrives as it was. */
static void put_name(fm_sink *sink, const char *name)
{
    const unsigned char *byte = (const unsigned char *)(*name ? name : "value");
    for (size_t size = 0; *byte && size < LONGEST_NAME; byte++) {
        const bool plain = *byte > ' ' && *byte <= '~' && *byte != '%' && *byte != '"';
        fm_put_format(sink, plain ? "%c" : "%%%02X", *byte);
        size += plain ? 1 : 3;
    }
}

static void put_array(fm_sink *sink, fm_matrix values, size_t rows)
{
    for (size_t v = 0; v < values.cols; v++)
        fm_put_column(sink, FM_BIG_ENDIAN, values, v, rows);
    fm_put_text(sink, "\n");
}

static void put_index(fm_sink *sink, size_t index)
{
    fm_put_binary(sink, FM_INT32, FM_BIG_ENDIAN, (double)index);
}

/* Points are drawn only if they are in cells, so without faces each is a cell of its own. */
static void put_cells(fm_sink *sink, const fm_mesh *mesh)
{
    const size_t cells = mesh->faces ? mesh->faces : mesh->vertices.cols;
    const size_t corners = mesh->faces ? 3 : 1;
    fm_put_format(sink, "%s %zu %zu\n", mesh->faces ? "POLYGONS" : "VERTICES", cells,
                  cells * (corners + 1));
    for (size_t c = 0; c < cells; c++) {
        put_index(sink, corners);
        for (size_t i = 0; i < corners; i++)
            put_index(sink, mesh->faces ? mesh->corner[3 * c + i] : c);
    }
    fm_put_text(sink, "\n");
}

/* By default VTK reads only the first SCALARS, but every array of a FIELD. */
static void put_layers(fm_sink *sink, const fm_layer *layers, size_t count)
{
    const fm_layer *shown = fm_layer_shown(layers, count);
    fm_put_format(sink, "POINT_DATA %zu\nSCALARS ", shown->values.cols);
    put_name(sink, shown->name);
    fm_put_format(sink, " double %zu\nLOOKUP_TABLE default\n", shown->values.rows);
    put_array(sink, shown->values, shown->values.rows);

    if (count > 1)
        fm_put_format(sink, "FIELD FieldData %zu\n", count - 1);
    for (const fm_layer *layer = layers; layer < layers + count; layer++) {
        if (layer == shown)
            continue;
        put_name(sink, layer->name);
        fm_put_format(sink, " %zu %zu double\n", layer->values.rows, layer->values.cols);
        put_array(sink, layer->values, layer->values.rows);
    }
}

bool fm_vtk_write(fm_scope *scope, fm_sink *sink, const fm_mesh *mesh, const fm_layer *layers,
                  size_t count)
{
    if (!fm_layers_check(scope, mesh, layers, count))
        return false;
    fm_put_text(sink, "# vtk DataFile Version 3.0\nfmtr\nBINARY\nDATASET POLYDATA\n");
    fm_put_format(sink, "POINTS %zu double\n", mesh->vertices.cols);
    put_array(sink, mesh->vertices, 3);
    put_cells(sink, mesh);
    if (count)
        put_layers(sink, layers, count);
    return true;
}
