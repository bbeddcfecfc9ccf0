/* The arrays of a legacy VTK file. */
#include "io/mesh/vtk.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

enum { LONGEST_NAME = 1024 };

static fm_word next_keyword(fm_cursor *in)
{
    fm_seek_word(in);
    return fm_next_word(in);
}

bool fm_vtk_accept(fm_cursor *in, const char *keyword)
{
    fm_cursor ahead = *in;
    const bool found = fm_word_is(next_keyword(&ahead), keyword);
    if (found)
        *in = ahead;
    return found;
}

bool fm_vtk_expect(fm_scope *scope, fm_cursor *in, const char *keyword)
{
    return fm_word_is(next_keyword(in), keyword) ||
           (fm_bytes_left(in) ? fm_fail_at(scope, in, "%s should come here", keyword)
                              : fm_cut_off(scope, in));
}

bool fm_vtk_begin_array(fm_scope *scope, fm_cursor *in, fm_storage *storage)
{
    const bool known = fm_storage_named(scope, in, fm_next_word(in), storage);
    fm_skip_line(in);
    return known;
}

/* A blank line ends the block, but a component without a name has one too. */
void fm_vtk_skip_metadata(fm_cursor *in, size_t components)
{
    if (!fm_vtk_accept(in, "METADATA"))
        return;
    fm_skip_line(in);
    for (fm_word key; (key = fm_next_word(in)).size;) {
        const size_t lines = 1 + (fm_word_is(key, "COMPONENT_NAMES") ? components : 0);
        for (size_t i = 0; i < lines && fm_bytes_left(in); i++)
            fm_skip_line(in);
    }
}

/* A name may hold #, which elsewhere begins a comment. */
static fm_word next_name(fm_cursor *in)
{
    for (; in->at < in->end && isspace((unsigned char)*in->at); in->at++)
        in->line += *in->at == '\n';
    fm_word name = {in->at, 0};
    for (; in->at < in->end && !isspace((unsigned char)*in->at); in->at++)
        name.size += name.size < LONGEST_NAME;
    return name;
}

/* A copy of the name, with each %XX decoded. */
static const char *decode_name(fm_scope *scope, fm_word name)
{
    char *plain = fm_format(scope, "%.*s", name.size, name.text), *to = plain;
    for (const char *from = plain; from && (*to = *from++); to++)
        if (*to == '%' && isxdigit((unsigned char)from[0]) && isxdigit((unsigned char)from[1])) {
            *to = (char)strtol((const char[]){from[0], from[1], '\0'}, NULL, 16);
            from += 2;
        }
    return plain;
}

/* In binary, a string's length takes 8, 4, 2 or 1 bytes, as its top two bits say. */
static bool skip_string(fm_scope *scope, fm_cursor *in)
{
    if (!fm_bytes_left(in))
        return fm_cut_off(scope, in);
    if (!fm_is_binary(in)) {
        fm_skip_line(in);
        return true;
    }
    const unsigned char *byte = (const unsigned char *)in->at;
    const size_t width = 8U >> (byte[0] >> 6);
    if (!fm_skip(scope, in, FM_BYTE, width))
        return false;
    size_t length = byte[0] & 0x3fU;
    for (size_t i = 1; i < width; i++)
        length = length << 8 | byte[i];
    return fm_skip(scope, in, FM_BYTE, length);
}

typedef struct {
    fm_word name, type;
    size_t components, tuples;
    fm_purpose purpose;
    bool on_faces;
} heading;

/* Binary bits are packed, the highest first. */
static bool read_bits(fm_scope *scope, fm_cursor *in, heading h, fm_draft_array *array)
{
    const unsigned char *byte = (const unsigned char *)in->at;
    const size_t count = h.components * h.tuples;
    if (!fm_skip(scope, in, FM_BYTE, (count + 7) / 8) ||
        (array && !fm_zeros(scope, h.components, h.tuples, &array->values)))
        return false;
    for (size_t i = 0; array && i < count; i++)
        array->values.v[i] = byte[i / 8] >> (7 - i % 8) & 1;
    return true;
}

/* Fills `array`, or with NULL passes over the values. */
static bool read_values(fm_scope *scope, fm_cursor *in, heading h, fm_draft_array *array)
{
    fm_storage storage = FM_AS_TEXT;
    const bool bits = fm_word_is(h.type, "bit");
    if (fm_word_among(h.type, "string utf8_string")) {
        for (size_t i = 0; i < h.components * h.tuples; i++)
            if (!skip_string(scope, in))
                return false;
        return true;
    }
    if (bits && fm_is_binary(in))
        return read_bits(scope, in, h, array);
    if (!bits && !fm_storage_named(scope, in, h.type, &storage))
        return false;
    if (!array || !h.components)
        return fm_skip(scope, in, storage, h.components * h.tuples);
    array->values.rows = h.components;
    for (size_t t = 0; t < h.tuples; t++)
        if (!fm_take_column(scope, in, storage, array))
            return false;
    return true;
}

/* From the end of the heading.  The array is listed in the draft, if there is one. */
static bool read_array(fm_scope *scope, fm_cursor *in, heading h, fm_draft *draft)
{
    fm_draft_array *array = NULL;
    if (fm_word_among(h.type, "string utf8_string") ||
        fm_word_among(h.name, "normals tcoords rgb rgba colors vtkOriginalPointIds "
                              "vtkOriginalCellIds vtkValidPointMask vtkGhostType"))
        h.purpose = FM_DECORATION;
    if (draft && !(array = fm_draft_list(scope, draft, decode_name(scope, h.name), h.purpose)))
        return false;
    const bool wanted = array && fm_draft_wants(draft, array);
    if (wanted && h.on_faces)
        return fm_fail_at(scope, in, "\"%s\" is on the faces, not the vertices", array->name);
    fm_skip_line(in);
    if (!read_values(scope, in, h, wanted ? array : NULL))
        return false;
    fm_vtk_skip_metadata(in, h.components);
    return true;
}

static bool read_field(fm_scope *scope, fm_cursor *in, heading h, fm_draft *draft)
{
    size_t arrays;
    next_name(in);
    if (!fm_take_header_count(scope, in, &arrays))
        return false;
    for (; arrays; arrays--) {
        h.name = next_name(in);
        if (fm_word_is(h.name, "NULL_ARRAY"))
            continue;
        if (!fm_take_header_count(scope, in, &h.components) ||
            !fm_take_header_count(scope, in, &h.tuples))
            return false;
        h.type = fm_next_word(in);
        if (!read_array(scope, in, h, draft))
            return false;
    }
    return true;
}

bool fm_vtk_skip_field(fm_scope *scope, fm_cursor *in)
{
    return read_field(scope, in, (heading){0}, NULL);
}

/* VTK saves any scalars of bytes as colours: bytes in binary, and their 255ths in text. */
static bool read_colours(fm_scope *scope, fm_cursor *in, heading h, fm_draft *draft)
{
    h.type = (fm_word){"uint8", sizeof "uint8" - 1};
    if (!fm_take_header_count(scope, in, &h.components))
        return false;
    if (h.components > 1)
        h.purpose = FM_DECORATION;
    if (!read_array(scope, in, h, draft))
        return false;
    const fm_matrix values = draft->array[draft->arrays - 1].values;
    for (size_t i = 0; !fm_is_binary(in) && i < values.rows * values.cols; i++)
        values.v[i] = round(UINT8_MAX * values.v[i]);
    return true;
}

/* `h` has its section's tuples and purpose. */
static bool read_attribute(fm_scope *scope, fm_cursor *in, fm_word key, heading h, fm_draft *draft)
{
    static const struct {
        const char *keyword;
        size_t components;
        bool decoration;
    } kinds[] = {
        {"SCALARS", 1, false},   {"VECTORS", 3, false},     {"TENSORS", 9, false},
        {"TENSORS6", 6, false},  {"NORMALS", 3, true},      {"TEXTURE_COORDINATES", 0, true},
        {"GLOBAL_IDS", 1, true}, {"PEDIGREE_IDS", 1, true}, {"EDGE_FLAGS", 1, true}};
    h.name = next_name(in);
    if (fm_word_is(key, "COLOR_SCALARS"))
        return read_colours(scope, in, h, draft);
    if (fm_word_is(key, "LOOKUP_TABLE")) {
        if (!fm_take_header_count(scope, in, &h.tuples))
            return false;
        fm_skip_line(in);
        return fm_skip(scope, in, FM_BYTE, 4 * h.tuples);
    }
    size_t k = 0;
    while (k < FM_COUNT(kinds) && !fm_word_is(key, kinds[k].keyword))
        k++;
    if (k == FM_COUNT(kinds))
        return fm_fail_at(scope, in, "\"%.*s\" is not a VTK attribute", key.size, key.text);
    h.purpose = kinds[k].decoration ? FM_DECORATION : h.purpose;
    if (!(h.components = kinds[k].components) && !fm_take_header_count(scope, in, &h.components))
        return false;
    h.type = fm_next_word(in);
    if (fm_word_is(key, "SCALARS")) {
        if (fm_numbers_on_line(*in) && !fm_take_header_count(scope, in, &h.components))
            return false;
        fm_vtk_accept(in, "LOOKUP_TABLE");
    }
    return read_array(scope, in, h, draft);
}

bool fm_vtk_read_attributes(fm_scope *scope, fm_cursor *in, fm_draft *draft)
{
    heading section = {.purpose = FM_DECORATION}; /* a FIELD of the whole data set may come first */
    for (fm_word key; (key = next_keyword(in)).size;) {
        bool good;
        if (fm_word_among(key, "POINT_DATA CELL_DATA")) {
            section.on_faces = fm_word_is(key, "CELL_DATA");
            section.purpose = section.on_faces ? FM_INCIDENTAL : FM_MEASURED;
            good = fm_take_header_count(scope, in, &section.tuples);
        } else if (fm_word_is(key, "FIELD")) {
            good = read_field(scope, in, section, draft);
        } else {
            good = read_attribute(scope, in, key, section, draft);
        }
        if (!good)
            return false;
    }
    return true;
}
