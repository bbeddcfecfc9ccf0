/* Geomview's OFF: the counts, then a line for each vertex and each face.  Normals, colours and
 * texture coordinates follow on the same lines, and are passed over. */
#include "io/mesh/format.h"

#include <string.h>

#include "io/number.h"

/* Moves past [ST][C][N]OFF, if it is there.  Some writers join it to the first count. */
static bool take_keyword(fm_cursor *in)
{
    static const char *const prefixes[] = {"ST", "C", "N", "C"};
    fm_seek_word(in);
    fm_cursor ahead = *in;
    for (size_t i = 0; i < FM_COUNT(prefixes); i++)
        if (fm_cursor_begins(&ahead, prefixes[i]))
            ahead.at += strlen(prefixes[i]);
    if (!fm_cursor_begins(&ahead, "OFF"))
        return false;
    in->at = ahead.at + strlen("OFF");
    return true;
}

/* Without its keyword, OFF begins like a table of points.  Its sign is a face just after as many
 * vertices as the first line counts.  Where that lies beyond the head, the signs are counts in a
 * surface's proportions, and fractions below them.  No table can be misread so, as it has no face.
 */
static bool is_bare(fm_cursor head)
{
    double count[3];
    if (fm_numbers_on_line(head) != FM_COUNT(count))
        return false;
    for (size_t i = 0; i < FM_COUNT(count); i++) {
        const fm_word word = fm_next_word(&head);
        if (!fm_scan_number(word.text, head.at, '.', &count[i]) ||
            memchr(word.text, '.', (size_t)word.size))
            return false;
    }
    const double vertices = count[0], faces = count[1], edges = count[2];
    const bool fractions = fm_cursor_has(&head, ".");
    size_t seen = 0;
    for (fm_skip_line(&head); fm_seek_word(&head); fm_skip_line(&head), seen++) {
        const size_t numbers = fm_numbers_on_line(head);
        if ((double)seen == vertices)
            return numbers > 3 && faces > 0;
        if (numbers != 3 && fm_cursor_has(&head, "\n"))
            return false;
    }
    return head.end - head.begin >= FM_HEAD_SIZE && fractions && vertices >= (double)seen &&
           faces >= vertices / 2 && faces <= 3 * vertices && (edges == 0 || edges > faces);
}

static bool recognise(fm_cursor head)
{
    if (!take_keyword(&head))
        return is_bare(head);
    return fm_seek_word(&head) &&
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
