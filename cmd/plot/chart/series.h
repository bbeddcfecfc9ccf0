/* Values by term, task and position, and the ways to draw them that the charts share. */
#ifndef FM_PLOT_CHART_SERIES_H
#define FM_PLOT_CHART_SERIES_H

#include "plot/chart/chart.h"

/* One term's values for one task, in ascending order of x.  A scalar has one, at NaN. */
typedef struct {
    const char *task;
    size_t task_number, count;
    double *x, *y, *lower, *upper;
    double *margin; /* 0 or more where the value is significant */
} fm_plot_series;

typedef enum {
    FM_EFFECT,   /* it has a sign */
    FM_LEVEL,    /* zero may mean nothing to it */
    FM_MAGNITUDE /* it grows from zero */
} fm_nature;

/* The series of one term.  The values of all a set's series follow one another in memory. */
typedef struct {
    const char *term;
    fm_plot_series *series;
    size_t count;
    fm_nature nature;
} fm_family;

typedef struct {
    double x, y, lower, upper, margin;
} fm_datum;

/* Terms and tasks keep the order in which they first came. */
typedef struct {
    const char *source;
    const char *quantity, *member; /* what a value and a task are called */
    const char *significant;       /* what a margin means, if there are any */
    const char *bounds;            /* what the bounds are, as in "95% pointwise"; or NULL */
    bool alike;                    /* all values of a task are in the same units */
    bool vectors;                  /* three tasks may be the coordinates of one vector */
    fm_labels terms, tasks;
    struct fm_series_row *row;
    size_t rows, capacity;
    fm_family *family; /* these two come from fm_series_group */
    size_t families;
} fm_series_set;

FM_MUST bool fm_series_add(fm_scope *scope, fm_series_set *set, const char *term, const char *task,
                           fm_datum datum);
FM_MUST bool fm_series_group(fm_scope *scope, fm_series_set *set);

bool fm_family_is_scalar(const fm_family *family);
bool fm_series_has_bounds(const fm_plot_series *series);

/* "coefficient for fat", or only "coefficient" if the task has no name. */
FM_MUST const char *fm_series_label(fm_scope *scope, const fm_series_set *set, const char *task);

/* "term, task", or the one that has a name. */
FM_MUST const char *fm_series_title(fm_scope *scope, const char *term, const char *task);

/* A level is taken for an effect unless it keeps to one side of zero. */
fm_ramp fm_ramp_for(fm_nature nature, fm_extent values);

/* A line, over a band if the series has bounds. */
FM_MUST bool fm_add_curve(fm_scope *scope, fm_plot_panel *panel, const fm_plot_series *series,
                          fm_colour colour);

/* Says in the legend what the series' band or intervals are, if it has some and that is known. */
FM_MUST bool fm_add_band_key(fm_scope *scope, const fm_series_set *set,
                             const fm_plot_series *series, fm_figure *figure);

/* Dots.  A series that is alone in its panel needs no colour, and if it has thousands of points is
 * shown by how many fall in each cell. */
FM_MUST bool fm_add_scatter(fm_scope *scope, fm_plot_panel *panel, const fm_plot_series *series,
                            fm_colour colour);

/* Each of these adds the panels of one family, or of the whole set. */
FM_MUST bool fm_show_curves(fm_scope *scope, const fm_series_set *set, const fm_family *family,
                            fm_figure *figure);
FM_MUST bool fm_show_many_curves(fm_scope *scope, const fm_series_set *set, const fm_family *family,
                                 fm_figure *figure);
FM_MUST bool fm_show_maps(fm_scope *scope, const fm_plot_request *request, const fm_series_set *set,
                          fm_figure *figure);
FM_MUST bool fm_show_family(fm_scope *scope, const fm_series_set *set, const fm_family *family,
                            fm_figure *figure); /* as curves or as dots */
FM_MUST bool fm_show_set(fm_scope *scope, const fm_plot_request *request, const fm_series_set *set,
                         fm_figure *figure); /* as maps, if there is a domain */

/* The values y and their intervals, one above the other, each with its name or else in order of
 * size; `member` then says what they are. */
FM_MUST bool fm_add_dots(fm_scope *scope, fm_plot_panel *panel, const fm_plot_series *series,
                         const char *const *names, const char *member);

/* How many families, from this one on, are one smooth's curves at its knots; and their panels. */
size_t fm_smooth_knots(const fm_series_set *set, const fm_family *first);
FM_MUST bool fm_show_smooth(fm_scope *scope, const fm_series_set *set, const fm_family *first,
                            size_t knots, fm_figure *figure);

/* A panel of landmarks, whose displacements are the columns of `moves`. */
FM_MUST bool fm_show_arrows(fm_scope *scope, const fm_scene *scene, const char *term,
                            fm_matrix moves, fm_figure *figure);

/* Whether the y are 0 and 1, with some of each, and the x are chances. */
bool fm_all_binary(const fm_plot_series *series);

/* A panel of observed y against predicted x, or if they are binary their ROC curve. */
FM_MUST bool fm_show_agreement(fm_scope *scope, const fm_plot_request *request, const char *title,
                               const fm_plot_series *series, fm_figure *figure);

enum { FM_MOST_NAMES = 40 }; /* along an axis */

#endif
