/* fmtr-predict's table for a function response: labels, then the columns NAME_POSITION and perhaps
 * NAME_lower_POSITION and NAME_upper_POSITION, for each output NAME. */
#include <string.h>

#include "plot/chart/series.h"

enum { MOST_MAPPED_ROWS = 12 };

/* The columns of one output at one position. */
typedef struct {
    const char *output;
    double position;
    size_t value, lower, upper;
} point;

/* The length of the name before _POSITION, or 0. */
static size_t split(const fm_table *table, const char *name, double *position)
{
    const char *end = strrchr(name, '_');
    return end && fm_table_number(table, end + 1, position) && !isnan(*position)
               ? (size_t)(end - name)
               : 0;
}

static size_t count_labels(const fm_table *table)
{
    double position;
    size_t labels = table->columns;
    while (labels && split(table, table->header[labels - 1], &position))
        labels--;
    return labels;
}

static bool knows(const fm_table *table)
{
    return table->columns - count_labels(table) >= 2;
}

/* Where the value with that suffix after its output's name is, or FM_NONE. */
static bool find_bound(fm_scope *scope, const fm_labels *names, const char *name, size_t length,
                       const char *suffix, size_t *out)
{
    FM_SCRATCH(scratch, scope);
    const char *bound = fm_format(scratch, "%.*s%s%s", (int)length, name, suffix, name + length);
    *out = bound ? fm_labels_find(names, bound) : FM_NONE;
    return bound != NULL;
}

static bool find_points(fm_scope *scope, const fm_table *table, size_t labels, point *points,
                        size_t *count)
{
    fm_labels names = {0};
    if (!fm_labels_add_all(scope, &names, table->header + labels, table->columns - labels))
        return false;
    for (size_t j = 0; j < names.count; j++) {
        point *p = &points[*count];
        const size_t length = split(table, names.name[j], &p->position);
        p->value = j;
        if (!(p->output = fm_format(scope, "%.*s", (int)length, names.name[j])) ||
            !find_bound(scope, &names, names.name[j], length, "_lower", &p->lower) ||
            !find_bound(scope, &names, names.name[j], length, "_upper", &p->upper))
            return false;
        *count += !fm_stem_length(p->output, "_lower") && !fm_stem_length(p->output, "_upper");
    }
    return true;
}

/* Keeps the output that is asked for; on a map that is the outward one, if there is one. */
static size_t keep_outputs(const fm_plot_request *request, point *points, size_t count)
{
    size_t kept = 0;
    for (size_t j = 0; j < count; j++)
        if (request->term ? strcmp(points[j].output, request->term) == 0
                          : request->domain && fm_stem_length(points[j].output, "_outward"))
            points[kept++] = points[j];
    return kept || request->term ? kept : count;
}

static bool read_rows(fm_scope *scope, const fm_table *table, size_t labels, fm_cells *cells)
{
    size_t *column = FM_NEW(scope, size_t, table->columns);
    if (!column)
        return false;
    for (size_t j = 0; j < table->columns; j++)
        column[j] = j;
    const fm_selection all = {column, column + labels, labels, table->columns - labels, NULL};
    return fm_table_read(scope, table, &all, cells);
}

/* A panel is a row's map, or holds the curves of an output. */
static bool read_set(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                     fm_series_set *set)
{
    FM_SCRATCH(scratch, scope);
    const size_t labels = count_labels(table);
    point *points = FM_NEW(scratch, point, table->columns);
    size_t count = 0;
    fm_cells cells;
    if (!points || !find_points(scratch, table, labels, points, &count) ||
        !read_rows(scratch, table, labels, &cells))
        return false;
    if (!(count = keep_outputs(request, points, count)) && request->term)
        return fm_fail(scope, "%s: no output \"%s\"", table->name, request->term);
    if (request->domain && cells.rows > MOST_MAPPED_ROWS) {
        fm_note(scope, "%s: showing the first %d of %zu rows", table->name, MOST_MAPPED_ROWS,
                cells.rows);
        cells.rows = MOST_MAPPED_ROWS;
    }
    const char *const *rows = fm_row_names(scratch, &cells, labels);
    for (size_t i = 0; rows && i < cells.rows; i++)
        for (const point *p = points; p < points + count; p++) {
            const double *v = fm_col(cells.numbers, i);
            const bool bounded = p->lower != FM_NONE && p->upper != FM_NONE;
            const fm_datum datum = {p->position, v[p->value], bounded ? v[p->lower] : NAN,
                                    bounded ? v[p->upper] : NAN, NAN};
            if (!fm_series_add(scope, set, request->domain ? rows[i] : p->output,
                               request->domain ? p->output : rows[i], datum))
                return false;
        }
    return rows && fm_series_group(scope, set);
}

static bool draw(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                 fm_figure *figure)
{
    fm_series_set set = {table->name, "prediction", request->domain ? "output" : "row",
                         .alike = true, .vectors = true};
    if (!read_set(scope, request, table, &set))
        return false;
    for (size_t i = 0; i < set.families; i++)
        set.family[i].nature = FM_LEVEL;
    return fm_show_set(scope, request, &set, figure);
}

const fm_chart fm_wide_prediction_chart = {"predictions", knows, draw, .maps = true, .terms = true};
