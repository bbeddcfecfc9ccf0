/* fmtr-basis -e's table: k,tau and perhaps xi, on log axes, where a power law is straight. */
#include "plot/chart/series.h"

static bool knows(const fm_table *table)
{
    return table->columns <= 3 && FM_HAS_COLUMNS(table, "k", "tau");
}

static bool draw(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                 fm_figure *figure)
{
    static const char *const labels[] = {"k", "kernel eigenvalue τ", "Laplacian eigenvalue ξ"};
    (void)request;
    fm_cells cells;
    fm_matrix columns;
    if (!fm_read_columns(scope, table, NULL, 0, (const char *[]){"k", "tau", "xi"}, 3, &cells) ||
        !fm_transposed(scope, cells.numbers, &columns))
        return false;
    for (size_t j = 1; j < 3; j++) {
        const fm_plot_series series = {
            .count = cells.rows, .x = columns.v, .y = fm_col(columns, j)};
        const double largest = fm_extent_with(FM_NO_EXTENT, series.y, series.count).high;
        if (!(largest > 0))
            continue;
        for (size_t i = 0; j == 2 && i < series.count; i++) /* the constants' 0, up to rounding */
            series.y[i] = series.y[i] > 1e-11 * largest ? series.y[i] : NAN;
        fm_plot_panel *panel = fm_add_panel(scope, figure, NULL, labels[0], labels[j]);
        if (!panel || !fm_add_curve(scope, panel, &series, FM_BLUE))
            return false;
        panel->x.log = panel->y.log = panel->x.whole = true;
    }
    return true;
}

const fm_chart fm_spectrum_chart = {"eigenvalues", knows, draw, .maps = false};
