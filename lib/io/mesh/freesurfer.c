/* FreeSurfer's surfaces (lh.pial) and its values in "curv" form (lh.thickness), which are
 * big-endian and begin with three magic bytes; and its text forms of curv, and of labels. */
#include "io/mesh/format.h"

enum { MAGIC_SIZE = 3, TEXT_COLUMNS = 5 /* vertex, x, y, z, value */ };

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

/* The counts of vertices, of faces and of values for each vertex; then the values. */
static bool read_curv(fm_scope *scope, fm_cursor *in, fm_draft *draft)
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
    fm_draft_array *array = fm_draft_list(scope, draft, "", FM_MEASURED);
    return array && fm_zeros(scope, 1, vertices, &array->values) &&
           fm_take(scope, in, FM_FLOAT32, array->values.v, vertices);
}

const fm_mesh_format fm_curv_format = {.recognise = recognise_curv, .read = read_curv};

/* mris_convert -c numbers the vertices with three digits or more. */
static bool recognise_curv_text(fm_cursor head)
{
    if (!fm_cursor_begins(&head, "000 ") || fm_numbers_on_line(head) != TEXT_COLUMNS)
        return false;
    fm_skip_line(&head);
    return fm_cursor_begins(&head, "001 ");
}

static bool read_curv_text(fm_scope *scope, fm_cursor *in, fm_draft *draft)
{
    fm_draft_array *array = fm_draft_list(scope, draft, "value", FM_MEASURED);
    if (!array)
        return false;
    array->values.rows = 1;
    for (size_t vertex; fm_seek_word(in); fm_skip_line(in)) {
        if (!fm_take_count(scope, in, FM_AS_TEXT, &vertex))
            return false;
        if (vertex != draft->vertices)
            return fm_fail_at(scope, in, "vertex %zu should come here", draft->vertices);
        if (!fm_take_vertices(scope, in, FM_AS_TEXT, 1, draft) ||
            !fm_take_column(scope, in, FM_AS_TEXT, array))
            return false;
    }
    return true;
}

const fm_mesh_format fm_curv_text_format = {.recognise = recognise_curv_text,
                                            .read = read_curv_text};

/* A comment, which MNE leaves to the user, the count, and a line for each vertex. */
static bool recognise_label(fm_cursor head)
{
    if (fm_cursor_begins(&head, "#!ascii label"))
        return true;
    if (!fm_cursor_begins(&head, "#"))
        return false;
    fm_skip_line(&head);
    if (fm_numbers_on_line(head) != 1)
        return false;
    fm_skip_line(&head);
    return fm_numbers_on_line(head) == TEXT_COLUMNS;
}

static bool refuse_label(fm_scope *scope, fm_cursor *in, fm_draft *draft)
{
    (void)draft;
    return fm_fail(scope, "%s: is a FreeSurfer label, which is read only as a mask (fmtr-basis -X)",
                   in->name);
}

const fm_mesh_format fm_label_format = {.recognise = recognise_label, .read = refuse_label};

bool fm_label_read(fm_scope *scope, fm_cursor *in, size_t points, fm_matrix *out)
{
    size_t count, vertex;
    fm_skip_line(in);
    if (!fm_take_header_count(scope, in, &count) || !fm_zeros(scope, 1, points, out))
        return false;
    for (fm_skip_line(in); count; count--, fm_skip_line(in)) {
        if (fm_seek_word(in) && fm_cursor_begins(in, "-1"))
            return fm_fail_at(scope, in, "the label is of a volume, and has no vertex numbers");
        if (!fm_take_count(scope, in, FM_AS_TEXT, &vertex) ||
            !fm_skip(scope, in, FM_AS_TEXT, TEXT_COLUMNS - 1))
            return false;
        if (vertex >= points)
            return fm_fail_at(scope, in,
                              "the label has vertex %zu, but there are %zu, from 0; it belongs to "
                              "another surface",
                              vertex, points);
        out->v[vertex] = 1;
    }
    return !fm_seek_word(in) || fm_fail_at(scope, in, "the label holds more than its count says");
}
