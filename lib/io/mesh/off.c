/* Geomview's OFF: the counts, then a line for each vertex and each face.  Normals, colours and
 * texture coordinates follow on the same lines, and are passed over. */
#include "io/mesh/format.h"

#include <string.h>

/* Moves past [ST][C][N]OFF, which some writers join to the first count. */
static bool take_keyword(fm_cursor *in)
{
    static const char *const prefixes[] = {"ST", "C", "N", "C"};
    fm_seek_word(in);
    for (size_t i = 0; i < FM_COUNT(prefixes); i++)
        if (fm_cursor_begins(in, prefixes[i]))
            in->at += strlen(prefixes[i]);
    if (!fm_cursor_begins(in, "OFF"))
        return false;
    in->at += strlen("OFF");
    return true;
}

static bool recognise(fm_cursor head)
{
    return take_keyword(&head) && fm_seek_word(&head) &&
           ((*head.at >= '0' && *head.at <= '9') || fm_cursor_begins(&head, "BINARY"));
}

static bool next_record(fm_scope *scope, fm_cursor *in)
{
    fm_skip_line(in);
    return fm_seek_word(in) || fm_cut_off(scope, in);
}

static bool read_mesh(fm_scope *scope, fm_cursor *in, fm_draft *draft)
{
    take_keyword(in);
    fm_seek_word(in);
    if (fm_cursor_begins(in, "BINARY"))
        return fm_fail_at(scope, in, "binary OFF is not read; save it as text, or as PLY");
    size_t faces;
    if (!fm_take_header_count(scope, in, &draft->declared) ||
        !fm_take_header_count(scope, in, &faces))
        return false;

    for (size_t v = 0; v < draft->declared; v++)
        if (!next_record(scope, in) || !fm_take_vertices(scope, in, FM_AS_TEXT, 1, draft))
            return false;
    for (size_t f = 0, corners; f < faces; f++)
        if (!next_record(scope, in) || !fm_take_count(scope, in, FM_AS_TEXT, &corners) ||
            !fm_take_polygon(scope, in, FM_AS_TEXT, corners, draft))
            return false;
    fm_skip_line(in);
    return !fm_seek_word(in) ||
           fm_fail_at(scope, in, "the file goes on after its %zu vertices and %zu faces",
                      draft->declared, faces);
}

const fm_mesh_format fm_off_format = {.recognise = recognise, .read = read_mesh};
