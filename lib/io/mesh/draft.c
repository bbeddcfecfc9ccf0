#include "io/mesh/draft.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/vector3.h"
#include "io/number.h"

bool fm_indices_push(fm_scope *scope, fm_indices *list, size_t index)
{
    if (!FM_GROW(scope, list->item, list->capacity, list->count + 1))
        return false;
    list->item[list->count++] = index;
    return true;
}

fm_draft_array *fm_draft_list(fm_scope *scope, fm_draft *draft, const char *name,
                              fm_purpose purpose)
{
    if (!name || !FM_GROW(scope, draft->array, draft->array_capacity, draft->arrays + 1))
        return NULL;
    draft->array[draft->arrays] = (fm_draft_array){.name = name, .purpose = purpose};
    return &draft->array[draft->arrays++];
}

bool fm_draft_wants(const fm_draft *draft, const fm_draft_array *array)
{
    if (!draft->wanted)
        return draft->wants_values && array->purpose == FM_MEASURED;
    char number[FM_NUMBER_SIZE];
    (void)snprintf(number, sizeof number, "%td", array - draft->array + 1);
    return strcmp(draft->wanted, array->name) == 0 || strcmp(draft->wanted, number) == 0;
}

bool fm_take_column(fm_scope *scope, fm_cursor *in, fm_storage storage, fm_draft_array *array)
{
    fm_matrix *values = &array->values;
    if (fm_bytes_left(in) < values->rows)
        return fm_cut_off(scope, in);
    if (!FM_GROW(scope, values->v, array->capacity, values->rows * (values->cols + 1)))
        return false;
    *values = fm_view(values->v, values->rows, values->cols + 1);
    return fm_take(scope, in, storage, fm_col(*values, values->cols - 1), values->rows);
}

bool fm_draft_vertex(fm_scope *scope, const fm_cursor *in, fm_draft *draft, const double xyz[3])
{
    if (isnan(xyz[0]) || isnan(xyz[1]) || isnan(xyz[2]))
        return fm_fail_at(scope, in, "a vertex's coordinate is not a number");
    if (!FM_GROW(scope, draft->xyz, draft->capacity, 3 * (draft->vertices + 1)))
        return false;
    memcpy(draft->xyz + 3 * draft->vertices++, xyz, 3 * sizeof *xyz);
    return true;
}

bool fm_take_vertices(fm_scope *scope, fm_cursor *in, fm_storage storage, size_t count,
                      fm_draft *draft)
{
    for (double xyz[3]; count; count--)
        if (!fm_take(scope, in, storage, xyz, 3) || !fm_draft_vertex(scope, in, draft, xyz))
            return false;
    return true;
}

bool fm_push_corner(fm_scope *scope, const fm_cursor *in, double index, size_t vertices,
                    fm_indices *list)
{
    if (!(index >= 0 && index < (double)vertices && index == floor(index)))
        return fm_fail_at(scope, in, "a face has vertex %.15g, but there are %zu, from 0", index,
                          vertices);
    return fm_indices_push(scope, list, (size_t)index);
}

bool fm_take_corners(fm_scope *scope, fm_cursor *in, fm_storage storage, size_t count,
                     size_t vertices, fm_indices *list)
{
    for (double index; count; count--)
        if (!fm_take(scope, in, storage, &index, 1) ||
            !fm_push_corner(scope, in, index, vertices, list))
            return false;
    return true;
}

static size_t polygon_start(const fm_draft *draft, size_t polygon)
{
    return polygon ? draft->ends.item[polygon - 1] : 0;
}

bool fm_draft_close(fm_scope *scope, const fm_cursor *in, fm_draft *draft)
{
    const size_t count = draft->corners.count - polygon_start(draft, draft->ends.count);
    if (count < 3 || count > FM_MAX_CORNERS)
        return fm_fail_at(scope, in, "a face needs 3 to %d corners, and this has %zu",
                          FM_MAX_CORNERS, count);
    return fm_indices_push(scope, &draft->ends, draft->corners.count);
}

bool fm_take_polygon(fm_scope *scope, fm_cursor *in, fm_storage storage, size_t count,
                     fm_draft *draft)
{
    return fm_take_corners(scope, in, storage, count, draft->declared, &draft->corners) &&
           fm_draft_close(scope, in, draft);
}

/* What is left of a polygon that is being cut up. */
typedef struct {
    fm_matrix vertices;
    fm_vector3 normal;
    size_t count, corner[FM_MAX_CORNERS];
} outline;

/* Positive if a, b and c turn the same way as the outline. */
static double turn(const outline *shape, size_t a, size_t b, size_t c)
{
    const size_t triangle[3] = {a, b, c};
    return fm_dot3(shape->normal, fm_area_vector(shape->vertices, triangle));
}

/* An ear is a convex corner whose triangle holds no other corner. */
static bool is_ear(const outline *shape, size_t tip)
{
    const size_t a = shape->corner[tip - 1], b = shape->corner[tip], c = shape->corner[tip + 1];
    if (turn(shape, a, b, c) <= 0)
        return false;
    for (const size_t *p = shape->corner; p < shape->corner + shape->count; p++)
        if (*p != a && *p != b && *p != c && turn(shape, c, a, *p) >= 0 &&
            turn(shape, a, b, *p) >= 0 && turn(shape, b, c, *p) >= 0)
            return false;
    return true;
}

/* Clips ears (Meisters, "Polygons have ears"), which cuts a convex polygon into a fan from its
 * first corner.  A simple polygon has two that do not overlap, so one lies between the first
 * corner and the last; what is left of any other becomes a fan. */
static void cut_polygon(const size_t *corner, size_t count, fm_mesh *mesh)
{
    outline shape; /* too large to clear for every face */
    shape.vertices = mesh->vertices;
    shape.normal = (fm_vector3){0, 0, 0};
    shape.count = count;
    memcpy(shape.corner, corner, count * sizeof *corner);
    for (size_t i = 2; i < count; i++) {
        const size_t triangle[3] = {corner[0], corner[i - 1], corner[i]};
        shape.normal = fm_step3(shape.normal, 1, fm_area_vector(mesh->vertices, triangle));
    }
    for (bool simple = true; shape.count >= 3; shape.count--) {
        size_t tip = 1;
        while (simple && !is_ear(&shape, tip))
            simple = ++tip < shape.count - 1;
        size_t *ear = shape.corner + (simple ? tip : 1);
        memcpy(mesh->corner + 3 * mesh->faces++, ear - 1, 3 * sizeof *ear);
        memmove(ear, ear + 1, (size_t)(shape.corner + shape.count - ear - 1) * sizeof *ear);
    }
}

bool fm_draft_finish(fm_scope *scope, const fm_draft *draft, fm_mesh *out)
{
    const size_t triangles = draft->corners.count - 2 * draft->ends.count;
    *out = (fm_mesh){.corner = FM_NEW2(scope, size_t, 3, triangles)};
    if (!out->corner || !fm_clone(scope, fm_view(draft->xyz, 3, draft->vertices), &out->vertices))
        return false;
    for (size_t p = 0; p < draft->ends.count; p++) {
        const size_t first = polygon_start(draft, p);
        cut_polygon(draft->corners.item + first, draft->ends.item[p] - first, out);
    }
    return true;
}
