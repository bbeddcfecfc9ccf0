/* fmtr-gcv -O's tables: out-of-fold predictions, or each subject's mean squared error. */
#include "base/sort.h"
#include "plot/chart/series.h"

enum { MOST_TASK_PANELS = 12 };

bool fm_all_binary(const fm_plot_series *series)
{
    bool seen[2] = {false};
    for (size_t i = 0; i < series->count; i++) {
        const double x = series->x[i], y = series->y[i];
        if (isnan(x + y))
            continue;
        if ((y != 0 && y != 1) || x < 0 || x > 1)
            return false;
        seen[y == 1] = true;
    }
    return seen[0] && seen[1];
}

/* The shares of events and of the others that are called events, as the threshold falls. */
static bool show_roc(fm_scope *scope, const char *title, const fm_plot_series *series,
                     fm_figure *figure)
{
    double *key = FM_NEW(scope, double, series->count), called[2] = {0}, area = 0;
    fm_matrix rates;
    size_t points = 1;
    if (!key || !fm_zeros(scope, series->count + 1, 2, &rates))
        return false;
    for (size_t i = 0; i < series->count; i++)
        key[i] = isnan(series->x[i] + series->y[i]) ? INFINITY : -series->x[i];
    const size_t *order = fm_order_numbers(scope, key, series->count);
    double *x = fm_col(rates, 0), *y = fm_col(rates, 1);
    for (size_t k = 0; order && k < series->count && key[order[k]] <= 0; k++) {
        called[series->y[order[k]] == 1]++;
        if (k + 1 < series->count && key[order[k + 1]] == key[order[k]])
            continue;
        x[points] = called[0];
        y[points] = called[1];
        area += (x[points] - x[points - 1]) * (y[points] + y[points - 1]) / 2;
        points++;
    }
    for (size_t j = 0; j < 2; j++)
        fm_scale(fm_cols(rates, j, 1), 1 / called[j]);
    const char *auc = fm_format(scope, "AUC %.3f", area / (called[0] * called[1]));
    fm_plot_panel *panel =
        order && auc && (title = fm_series_title(scope, title, auc))
            ? fm_add_panel(scope, figure, title, "1 - specificity", "sensitivity")
            : NULL;
    if (!panel)
        return false;
    panel->diagonal = true;
    panel->unit_ratio = 1;
    return fm_add_curve(scope, panel, &(fm_plot_series){.count = points, .x = x, .y = y}, FM_BLUE);
}

bool fm_show_agreement(fm_scope *scope, const fm_plot_request *request, const char *title,
                       const fm_plot_series *series, fm_figure *figure)
{
    if (fm_all_binary(series))
        return show_roc(scope, title, series, figure);
    double squares = 0, count = 0;
    for (size_t i = 0; i < series->count; i++) {
        const double error = series->y[i] - series->x[i];
        squares += isnan(error) ? 0 : error * error;
        count += !isnan(error);
    }
    const char *error = count > 0 ? fm_format(scope, "RMSE %.3g", sqrt(squares / count)) : "";
    fm_plot_panel *panel = error && (title = fm_series_title(scope, title, error))
                               ? fm_add_panel(scope, figure, title, "predicted", "observed")
                               : NULL;
    if (!panel)
        return false;
    panel->diagonal = true;
    panel->unit_ratio = 1;
    panel->x.log = request->log[0];
    panel->y.log = request->log[1];
    return fm_add_scatter(scope, panel, series, 0);
}

/* A series for each task, or one for all if they are many. */
static bool read_tasks(fm_scope *scope, const fm_table *table, const char *x, const char *y,
                       fm_series_set *set)
{
    FM_SCRATCH(scratch, scope);
    fm_cells cells;
    fm_labels tasks = {0};
    if (!fm_read_columns(scratch, table, (const char *[]){"task"}, 1, (const char *[]){x, y}, 2,
                         &cells))
        return false;
    if (!fm_labels_add_all(scratch, &tasks, cells.text, cells.rows))
        return false;
    const char *all = fm_format(scratch, "%zu tasks", tasks.count);
    for (size_t i = 0; all && i < cells.rows; i++) {
        const double *v = fm_col(cells.numbers, i);
        if (!fm_series_add(scope, set, tasks.count > MOST_TASK_PANELS ? all : cells.text[i], "",
                           (fm_datum){v[0], v[1], NAN, NAN, NAN}))
            return false;
    }
    return all && fm_series_group(scope, set);
}

static bool knows_predictions(const fm_table *table)
{
    return FM_HAS_COLUMNS(table, "observed", "predicted");
}

static bool draw_predictions(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                             fm_figure *figure)
{
    fm_series_set set = {0};
    if (!read_tasks(scope, table, "predicted", "observed", &set))
        return false;
    for (size_t i = 0; i < set.families; i++)
        if (!fm_show_agreement(scope, request, set.family[i].term, set.family[i].series, figure))
            return false;
    return true;
}

static bool knows_errors(const fm_table *table)
{
    return FM_HAS_COLUMNS(table, "fold", "mse");
}

/* The errors in ascending order, which shows both their spread and the outliers. */
static bool draw_errors(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                        fm_figure *figure)
{
    (void)request;
    fm_series_set set = {0};
    if (!read_tasks(scope, table, NULL, "mse", &set))
        return false;
    for (size_t i = 0; i < set.families; i++) {
        fm_plot_panel *panel =
            fm_add_panel(scope, figure, set.family[i].term, "held-out mean squared error", NULL);
        if (!panel || !fm_add_dots(scope, panel, set.family[i].series, NULL, "subject"))
            return false;
    }
    return true;
}

const fm_chart fm_held_out_chart = {"held-out predictions", knows_predictions, draw_predictions,
                                    .maps = false};
const fm_chart fm_held_out_mse_chart = {"held-out errors", knows_errors, draw_errors,
                                        .maps = false};
