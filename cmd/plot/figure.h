/* A picture as a description: panels that hold marks, in the data's own units.  Charts fill one
 * in, and know nothing of pages or formats. */
#ifndef FM_PLOT_FIGURE_H
#define FM_PLOT_FIGURE_H

#include "base/mesh.h"
#include "plot/axis.h"
#include "plot/colour.h"

typedef enum {
    FM_LINE,    /* through the points; NaN breaks it */
    FM_BAND,    /* from `lower` to `upper`, over x */
    FM_BARS,    /* from `lower` to `upper` along x, at each y */
    FM_STRIPES, /* the panel's whole height, over the stretches of x with a `margin` */
    FM_DOTS,    /* coloured by `value`, if there is one */
    FM_STAR,
    FM_NAMES,  /* beside the points; one that would cover an earlier one is left out */
    FM_ARROWS, /* from the points `to` others */
    FM_CELLS,  /* each place takes the `value` of the nearest point within `reach` */
    FM_SURFACE /* `value` across the mesh's faces, or on balls of radius `reach` if it has none */
} fm_mark_kind;

/* Each array has `count` items, or is NULL. */
typedef struct {
    fm_mark_kind kind;
    size_t count;
    const double *x, *y, *lower, *upper;
    const double *value;  /* on the panel's colour scale */
    const double *margin; /* where it is 0 or more, dots, cells and surfaces are outlined */
    double flare;         /* if positive, a band may run off the panel where it is wider */
    fm_colour colour;
    double size;     /* a line's width or a dot's radius, in points */
    double reach[2]; /* along x and y; in decades on a log axis */
    const fm_mesh *mesh;
    const double *depth, *light; /* of a surface in space; greater depth is nearer */
    const char *const *names;
    const double *to[2];
} fm_mark;

typedef struct {
    const char *title;
    fm_plot_axis x, y, z; /* z is the colour scale */
    fm_ramp ramp;
    double unit_ratio; /* the length of a unit of y against one of x, or 0 for any */
    bool diagonal;     /* x and y share a range, with a guide where they are equal */
    bool frameless;
    fm_colour background;
    fm_mark *mark;
    size_t marks, mark_capacity;
} fm_plot_panel;

/* A line of the legend. */
typedef struct {
    const char *label;
    fm_mark_kind kind;
    fm_colour colour;
    bool hollow;
} fm_key;

enum { FM_MOST_PANELS = 48 };

typedef struct {
    const char *title;
    size_t columns; /* 0 leaves the choice to the page */
    fm_plot_panel panel[FM_MOST_PANELS];
    size_t panels;
    fm_key *key;
    size_t keys, key_capacity;
} fm_figure;

/* The next panel, whose axes follow its marks; NULL if the figure is full. */
FM_MUST fm_plot_panel *fm_add_panel(fm_scope *scope, fm_figure *figure, const char *title,
                                    const char *x_label, const char *y_label);

FM_MUST bool fm_add_mark(fm_scope *scope, fm_plot_panel *panel, fm_mark mark);

/* Does nothing if the legend has that label already. */
FM_MUST bool fm_add_key(fm_scope *scope, fm_figure *figure, fm_key key);

/* The ranges of x, y and z, in that order. */
void fm_plot_panel_ranges(const fm_plot_panel *panel, fm_extent ranges[3]);

#endif
