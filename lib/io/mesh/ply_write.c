/* Writes binary PLY.  Each row of each layer is a property of the vertices.  Viewers know only a
 * few properties by name, so one layer is also given as `quality`, and as colours. */
#include "io/mesh/layers.h"

#include <math.h>

#include "base/labels.h"

enum { LONGEST_NAME = 60 };

/* Names that mean something to MeshLab or ParaView. */
static const char *const reserved[] = {
    "x",    "y",       "z",         "nx",        "ny",        "nz",         "red",  "green",
    "blue", "alpha",   "quality",   "flags",     "radius",    "confidence", "u",    "v",
    "s",    "t",       "texture_u", "texture_v", "intensity", "scalar",     "list", "property",
    "ply",  "element", "comment",   "format",    "end_header"};

/* ASCII letters and digits, with one underscore for each run of anything else between them. */
static void make_legal(const char *name, char legal[LONGEST_NAME + 2])
{
    size_t size = 0;
    for (bool gap = false; *name && size < LONGEST_NAME; name++) {
        const bool plain = (*name >= 'a' && *name <= 'z') || (*name >= 'A' && *name <= 'Z') ||
                           (*name >= '0' && *name <= '9');
        if (plain && gap && size)
            legal[size++] = '_';
        if (plain)
            legal[size++] = *name;
        gap = !plain;
    }
    legal[size] = '\0';
}

static bool put_property(fm_scope *scope, fm_sink *sink, const fm_layer *layer, size_t row,
                         fm_labels *taken)
{
    char legal[LONGEST_NAME + 2];
    make_legal(layer->name, legal);
    const char *stem = *legal ? legal : "value";
    if (layer->values.rows > 1 && !(stem = fm_format(scope, "%s_%c", stem, "xyz"[row])))
        return false;
    const char *name = stem;
    for (size_t copy = 2; fm_labels_find(taken, name) != FM_NONE; copy++)
        if (!(name = fm_format(scope, "%s_%zu", stem, copy)))
            return false;
    fm_put_format(sink, "property double %s\n", name);
    return fm_labels_add(scope, taken, name, NULL);
}

static bool put_header(fm_scope *scope, fm_sink *sink, const fm_mesh *mesh, const fm_layer *layers,
                       size_t count)
{
    FM_SCRATCH(scratch, scope);
    fm_labels taken = {0};
    if (!fm_labels_add_all(scratch, &taken, reserved, FM_COUNT(reserved)))
        return false;
    fm_put_format(sink, "ply\nformat binary_little_endian 1.0\nelement vertex %zu\n",
                  mesh->vertices.cols);
    fm_put_text(sink, "property double x\nproperty double y\nproperty double z\n");
    if (count)
        fm_put_text(sink, "property uchar red\nproperty uchar green\nproperty uchar blue\n"
                          "property float quality\n");
    for (size_t l = 0; l < count; l++)
        for (size_t row = 0; row < layers[l].values.rows; row++)
            if (!put_property(scratch, sink, &layers[l], row, &taken))
                return false;
    fm_put_format(sink, "element face %zu\nproperty list uchar int vertex_indices\nend_header\n",
                  mesh->faces);
    return true;
}

/* A vertex's value, or its vector's length. */
static double quality_of(fm_matrix values, size_t vertex)
{
    const double *value = fm_col(values, vertex);
    return values.rows == 1 ? *value : sqrt(fm_dot(values.rows, value, value));
}

/* Blue through white to red, for -reach to reach.  A missing value is grey, and of quality 0, for
 * one NaN would spoil a viewer's scale. */
static void put_colour(fm_sink *sink, double quality, double reach)
{
    static const double blue[] = {33, 102, 172}, red[] = {178, 24, 43}, white = 247, grey = 128;
    const double *end = quality < 0 ? blue : red, share = reach > 0 ? fabs(quality) / reach : 0;
    for (size_t i = 0; i < 3; i++)
        fm_put_binary(sink, FM_BYTE, FM_LITTLE_ENDIAN,
                      isfinite(quality) ? round(white + share * (end[i] - white)) : grey);
    fm_put_binary(sink, FM_FLOAT32, FM_LITTLE_ENDIAN, isfinite(quality) ? quality : 0);
}

bool fm_ply_write(fm_scope *scope, fm_sink *sink, const fm_mesh *mesh, const fm_layer *layers,
                  size_t count)
{
    if (!fm_layers_check(scope, mesh, layers, count) ||
        !put_header(scope, sink, mesh, layers, count))
        return false;
    const fm_layer *shown = fm_layer_shown(layers, count);
    double reach = 0;
    for (size_t v = 0; shown && v < mesh->vertices.cols; v++)
        reach = fmax(reach, fabs(quality_of(shown->values, v)));

    for (size_t v = 0; v < mesh->vertices.cols; v++) {
        fm_put_column(sink, FM_LITTLE_ENDIAN, mesh->vertices, v, 3);
        if (shown)
            put_colour(sink, quality_of(shown->values, v), reach);
        for (size_t l = 0; l < count; l++)
            fm_put_column(sink, FM_LITTLE_ENDIAN, layers[l].values, v, layers[l].values.rows);
    }
    for (size_t f = 0; f < mesh->faces; f++) {
        fm_put_binary(sink, FM_BYTE, FM_LITTLE_ENDIAN, 3);
        for (size_t i = 0; i < 3; i++)
            fm_put_binary(sink, FM_INT32, FM_LITTLE_ENDIAN, (double)mesh->corner[3 * f + i]);
    }
    return true;
}
