/* Mesh formats that are known but not read, each with the reason and the cure. */
#include "io/mesh/format.h"

#include "io/number.h"

enum { STL_TITLE = 80, STL_HEADER = 84, STL_FACE = 50, CIVET_NUMBERS = 6 };

/* Binary STL has no magic.  Its faces are 12 floats, of which the first three are a unit normal or
 * zero, and their count is far below 2^24 times a byte of text. */
static bool is_stl(fm_cursor head)
{
    if (fm_cursor_begins(&head, "solid") && fm_cursor_has(&head, "facet normal"))
        return true;
    if (fm_bytes_left(&head) < STL_HEADER + STL_FACE)
        return false;
    const double faces = fm_decode(head.at + STL_TITLE, FM_INT32, FM_LITTLE_ENDIAN);
    if (faces < 1 || faces >= 1 << 27)
        return false;
    size_t seen = 0;
    for (head.at += STL_HEADER; fm_bytes_left(&head) >= STL_FACE; head.at += STL_FACE, seen++) {
        double square = 0;
        for (size_t i = 0; i < 3; i++) {
            const double part = fm_decode(head.at + 4 * i, FM_FLOAT32, FM_LITTLE_ENDIAN);
            square += part * part;
        }
        if (square != 0 && !(square > 0.99 && square < 1.01))
            return false;
    }
    return (double)seen <= faces;
}

/* The MNI polygon file begins with P, five numbers about its look, and the count of vertices. */
static bool is_civet(fm_cursor head)
{
    if (!fm_cursor_begins(&head, "P "))
        return false;
    fm_next_word(&head);
    for (size_t i = 0; i < CIVET_NUMBERS; i++) {
        const fm_word word = fm_next_word(&head);
        double number;
        if (!fm_scan_number(word.text, head.at, '.', &number))
            return false;
    }
    return true;
}

static const char *objection(fm_cursor head)
{
    if (is_civet(head))
        return "is a CIVET (MNI) .obj, which is not Wavefront's; convert it to GIFTI or PLY";
    if (fm_cursor_begins(&head, "<") && fm_cursor_has(&head, "<VTKFile"))
        return "is VTK's XML form; save it as legacy .vtk, or as PLY";
    if (fm_cursor_begins(&head, "\xff\xff\xfd") || fm_cursor_begins(&head, "#!ascii version of"))
        return "is one of FreeSurfer's older surface forms; rewrite it with mris_convert";
    if (is_stl(head))
        return "STL lists separate triangles, and has no vertex order for data to follow; "
               "give the mesh as PLY or OBJ";
    return NULL;
}

static bool recognise(fm_cursor head)
{
    return objection(head) != NULL;
}

static bool refuse(fm_scope *scope, fm_cursor *in, fm_draft *draft)
{
    (void)draft;
    fm_cursor head = *in;
    head.end = head.begin + fm_min((size_t)(head.end - head.begin), FM_HEAD_SIZE);
    return fm_fail(scope, "%s: %s", in->name, objection(head));
}

const fm_mesh_format fm_foreign_format = {.recognise = recognise, .read = refuse};
