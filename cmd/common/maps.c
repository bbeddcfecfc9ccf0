#include "maps.h"

#include <string.h>

#include "io/surface.h"

typedef struct {
    const char *function; /* NULL if it takes every function's maps */
    fm_sink *sink;
    const fm_mesh *mesh;
    fm_layer *layer; /* added, and not yet written */
    size_t layers, capacity;
    size_t points, written;
} map_file;

struct map_writer {
    fm_scope *owner;
    const command *line;
    const fm_overlay_format *overlay; /* NULL for a mesh */
    map_file *file;
    size_t files;
};

bool wants_mesh(const command *line)
{
    return format_is(line, "ply") || format_is(line, "vtk");
}

static const fm_overlay_format *overlay_of(const command *line)
{
    if (format_is(line, "mgh") || format_is(line, "mgz"))
        return &fm_mgh_overlay;
    return format_is(line, "gii") ? &fm_gifti_overlay : NULL;
}

bool wants_maps(const command *line)
{
    return wants_mesh(line) || overlay_of(line);
}

/* The pattern with `name` in place of each %s. */
static const char *fill_in(fm_scope *scope, const char *pattern, const char *name)
{
    const char *path = "";
    for (const char *mark; path && (mark = strstr(pattern, "%s")); pattern = mark + 2)
        path = fm_format(scope, "%s%.*s%s", path, (int)(mark - pattern), pattern, name);
    return path ? fm_format(scope, "%s%s", path, pattern) : NULL;
}

static bool open_files(fm_scope *scope, const fm_formula *formula, map_writer *writer)
{
    const command *line = writer->line;
    const bool apart = formula && line->output && strstr(line->output, "%s");
    if (formula && !apart && writer->overlay && formula->functions > 1)
        return fm_misuse(scope, "%s() and %s() need a file each; name them with -o '%%s.%s'",
                         formula->function[0].name, formula->function[1].name, line->format);
    writer->files = apart ? formula->functions : 1;
    if (!(writer->file = FM_NEW(scope, map_file, writer->files)))
        return false;
    for (size_t f = 0; f < writer->files; f++) {
        map_file *file = &writer->file[f];
        const char *path = line->output;
        if (apart) {
            file->function = formula->function[f].name;
            if (strchr(file->function, '/') || strcmp(file->function, "..") == 0)
                return fm_fail(scope, "%s() cannot name a file: it is a path", file->function);
            if (!(path = fill_in(scope, path, file->function)))
                return false;
        }
        if (!(file->sink = output_open(scope, path, true)) ||
            (format_is(line, "mgz") && !fm_sink_compress(scope, file->sink)))
            return false;
    }
    return true;
}

map_writer *maps_open(fm_scope *scope, const command *line, const fm_formula *formula)
{
    map_writer *writer = FM_NEW(scope, map_writer, 1);
    if (!writer)
        return NULL;
    *writer = (map_writer){.owner = scope, .line = line, .overlay = overlay_of(line)};
    return open_files(scope, formula, writer) ? writer : NULL;
}

bool maps_apart(const map_writer *writer)
{
    return writer->files > 1;
}

bool maps_add(fm_scope *scope, map_writer *writer, const char *function, const fm_mesh *mesh,
              const char *name, fm_matrix values)
{
    map_file *file = writer->file;
    while (file + 1 < writer->file + writer->files && strcmp(file->function, function) != 0)
        file++;
    if (!writer->overlay && (!mesh || !mesh->vertices.cols))
        return fm_misuse(scope,
                         "%s() has no mesh for -f %s; fit it with a basis on one, or give -d",
                         function, writer->line->format);
    if (!file->points) {
        file->mesh = mesh;
        file->points = writer->overlay ? values.cols : mesh->vertices.cols;
    }
    if (values.cols != file->points)
        return fm_fail(scope, "%s has %zu points, but the mesh has %zu vertices", name, values.cols,
                       file->points);
    if (!FM_GROW(writer->owner, file->layer, file->capacity, file->layers + 1))
        return false;
    file->layer[file->layers++] = (fm_layer){name, values};
    return true;
}

/* A vector becomes three maps. */
static bool put_overlay(fm_scope *scope, const fm_overlay_format *format, map_file *file,
                        size_t batches)
{
    FM_SCRATCH(scratch, scope);
    size_t maps = 0;
    for (size_t l = 0; l < file->layers; l++)
        maps += file->layer[l].values.rows;
    if (maps && !file->written)
        format->begin(file->sink, file->points, maps * batches);
    for (size_t l = 0; l < file->layers; l++) {
        const fm_layer *layer = &file->layer[l];
        for (size_t row = 0; row < layer->values.rows; row++) {
            const char *name = layer->values.rows == 3
                                   ? fm_format(scratch, "%s_%c", layer->name, "xyz"[row])
                                   : layer->name;
            if (!name)
                return false;
            fm_detail(scope, "map %zu: %s", file->written++, name);
            format->put(file->sink, name, fm_rows(layer->values, row, 1));
        }
    }
    file->layers = 0;
    return true;
}

bool maps_flush(fm_scope *scope, map_writer *writer, size_t batches)
{
    for (size_t f = 0; f < writer->files; f++)
        if (!put_overlay(scope, writer->overlay, &writer->file[f], batches))
            return false;
    return true;
}

/* A function without maps gets no file.  No file is named until all are written. */
bool maps_close(fm_scope *scope, map_writer *writer)
{
    if (writer->overlay && !maps_flush(scope, writer, 1))
        return false;
    const bool ply = format_is(writer->line, "ply");
    size_t used = 0;
    for (map_file *file = writer->file; file < writer->file + writer->files; file++) {
        if (!file->points)
            continue;
        if (writer->overlay)
            writer->overlay->end(file->sink);
        else if (!(ply ? fm_ply_write : fm_vtk_write)(scope, file->sink, file->mesh, file->layer,
                                                      file->layers))
            return false;
        if (!fm_sink_flush(scope, file->sink))
            return false;
        used++;
    }
    for (size_t f = 0; f < writer->files; f++)
        if (writer->file[f].points && !output_close(scope, writer->file[f].sink))
            return false;
    return used || fm_misuse(scope, "-f %s holds functions, and there is none to write",
                             writer->line->format);
}
