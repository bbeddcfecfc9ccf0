/* Values that no line joins: estimates with their intervals, and scatters. */
#include "base/sort.h"
#include "plot/chart/series.h"

enum { MOST_RANKS = 400, MOST_DOTS = 6000, BINS = 70 };

/* Too many to name are sorted, and too many to tell apart are thinned to evenly spaced ranks. */
bool fm_add_dots(fm_scope *scope, fm_plot_panel *panel, const fm_plot_series *series,
                 const char *const *names, const char *member)
{
    const size_t count = series->count;
    const bool named = names && count <= FM_MOST_NAMES;
    const size_t shown = fm_min(count, MOST_RANKS);
    double *key = FM_NEW(scope, double, count), *x = FM_NEW2(scope, double, 4, shown);
    const char **ticks = FM_NEW(scope, const char *, shown);
    if (!key || !x || !ticks)
        return false;
    for (size_t i = 0; i < count; i++)
        key[i] = named ? -(double)i : fmax(series->y[i], -INFINITY);
    const size_t *order = fm_order_numbers(scope, key, count);
    if (!order || (!named && !(panel->y.label = fm_format(scope, "%ss, in order", member))))
        return false;

    if (shown < count)
        fm_note(scope, "showing %zu of %zu %ss, at evenly spaced ranks", shown, count, member);

    double *y = x + shown, *lower = y + shown, *upper = lower + shown;
    for (size_t i = 0; i < shown; i++) {
        const size_t rank = i ? i * (count - 1) / (shown - 1) : 0, j = order[rank];
        ticks[i] = named ? names[j] : NULL;
        x[i] = series->y[j];
        y[i] = (double)(rank + !named);
        lower[i] = series->lower ? series->lower[j] : NAN;
        upper[i] = series->upper ? series->upper[j] : NAN;
    }
    panel->y.names = named ? ticks : NULL;
    panel->y.name_count = count;
    panel->y.whole = true;
    const fm_mark bars = {FM_BARS,
                          shown,
                          NULL,
                          y,
                          lower,
                          upper,
                          .colour = fm_faded(FM_BLUE, named ? 1 : 0.3),
                          .size = named ? 1.1 : 0.6};
    const fm_mark dots = {FM_DOTS, shown, x, y, .colour = FM_BLUE, .size = named ? 2.4 : 1};
    return fm_add_mark(scope, panel, bars) && fm_add_mark(scope, panel, dots);
}

/* One axis of the bins, which are even on the axis's own scale. */
typedef struct {
    const fm_plot_axis *axis;
    double low, width;
} binning;

static binning bins_over(const fm_plot_axis *axis, const double *values, size_t count)
{
    fm_extent span = FM_NO_EXTENT;
    for (size_t i = 0; i < count; i++)
        span = fm_extent_with(span, (double[]){fm_axis_scaled(axis, values[i])}, 1);
    span = fm_axis_range(axis, span);
    return (binning){axis, span.low, (span.high - span.low) / BINS};
}

static size_t bin_of(binning bins, double value)
{
    const double at = (fm_axis_scaled(bins.axis, value) - bins.low) / bins.width;
    return at >= 0 && at <= BINS ? fm_min((size_t)at, BINS - 1) : FM_NONE;
}

static double bin_middle(binning bins, size_t bin)
{
    const double middle = bins.low + ((double)bin + 0.5) * bins.width;
    return bins.axis->log ? pow(10, middle) : middle;
}

static bool add_density(fm_scope *scope, fm_plot_panel *panel, const fm_plot_series *series)
{
    const size_t cells = (size_t)BINS * BINS;
    const binning across = bins_over(&panel->x, series->x, series->count);
    const binning up = bins_over(&panel->y, series->y, series->count);
    double *x = FM_NEW2(scope, double, 3, cells);
    if (!x)
        return false;
    double *y = x + cells, *tally = y + cells;
    for (size_t i = 0; i < series->count; i++) {
        const size_t column = bin_of(across, series->x[i]), row = bin_of(up, series->y[i]);
        if (column != FM_NONE && row != FM_NONE)
            tally[row * BINS + column]++;
    }
    size_t count = 0;
    for (size_t cell = 0; cell < cells; cell++)
        if (tally[cell] > 0) {
            x[count] = bin_middle(across, cell % BINS);
            y[count] = bin_middle(up, cell / BINS);
            tally[count++] = tally[cell];
        }
    panel->ramp = FM_SEQUENTIAL;
    panel->z.label = "rows";
    panel->z.log = panel->z.whole = true;
    return fm_add_mark(scope, panel,
                       (fm_mark){FM_CELLS, count, x, y, .value = tally,
                                 .reach = {across.width / 2, up.width / 2}});
}

bool fm_add_scatter(fm_scope *scope, fm_plot_panel *panel, const fm_plot_series *series,
                    fm_colour colour)
{
    if (series->count > MOST_DOTS && !colour)
        return add_density(scope, panel, series);
    const double crowding = fmin(1, pow(200 / (double)series->count, 0.25));
    return fm_add_mark(scope, panel,
                       (fm_mark){FM_DOTS, series->count, series->x, series->y,
                                 .colour = fm_faded(colour ? colour : FM_BLUE, 0.7 * crowding),
                                 .size = 1.8 * crowding});
}
