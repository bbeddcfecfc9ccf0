/* Axes: from the numbers that a panel holds to a range, ticks and places on the page. */
#ifndef FM_PLOT_AXIS_H
#define FM_PLOT_AXIS_H

#include <math.h>

#include "plot/font.h"

/* The least and the greatest of some numbers; NaN while there are none. */
typedef struct {
    double low, high;
} fm_extent;
#define FM_NO_EXTENT ((fm_extent){NAN, NAN})

/* Widens a span to hold the numbers, which may be NULL or NaN. */
fm_extent fm_extent_with(fm_extent span, const double *numbers, size_t count);

static inline fm_extent fm_extent_centred(fm_extent span)
{
    return (fm_extent){fmin(span.low, -span.high), fmax(span.high, -span.low)};
}

/* What a chart asks of an axis. */
typedef struct {
    const char *label;
    fm_extent limits; /* an end that is NaN follows the marks */
    bool log;
    bool zero;  /* it holds zero, and a guide is drawn there */
    bool tight; /* no space is left beyond the marks */
    bool whole; /* ticks are at whole numbers only */
    bool apart; /* it is of another quantity than its like in other panels, so options spare it */
    bool bare;  /* no ticks */
    const char *const *names; /* ticks for 0, 1, 2... in place of numbers */
    size_t name_count;
} fm_plot_axis;

typedef struct {
    double value;
    const char *name;
    char text[40], power[8]; /* the power is raised; a minor tick has no text */
} fm_tick;

enum { FM_MOST_TICKS = 100 };

/* An axis as it is drawn. */
typedef struct {
    const fm_plot_axis *axis;
    fm_extent range;   /* of the logarithms, on a log axis */
    double start, end; /* where the range's ends are on the page */
    size_t ticks;
    fm_tick tick[FM_MOST_TICKS];
} fm_ruler;

/* The value, or on a log axis its logarithm; NaN if it has none. */
static inline double fm_axis_scaled(const fm_plot_axis *axis, double value)
{
    return !axis->log ? value : value > 0 ? log10(value) : NAN;
}

/* The range for marks that cover `extent`, which is already scaled.  It is never empty. */
fm_extent fm_axis_range(const fm_plot_axis *axis, fm_extent extent);

/* How far a value is along the range, from 0 to 1, and where that is on the page. */
double fm_ruler_share(const fm_ruler *ruler, double value);
double fm_ruler_place(const fm_ruler *ruler, double value);

/* Chooses round ticks whose labels keep apart; they stand side by side if `across`. */
void fm_ruler_tick(fm_ruler *ruler, const fm_font *font, double size, bool across);

#define FM_POWER_SIZE 0.75 /* against that of its base */
double fm_tick_width(const fm_tick *tick, const fm_font *font, double size);

#endif
