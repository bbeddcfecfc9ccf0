#include "plot/chart/series.h"

#include "base/sort.h"

struct fm_series_row {
    size_t term, task;
    fm_datum datum;
};

bool fm_series_add(fm_scope *scope, fm_series_set *set, const char *term, const char *task,
                   fm_datum datum)
{
    struct fm_series_row row = {.datum = datum};
    if (!fm_labels_add(scope, &set->terms, term, &row.term) ||
        !fm_labels_add(scope, &set->tasks, task, &row.task) ||
        !FM_GROW(scope, set->row, set->capacity, set->rows + 1))
        return false;
    set->row[set->rows++] = row;
    return true;
}

static int by_series(const struct fm_series_row *a, const struct fm_series_row *b)
{
    if (a->term != b->term)
        return a->term < b->term ? -1 : 1;
    return (a->task > b->task) - (a->task < b->task);
}

static int by_place(const void *context, size_t i, size_t j)
{
    const struct fm_series_row *row = context;
    const double a = fmax(row[i].datum.x, -INFINITY), b = fmax(row[j].datum.x, -INFINITY);
    const int order = by_series(&row[i], &row[j]);
    return order ? order : (a > b) - (a < b);
}

bool fm_series_group(fm_scope *scope, fm_series_set *set)
{
    FM_SCRATCH(scratch, scope);
    const size_t rows = set->rows, *order = fm_order(scratch, rows, by_place, set->row);
    if (!order)
        return false;
    size_t count = rows > 0;
    for (size_t i = 1; i < rows; i++)
        count += by_series(&set->row[order[i - 1]], &set->row[order[i]]) != 0;
    fm_plot_series *next = FM_NEW(scope, fm_plot_series, count), *series = NULL;
    double *x = FM_NEW2(scope, double, 5, rows);
    set->families = set->terms.count;
    set->family = FM_NEW(scope, fm_family, set->families);
    if (!next || !x || !set->family)
        return false;

    double *y = x + rows, *lower = y + rows, *upper = lower + rows, *margin = upper + rows;
    for (size_t i = 0; i < rows; i++) {
        const struct fm_series_row *row = &set->row[order[i]];
        fm_family *family = &set->family[row->term];
        if (!i || by_series(&set->row[order[i - 1]], row)) {
            *(series = next++) = (fm_plot_series){set->tasks.name[row->task],
                                                  row->task,
                                                  0,
                                                  x + i,
                                                  y + i,
                                                  lower + i,
                                                  upper + i,
                                                  margin + i};
            if (!family->count++)
                *family = (fm_family){set->terms.name[row->term], series, 1, FM_EFFECT};
        }
        series->count++;
        x[i] = row->datum.x;
        y[i] = row->datum.y;
        lower[i] = row->datum.lower;
        upper[i] = row->datum.upper;
        margin[i] = row->datum.margin;
    }
    return true;
}

bool fm_family_is_scalar(const fm_family *family)
{
    for (size_t i = 0; i < family->count; i++)
        if (family->series[i].count > 1 || !isnan(*family->series[i].x))
            return false;
    return true;
}

bool fm_series_has_bounds(const fm_plot_series *series)
{
    return !isnan(fm_extent_with(FM_NO_EXTENT, series->lower, series->count).low);
}

const char *fm_series_label(fm_scope *scope, const fm_series_set *set, const char *task)
{
    return *task ? fm_format(scope, "%s for %s", set->quantity, task) : set->quantity;
}

const char *fm_series_title(fm_scope *scope, const char *term, const char *task)
{
    return fm_format(scope, "%s%s%s", term, *term && *task ? ", " : "", task);
}

fm_ramp fm_ramp_for(fm_nature nature, fm_extent values)
{
    const bool lopsided = fmin(-values.low, values.high) < 0.1 * fmax(-values.low, values.high);
    if (nature == FM_MAGNITUDE)
        return FM_WARMING;
    return nature == FM_LEVEL && lopsided ? FM_SEQUENTIAL : FM_DIVERGING;
}

/* One scalar for each task. */
static bool show_scalars(fm_scope *scope, const fm_series_set *set, const fm_family *family,
                         fm_figure *figure)
{
    const char **names = FM_NEW(scope, const char *, family->count);
    fm_plot_panel *panel = fm_add_panel(scope, figure, family->term, set->quantity, NULL);
    if (!names || !panel)
        return false;
    for (size_t i = 0; i < family->count; i++)
        names[i] = family->series[i].task;
    panel->x.zero = family->nature != FM_LEVEL;
    fm_plot_series all = *family->series;
    all.count = family->count;
    return fm_add_dots(scope, panel, &all, names, set->member) &&
           fm_add_band_key(scope, set, &all, figure);
}

bool fm_show_family(fm_scope *scope, const fm_series_set *set, const fm_family *family,
                    fm_figure *figure)
{
    return (fm_family_is_scalar(family) ? show_scalars : fm_show_curves)(scope, set, family,
                                                                         figure);
}

bool fm_show_set(fm_scope *scope, const fm_plot_request *request, const fm_series_set *set,
                 fm_figure *figure)
{
    if (request->domain && set->families)
        return fm_show_maps(scope, request, set, figure);
    for (const fm_family *family = set->family; family < set->family + set->families;) {
        const size_t knots = fm_smooth_knots(set, family);
        if (!(knots > 1 ? fm_show_smooth(scope, set, family, knots, figure)
                        : fm_show_family(scope, set, family, figure)))
            return false;
        family += fm_max(knots, 1);
    }
    return true;
}
