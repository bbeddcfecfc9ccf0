/* fmtr-test's tables: a p-value for each term, a term's map, or its clusters. */
#include <float.h>
#include <stdlib.h>
#include <string.h>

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
    const fm_plot_series series = {.count = cells.rows, .y = cells.numbers.v};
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

/* Whether -T names a function, which is the first of each row's texts. */
static bool picks_function(const fm_plot_request *request, const fm_cells *cells, size_t texts)
{
    bool found = false;
    for (size_t i = 0; request->term && !found && i < cells->rows; i++)
        found = strcmp(request->term, cells->text[i * texts]) == 0;
    return found;
}

/* The term of a row that is to be drawn, or NULL, given its function and its term.  -T picks
 * either, or names the only term. */
static const char *term_to_draw(const fm_plot_request *request, bool by_function,
                                const char *const *text)
{
    const char *own = text[1];
    if (by_function)
        return strcmp(request->term, text[0]) == 0 ? own : NULL;
    if (!request->term || !*own)
        return request->term ? request->term : own;
    return strcmp(request->term, own) == 0 ? own : NULL;
}

static bool show(fm_scope *scope, const fm_plot_request *request, fm_series_set *set, bool signs,
                 fm_figure *figure)
{
    if (!set->significant || !fm_series_group(scope, set))
        return false;
    for (size_t f = 0; !signs && f < set->families; f++)
        set->family[f].nature = FM_MAGNITUDE;
    return fm_show_set(scope, request, set, figure);
}

/* The signed t where the table has it throughout. */
static bool draw_map(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                     fm_figure *figure)
{
    enum { POSITION, STATISTIC, P, T, NUMBERS };
    fm_cells cells;
    if (!fm_read_columns(scope, table, (const char *[]){"task", "term"}, 2,
                         (const char *[]){"position", "statistic", "p", "t"}, NUMBERS, &cells))
        return false;
    bool with_t = true, signs = false;
    for (size_t i = 0; i < cells.rows; i++)
        with_t &= isnan(FM_AT(cells.numbers, T, i)) == isnan(FM_AT(cells.numbers, STATISTIC, i));
    fm_series_set set = {table->name, with_t ? "t" : "statistic", "output", .vectors = false};
    const bool by_function = picks_function(request, &cells, 2);
    size_t marked = 0;
    for (size_t i = 0; i < cells.rows; i++) {
        const double *v = fm_col(cells.numbers, i);
        const char *term = term_to_draw(request, by_function, cells.text + 2 * i);
        const fm_datum datum = {v[POSITION], v[with_t ? T : STATISTIC], NAN, NAN,
                                log(LEVEL / (v[P] + DBL_MIN))};
        marked += term && v[P] <= LEVEL;
        signs |= with_t || datum.y < 0;
        if (term && !fm_series_add(scope, &set, term, cells.text[2 * i], datum))
            return false;
    }
    set.significant =
        fm_format(scope, "%s p ≤ %g: %zu of %zu points",
                  FM_HAS_COLUMNS(table, "tfce") ? "TFCE" : "corrected", LEVEL, marked, set.rows);
    return show(scope, request, &set, signs, figure);
}

static bool knows_clusters(const fm_table *table)
{
    return FM_HAS_COLUMNS(table, "cluster", "size", "peak", "mass", "p");
}

/* Gives `inside` to the points of a list such as "3:7 12"; false if it is not one. */
static bool mark_points(const char *list, fm_datum inside, fm_datum *data, size_t count)
{
    for (char *end; *list; list = end) {
        const size_t first = strtoul(list, &end, 10);
        const size_t last = end > list && *end == ':' ? strtoul(end + 1, &end, 10) : first;
        if (end == list || last >= count)
            return false;
        for (size_t j = first; j <= last; j++)
            data[j] = inside;
    }
    return true;
}

/* Each cluster at the height of its mass, with the sign of its peak.  On an interval it is a step.
 */
static bool draw_clusters(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                          fm_figure *figure)
{
    enum { TASK, TERM, POINTS, TEXTS };
    enum { MASS, P, FROM, TO, T, NUMBERS };
    const size_t points = request->domain ? request->domain->size : 0;
    const fm_datum outside = {0, 0, NAN, NAN, -1};
    fm_series_set set = {table->name, "cluster mass", "output", .vectors = false};
    fm_datum *data = FM_NEW(scope, fm_datum, fm_max(points, 4));
    fm_cells cells;
    size_t marked = 0, drawn = 0;
    if (!data ||
        !fm_read_columns(scope, table, (const char *[]){"task", "term", "points"}, TEXTS,
                         (const char *[]){"mass", "p", "from", "to", "t"}, NUMBERS, &cells))
        return false;
    const bool by_function = picks_function(request, &cells, TEXTS);
    for (size_t i = 0, first = 0; i < cells.rows; i++) {
        const char *const *text = cells.text + i * TEXTS;
        const char *term = term_to_draw(request, by_function, text);
        const double *v = fm_col(cells.numbers, i);
        const bool step = !isnan(v[FROM]);
        const bool last = i + 1 == cells.rows || strcmp(text[TASK], text[TEXTS + TASK]) != 0 ||
                          strcmp(text[TERM], text[TEXTS + TERM]) != 0;
        const fm_datum inside = {0, v[T] < 0 ? -v[MASS] : v[MASS], NAN, NAN,
                                 v[P] <= LEVEL ? 1 : -1};
        const size_t count = step ? 4 : points;
        for (size_t j = 0; (step || i == first) && j < count; j++)
            data[j] = step && (j == 1 || j == 2) ? inside : outside;
        if (!step && !points)
            return fm_misuse(scope, "%s holds clusters of points: give their mesh with -d",
                             table->name);
        if (!step && !mark_points(text[POINTS], inside, data, points))
            return fm_fail(scope, "%s:%zu: these are not numbers of the %zu points of %s",
                           table->name, cells.line[i], points, request->domain->source);
        for (size_t j = 0; term && (step || last) && j < count; j++) {
            data[j].x = step ? v[j < 2 ? FROM : TO] : (double)j;
            if (!fm_series_add(scope, &set, term, text[TASK], data[j]))
                return false;
        }
        first = last ? i + 1 : first;
        marked += term && v[P] <= LEVEL;
        drawn += term != NULL;
    }
    set.significant =
        fm_format(scope, "corrected p ≤ %g: %zu of %zu clusters", LEVEL, marked, drawn);
    return show(scope, request, &set, FM_HAS_COLUMNS(table, "t"), figure);
}

const fm_chart fm_term_test_chart = {"tests of whole terms", knows_terms, draw_terms,
                                     .maps = false};
const fm_chart fm_test_map_chart = {"tests", knows_map, draw_map, .maps = true, .terms = true};
const fm_chart fm_cluster_chart = {"clusters", knows_clusters, draw_clusters, .maps = true,
                                   .terms = true};
