/* A smooth term of a function response, whose coefficients s(age)20, s(age)35... are its curves at
 * those knots, less that at a middle one. */
#include <string.h>

#include "io/number.h"
#include "plot/chart/series.h"

/* The length of s(age) in a coefficient's name such as s(age)20, or 0. */
static size_t smooth_name(const char *term, double *knot)
{
    const char *end = strncmp(term, "s(", 2) == 0 && !strchr(term, ':') ? strrchr(term, ')') : NULL;
    return end && fm_parse_number(end + 1, knot) && isfinite(*knot) ? (size_t)(end + 1 - term) : 0;
}

size_t fm_smooth_knots(const fm_series_set *set, const fm_family *first)
{
    double knot;
    const size_t length = smooth_name(first->term, &knot);
    const fm_family *next = first;
    while (length && next < set->family + set->families && next->count == first->count &&
           !fm_family_is_scalar(next) && smooth_name(next->term, &knot) == length &&
           strncmp(next->term, first->term, length) == 0)
        next++;
    return (size_t)(next - first);
}

/* The position, by its place, at which the knots' curves lie farthest apart. */
static size_t widest_place(const fm_family *first, size_t knots, size_t task)
{
    size_t best = 0;
    double widest = 0;
    for (size_t i = 0; i < first->series[task].count; i++) {
        fm_extent span = {0, 0};
        for (const fm_family *f = first; f < first + knots; f++)
            span = fm_extent_with(span, f->series[task].y + i, i < f->series[task].count);
        best = span.high - span.low > widest ? i : best;
        widest = fmax(widest, span.high - span.low);
    }
    return best;
}

/* Two panels for each task: the curves, and their values at one position against the covariate. */
bool fm_show_smooth(fm_scope *scope, const fm_series_set *set, const fm_family *first, size_t knots,
                    fm_figure *figure)
{
    double knot;
    const int length = (int)smooth_name(first->term, &knot);
    const char *term = fm_format(scope, "%.*s", length, first->term);
    const char *covariate = fm_format(scope, "%.*s", length - 3, first->term + 2);
    for (size_t task = 0; term && covariate && task < first->count; task++) {
        const size_t place = widest_place(first, knots, task);
        const char *label = fm_format(scope, "change in %s", first->series[task].task);
        const char *title =
            fm_format(scope, "%s at position %g", term, first->series[task].x[place]);
        fm_plot_panel *curves = label ? fm_add_panel(scope, figure, term, "position", label) : NULL;
        fm_plot_panel *across =
            curves && title ? fm_add_panel(scope, figure, title, covariate, label) : NULL;
        double *x = across ? FM_NEW2(scope, double, 4, knots) : NULL;
        if (!x)
            return false;
        const fm_plot_series section = {NULL,          0,   knots, x, x + knots, x + 2 * knots,
                                        x + 3 * knots, NULL};
        for (size_t k = 0; k < knots; k++) {
            const fm_plot_series *s = &first[k].series[task];
            const size_t i = fm_min(place, s->count - 1);
            const fm_colour colour =
                fm_ramp_colour(FM_SEQUENTIAL, 0.9 * (double)k / (double)(knots - 1));
            (void)smooth_name(first[k].term, &x[k]);
            section.y[k] = s->y[i];
            section.lower[k] = s->lower[i];
            section.upper[k] = s->upper[i];
            const char *key = fm_format(scope, "%s %g", covariate, x[k]);
            if (!key ||
                !fm_add_curve(scope, curves,
                              &(fm_plot_series){.count = s->count, .x = s->x, .y = s->y}, colour) ||
                !fm_add_key(scope, figure, (fm_key){key, FM_LINE, colour, false}))
                return false;
        }
        across->x.apart = curves->x.tight = across->x.tight = curves->y.zero = across->y.zero =
            true;
        if (!fm_add_curve(scope, across, &section, FM_BLUE) ||
            !fm_add_band_key(scope, set, &section, figure))
            return false;
    }
    return term && covariate;
}
