/* One term's curves: a panel for each, or a few as lines with a legend. */
#include "plot/chart/series.h"

#include <string.h>

#include "base/sort.h"

enum { MOST_APART = 4, MOST_PANELS_APART = 16 };

/* A slope's band often flares at an end, and an axis that held all of it would flatten the rest. */
static bool add_band(fm_scope *scope, fm_plot_panel *panel, fm_mark band)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix width;
    if (!fm_zeros(scratch, band.count, 1, &width))
        return false;
    for (size_t i = 0; i < band.count; i++)
        width.v[i] = 2 * (band.upper[i] - band.lower[i]);
    return fm_quantiles(scope, width, (const double[]){0.9}, 1, &band.flare) &&
           fm_add_mark(scope, panel, band);
}

bool fm_add_curve(fm_scope *scope, fm_plot_panel *panel, const fm_plot_series *series,
                  fm_colour colour)
{
    const fm_mark band = {FM_BAND,
                          series->count,
                          series->x,
                          NULL,
                          series->lower,
                          series->upper,
                          .colour = fm_faded(colour, 0.22)};
    const fm_mark line = {FM_LINE,   series->count,    series->x,
                          series->y, .colour = colour, .size = 1.3};
    return (!fm_series_has_bounds(series) || add_band(scope, panel, band)) &&
           fm_add_mark(scope, panel, line);
}

bool fm_add_band_key(fm_scope *scope, const fm_series_set *set, const fm_plot_series *series,
                     fm_figure *figure)
{
    if (!set->bounds || !fm_series_has_bounds(series))
        return true;
    const bool band = series->x && !isnan(*series->x);
    const char *label = fm_format(scope, "%s %s", set->bounds, band ? "band" : "interval");
    return label && fm_add_key(scope, figure,
                               (fm_key){label, band ? FM_BAND : FM_LINE,
                                        fm_faded(FM_BLUE, band ? 0.22 : 1), false});
}

/* A scalar response's s(age) is a function of age, and not of a curve's position. */
static fm_plot_panel *curve_panel(fm_scope *scope, const fm_family *family, const char *title,
                                  const char *label, fm_figure *figure)
{
    const size_t end = strncmp(family->term, "s(", 2) == 0 ? fm_stem_length(family->term, ")") : 0;
    const char *x = end ? fm_format(scope, "%.*s", (int)end - 2, family->term + 2) : "position";
    fm_plot_panel *panel =
        title && label && x ? fm_add_panel(scope, figure, title, x, label) : NULL;
    if (panel) {
        panel->x.apart = end;
        panel->x.tight = true;
        panel->y.zero = family->nature != FM_LEVEL;
    }
    return panel;
}

/* A band shows for itself where it leaves zero; other significant stretches need stripes. */
static bool add_stripes(fm_scope *scope, const fm_series_set *set, const fm_plot_series *series,
                        fm_plot_panel *panel, fm_figure *figure)
{
    const fm_mark stripes = {FM_STRIPES, series->count, series->x, .margin = series->margin,
                             .colour = FM_HIGHLIGHT};
    return !set->significant || fm_series_has_bounds(series) ||
           (fm_add_mark(scope, panel, stripes) &&
            fm_add_key(scope, figure, (fm_key){set->significant, FM_STRIPES, FM_HIGHLIGHT, false}));
}

static bool show_apart(fm_scope *scope, const fm_series_set *set, const fm_family *family,
                       fm_figure *figure)
{
    const bool one_task = set->tasks.count == 1;
    for (const fm_plot_series *s = family->series; s < family->series + family->count; s++) {
        fm_plot_panel *panel = curve_panel(
            scope, family, fm_series_title(scope, family->term, one_task ? "" : s->task),
            fm_series_label(scope, set, one_task ? s->task : ""), figure);
        if (!panel || !add_stripes(scope, set, s, panel, figure) ||
            !fm_add_curve(scope, panel, s, FM_BLUE) || !fm_add_band_key(scope, set, s, figure))
            return false;
    }
    if (family->count > 1 && family->count <= MOST_APART && set->families > 1)
        figure->columns = family->count;
    return true;
}

static bool show_together(fm_scope *scope, const fm_series_set *set, const fm_family *family,
                          fm_figure *figure)
{
    fm_plot_panel *panel = curve_panel(scope, family, family->term, set->quantity, figure);
    if (!panel)
        return false;
    const fm_plot_series *last = &family->series[family->count - 1];
    for (const fm_plot_series *s = family->series; s <= last; s++) {
        const fm_colour colour = fm_series_colour(s->task_number, last->task_number + 1);
        if (!fm_add_curve(scope, panel, s, colour) ||
            !fm_add_key(scope, figure, (fm_key){s->task, FM_LINE, colour, false}))
            return false;
    }
    return fm_add_band_key(scope, set, last, figure);
}

bool fm_show_curves(fm_scope *scope, const fm_series_set *set, const fm_family *family,
                    fm_figure *figure)
{
    const size_t panels = family->count * set->families;
    const bool room =
        panels <= MOST_PANELS_APART || (family->count <= MOST_APART && panels <= FM_MOST_PANELS);
    if (family->count == 1 || (set->significant && room))
        return show_apart(scope, set, family, figure);
    return (family->count <= FM_HUES ? show_together : fm_show_many_curves)(scope, set, family,
                                                                            figure);
}
