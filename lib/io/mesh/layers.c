#include "io/mesh/layers.h"

#include <string.h>

bool fm_layers_check(fm_scope *scope, const fm_mesh *mesh, const fm_layer *layers, size_t count)
{
    if (mesh->vertices.rows > 3)
        return fm_fail(scope, "points of %zu coordinates cannot be written as a mesh",
                       mesh->vertices.rows);
    for (size_t l = 0; l < count; l++) {
        if (layers[l].values.cols != mesh->vertices.cols)
            return fm_fail(scope, "\"%s\" has %zu values, but the mesh has %zu vertices",
                           layers[l].name, layers[l].values.cols, mesh->vertices.cols);
        if (layers[l].values.rows > 3)
            return fm_fail(scope, "\"%s\" has more than three values for each vertex",
                           layers[l].name);
    }
    return true;
}

const fm_layer *fm_layer_shown(const fm_layer *layers, size_t count)
{
    for (size_t l = 0; l < count; l++)
        if (layers[l].values.rows == 1)
            return &layers[l];
    return count ? layers : NULL;
}

static uint64_t bits_of(fm_storage storage, double value)
{
    if (storage.kind != FM_REAL)
        return (uint64_t)value;
    const float single = (float)value;
    uint32_t narrow;
    uint64_t wide;
    memcpy(&narrow, &single, sizeof narrow);
    memcpy(&wide, &value, sizeof wide);
    return storage.width == sizeof narrow ? narrow : wide;
}

void fm_put_binary(fm_sink *sink, fm_storage storage, fm_encoding encoding, double value)
{
    unsigned char bytes[sizeof(uint64_t)];
    uint64_t bits = bits_of(storage, value);
    for (size_t i = 0; i < storage.width; i++, bits >>= 8)
        bytes[encoding == FM_BIG_ENDIAN ? storage.width - 1 - i : i] = (unsigned char)bits;
    fm_put(sink, bytes, storage.width);
}

void fm_put_column(fm_sink *sink, fm_encoding encoding, fm_matrix a, size_t j, size_t rows)
{
    for (size_t i = 0; i < rows; i++)
        fm_put_binary(sink, FM_FLOAT64, encoding, i < a.rows ? FM_AT(a, i, j) : 0);
}
