/* fmtr-check's table: id,task,observed,predicted,z,novelty,flag, and for functions a position. */
#include <string.h>

#include "base/sort.h"
#include "plot/chart/series.h"

enum { MOST_TASKS = 6, MOST_NAMED = 10 };
enum { OBSERVED, PREDICTED, Z, NOVELTY, NUMBERS };

static bool knows(const fm_table *table)
{
    return FM_HAS_COLUMNS(table, "task", "observed", "predicted", "z", "novelty", "flag");
}

/* One task's rows, with the flagged ones first and the worst of those leading. */
typedef struct {
    fm_matrix values; /* a column for each of the numbers */
    const char **name;
    size_t flagged;
} checked;

static bool gather(fm_scope *scope, const fm_cells *cells, const char *const *names,
                   const char *task, checked *out)
{
    size_t *row = FM_NEW(scope, size_t, cells->rows), count = 0;
    double *key = FM_NEW(scope, double, cells->rows);
    *out = (checked){.name = FM_NEW(scope, const char *, cells->rows)};
    if (!row || !key || !out->name)
        return false;
    for (size_t i = 0; i < cells->rows; i++) {
        const char *const *text = cells->text + (i + 1) * cells->texts - 2;
        const double *v = fm_col(cells->numbers, i);
        const bool flagged = *text[1] && strcmp(text[1], "NA") != 0;
        if (task && strcmp(text[0], task) != 0)
            continue;
        key[count] = flagged ? -fmax(fmax(fabs(v[Z]) / 3, v[NOVELTY]), 1) : 0;
        row[count++] = i;
        out->flagged += flagged;
    }
    const size_t *order = fm_order_numbers(scope, key, count);
    if (!order || !fm_zeros(scope, count, NUMBERS, &out->values))
        return false;
    for (size_t k = 0; k < count; k++) {
        out->name[k] = names[row[order[k]]];
        fm_transpose(fm_rows(out->values, k, 1), fm_cols(cells->numbers, row[order[k]], 1));
    }
    return true;
}

static bool add_flags(fm_scope *scope, const checked *rows, size_t x, size_t y, fm_figure *figure)
{
    fm_plot_panel *panel = &figure->panel[figure->panels - 1];
    fm_mark mark = {
        FM_DOTS,          rows->flagged, fm_col(rows->values, x), fm_col(rows->values, y),
        .colour = FM_RED, .size = 2.2};
    if (!rows->flagged)
        return true;
    if (!fm_add_mark(scope, panel, mark))
        return false;
    mark.kind = FM_NAMES;
    mark.names = rows->name;
    mark.count = fm_min(mark.count, MOST_NAMED);
    return fm_add_mark(scope, panel, mark) &&
           fm_add_key(scope, figure, (fm_key){"flagged", FM_DOTS, FM_RED, false});
}

static bool has_values(const checked *rows, size_t column)
{
    return !isnan(
        fm_extent_with(FM_NO_EXTENT, fm_col(rows->values, column), rows->values.rows).low);
}

/* z against novelty, with the prediction standing in for the one that is missing. */
static bool show_outliers(fm_scope *scope, const char *title, const checked *rows, bool functions,
                          fm_figure *figure)
{
    const size_t x = has_values(rows, NOVELTY) ? NOVELTY : PREDICTED;
    const size_t y = has_values(rows, Z) ? Z : PREDICTED;
    const fm_plot_series all = {
        .count = rows->values.rows, .x = fm_col(rows->values, x), .y = fm_col(rows->values, y)};
    if (x == y)
        return true;
    fm_plot_panel *panel =
        fm_add_panel(scope, figure, title, x == NOVELTY ? "novelty" : "predicted",
                     y != Z      ? "predicted"
                     : functions ? "largest z"
                                 : "z");
    if (!panel)
        return false;
    panel->y.zero = y == Z;
    if (x == NOVELTY) {
        const fm_extent span = fm_extent_with(FM_NO_EXTENT, all.y, all.count);
        const double *limit = FM_COPY(scope, double, ((double[]){1, 1, span.low, span.high}), 4);
        panel->x.log = fm_extent_with(FM_NO_EXTENT, all.x, all.count).high > 10;
        if (!limit ||
            !fm_add_mark(scope, panel,
                         (fm_mark){FM_LINE, 2, limit, limit + 2, .colour = FM_GREY, .size = 0.6}) ||
            !fm_add_key(scope, figure, (fm_key){"limit of novelty", FM_LINE, FM_GREY, false}))
            return false;
    }
    return fm_add_scatter(scope, panel, &all, 0) && add_flags(scope, rows, x, y, figure);
}

static bool draw(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                 fm_figure *figure)
{
    const size_t ids = fm_table_find(table, "task");
    const bool functions = FM_HAS_COLUMNS(table, "position");
    const char **texts = FM_COPY(scope, const char *, table->header, table->columns);
    fm_cells cells;
    fm_labels tasks = {0};
    if (!texts || ids + 2 > table->columns)
        return texts != NULL;
    texts[ids + 1] = "flag";
    if (!fm_read_columns(scope, table, texts, ids + 2,
                         (const char *[]){"observed", "predicted", "z", "novelty"}, NUMBERS,
                         &cells))
        return false;
    const char **names = FM_NEW(scope, const char *, cells.rows);
    for (size_t i = 0; names && i < cells.rows; i++) {
        const char *const *text = cells.text + i * cells.texts;
        names[i] = *text;
        for (size_t j = 1; names[i] && j < ids; j++)
            names[i] = fm_format(scope, "%s %s", names[i], text[j]);
        if (!names[i] || !fm_labels_add(scope, &tasks, text[ids], NULL))
            return false;
    }
    const bool pooled = tasks.count > MOST_TASKS;
    for (size_t m = 0; names && m < (pooled ? 1 : tasks.count); m++) {
        const char *title = pooled ? fm_format(scope, "%zu tasks", tasks.count) : tasks.name[m];
        checked rows;
        if (!title || !gather(scope, &cells, names, pooled ? NULL : title, &rows))
            return false;
        const fm_plot_series agreement = {.count = rows.values.rows,
                                          .x = fm_col(rows.values, PREDICTED),
                                          .y = fm_col(rows.values, OBSERVED)};
        if (!functions && has_values(&rows, OBSERVED)) {
            figure->columns = has_values(&rows, Z) ? 2 : 0;
            if (!fm_show_agreement(scope, request, title, &agreement, figure) ||
                (!fm_all_binary(&agreement) &&
                 !add_flags(scope, &rows, PREDICTED, OBSERVED, figure)))
                return false;
        }
        if (!show_outliers(scope, title, &rows, functions, figure))
            return false;
    }
    return names != NULL;
}

const fm_chart fm_check_chart = {"checks", knows, draw, .maps = false};
