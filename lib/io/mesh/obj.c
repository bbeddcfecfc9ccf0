/* Wavefront OBJ: `v x y z` and `f a b c...` lines.  Other statements are passed over. */
#include "io/mesh/format.h"

#include <math.h>
#include <string.h>

#include "io/number.h"

static bool recognise(fm_cursor head)
{
    for (; fm_seek_word(&head); fm_skip_line(&head)) {
        const fm_word key = fm_next_word(&head), first = fm_next_word(&head);
        double number;
        if (fm_word_is(key, "v") || fm_word_is(key, "vn") || fm_word_is(key, "vt"))
            return fm_scan_number(first.text, head.at, '.', &number) != NULL;
        if (fm_word_is(key, "mtllib") || fm_word_is(key, "usemtl"))
            return true;
        if (!fm_word_is(key, "o") && !fm_word_is(key, "g") && !fm_word_is(key, "s"))
            break;
    }
    return false;
}

/* Goes word by word, so as to follow a statement that a backslash continues. */
static void end_statement(fm_cursor *in)
{
    while (fm_next_word(in).size)
        continue;
    fm_skip_line(in);
}

static size_t count_vertices(fm_cursor in)
{
    size_t count = 0;
    for (; fm_seek_word(&in); end_statement(&in))
        count += fm_word_is(fm_next_word(&in), "v");
    return count;
}

/* A corner is v, v/vt, v//vn or v/vt/vn.  v counts from 1, or back from the latest vertex. */
static bool add_corner(fm_scope *scope, const fm_cursor *in, fm_word word, fm_draft *draft)
{
    double number;
    const char *end = fm_scan_number(word.text, in->at, '.', &number);
    if (!end || (end < in->at && *end != '/') || number != floor(number))
        return fm_fail_at(scope, in, "\"%.*s\" is not a vertex's number", word.size, word.text);
    const size_t known = number < 0 ? draft->vertices : draft->declared;
    if (number == 0 || fabs(number) > (double)known)
        return fm_fail_at(scope, in, "a face has vertex %.15g, but there are %zu, from 1", number,
                          known);
    return fm_indices_push(scope, &draft->corners,
                           (size_t)(number < 0 ? (double)known + number : number - 1));
}

static bool read_statement(fm_scope *scope, fm_cursor *in, fm_draft *draft)
{
    const fm_word key = fm_next_word(in);
    if (fm_word_is(key, "v"))
        return fm_take_vertices(scope, in, FM_AS_TEXT, 1, draft);
    if (fm_word_is(key, "f")) {
        for (fm_word word; (word = fm_next_word(in)).size;)
            if (!add_corner(scope, in, word, draft))
                return false;
        return fm_draft_close(scope, in, draft);
    }
    /* To pass over a damaged vertex would renumber all that follow it. */
    for (int i = 0; i < key.size; i++)
        if ((key.text[i] < 'a' || key.text[i] > 'z') && key.text[i] != '_' &&
            !fm_word_is(key, "curv2"))
            return fm_fail_at(scope, in, "\"%.*s\" is not an OBJ statement", key.size, key.text);
    return true;
}

/* OBJ has no counts.  The signs of a cut are an open last line, and vertices without faces. */
static bool check_whole(fm_scope *scope, const fm_cursor *in, const fm_draft *draft)
{
    if (in->end[-1] == '\n' || in->end[-1] == '\r')
        return true;
    bool *used = FM_NEW(scope, bool, draft->vertices);
    if (!used)
        return false;
    for (size_t i = 0; i < draft->corners.count; i++)
        used[draft->corners.item[i]] = true;
    return !memchr(used, false, draft->vertices) ||
           fm_fail_at(scope, in,
                      "the file seems cut off: it stops within a line, and some vertices are in "
                      "no face; if it is whole, end it with a newline");
}

static bool read_mesh(fm_scope *scope, fm_cursor *in, fm_draft *draft)
{
    draft->declared = count_vertices(*in);
    for (; fm_seek_word(in); end_statement(in))
        if (!read_statement(scope, in, draft))
            return false;
    return check_whole(scope, in, draft);
}

const fm_mesh_format fm_obj_format = {.recognise = recognise, .read = read_mesh};
