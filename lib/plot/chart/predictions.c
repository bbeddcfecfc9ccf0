/* fmtr-predict's table for scalar responses: labels, then NAME and perhaps NAME_lower, NAME_upper
 * and NAME_observed for each response.  Nothing marks such a table out, so any other is tried as
 * one. */
#include <string.h>

#include "plot/chart/series.h"

enum { LOWER, UPPER, OBSERVED };
static const char *const suffixes[] = {"_lower", "_upper", "_observed"};

typedef struct {
    const fm_table *table;
    fm_cells cells; /* all as text */
    size_t labels;  /* the columns before the first response */
} sheet;

static bool is_numeric(const sheet *s, size_t column)
{
    double value;
    for (size_t i = 0; i < s->cells.rows; i++)
        if (!fm_table_number(s->table, s->cells.text[i * s->cells.texts + column], &value))
            return false;
    return true;
}

static bool is_companion(const char *name)
{
    return fm_stem_length(name, suffixes[LOWER]) || fm_stem_length(name, suffixes[UPPER]) ||
           fm_stem_length(name, suffixes[OBSERVED]);
}

/* The labels end with the last column of words or of ids, or where the bounds' first response is.
 */
static size_t count_labels(const sheet *s)
{
    size_t labels = 0;
    for (size_t j = 0; j < s->table->columns; j++) {
        const char *name = s->table->header[j];
        if (j && fm_stem_length(name, suffixes[LOWER]))
            return fm_max(labels, j - 1);
        if (!*name || strcmp(name, "id") == 0 || strcmp(name, "task") == 0 || !is_numeric(s, j))
            labels = j + 1;
    }
    return labels;
}

/* The column NAME + suffix, or NaN throughout. */
static double *numbers(fm_scope *scope, const sheet *s, const char *name, const char *suffix)
{
    const char *header = fm_format(scope, "%s%s", name, suffix);
    double *values = header ? FM_NEW(scope, double, s->cells.rows) : NULL;
    const size_t j = values ? fm_table_find(s->table, header) : FM_NONE;
    for (size_t i = 0; values && i < s->cells.rows; i++) {
        const char *cell = j == FM_NONE ? "" : s->cells.text[i * s->cells.texts + j];
        if (!fm_table_number(s->table, cell, &values[i])) {
            fm_report(scope, FMTR_BAD_DATA, "%s:%zu: column \"%s\": \"%s\" is not a number",
                      s->table->name, s->cells.line[i], header, cell);
            return NULL;
        }
    }
    return values;
}

static bool show_response(fm_scope *scope, const fm_plot_request *request, const sheet *s,
                          const char *name, const char *const *rows, fm_figure *figure)
{
    fm_series series = {.count = s->cells.rows};
    double *observed;
    if (!(series.y = numbers(scope, s, name, "")) ||
        !(series.lower = numbers(scope, s, name, suffixes[LOWER])) ||
        !(series.upper = numbers(scope, s, name, suffixes[UPPER])) ||
        !(observed = numbers(scope, s, name, suffixes[OBSERVED])))
        return false;
    if (!isnan(fm_extent_with(FM_NO_EXTENT, observed, series.count).low))
        return fm_show_agreement(scope, request, name,
                                 &(fm_series){.count = series.count, .x = series.y, .y = observed},
                                 figure);
    fm_plot_panel *panel = fm_add_panel(scope, figure, name, "prediction", NULL);
    return panel && fm_add_dots(scope, panel, &series, rows, "row");
}

static bool draw(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                 fm_figure *figure)
{
    sheet s = {.table = table};
    if (!fm_read_columns(scope, table, table->header, table->columns, NULL, 0, &s.cells))
        return false;
    s.labels = count_labels(&s);
    if (s.labels == table->columns || table->columns - s.labels > FM_MOST_PANELS)
        return fm_fail(scope,
                       "%s:%zu: not a table of fmtr-coef, -gcv, -predict, -test or -basis -e; "
                       "name the columns to draw with -x and -y",
                       table->name, table->header_line);
    if (!s.labels && table->columns > 1 && !is_companion(table->header[1]))
        fm_note(scope, "%s: taking the columns for predictions; -x and -y draw one against another",
                table->name);
    const char *const *rows = fm_row_names(scope, &s.cells, s.labels);
    for (size_t j = s.labels; rows && s.cells.rows && j < table->columns; j++)
        if (!is_companion(table->header[j]) &&
            !show_response(scope, request, &s, table->header[j], rows, figure))
            return false;
    return rows != NULL;
}

const fm_chart fm_prediction_chart = {"scalars", NULL, draw, .maps = false};
