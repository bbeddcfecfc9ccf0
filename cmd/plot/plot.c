#include "plot/plot.h"

#include "plot/chart/chart.h"

/* The first that knows the table draws it. */
static const fm_chart *const charts[] = {
    &fm_coefficient_chart,  &fm_score_chart,           &fm_check_chart,      &fm_held_out_chart,
    &fm_held_out_mse_chart, &fm_term_test_chart,       &fm_test_map_chart,   &fm_cluster_chart,
    &fm_spectrum_chart,     &fm_wide_prediction_chart, &fm_prediction_chart,
};

static const fm_chart *chart_for(const fm_plot_request *request, const fm_table *table)
{
    if (request->x)
        return &fm_column_chart;
    for (size_t i = 0;; i++)
        if (!charts[i]->knows || charts[i]->knows(table))
            return charts[i];
}

static void overrule(const fm_plot_request *request, size_t which, fm_plot_axis *axis)
{
    const fm_extent limits = request->limits[which];
    if (axis->apart)
        return;
    if (request->label[which])
        axis->label = request->label[which];
    if (axis->names)
        return;
    axis->log |= request->log[which];
    axis->limits.low = isnan(limits.low) ? axis->limits.low : limits.low;
    axis->limits.high = isnan(limits.high) ? axis->limits.high : limits.high;
}

/* A diverging scale stays centred on zero, unless the user's own scale leaves zero out. */
static void keep_centre(const fm_plot_request *request, fm_plot_panel *panel)
{
    const fm_extent limits = request->limits[2];
    const double reach = fmax(fabs(limits.low), fabs(limits.high));
    if (panel->ramp && (panel->z.log || limits.low >= 0 || limits.high <= 0))
        panel->ramp = FM_SEQUENTIAL;
    if (panel->ramp == FM_DIVERGING && !isnan(reach))
        panel->z.limits = (fm_extent){-reach, reach};
}

static size_t without_logarithm(const fm_plot_axis *axis, const double *values, size_t count)
{
    size_t lost = 0;
    for (size_t i = 0; axis->log && values && i < count; i++)
        lost += values[i] <= 0;
    return lost;
}

static void note_losses(fm_scope *scope, const fm_figure *figure)
{
    size_t lost = 0;
    for (const fm_plot_panel *p = figure->panel; p < figure->panel + figure->panels; p++)
        for (const fm_mark *mark = p->mark; mark < p->mark + p->marks; mark++)
            lost += without_logarithm(&p->x, mark->x, mark->count) +
                    without_logarithm(&p->y, mark->y, mark->count) +
                    without_logarithm(&p->z, mark->value, mark->count);
    if (lost)
        fm_note(scope,
                "values that are not positive have no place on a log axis, and are left out");
}

bool fm_plot(fm_scope *scope, const fm_plot_request *request, const fm_table *table, fm_figure *out)
{
    const fm_chart *chart = chart_for(request, table);
    if (request->domain && !chart->maps)
        return fm_misuse(scope, "-d: %s holds %s, which have no map", table->name, chart->holds);
    if (request->term && !chart->terms)
        return fm_misuse(scope, "-T: %s holds %s, which have no terms to pick from", table->name,
                         chart->holds);
    if (request->group && !request->x && chart != &fm_wide_prediction_chart)
        return fm_misuse(scope, "-g needs -x and -y, or a wide table of curves");
    out->panels = 0;
    if (!chart->draw(scope, request, table, out))
        return false;
    if (!out->panels)
        return fm_fail(scope, "%s: no values to draw", table->name);
    out->title = request->title ? request->title : out->title;
    out->columns = request->columns ? request->columns : out->columns;
    for (fm_plot_panel *panel = out->panel; panel < out->panel + out->panels; panel++) {
        overrule(request, 0, &panel->x);
        overrule(request, 1, &panel->y);
        overrule(request, 2, &panel->z);
        keep_centre(request, panel);
    }
    note_losses(scope, out);
    return true;
}
