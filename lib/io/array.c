/* The table of array formats, and the choice among them. */
#include "io/array.h"

#include "io/surface.h"

static bool read_npy(fm_scope *scope, void *reader, double *to, size_t count)
{
    return fm_npy_read(scope, reader, to, count);
}

static bool open_npy(fm_scope *scope, fm_source *source, fm_array *out)
{
    fm_npy *npy = FM_NEW(scope, fm_npy, 1);
    if (!npy || !fm_npy_open(scope, source, npy))
        return false;
    *out = (fm_array){.shape = npy->shape, .read = read_npy, .reader = npy};
    if (out->shape.axes == 1) /* one record */
        out->shape = (fm_npy_shape){2, {1, npy->shape.length[0]}};
    return out->shape.axes == 2 || out->shape.axes == 3 ||
           fm_fail(scope,
                   "%s has %zu axes; reshape it to rows by points, or rows by points by outputs",
                   fm_source_name(source), out->shape.axes);
}

typedef struct {
    bool (*recognise)(const fm_source *source);
    bool (*open)(fm_scope *scope, fm_source *source, fm_array *out);
} array_format;

static const array_format formats[] = {
    {fm_is_npy, open_npy},
    {fm_is_mgh, fm_mgh_open},
    {fm_is_mesh, fm_surface_open},
};

static const array_format *format_of(const fm_source *source)
{
    for (size_t f = 0; f < FM_COUNT(formats); f++)
        if (formats[f].recognise(source))
            return &formats[f];
    return NULL;
}

bool fm_is_array(const fm_source *source)
{
    return format_of(source) != NULL;
}

bool fm_array_open(fm_scope *scope, fm_source *source, fm_array *out)
{
    const array_format *format = format_of(source);
    return format ? format->open(scope, source, out)
                  : fm_fail(scope, "%s: is not .npy, MGH or GIFTI", fm_source_name(source));
}
