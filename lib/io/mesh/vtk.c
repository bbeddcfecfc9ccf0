/* Legacy VTK up to version 5.1, as text or big-endian binary: POLYDATA, and an UNSTRUCTURED_GRID
 * of surface cells.  The attributes, which follow the geometry, are read only for their values. */
#include "io/mesh/vtk.h"
#include "io/mesh/format.h"

/* VTK's numbers for the types of cell.  Those below TRIANGLE are points and lines. */
enum { LINE = 3, TRIANGLE = 5, STRIP, POLYGON, PIXEL, QUAD };

/* Cell c has the corners from offsets.item[c] up to offsets.item[c + 1]. */
typedef struct {
    size_t count;
    fm_indices offsets, corners;
} cell_list;

static bool recognise(fm_cursor head)
{
    return fm_cursor_begins(&head, "# vtk DataFile");
}

static bool read_points(fm_scope *scope, fm_cursor *in, fm_draft *draft)
{
    fm_storage storage;
    return fm_vtk_expect(scope, in, "POINTS") &&
           fm_take_header_count(scope, in, &draft->declared) &&
           fm_vtk_begin_array(scope, in, &storage) &&
           fm_take_vertices(scope, in, storage, draft->declared, draft);
}

/* From version 5: an array of offsets, then one of corners. */
static bool read_offset_cells(fm_scope *scope, fm_cursor *in, size_t offsets, size_t corners,
                              size_t vertices, cell_list *out)
{
    fm_storage storage;
    if (!fm_vtk_begin_array(scope, in, &storage))
        return false;
    for (size_t i = 0, last = 0, offset; i < offsets; i++, last = offset) {
        if (!fm_take_count(scope, in, storage, &offset))
            return false;
        if (offset < last || offset > corners)
            return fm_fail_at(scope, in, "offset %zu should lie from %zu to %zu", offset, last,
                              corners);
        if (!fm_indices_push(scope, &out->offsets, offset))
            return false;
        out->count = i;
    }
    fm_vtk_skip_metadata(in, 1);
    return fm_vtk_expect(scope, in, "CONNECTIVITY") && fm_vtk_begin_array(scope, in, &storage) &&
           fm_take_corners(scope, in, storage, corners, vertices, &out->corners);
}

/* Before version 5: each cell's size, then its corners. */
static bool read_sized_cells(fm_scope *scope, fm_cursor *in, size_t cells, size_t vertices,
                             cell_list *out)
{
    fm_skip_line(in);
    out->count = cells;
    for (size_t corners; fm_indices_push(scope, &out->offsets, out->corners.count); cells--) {
        if (!cells)
            return true;
        if (!fm_take_count(scope, in, FM_INT32, &corners) ||
            !fm_take_corners(scope, in, FM_INT32, corners, vertices, &out->corners))
            break;
    }
    return false;
}

static bool read_cells(fm_scope *scope, fm_cursor *in, size_t vertices, cell_list *out)
{
    size_t count, size;
    *out = (cell_list){0};
    if (!fm_take_header_count(scope, in, &count) || !fm_take_header_count(scope, in, &size))
        return false;
    return fm_vtk_accept(in, "OFFSETS") ? read_offset_cells(scope, in, count, size, vertices, out)
                                        : read_sized_cells(scope, in, count, vertices, out);
}

static bool add_polygon(fm_scope *scope, const fm_cursor *in, const size_t *corner, size_t count,
                        fm_draft *draft)
{
    for (size_t i = 0; i < count; i++)
        if (!fm_indices_push(scope, &draft->corners, corner[i]))
            return false;
    return fm_draft_close(scope, in, draft);
}

static bool add_cell(fm_scope *scope, const fm_cursor *in, const cell_list *cells, size_t cell,
                     size_t type, fm_draft *draft)
{
    const size_t first = cells->offsets.item[cell], count = cells->offsets.item[cell + 1] - first;
    if (type < TRIANGLE || !count)
        return true;
    if (type > QUAD)
        return fm_fail_at(scope, in,
                          "cells of type %zu are not flat polygons; save the surface alone "
                          "(in ParaView, Extract Surface)",
                          type);
    const size_t *corner = cells->corners.item + first;
    if (type != STRIP && type != PIXEL)
        return add_polygon(scope, in, corner, count, draft);
    /* A pixel is a strip of two.  Every other triangle of a strip runs backward. */
    for (size_t i = 0; i + 2 < count; i++) {
        const size_t triangle[3] = {corner[i + i % 2], corner[i + 1 - i % 2], corner[i + 2]};
        if (!add_polygon(scope, in, triangle, 3, draft))
            return false;
    }
    return true;
}

static bool read_grid(fm_scope *scope, fm_cursor *in, fm_draft *draft)
{
    cell_list cells;
    size_t types;
    if (!fm_vtk_expect(scope, in, "CELLS") || !read_cells(scope, in, draft->declared, &cells))
        return false;
    fm_vtk_skip_metadata(in, 1);
    if (!fm_vtk_expect(scope, in, "CELL_TYPES") || !fm_take_header_count(scope, in, &types))
        return false;
    if (types != cells.count)
        return fm_fail_at(scope, in, "there are %zu types for %zu cells", types, cells.count);
    fm_skip_line(in);
    for (size_t c = 0, type; c < cells.count; c++)
        if (!fm_take_count(scope, in, FM_INT32, &type) ||
            !add_cell(scope, in, &cells, c, type, draft))
            return false;
    fm_vtk_skip_metadata(in, 1);
    return true;
}

/* POLYDATA has a section for each type of cell.  This is 0 if none comes next. */
static size_t accept_section(fm_cursor *in)
{
    if (fm_vtk_accept(in, "POLYGONS"))
        return POLYGON;
    if (fm_vtk_accept(in, "TRIANGLE_STRIPS"))
        return STRIP;
    return fm_vtk_accept(in, "VERTICES") || fm_vtk_accept(in, "LINES") ? LINE : 0;
}

static bool read_polydata(fm_scope *scope, fm_cursor *in, fm_draft *draft)
{
    for (size_t type; (type = accept_section(in)); fm_vtk_skip_metadata(in, 1)) {
        cell_list cells;
        if (!read_cells(scope, in, draft->declared, &cells))
            return false;
        for (size_t c = 0; c < cells.count; c++)
            if (!add_cell(scope, in, &cells, c, type, draft))
                return false;
    }
    return true;
}

static bool read_mesh(fm_scope *scope, fm_cursor *in, fm_draft *draft)
{
    fm_skip_line(in); /* the version */
    fm_skip_line(in); /* the title */
    const bool binary = fm_vtk_accept(in, "BINARY");
    if ((!binary && !fm_vtk_expect(scope, in, "ASCII")) || !fm_vtk_expect(scope, in, "DATASET"))
        return false;
    const bool grid = fm_vtk_accept(in, "UNSTRUCTURED_GRID");
    if (!grid && !fm_vtk_accept(in, "POLYDATA"))
        return fm_fail_at(scope, in, "only POLYDATA and UNSTRUCTURED_GRID are read");
    in->encoding = binary ? FM_BIG_ENDIAN : FM_WORDS;

    if ((fm_vtk_accept(in, "FIELD") && !fm_vtk_skip_field(scope, in)) ||
        !read_points(scope, in, draft))
        return false;
    fm_vtk_skip_metadata(in, 3);
    if (!(grid ? read_grid : read_polydata)(scope, in, draft))
        return false;
    fm_cursor ahead = *in;
    if (fm_seek_word(&ahead) && !fm_word_among(fm_next_word(&ahead), "POINT_DATA CELL_DATA FIELD"))
        return fm_fail_at(scope, &ahead, "the file holds more than its counts say");
    return !draft->wants_values || fm_vtk_read_attributes(scope, in, draft);
}

const fm_mesh_format fm_vtk_format = {.recognise = recognise, .read = read_mesh};
