/* fmtr-test's tables: a p-value for each term, or one term's map. */
#include <float.h>

#include "plot/chart/series.h"

#define LEVEL 0.05

static bool knows_terms(const fm_table *table)
{
    return FM_HAS_COLUMNS(table, "term", "statistic", "p");
}

/* The p-values on a log axis, with a stripe up to the level. */
static bool draw_terms(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                       fm_figure *figure)
{
    (void)request;
    fm_cells cells;
    if (!fm_read_columns(scope, table, (const char *[]){"term"}, 1, (const char *[]){"p"}, 1,
                         &cells))
        return false;
    if (!cells.rows)
        return true;
    const fm_series series = {.count = cells.rows, .y = cells.numbers.v};
    double *edge = FM_NEW(scope, double, 2);
    fm_plot_panel *panel = fm_add_panel(scope, figure, NULL, "p-value", NULL);
    if (!edge || !panel)
        return false;
    double least = LEVEL / 10;
    for (size_t i = 0; i < cells.rows; i++)
        least = series.y[i] > 0 ? fmin(least, series.y[i]) : least;
    edge[0] = least / 1.5;
    edge[1] = LEVEL;
    panel->x.log = true;
    panel->x.limits = (fm_extent){edge[0], 1.2};
    static const double throughout[] = {0, 0};
    return fm_add_mark(
               scope, panel,
               (fm_mark){FM_STRIPES, 2, edge, .margin = throughout, .colour = FM_HIGHLIGHT}) &&
           fm_add_key(scope, figure, (fm_key){"p ≤ 0.05", FM_STRIPES, FM_HIGHLIGHT, false}) &&
           fm_add_dots(scope, panel, &series, cells.text, "term");
}

static bool knows_map(const fm_table *table)
{
    return FM_HAS_COLUMNS(table, "position", "statistic", "p");
}

static bool draw_map(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                     fm_figure *figure)
{
    fm_series_set set = {table->name, "statistic", "output", .vectors = false};
    fm_cells cells;
    if (!fm_read_columns(scope, table, (const char *[]){"task"}, 1,
                         (const char *[]){"position", "statistic", "p"}, 3, &cells))
        return false;
    size_t marked = 0;
    for (size_t i = 0; i < cells.rows; i++) {
        const double *v = fm_col(cells.numbers, i);
        marked += v[2] <= LEVEL;
        if (!fm_series_add(scope, &set, request->term ? request->term : "", cells.text[i],
                           (fm_datum){v[0], v[1], NAN, NAN, log(LEVEL / (v[2] + DBL_MIN))}))
            return false;
    }
    set.significant =
        fm_format(scope, "corrected p ≤ %g: %zu of %zu points", LEVEL, marked, cells.rows);
    if (!set.significant || !fm_series_group(scope, &set))
        return false;
    if (set.families && fm_extent_with(FM_NO_EXTENT, set.family->series->y, cells.rows).low >= 0)
        set.family->nature = FM_MAGNITUDE;
    return fm_show_set(scope, request, &set, figure);
}

const fm_chart fm_term_test_chart = {"tests of whole terms", knows_terms, draw_terms,
                                     .maps = false};
const fm_chart fm_test_map_chart = {"tests", knows_map, draw_map, .maps = true, .terms = true};
