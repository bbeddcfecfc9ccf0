/* Any table: columns against a column, with a colour for each group and a panel for each facet. */
#include "plot/chart/series.h"

enum { MOST_DOTTED = 30, MOST_KEYS = 24 };

static bool check_columns(fm_scope *scope, const fm_plot_request *request, const fm_table *table)
{
    const char *const names[] = {request->x, request->group, request->facet};
    size_t column;
    for (size_t j = 0; j < FM_COUNT(names) + request->y.count; j++) {
        const char *name = j < FM_COUNT(names) ? names[j] : request->y.name[j - FM_COUNT(names)];
        if (name && !fm_table_column(scope, table, name, &column))
            return false;
    }
    return true;
}

/* x, and then each y with its bounds. */
static bool read_cells(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                       fm_cells *cells)
{
    const size_t count = 1 + 3 * request->y.count;
    const char **names = FM_NEW(scope, const char *, count);
    if (!names)
        return false;
    names[0] = request->x;
    for (size_t j = 0; j < request->y.count; j++) {
        const char *name = names[1 + 3 * j] = request->y.name[j];
        if (!(names[2 + 3 * j] = fm_format(scope, "%s_lower", name)) ||
            !(names[3 + 3 * j] = fm_format(scope, "%s_upper", name)))
            return false;
    }
    return fm_read_columns(scope, table, (const char *[]){request->facet, request->group}, 2, names,
                           count, cells);
}

/* A word speaks for itself, but a number needs its column's name. */
static const char *described(fm_scope *scope, const fm_table *table, const char *column,
                             const char *cell)
{
    double value;
    return column && fm_table_number(table, cell, &value)
               ? fm_format(scope, "%s = %s", column, *cell ? cell : "NA")
               : cell;
}

/* Several y columns get a colour each, or a panel each if the groups have the colours. */
static bool read_set(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                     fm_series_set *set)
{
    FM_SCRATCH(scratch, scope);
    fm_cells cells;
    if (!read_cells(scratch, request, table, &cells))
        return false;
    const bool panel_each = request->group && request->y.count > 1;
    for (size_t j = 0; j < request->y.count; j++)
        for (size_t i = 0; i < cells.rows; i++) {
            FM_SCRATCH(names, scope);
            const double x = FM_AT(cells.numbers, 0, i), *y = &FM_AT(cells.numbers, 1 + 3 * j, i);
            const char *panel = described(names, table, request->facet, cells.text[2 * i]);
            const char *group = described(names, table, request->group, cells.text[2 * i + 1]);
            if (panel && panel_each)
                panel = fm_series_title(names, request->y.name[j], panel);
            if (!panel || !group ||
                !fm_series_add(scope, set, panel, request->group ? group : request->y.name[j],
                               (fm_datum){x, y[0], y[1], y[2], NAN}))
                return false;
        }
    return fm_series_group(scope, set);
}

/* No line suits points that share an x, or many that zigzag as noise does. */
static bool is_scatter(const fm_series_set *set)
{
    for (const fm_family *family = set->family; family < set->family + set->families; family++)
        for (const fm_plot_series *s = family->series; s < family->series + family->count; s++) {
            size_t turns = 0;
            for (size_t i = 1; i < s->count; i++) {
                if (s->x[i] == s->x[i - 1])
                    return true;
                turns += i > 1 && (s->y[i] > s->y[i - 1]) != (s->y[i - 1] > s->y[i - 2]);
            }
            if (s->count > MOST_DOTTED && 2 * turns > s->count)
                return true;
        }
    return false;
}

static bool add_series(fm_scope *scope, const fm_series_set *set, const fm_plot_series *s,
                       bool scatter, fm_plot_panel *panel, fm_figure *figure)
{
    const size_t groups = set->tasks.count;
    const fm_colour colour = fm_series_colour(s->task_number, groups);
    if (groups > 1 && groups <= MOST_KEYS &&
        !fm_add_key(scope, figure, (fm_key){s->task, scatter ? FM_DOTS : FM_LINE, colour, false}))
        return false;
    if (scatter)
        return fm_add_scatter(scope, panel, s, groups > 1 ? colour : 0);
    const fm_mark dots = {FM_DOTS, s->count, s->x, s->y, .colour = colour, .size = 1.9};
    return fm_add_curve(scope, panel, s, colour) &&
           (s->count > MOST_DOTTED || groups > MOST_KEYS || fm_add_mark(scope, panel, dots));
}

static bool draw(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                 fm_figure *figure)
{
    fm_series_set set = {0};
    if (!check_columns(scope, request, table) || !read_set(scope, request, table, &set))
        return false;
    const bool scatter = is_scatter(&set);
    for (size_t i = 0; i < set.families; i++) {
        const fm_family *family = &set.family[i];
        fm_plot_panel *panel = fm_add_panel(scope, figure, family->term, request->x,
                                            request->y.count == 1 ? *request->y.name : NULL);
        if (!panel)
            return false;
        panel->x.log = request->log[0];
        panel->y.log = request->log[1];
        for (size_t j = 0; j < family->count; j++)
            if (!add_series(scope, &set, &family->series[j], scatter, panel, figure))
                return false;
    }
    return true;
}

const fm_chart fm_column_chart = {"columns", NULL, draw, .maps = false};
