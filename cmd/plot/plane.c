/* Domains that lie on a plane: a flat mesh, the pixels of an image, or scattered sites. */
#include "plot/scene.h"

#include "base/sort.h"

enum { MOST_DOTS = 3000 };

bool fm_spacing_of(fm_scope *scope, const double *numbers, size_t count, fm_spacing *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t *order = fm_order_numbers(scratch, numbers, count);
    double *gap = FM_NEW(scratch, double, count);
    if (!order || !gap)
        return false;
    const fm_extent span = fm_extent_with(FM_NO_EXTENT, numbers, count);
    size_t gaps = 0;
    for (size_t i = 1; i < count; i++) {
        gap[gaps] = numbers[order[i]] - numbers[order[i - 1]];
        gaps += gap[gaps] > 1e-9 * (span.high - span.low);
    }
    if (!(order = fm_order_numbers(scratch, gap, gaps)))
        return false;
    *out = gaps ? (fm_spacing){gaps + 1, gap[order[gaps / 2]], gap[order[gaps - 1]]}
                : (fm_spacing){1, 1, 1};
    return true;
}

/* Points that fill much of a lattice become tiles, and others dots, unless they are too many. */
static bool choose_point_marks(fm_scope *scope, fm_scene *scene)
{
    fm_mark *mark = &scene->mark;
    const double count = (double)mark->count;
    fm_spacing x, y;
    if (!fm_spacing_of(scope, mark->x, mark->count, &x) ||
        !fm_spacing_of(scope, mark->y, mark->count, &y))
        return false;
    const fm_extent across = fm_extent_with(FM_NO_EXTENT, mark->x, mark->count);
    const fm_extent up = fm_extent_with(FM_NO_EXTENT, mark->y, mark->count);
    const double length = fmax(across.high - across.low, up.high - up.low);
    mark->kind = FM_CELLS;
    if (mark->count >= 16 && x.distinct * y.distinct <= 4 * mark->count) {
        mark->reach[0] = 0.51 * x.median_gap;
        mark->reach[1] = 0.51 * y.median_gap;
    } else if (mark->count > MOST_DOTS) {
        mark->reach[0] = mark->reach[1] = length / sqrt(count);
    } else {
        mark->kind = FM_DOTS;
        mark->size = fm_clamp(32 / sqrt(count), 1.2, 3.2);
        mark->reach[0] = mark->reach[1] = 0.05 * length; /* room for the dots at the edges */
    }
    return true;
}

/* Lists the coordinates that vary, or the first two if fewer do; returns how many vary. */
static size_t varying_axes(fm_matrix coordinates, size_t axes[3])
{
    double length[3] = {0}, longest = 0;
    size_t count = 0;
    for (size_t j = 0; j < coordinates.cols; j++) {
        const fm_extent span =
            fm_extent_with(FM_NO_EXTENT, fm_col(coordinates, j), coordinates.rows);
        length[j] = span.high - span.low;
        longest = fmax(longest, length[j]);
    }
    for (size_t j = 0; j < coordinates.cols; j++)
        if (length[j] > 1e-6 * longest)
            axes[count++] = j;
    if (count < 2)
        axes[0] = 0, axes[1] = 1;
    return count;
}

bool fm_scene_of(fm_scope *scope, const fm_domain *domain, fm_camera camera, fm_scene *out)
{
    static const char *const letters[] = {"x", "y", "z"};
    const fm_mesh *mesh = &domain->mesh;
    if (mesh->vertices.rows < 2 || mesh->vertices.rows > 3)
        return fm_fail(scope,
                       "%s: a map needs a mesh, or points with 2 or 3 coordinates, not %zu; "
                       "-x and -y pick two columns",
                       domain->source, mesh->vertices.rows);
    fm_matrix coordinates;
    size_t axes[3];
    if (!fm_transposed(scope, mesh->vertices, &coordinates))
        return false;
    if (varying_axes(coordinates, axes) == 3)
        return fm_solid_scene(scope, mesh, camera, out);

    const char *const *names = domain->axes ? domain->axes : letters;
    *out = (fm_scene){.mark = {FM_SURFACE, coordinates.rows, fm_col(coordinates, axes[0]),
                               fm_col(coordinates, axes[1]), .mesh = mesh},
                      .x_label = names[axes[0]],
                      .y_label = names[axes[1]],
                      .unit_ratio = 1};
    if (!fm_zeros(scope, 3, 2, &out->screen))
        return false;
    FM_AT(out->screen, axes[0], 0) = FM_AT(out->screen, axes[1], 1) = 1;
    if (domain->on_globe) { /* true to scale at the middle latitude */
        const fm_extent latitude = fm_extent_with(FM_NO_EXTENT, out->mark.y, coordinates.rows);
        out->unit_ratio = 1 / fmax(cos((latitude.low + latitude.high) * M_PI / 360), 0.1);
    }
    return mesh->faces || choose_point_marks(scope, out);
}
