/* Turk's PLY: a header that lists elements and their properties, then each element's records, as
 * text or as binary of either byte order. */
#include "io/mesh/format.h"

typedef enum { X, Y, Z, CORNERS, VALUES, UNUSED } role;

typedef struct {
    fm_word name;
    role use;
    size_t array; /* the draft's, for VALUES */
    bool is_list;
    fm_storage length, item;
} property;

typedef struct {
    fm_word name;
    size_t records;
    property *property;
    size_t properties, capacity;
    unsigned roles; /* a bit for each that a property has */
} element;

typedef struct {
    fm_encoding encoding;
    element *element;
    size_t elements, capacity;
} header;

static bool recognise(fm_cursor head)
{
    return fm_seek_word(&head) && fm_word_is(fm_next_word(&head), "ply") &&
           !fm_next_word(&head).size;
}

static bool read_format(fm_scope *scope, fm_cursor *in, header *out)
{
    const fm_word name = fm_next_word(in);
    if (fm_word_is(name, "binary_little_endian"))
        out->encoding = FM_LITTLE_ENDIAN;
    else if (fm_word_is(name, "binary_big_endian"))
        out->encoding = FM_BIG_ENDIAN;
    else if (!fm_word_is(name, "ascii"))
        return fm_fail_at(scope, in, "\"%.*s\" is not a PLY format", name.size, name.text);
    return true;
}

static bool read_element(fm_scope *scope, fm_cursor *in, header *out)
{
    element next = {.name = fm_next_word(in)};
    if (!fm_take_header_count(scope, in, &next.records) ||
        !FM_GROW(scope, out->element, out->capacity, out->elements + 1))
        return false;
    if (fm_word_is(next.name, "tristrips"))
        return fm_fail_at(scope, in, "triangle strips are not read; save the mesh with faces");
    out->element[out->elements++] = next;
    return true;
}

static role role_of(const element *owner, fm_word name, bool is_list)
{
    if (fm_word_is(owner->name, "vertex") && !is_list)
        for (role axis = X; axis <= Z; axis++)
            if (fm_word_is(name, (const char *[]){"x", "y", "z"}[axis]))
                return axis;
    const bool corners = fm_word_is(name, "vertex_indices") || fm_word_is(name, "vertex_index");
    return fm_word_is(owner->name, "face") && is_list && corners ? CORNERS : UNUSED;
}

static bool read_property(fm_scope *scope, fm_cursor *in, element *owner)
{
    fm_word type = fm_next_word(in);
    property next = {.is_list = fm_word_is(type, "list")};
    if (next.is_list) {
        if (!fm_storage_named(scope, in, fm_next_word(in), &next.length))
            return false;
        type = fm_next_word(in);
    }
    if (!fm_storage_named(scope, in, type, &next.item) ||
        !FM_GROW(scope, owner->property, owner->capacity, owner->properties + 1))
        return false;
    next.name = fm_next_word(in);
    next.use = role_of(owner, next.name, next.is_list);
    owner->roles |= 1U << next.use;
    owner->property[owner->properties++] = next;
    return true;
}

/* Stops on the line of end_header.  Comments, which some writers do not mark, are passed over. */
static bool read_header(fm_scope *scope, fm_cursor *in, header *out)
{
    for (bool good = true; good; fm_skip_line(in)) {
        if (!fm_seek_word(in))
            return fm_cut_off(scope, in);
        const fm_word key = fm_next_word(in);
        if (fm_word_is(key, "end_header"))
            return true;
        if (fm_word_is(key, "format"))
            good = read_format(scope, in, out);
        else if (fm_word_is(key, "element"))
            good = read_element(scope, in, out);
        else if (fm_word_is(key, "property") && out->elements)
            good = read_property(scope, in, &out->element[out->elements - 1]);
    }
    return false;
}

static bool has(const element *kind, role use)
{
    return kind->roles & 1U << use;
}

static bool check_element(fm_scope *scope, const fm_cursor *in, const element *kind)
{
    if (fm_word_is(kind->name, "vertex") && !(has(kind, X) && has(kind, Y) && has(kind, Z)))
        return fm_fail_at(scope, in, "the vertices need the properties x, y and z");
    if (fm_word_is(kind->name, "face") && kind->records && !has(kind, CORNERS))
        return fm_fail_at(scope, in, "the faces need the list vertex_indices");
    return true;
}

static fm_purpose purpose_of(fm_word name)
{
    if (fm_word_among(name, "nx ny nz normal_x normal_y normal_z red green blue alpha r g b "
                            "diffuse_red diffuse_green diffuse_blue u v s t texture_u texture_v "
                            "flags"))
        return FM_DECORATION;
    return fm_word_among(name, "quality confidence intensity radius curvature value")
               ? FM_INCIDENTAL /* what scanners, MeshLab, PCL and Poisson reconstruction add */
               : FM_MEASURED;
}

/* Each further property of the vertices is an array. */
static bool list_arrays(fm_scope *scope, const element *vertex, fm_draft *draft)
{
    for (property *p = vertex->property; p < vertex->property + vertex->properties; p++) {
        if (p->use != UNUSED || p->is_list)
            continue;
        fm_draft_array *array =
            fm_draft_list(scope, draft, fm_format(scope, "%.*s", p->name.size, p->name.text),
                          purpose_of(p->name));
        if (!array)
            return false;
        if (fm_draft_wants(draft, array)) {
            array->values.rows = 1;
            p->use = VALUES;
            p->array = draft->arrays - 1;
        }
    }
    return true;
}

static bool read_values(fm_scope *scope, fm_cursor *in, const property *p, double xyz[3],
                        fm_draft *draft)
{
    size_t count = 1;
    if (p->is_list && !fm_take_count(scope, in, p->length, &count))
        return false;
    if (p->use == CORNERS)
        return fm_take_polygon(scope, in, p->item, count, draft);
    if (p->use == VALUES)
        return fm_take_column(scope, in, p->item, &draft->array[p->array]);
    return p->use == UNUSED ? fm_skip(scope, in, p->item, count)
                            : fm_take(scope, in, p->item, &xyz[p->use], 1);
}

/* Text goes by line, for real files have more on a line than their headers say. */
static bool read_record(fm_scope *scope, fm_cursor *in, const element *kind, fm_draft *draft)
{
    double xyz[3] = {0};
    if (!fm_is_binary(in))
        fm_seek_word(in);
    for (size_t p = 0; p < kind->properties; p++)
        if (!read_values(scope, in, &kind->property[p], xyz, draft))
            return false;
    if (has(kind, X) && !fm_draft_vertex(scope, in, draft, xyz))
        return false;
    if (!fm_is_binary(in))
        fm_skip_line(in);
    return true;
}

static bool read_mesh(fm_scope *scope, fm_cursor *in, fm_draft *draft)
{
    header plan = {.encoding = FM_LINES};
    if (!read_header(scope, in, &plan))
        return false;
    for (size_t e = 0; e < plan.elements; e++) {
        if (!check_element(scope, in, &plan.element[e]) ||
            (has(&plan.element[e], X) && !list_arrays(scope, &plan.element[e], draft)))
            return false;
        draft->declared += has(&plan.element[e], X) ? plan.element[e].records : 0;
    }

    fm_skip_line(in);
    in->encoding = plan.encoding;
    for (size_t e = 0; e < plan.elements; e++)
        for (size_t r = 0; plan.element[e].properties && r < plan.element[e].records; r++)
            if (!read_record(scope, in, &plan.element[e], draft))
                return false;
    return !fm_seek_word(in) || fm_fail_at(scope, in, "the file holds more than its header says");
}

const fm_mesh_format fm_ply_format = {.recognise = recognise, .read = read_mesh};
