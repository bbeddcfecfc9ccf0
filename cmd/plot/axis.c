#include "plot/axis.h"

#include <stdio.h>

#define PADDING 0.04
#define FINEST 1e-11    /* a range below this share of its values is only rounding error */
#define LARGEST 1e300   /* so that a range's length is finite */
#define SMALLEST 1e-290 /* and a step within it is a normal number */
#define FAR 100.0       /* in ranges: where a mark that is farther still is put */
#define MINUS "−"

fm_extent fm_extent_with(fm_extent span, const double *numbers, size_t count)
{
    for (size_t i = 0; numbers && i < count; i++)
        span = (fm_extent){fmin(span.low, numbers[i]), fmax(span.high, numbers[i])};
    return span;
}

fm_extent fm_axis_range(const fm_plot_axis *axis, fm_extent extent)
{
    if (axis->names)
        return (fm_extent){-0.5, (double)axis->name_count - 0.5};
    const double from = fm_axis_scaled(axis, axis->limits.low);
    const double to = fm_axis_scaled(axis, axis->limits.high);
    if (isnan(extent.low) || (axis->zero && !axis->log))
        extent = fm_extent_with(extent, (double[]){0}, 1);
    double low = isnan(from) ? fmin(extent.low, to) : from;
    double high = isnan(to) ? fmax(extent.high, from) : to;
    low = fm_clamp(low, -LARGEST, LARGEST);
    high = fmax(fmin(high, LARGEST), low);

    if (high - low <= FINEST * fabs(high) + SMALLEST) {
        const double half = axis->log || fabs(high) < SMALLEST ? 1 : 0.1 * fabs(high);
        return (fm_extent){low - half, high + half};
    }
    const double padding = axis->tight ? 0 : PADDING * (high - low);
    return (fm_extent){isnan(from) ? low - padding : low, isnan(to) ? high + padding : high};
}

double fm_ruler_share(const fm_ruler *ruler, double value)
{
    const fm_extent range = ruler->range;
    const double share =
        (fm_axis_scaled(ruler->axis, value) - range.low) / (range.high - range.low);
    return fabs(share) > FAR ? copysign(FAR, share) : share;
}

double fm_ruler_place(const fm_ruler *ruler, double value)
{
    return ruler->start + fm_ruler_share(ruler, value) * (ruler->end - ruler->start);
}

double fm_tick_width(const fm_tick *tick, const fm_font *font, double size)
{
    return fm_text_width(font, tick->name ? tick->name : tick->text, size) +
           fm_text_width(font, tick->power, FM_POWER_SIZE * size);
}

static void add_tick(fm_ruler *ruler, fm_tick tick)
{
    if (ruler->ticks < FM_MOST_TICKS && fabs(fm_ruler_share(ruler, tick.value) - 0.5) < 0.5 + 1e-6)
        ruler->tick[ruler->ticks++] = tick;
}

/* The value to `decimals` places, after dividing by ten to the power. */
static fm_tick numbered(double value, int decimals, int power)
{
    fm_tick tick = {.value = value, .text = "0"};
    if (value == 0)
        return tick;
    (void)snprintf(tick.text, sizeof tick.text, "%s%.*f%s", value < 0 ? MINUS : "",
                   decimals > 0 ? decimals : 0, fabs(value) / pow(10, power), power ? "×10" : "");
    if (power)
        (void)snprintf(tick.power, sizeof tick.power, "%s%hd", power < 0 ? MINUS : "",
                       (short)(power < 0 ? -power : power));
    return tick;
}

/* 1, 2, 5, 10, 20... for the levels from 0, and 0.5, 0.2... below. */
static int level_decade(int level)
{
    return (int)floor(level / 3.0);
}

static double level_value(int level)
{
    return (double[]){1, 2, 5}[level - 3 * level_decade(level)] * pow(10, level_decade(level));
}

static void even_ticks(fm_ruler *ruler, int coarseness)
{
    const bool log = ruler->axis->log;
    const double low = log ? pow(10, ruler->range.low) : ruler->range.low;
    const double high = log ? pow(10, ruler->range.high) : ruler->range.high;
    if (!(high - low > SMALLEST / 2 && isfinite(high)))
        return;
    int level = (int)ceil(3 * log10((high - low) / 10)) + coarseness;
    if (ruler->axis->whole && level < 0)
        level = 0;
    const double step = level_value(level), first = floor(low / step);
    int power = (int)floor(log10(fmax(-low, high)));
    if (power > -4 && power < 6)
        power = 0;
    for (int i = 0; (first + i - 1) * step < high; i++)
        add_tick(ruler, numbered((first + i) * step, power - level_decade(level), power));
}

/* At the finest 1, 2 and 5 in each decade; then every decade, every second, and so on. */
static void log_ticks(fm_ruler *ruler, int coarseness)
{
    const int first = (int)floor(ruler->range.low), last = (int)floor(ruler->range.high + 1e-6);
    const bool plain = ruler->range.low > -3.5 && ruler->range.high < 4.5;
    const int stride =
        coarseness < 4 ? (coarseness ? coarseness : 1) : (int)level_value(coarseness - 2);
    for (int decade = first; decade <= last; decade++)
        for (int digit = 1; digit < 10; digit++) {
            fm_tick tick = {.value = digit * pow(10, decade)};
            const bool labelled = coarseness ? digit == 1 && decade % stride == 0 : 10 % digit == 0;
            if (labelled)
                tick = numbered(tick.value, plain ? -decade : 0, plain || decade == 1 ? 0 : decade);
            if (labelled && digit == 1 && *tick.power)
                (void)snprintf(tick.text, sizeof tick.text, "10");
            if (labelled || (digit == 1 ? last - first < 30 : last - first < 6))
                add_tick(ruler, tick);
        }
}

static size_t labelled_ticks(const fm_ruler *ruler)
{
    size_t count = 0;
    for (size_t i = 0; i < ruler->ticks; i++)
        count += *ruler->tick[i].text != 0;
    return count;
}

/* The least gap between two labels, in ems. */
static double least_gap(const fm_ruler *ruler, const fm_font *font, double size, bool across)
{
    double least = INFINITY, place = NAN, breadth = 0;
    for (const fm_tick *tick = ruler->tick; tick < ruler->tick + ruler->ticks; tick++)
        if (*tick->text) {
            const double next_place = fm_ruler_place(ruler, tick->value);
            const double next_breadth = across ? fm_tick_width(tick, font, size) : size;
            least = fmin(least, fabs(next_place - place) - (breadth + next_breadth) / 2);
            place = next_place;
            breadth = next_breadth;
        }
    return least / size;
}

/* Every name, or every second and so on if there is no room for all. */
static void name_ticks(fm_ruler *ruler, double size)
{
    const size_t count = ruler->axis->name_count;
    const double fit = fmin(fabs(ruler->end - ruler->start) / size, FM_MOST_TICKS);
    const size_t stride = (size_t)ceil((double)count / fmax(fit, 1));
    for (size_t i = 0; i < count; i += stride)
        add_tick(ruler, (fm_tick){.value = (double)i, .name = ruler->axis->names[i]});
}

void fm_ruler_tick(fm_ruler *ruler, const fm_font *font, double size, bool across)
{
    ruler->ticks = 0;
    if (ruler->axis->bare)
        return;
    if (ruler->axis->names) {
        name_ticks(ruler, size);
        return;
    }
    const double length = ruler->range.high - ruler->range.low;
    const bool decades = ruler->axis->log && length > 0.9;
    for (int coarseness = decades && length > 2.5; coarseness < 12; coarseness++) {
        fm_ruler coarser = *ruler;
        coarser.ticks = 0;
        (decades ? log_ticks : even_ticks)(&coarser, coarseness);

        /* Close labels are better than too few, so long as they do not touch. */
        const size_t labels = labelled_ticks(&coarser);
        if (ruler->ticks && labels < 3 && least_gap(ruler, font, size, across) > 0.4)
            return;
        *ruler = coarser;
        if (labels <= 8 && coarser.ticks < FM_MOST_TICKS &&
            least_gap(ruler, font, size, across) > 1.1)
            return;
    }
}
