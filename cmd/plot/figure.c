#include "plot/figure.h"

#include <string.h>

fm_plot_panel *fm_add_panel(fm_scope *scope, fm_figure *figure, const char *title,
                            const char *x_label, const char *y_label)
{
    if (figure->panels == FM_MOST_PANELS) {
        fm_report(scope, FMTR_BAD_DATA,
                  "the picture would have more than %d panels; pick a term with -T, or fewer rows",
                  FM_MOST_PANELS);
        return NULL;
    }
    fm_plot_panel *panel = &figure->panel[figure->panels++];
    *panel = (fm_plot_panel){.title = title,
                             .x = {.label = x_label, .limits = FM_NO_EXTENT},
                             .y = {.label = y_label, .limits = FM_NO_EXTENT},
                             .z = {.limits = FM_NO_EXTENT, .tight = true}};
    return panel;
}

bool fm_add_mark(fm_scope *scope, fm_plot_panel *panel, fm_mark mark)
{
    if (!FM_GROW(scope, panel->mark, panel->mark_capacity, panel->marks + 1))
        return false;
    panel->mark[panel->marks++] = mark;
    return true;
}

bool fm_add_key(fm_scope *scope, fm_figure *figure, fm_key key)
{
    for (size_t i = 0; i < figure->keys; i++)
        if (strcmp(figure->key[i].label, key.label) == 0)
            return true;
    if (!FM_GROW(scope, figure->key, figure->key_capacity, figure->keys + 1))
        return false;
    figure->key[figure->keys++] = key;
    return true;
}

static void cover(fm_extent *extent, const fm_plot_axis *axis, const double *values, size_t count,
                  double reach)
{
    for (size_t i = 0; values && i < count; i++) {
        const double at = fm_axis_scaled(axis, values[i]);
        *extent = (fm_extent){fmin(extent->low, at - reach), fmax(extent->high, at + reach)};
    }
}

void fm_plot_panel_ranges(const fm_plot_panel *panel, fm_extent ranges[3])
{
    fm_extent x = FM_NO_EXTENT, y = FM_NO_EXTENT, z = FM_NO_EXTENT;
    for (size_t i = 0; i < panel->marks; i++) {
        const fm_mark *mark = &panel->mark[i];
        fm_extent *bounds = mark->kind == FM_BARS ? &x : &y;
        const fm_plot_axis *bounded = mark->kind == FM_BARS ? &panel->x : &panel->y;
        cover(&x, &panel->x, mark->x, mark->count, mark->reach[0]);
        cover(&y, &panel->y, mark->y, mark->count, mark->reach[1]);
        cover(&x, &panel->x, mark->to[0], mark->count, 0);
        cover(&y, &panel->y, mark->to[1], mark->count, 0);
        cover(&z, &panel->z, mark->value, mark->count, 0);
        for (size_t j = 0; mark->lower && j < mark->count; j++)
            if (!(mark->flare > 0 && mark->upper[j] - mark->lower[j] > mark->flare))
                cover(bounds, bounded, (const double[]){mark->lower[j], mark->upper[j]}, 2, 0);
    }
    if (panel->diagonal && panel->x.log == panel->y.log)
        x = y = (fm_extent){fmin(x.low, y.low), fmax(x.high, y.high)};
    if (panel->ramp == FM_DIVERGING)
        z = fm_extent_centred(z);
    else if (panel->ramp == FM_WARMING)
        z.low = 0;
    ranges[0] = fm_axis_range(&panel->x, x);
    ranges[1] = fm_axis_range(&panel->y, y);
    ranges[2] = fm_axis_range(&panel->z, z);
}
