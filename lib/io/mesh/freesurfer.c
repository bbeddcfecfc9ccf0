/* FreeSurfer's surfaces (lh.pial) and its values in "curv" form (lh.thickness).  Both are
 * big-endian, and begin with three magic bytes. */
#include "io/mesh/format.h"

enum { MAGIC_SIZE = 3 };

static bool recognise_surface(fm_cursor head)
{
    return fm_cursor_begins(&head, "\xff\xff\xfe");
}

/* A line that names the maker and a blank one, two counts, the vertices and the triangles. */
static bool read_surface(fm_scope *scope, fm_cursor *in, fm_draft *draft)
{
    size_t faces;
    fm_skip_line(in);
    if (fm_cursor_begins(in, "\n") || fm_cursor_begins(in, "\r"))
        fm_skip_line(in);
    in->encoding = FM_BIG_ENDIAN;
    if (!fm_take_count(scope, in, FM_INT32, &draft->declared) ||
        !fm_take_count(scope, in, FM_INT32, &faces) ||
        !fm_take_vertices(scope, in, FM_FLOAT32, draft->declared, draft))
        return false;
    for (; faces; faces--)
        if (!fm_take_polygon(scope, in, FM_INT32, 3, draft))
            return false;
    return true;
}

const fm_mesh_format fm_freesurfer_format = {.recognise = recognise_surface, .read = read_surface};

static bool recognise_curv(fm_cursor head)
{
    return fm_cursor_begins(&head, "\xff\xff\xff");
}

static bool refuse_curv(fm_scope *scope, fm_cursor *in, fm_draft *draft)
{
    (void)draft;
    return fm_fail(scope,
                   "%s: holds FreeSurfer's values for each vertex, not a surface; "
                   "give the surface, such as lh.white",
                   in->name);
}

/* The counts of vertices, of faces and of values for each vertex; then the values. */
static bool read_curv(fm_scope *scope, fm_cursor *in, fm_matrix *out)
{
    size_t vertices, each;
    in->at += MAGIC_SIZE;
    in->encoding = FM_BIG_ENDIAN;
    if (!fm_take_count(scope, in, FM_INT32, &vertices) || !fm_skip(scope, in, FM_INT32, 1) ||
        !fm_take_count(scope, in, FM_INT32, &each))
        return false;
    if (each != 1)
        return fm_fail_at(scope, in, "a curv file has one value for each vertex, not %zu", each);
    if (fm_bytes_left(in) / FM_FLOAT32.width < vertices)
        return fm_cut_off(scope, in);
    return fm_zeros(scope, 1, vertices, out) && fm_take(scope, in, FM_FLOAT32, out->v, vertices);
}

const fm_mesh_format fm_curv_format = {
    .recognise = recognise_curv, .read = refuse_curv, .read_values = read_curv};
