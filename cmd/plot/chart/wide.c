/* A wide table of curves, raw or from fmtr-predict: labels, and either bare positions, or the
 * columns NAME_POSITION and perhaps NAME_lower_POSITION and NAME_upper_POSITION for each output
 * NAME. */
#include <ctype.h>
#include <string.h>

#include "io/position.h"
#include "plot/chart/series.h"

enum { MOST_MAPPED_ROWS = 12, MOST_LINES = 500 };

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

/* The columns that are points of curves, and the others. */
typedef struct {
    size_t *column; /* the labels, and then the points */
    size_t labels;
    double *position; /* of each point, if they are bare; else NULL */
} columns;

static bool same_output(const fm_table *table, size_t a, size_t b)
{
    double position;
    const size_t length = b < table->columns ? split(table, table->header[a], &position) : 0;
    return length && split(table, table->header[b], &position) == length &&
           strncmp(table->header[a], table->header[b], length) == 0;
}

/* A column NAME_POSITION is a point if its neighbour has the same name. */
static bool find_columns(fm_scope *scope, const fm_table *table, columns *out)
{
    bool *is_point = FM_NEW(scope, bool, table->columns), named = false;
    fm_positions bare = {0};
    *out = (columns){.column = FM_NEW(scope, size_t, table->columns)};
    if (!is_point || !out->column)
        return false;
    for (size_t j = 0; j < table->columns; j++)
        named |= is_point[j] = same_output(table, j, j + 1) || same_output(table, j, j - 1);
    if (!named && !fm_positions_find(scope, table, table->header, table->columns, NULL, &bare))
        return false;
    for (size_t k = 0; k < bare.count; k++)
        is_point[bare.index[k]] = true;
    for (size_t j = 0; j < table->columns; j++)
        if (!is_point[j])
            out->column[out->labels++] = j;
    for (size_t j = 0, k = 0; j < table->columns; j++)
        if (is_point[j]) {
            out->column[out->labels + k] = named ? j : bare.index[k];
            k++;
        }
    out->position = bare.position;
    return true;
}

static bool knows(const fm_table *table)
{
    size_t bare = 0;
    for (size_t j = 0; j < table->columns; j++) {
        const char *name = table->header[j] + (*table->header[j] == 'X');
        if (same_output(table, j, j + 1))
            return true;
        bare += isdigit((unsigned char)name[*name == '-' || *name == '.']) != 0;
    }
    return bare >= 3;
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

static bool find_points(fm_scope *scope, const fm_table *table, const columns *found, point *points,
                        size_t *count)
{
    fm_labels names = {0};
    for (size_t k = 0; k < table->columns - found->labels; k++)
        if (found->position)
            points[(*count)++] = (point){"", found->position[k], k, FM_NONE, FM_NONE};
        else if (!fm_labels_add(scope, &names, table->header[found->column[found->labels + k]],
                                NULL))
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

/* Rows go by the table's first column if that tells them apart, and otherwise by the labels in
 * which they differ, as in "age = 60, female". */
static const char *const *name_rows(fm_scope *scope, const fm_table *table, const columns *found,
                                    const fm_cells *cells)
{
    const size_t labels = found->labels;
    fm_labels ids = {0};
    for (size_t i = 0; labels && *found->column == 0 && i < cells->rows; i++)
        if (!fm_labels_add(scope, &ids, cells->text[i * labels], NULL))
            return NULL;
    if (ids.count == cells->rows)
        return fm_row_names(scope, cells, 1);
    const char **name = FM_NEW(scope, const char *, cells->rows);
    for (size_t i = 0; name && i < cells->rows; i++)
        name[i] = "";
    for (size_t j = 0; name && j < labels; j++) {
        bool differs = cells->rows == 1 && found->column[j] != fm_level_column(table);
        for (size_t i = 0; i < cells->rows; i++)
            differs |= strcmp(cells->text[i * labels + j], cells->text[j]) != 0;
        for (size_t i = 0; differs && i < cells->rows; i++) {
            const char *text = cells->text[i * labels + j];
            const bool number = fm_table_number(table, text, &(double){0});
            if (!(name[i] = fm_format(scope, "%.200s%s%s%s%s", name[i], *name[i] ? ", " : "",
                                      number ? table->header[found->column[j]] : "",
                                      number ? " = " : "", text)))
                return NULL;
        }
    }
    return name ? fm_row_names(scope, &(fm_cells){cells->rows, 1, .text = name}, 1) : NULL;
}

/* A panel for each output, with a faint line for each row in the colour of its group. */
static bool show_groups(fm_scope *scope, const fm_series_set *set, const fm_cells *cells,
                        size_t label, fm_figure *figure)
{
    const size_t step = (cells->rows + MOST_LINES - 1) / MOST_LINES;
    fm_labels groups = {0};
    for (size_t i = 0; i < cells->rows; i++)
        if (!fm_labels_add(scope, &groups, cells->text[i * cells->texts + label], NULL))
            return false;
    if (groups.count > FM_HUES)
        return fm_misuse(scope, "-g: %zu groups are too many to colour; the most is %d",
                         groups.count, FM_HUES);
    if (step > 1)
        fm_note(scope, "showing one row in %zu", step);
    for (const fm_family *family = set->family; family < set->family + set->families; family++) {
        fm_plot_panel *panel = fm_add_panel(scope, figure, family->term, "position", set->quantity);
        for (size_t i = 0; panel && i < family->count; i += step) {
            const fm_plot_series *s = &family->series[i];
            const char *group = cells->text[i * cells->texts + label];
            const fm_colour colour = fm_series_colour(fm_labels_find(&groups, group), groups.count);
            panel->x.tight = true;
            if (!fm_add_mark(scope, panel,
                             (fm_mark){FM_LINE, s->count, s->x, s->y,
                                       .colour = fm_faded(colour, 0.45), .size = 0.6}) ||
                !fm_add_key(scope, figure, (fm_key){group, FM_LINE, colour, false}))
                return false;
        }
        if (!panel)
            return false;
    }
    return true;
}

/* A panel is a row's map, or holds the curves of an output. */
static bool read_set(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                     const columns *found, fm_cells cells, fm_series_set *set)
{
    FM_SCRATCH(scratch, scope);
    point *points = FM_NEW(scratch, point, table->columns);
    size_t count = 0;
    if (!points || !find_points(scratch, table, found, points, &count))
        return false;
    if (!(count = keep_outputs(request, points, count)) && request->term)
        return fm_fail(scope, "%s: no output \"%s\"", table->name, request->term);
    if (request->domain && cells.rows > MOST_MAPPED_ROWS) {
        fm_note(scope, "%s: showing the first %d of %zu rows", table->name, MOST_MAPPED_ROWS,
                cells.rows);
        cells.rows = MOST_MAPPED_ROWS;
    }
    const char *const *rows = name_rows(scratch, table, found, &cells);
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
    columns found;
    fm_cells cells;
    if (!find_columns(scope, table, &found) ||
        !fm_table_read(scope, table,
                       &(fm_selection){found.column, found.column + found.labels, found.labels,
                                       table->columns - found.labels, NULL},
                       &cells))
        return false;
    fm_series_set set = {table->name, "value", request->domain ? "output" : "row", .alike = true,
                         .vectors = true};
    size_t group = FM_NONE;
    for (size_t j = 0; cells.rows && j < found.labels; j++) {
        double level;
        if (request->group && found.column[j] == fm_table_find(table, request->group))
            group = j;
        if (found.column[j] == fm_level_column(table) &&
            fm_table_number(table, cells.text[j], &level) &&
            !(set.bounds = fm_bounds_at(scope, table, level)))
            return false;
    }
    if (!read_set(scope, request, table, &found, cells, &set))
        return false;
    if (request->group)
        return group != FM_NONE
                   ? show_groups(scope, &set, &cells, group, figure)
                   : fm_fail(scope, "%s: no column \"%s\"", table->name, request->group);
    for (size_t i = 0; i < set.families; i++)
        set.family[i].nature = FM_LEVEL;
    return fm_show_set(scope, request, &set, figure);
}

const fm_chart fm_wide_prediction_chart = {"curves", knows, draw, .maps = true, .terms = true};
