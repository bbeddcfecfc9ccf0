/* fmtr-predict's table for scalar responses: labels, then NAME and perhaps NAME_lower, NAME_upper
 * and NAME_observed for each response.  Nothing marks such a table out, so any other is tried as
 * one. */
#include <string.h>

#include "domain/sheet.h"
#include "plot/chart/series.h"

enum { LOWER, UPPER, OBSERVED };
static const char *const suffixes[] = {"_lower", "_upper", "_observed"};

static bool is_companion(const char *name)
{
    return fm_stem_length(name, suffixes[LOWER]) || fm_stem_length(name, suffixes[UPPER]) ||
           fm_stem_length(name, suffixes[OBSERVED]);
}

/* Ids and tasks are words or whole numbers, and predictions are neither, unless all are 0.  A last
 * column of numbers is always a response. */
static bool holds_labels(const fm_sheet *sheet, size_t column)
{
    if (!*sheet->header[column] || fm_is_among(sheet->header[column], FM_NAME_HEADERS))
        return true;
    bool whole = true, zero = true;
    for (size_t i = 0; i < sheet->rows; i++) {
        double value;
        if (!fm_table_number(sheet->table, fm_sheet_text(sheet, i, column), &value))
            return true;
        whole &= isnan(value) || value == floor(value);
        zero &= isnan(value) || value == 0;
    }
    return whole && !zero && column + 1 < sheet->columns;
}

/* The labels end with the last column that holds some, or before a response that has a companion.
 * That, or an id with at most a task beside it, makes it `certain` that these are predictions. */
static size_t count_labels(const fm_sheet *sheet, bool *certain)
{
    size_t labels = 0;
    *certain = true;
    for (size_t j = 0; j < sheet->columns; j++) {
        if (j + 1 < sheet->columns && is_companion(sheet->header[j + 1]))
            return labels;
        if (holds_labels(sheet, j))
            labels = j + 1;
    }
    *certain = sheet->columns == 1 || (strcmp(*sheet->header, "id") == 0 && labels <= 2);
    return labels;
}

/* The column NAME + suffix, or NaN throughout. */
static double *numbers(fm_scope *scope, const fm_sheet *sheet, const char *name, const char *suffix)
{
    const char *header = fm_format(scope, "%s%s", name, suffix);
    double *values = header ? FM_NEW(scope, double, sheet->rows) : NULL;
    if (!values)
        return NULL;
    const size_t column = fm_table_find(sheet->table, header);
    fm_fill(fm_view(values, sheet->rows, 1), NAN);
    for (size_t i = 0; column != FM_NONE && i < sheet->rows; i++)
        if (!fm_sheet_number(scope, sheet, i, column, &values[i]))
            return NULL;
    return values;
}

static bool show_response(fm_scope *scope, const fm_plot_request *request, const fm_sheet *sheet,
                          const char *name, const char *const *rows, fm_figure *figure)
{
    fm_plot_series series = {.count = sheet->rows};
    double *observed;
    if (!(series.y = numbers(scope, sheet, name, "")) ||
        !(series.lower = numbers(scope, sheet, name, suffixes[LOWER])) ||
        !(series.upper = numbers(scope, sheet, name, suffixes[UPPER])) ||
        !(observed = numbers(scope, sheet, name, suffixes[OBSERVED])))
        return false;
    if (!isnan(fm_extent_with(FM_NO_EXTENT, observed, series.count).low))
        return fm_show_agreement(
            scope, request, name,
            &(fm_plot_series){.count = series.count, .x = series.y, .y = observed}, figure);
    fm_plot_panel *panel = fm_add_panel(scope, figure, name, "prediction", NULL);
    const size_t column = fm_level_column(sheet->table);
    fm_series_set set = {0};
    double level;
    return panel && fm_add_dots(scope, panel, &series, rows, "row") &&
           (column == FM_NONE || (fm_sheet_number(scope, sheet, 0, column, &level) &&
                                  (set.bounds = fm_bounds_at(scope, sheet->table, level)) &&
                                  fm_add_band_key(scope, &set, &series, figure)));
}

static bool draw(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                 fm_figure *figure)
{
    fm_sheet sheet;
    if (!fm_sheet_read(scope, table, &sheet))
        return false;
    bool certain;
    const size_t labels = count_labels(&sheet, &certain);
    if (labels == table->columns || table->columns - labels > FM_MOST_PANELS)
        return fm_fail(scope,
                       "%s:%zu: not a table of curves, or one that another of the tools wrote; "
                       "name the columns to draw with -x and -y",
                       table->name, table->header_line);
    if (!certain && sheet.rows)
        fm_note(scope,
                "%s: taking the columns from \"%s\" on for predictions; -x and -y draw one against "
                "another",
                table->name, table->header[labels]);
    const char *const *rows =
        fm_row_names(scope, &(fm_cells){sheet.rows, sheet.columns, .text = sheet.text}, labels);
    for (size_t j = labels; rows && sheet.rows && j < table->columns; j++)
        if (!is_companion(table->header[j]) && j != fm_level_column(table) &&
            !show_response(scope, request, &sheet, table->header[j], rows, figure))
            return false;
    return rows != NULL;
}

const fm_chart fm_prediction_chart = {"scalars", NULL, draw, .maps = false};
