/* Typed members.  Numbers are doubles, indices are 64-bit integers with -1 for none, and texts are
 * byte strings of one width, padded with NULs, all of which NumPy loads without pickle. */
#include "io/archive.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "io/archive_zip.h"

static const fm_npy_shape scalar = {0};

static fm_npy_shape vector(size_t count)
{
    return (fm_npy_shape){1, {count}};
}

fm_archive fm_archive_within(fm_archive archive, const char *format, ...)
{
    char prefix[sizeof archive.folder];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    const size_t used = strlen(archive.folder), room = sizeof archive.folder - used;
    if ((size_t)snprintf(archive.folder + used, room, "%s.", prefix) >= room)
        fm_report(&archive.zip->store, FMTR_BAD_DATA, "the name \"%s\" is too long", prefix);
    return archive;
}

static void store(fm_archive archive, const char *name, fm_member member)
{
    const char *path = fm_format(&archive.zip->store, "%s%s", archive.folder, name);
    if (path)
        (void)!fm_zip_add(archive.zip, path, &member);
}

static void store_doubles(fm_archive archive, const char *name, const double *values,
                          fm_npy_shape shape, size_t stride)
{
    const fm_npy_header header = {.kind = 'f', .width = sizeof *values, .shape = shape};
    store(archive, name, (fm_member){header, values, stride});
}

static void store_integers(fm_archive archive, const char *name, const size_t *values,
                           fm_npy_shape shape)
{
    const size_t count = fm_npy_count(&shape);
    int64_t *items = FM_NEW(&archive.zip->store, int64_t, count);
    if (!items)
        return;
    for (size_t i = 0; i < count; i++)
        items[i] = values[i] == FM_NONE ? -1 : (int64_t)values[i];
    const fm_npy_header header = {.kind = 'i', .width = sizeof *items, .shape = shape};
    store(archive, name, (fm_member){header, items, 0});
}

static void store_strings(fm_archive archive, const char *name, const char *const *texts,
                          fm_npy_shape shape)
{
    const size_t count = fm_npy_count(&shape);
    size_t width = 1;
    for (size_t i = 0; i < count; i++)
        width = fm_max(width, strlen(texts[i]));
    char *items = FM_NEW2(&archive.zip->store, char, count, width);
    if (!items)
        return;
    for (size_t i = 0; i < count; i++)
        strncpy(items + i * width, texts[i], width);
    store(archive, name, (fm_member){{.kind = 'S', .width = width, .shape = shape}, items, 0});
}

void fm_store_matrix(fm_archive archive, const char *name, fm_matrix a)
{
    store_doubles(archive, name, a.v, (fm_npy_shape){2, {a.cols, a.rows}},
                  a.stride == a.rows ? 0 : a.stride);
}

void fm_store_singles(fm_archive archive, const char *name, const float *values, size_t rows,
                      size_t cols)
{
    const fm_npy_header header = {.kind = 'f', .width = sizeof *values, .shape = {2, {cols, rows}}};
    store(archive, name, (fm_member){header, values, 0});
}

void fm_store_numbers(fm_archive archive, const char *name, const double *values, size_t count)
{
    store_doubles(archive, name, values, vector(count), 0);
}

void fm_store_indices(fm_archive archive, const char *name, const size_t *values, size_t count)
{
    store_integers(archive, name, values, vector(count));
}

void fm_store_texts(fm_archive archive, const char *name, const char *const *texts, size_t count)
{
    store_strings(archive, name, texts, vector(count));
}

void fm_store_number(fm_archive archive, const char *name, double value)
{
    store_doubles(archive, name, FM_COPY(&archive.zip->store, double, &value, 1), scalar, 0);
}

void fm_store_count(fm_archive archive, const char *name, size_t value)
{
    store_integers(archive, name, &value, scalar);
}

void fm_store_text(fm_archive archive, const char *name, const char *text)
{
    store_strings(archive, name, &text, scalar);
}

bool fm_archive_create(fm_scope *scope, const char *kind, fm_archive *out)
{
    *out = (fm_archive){.zip = fm_zip_new(scope, kind)};
    if (!out->zip)
        return false;
    out->zip->kind = out->zip->name;
    fm_store_text(*out, "kind", kind);
    fm_store_count(*out, "version", FM_FORMAT_VERSION);
    return true;
}

bool fm_archive_stored(fm_scope *scope, fm_archive archive)
{
    return archive.zip->failure.status == FMTR_OK || fm_zip_failed(scope, archive.zip);
}

bool fm_archive_write(fm_scope *scope, fm_archive archive, fm_sink *sink)
{
    return fm_archive_stored(scope, archive) && fm_zip_write(scope, archive.zip, sink);
}

bool fm_is_archive(const fm_source *source)
{
    return fm_source_begins(source, "PK\3\4", 4);
}

bool fm_archive_open(fm_scope *scope, fm_source *source, const char *kind, fm_archive *out)
{
    const char *name = fm_source_name(source), *wanted = kind ? kind : "model, basis or summary";
    size_t size, version;
    (void)fm_source_head(source, &size);
    if (!fm_is_archive(source))
        return fm_fail(scope, "%s: is %snot a %s file", name, size ? "" : "empty, ", wanted);
    *out = (fm_archive){.zip = fm_zip_new(scope, name)};
    if (!out->zip || !fm_zip_read(scope, source, out->zip))
        return false;
    if (!fm_archive_has(*out, "kind") || !fm_archive_has(*out, "version"))
        return fm_fail(scope, "%s: is an .npz archive, but not a %s that fmtr wrote", name, wanted);
    if (!fm_fetch_count(scope, *out, "version", FM_MAX_DIMENSION, &version))
        return false;
    if (version > FM_FORMAT_VERSION)
        return fm_fail(scope, "%s: has format version %zu, newer than this fmtr's %d; upgrade fmtr",
                       name, version, FM_FORMAT_VERSION);
    out->zip->version = version;
    return fm_fetch_text(scope, *out, "kind", &out->zip->kind) &&
           (!kind || strcmp(out->zip->kind, kind) == 0 ||
            fm_fail(scope, "%s: is a %s, not a %s", name, out->zip->kind, kind));
}

const char *fm_archive_kind(fm_archive archive)
{
    return archive.zip->kind;
}

size_t fm_archive_version(fm_archive archive)
{
    return archive.zip->version;
}

const char *fm_archive_name(fm_archive archive)
{
    return archive.zip->name;
}

static const fm_member *find(fm_archive archive, const char *name)
{
    char path[2 * sizeof archive.folder];
    (void)snprintf(path, sizeof path, "%s%s", archive.folder, name);
    const size_t number = fm_labels_find(&archive.zip->names, path);
    return number == FM_NONE ? NULL : &archive.zip->member[number];
}

bool fm_archive_has(fm_archive archive, const char *name)
{
    return find(archive, name);
}

void fm_archive_report(fm_scope *scope, fm_archive archive, const char *name)
{
    fm_report(scope, FMTR_BAD_DATA, "%s: is damaged: the member \"%s%s\" %s", archive.zip->name,
              archive.folder, name, find(archive, name) ? "does not fit the others" : "is missing");
}

/* The member, if it has this kind, width (0 for any) and shape.  Each FM_ANY in the shape becomes
 * the real length. */
static const fm_member *fetch(fm_scope *scope, fm_archive archive, const char *name, char kind,
                              size_t width, fm_npy_shape *shape)
{
    const fm_member *member = find(archive, name);
    const fm_npy_header *header = member ? &member->header : NULL;
    bool fits = header && header->kind == kind && (!width || header->width == width) &&
                !header->swapped && !header->fortran && header->shape.axes == shape->axes;
    for (size_t axis = 0; fits && axis < shape->axes; axis++) {
        fits = shape->length[axis] == FM_ANY || shape->length[axis] == header->shape.length[axis];
        shape->length[axis] = header->shape.length[axis];
    }
    return fits || fm_damaged(scope, archive, name) ? member : NULL;
}

static bool fetch_doubles(fm_scope *scope, fm_archive archive, const char *name,
                          fm_npy_shape *shape, double **out)
{
    const fm_member *member = fetch(scope, archive, name, 'f', sizeof **out, shape);
    return member && (*out = FM_COPY(scope, double, member->items, fm_npy_count(shape)));
}

static bool fetch_integers(fm_scope *scope, fm_archive archive, const char *name, size_t limit,
                           fm_npy_shape *shape, size_t **out)
{
    const fm_member *member = fetch(scope, archive, name, 'i', sizeof(int64_t), shape);
    const size_t count = fm_npy_count(shape);
    if (!member || !(*out = FM_NEW(scope, size_t, count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        int64_t item;
        memcpy(&item, (const char *)member->items + i * sizeof item, sizeof item);
        (*out)[i] = (size_t)item;
        if (item < -1 || (limit != FM_ANY && (*out)[i] >= limit))
            return fm_damaged(scope, archive, name);
    }
    return true;
}

static bool fetch_strings(fm_scope *scope, fm_archive archive, const char *name,
                          fm_npy_shape *shape, const char ***out)
{
    const fm_member *member = fetch(scope, archive, name, 'S', 0, shape);
    if (!member)
        return false;
    const size_t count = fm_npy_count(shape), width = member->header.width;
    char *texts = FM_NEW2(scope, char, count, width + 1);
    if (!texts || !(*out = FM_NEW(scope, const char *, count)))
        return false;
    for (size_t i = 0; i < count; i++)
        (*out)[i] = memcpy(texts + i * (width + 1), (const char *)member->items + i * width, width);
    return true;
}

bool fm_fetch_matrix(fm_scope *scope, fm_archive archive, const char *name, size_t rows,
                     size_t cols, fm_matrix *out)
{
    fm_npy_shape shape = {2, {cols, rows}};
    double *values;
    if (!fetch_doubles(scope, archive, name, &shape, &values))
        return false;
    *out = fm_view(values, shape.length[1], shape.length[0]);
    return true;
}

bool fm_fetch_finite(fm_scope *scope, fm_archive archive, const char *name, size_t rows,
                     size_t cols, fm_matrix *out)
{
    return fm_fetch_matrix(scope, archive, name, rows, cols, out) &&
           ((out->rows && out->cols && fm_finite(*out)) || fm_damaged(scope, archive, name));
}

bool fm_fetch_singles(fm_scope *scope, fm_archive archive, const char *name, size_t rows,
                      size_t cols, float **out)
{
    fm_npy_shape shape = {2, {cols, rows}};
    const fm_member *member = fetch(scope, archive, name, 'f', sizeof **out, &shape);
    return member && (*out = FM_COPY(scope, float, member->items, fm_npy_count(&shape)));
}

bool fm_fetch_numbers(fm_scope *scope, fm_archive archive, const char *name, size_t count,
                      double **out)
{
    fm_npy_shape shape = vector(count);
    return fetch_doubles(scope, archive, name, &shape, out);
}

bool fm_fetch_indices(fm_scope *scope, fm_archive archive, const char *name, size_t limit,
                      size_t *count, size_t **out)
{
    fm_npy_shape shape = vector(*count);
    if (!fetch_integers(scope, archive, name, limit, &shape, out))
        return false;
    *count = shape.length[0];
    return true;
}

bool fm_fetch_texts(fm_scope *scope, fm_archive archive, const char *name, size_t *count,
                    const char ***out)
{
    fm_npy_shape shape = vector(*count);
    if (!fetch_strings(scope, archive, name, &shape, out))
        return false;
    *count = shape.length[0];
    return true;
}

bool fm_fetch_labels(fm_scope *scope, fm_archive archive, const char *name, fm_labels *out)
{
    FM_SCRATCH(scratch, scope);
    const char **texts;
    size_t count = FM_ANY;
    *out = (fm_labels){0};
    if (!fm_fetch_texts(scratch, archive, name, &count, &texts))
        return false;
    if (!fm_labels_add_all(scope, out, texts, count))
        return false;
    return out->count == count || fm_damaged(scope, archive, name);
}

bool fm_fetch_number(fm_scope *scope, fm_archive archive, const char *name, double *out)
{
    const fm_member *member = fetch(scope, archive, name, 'f', sizeof *out, &(fm_npy_shape){0});
    return member && memcpy(out, member->items, sizeof *out);
}

bool fm_fetch_count(fm_scope *scope, fm_archive archive, const char *name, size_t most, size_t *out)
{
    FM_SCRATCH(scratch, scope);
    size_t *value;
    if (!fetch_integers(scratch, archive, name, FM_ANY, &(fm_npy_shape){0}, &value))
        return false;
    *out = *value;
    return *out <= most || fm_damaged(scope, archive, name);
}

bool fm_fetch_text(fm_scope *scope, fm_archive archive, const char *name, const char **out)
{
    const char **texts;
    if (!fetch_strings(scope, archive, name, &(fm_npy_shape){0}, &texts))
        return false;
    *out = texts[0];
    return true;
}
