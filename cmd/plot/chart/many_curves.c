/* Too many curves to label, in two panels whose size does not grow with their number: the curves
 * or their quantiles, and a heat map in which like curves lie together. */
#include <string.h>

#include "base/sort.h"
#include "plot/chart/series.h"

enum { MOST_LINES = 60, MOST_ROWS = 300, POWER_STEPS = 20 };

static bool on_one_grid(const fm_family *family)
{
    const fm_plot_series *first = family->series;
    for (const fm_plot_series *s = first; s < first + family->count; s++)
        if (s->count != first->count || memcmp(s->x, first->x, s->count * sizeof *s->x) != 0)
            return false;
    return !isnan(*first->x);
}

static const double shares[] = {0, 0.05, 0.25, 0.5, 0.75, 0.95, 1};
enum { MEDIAN = 3 };

/* A column for each of the shares, with a row for each position. */
static bool pointwise_quantiles(fm_scope *scope, fm_matrix curves, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix levels;
    if (!fm_zeros(scratch, FM_COUNT(shares), curves.rows, &levels))
        return false;
    for (size_t i = 0; i < curves.rows; i++)
        if (!fm_quantiles(scratch, fm_rows(curves, i, 1), shares, levels.rows, fm_col(levels, i)))
            return false;
    return fm_transposed(scope, levels, out);
}

static bool add_fan(fm_scope *scope, const double *x, fm_matrix levels, fm_plot_panel *panel,
                    fm_figure *figure)
{
    static const char *const names[] = {"range", "middle 90%", "middle 50%"};
    for (size_t q = 0; q < MEDIAN; q++) {
        const fm_colour colour = fm_blend(FM_WHITE, FM_BLUE, 0.13 + 0.2 * (double)q);
        const fm_mark band = {FM_BAND,
                              levels.rows,
                              x,
                              NULL,
                              fm_col(levels, q),
                              fm_col(levels, levels.cols - 1 - q),
                              .colour = colour};
        if (!fm_add_mark(scope, panel, band) ||
            !fm_add_key(scope, figure, (fm_key){names[q], FM_BAND, colour, false}))
            return false;
    }
    return true;
}

static bool add_lines(fm_scope *scope, const fm_family *family, fm_plot_panel *panel)
{
    for (const fm_plot_series *s = family->series; s < family->series + family->count; s++)
        if (!fm_add_mark(scope, panel,
                         (fm_mark){FM_LINE, s->count, s->x, s->y, .colour = fm_faded(FM_BLUE, 0.45),
                                   .size = 0.6}))
            return false;
    return true;
}

/* By the score on the first principal component about the median, found by the power method. */
static size_t *order_by_shape(fm_scope *scope, fm_matrix curves, const double *median)
{
    FM_SCRATCH(scratch, scope);
    double *score = FM_NEW(scratch, double, curves.cols);
    fm_matrix offsets, shape;
    if (!score || !fm_clone(scratch, curves, &offsets) ||
        !fm_zeros(scratch, curves.rows, 1, &shape))
        return NULL;
    for (size_t i = 0; i < curves.rows; i++) {
        shape.v[i] = (double)(curves.rows + i);
        for (size_t j = 0; j < curves.cols; j++) {
            const double offset = FM_AT(curves, i, j) - median[i];
            FM_AT(offsets, i, j) = isnan(offset) ? 0 : offset;
        }
    }
    for (int step = 0; step < POWER_STEPS; step++) {
        const double length = sqrt(fm_inner(shape, shape));
        if (!(length > 0 && isfinite(length)))
            break;
        for (size_t j = 0; j < curves.cols; j++)
            score[j] = fm_dot(curves.rows, shape.v, fm_col(offsets, j)) / length;
        fm_fill(shape, 0);
        for (size_t j = 0; j < curves.cols; j++)
            fm_axpy(curves.rows, score[j], fm_col(offsets, j), shape.v);
    }
    return fm_order_numbers(scope, score, curves.cols);
}

/* Beyond MOST_ROWS, the rows are curves at evenly spaced ranks. */
static bool add_heat_map(fm_scope *scope, const fm_family *family, const size_t *order,
                         fm_plot_panel *panel)
{
    const size_t points = family->series->count, rows = fm_min(family->count, MOST_ROWS);
    const bool named = rows <= FM_MOST_NAMES;
    const double step = (double)(family->count - 1) / (double)(rows - 1);
    const char **names = FM_NEW(scope, const char *, rows);
    fm_matrix cells;
    fm_spacing spacing;
    if (!names || !fm_zeros(scope, points * rows, 3, &cells) ||
        !fm_spacing_of(scope, family->series->x, points, &spacing))
        return false;
    for (size_t row = 0; row < rows; row++) {
        const fm_plot_series *s = &family->series[order[lrint(step * (double)row)]];
        names[row] = s->task;
        for (size_t i = 0; i < points; i++) {
            FM_AT(cells, row * points + i, 0) = s->x[i];
            FM_AT(cells, row * points + i, 1) = step * (double)row + !named;
            FM_AT(cells, row * points + i, 2) = s->y[i];
        }
    }
    panel->x.tight = panel->y.tight = true;
    panel->x.limits = fm_extent_with(FM_NO_EXTENT, family->series->x, points);
    panel->y.names = named ? names : NULL;
    panel->y.name_count = rows;
    panel->ramp =
        fm_ramp_for(family->nature, fm_extent_with(FM_NO_EXTENT, fm_col(cells, 2), cells.rows));
    return fm_add_mark(scope, panel,
                       (fm_mark){FM_CELLS, cells.rows, fm_col(cells, 0), fm_col(cells, 1),
                                 .value = fm_col(cells, 2),
                                 .reach = {spacing.widest_gap / 2, step / 2}});
}

bool fm_show_many_curves(fm_scope *scope, const fm_series_set *set, const fm_family *family,
                         fm_figure *figure)
{
    const char *title = fm_format(scope, "%s%s%zu %ss", family->term, *family->term ? ", " : "",
                                  family->count, set->member);
    fm_plot_panel *panel =
        title ? fm_add_panel(scope, figure, title, "position", set->quantity) : NULL;
    if (!panel)
        return false;
    panel->x.tight = true;
    panel->y.zero = family->nature != FM_LEVEL;
    if (!on_one_grid(family))
        return add_lines(scope, family, panel);

    const fm_plot_series *first = family->series;
    const fm_matrix curves = fm_view(first->y, first->count, family->count);
    fm_matrix levels;
    if (!pointwise_quantiles(scope, curves, &levels) ||
        !(curves.cols <= MOST_LINES ? add_lines(scope, family, panel)
                                    : add_fan(scope, first->x, levels, panel, figure)))
        return false;
    const fm_plot_series median = {
        .count = curves.rows, .x = first->x, .y = fm_col(levels, MEDIAN)};
    const char *rows = fm_format(scope, "%ss, sorted by shape", set->member);
    const size_t *order = order_by_shape(scope, curves, median.y);
    if (!rows || !order || !fm_add_curve(scope, panel, &median, FM_INK) ||
        !fm_add_key(scope, figure, (fm_key){"median", FM_LINE, FM_INK, false}) ||
        !(panel = fm_add_panel(scope, figure, title, "position", rows)))
        return false;
    panel->z.label = set->quantity;
    figure->columns = 2;
    if (family->count > MOST_ROWS)
        fm_note(scope, "%s: the heat map shows %d of %zu %ss, at evenly spaced ranks", family->term,
                MOST_ROWS, family->count, set->member);
    return add_heat_map(scope, family, order, panel);
}
