/* How a mesh or a set of points is seen: on its own plane, or from one or more sides in space. */
#ifndef FM_PLOT_SCENE_H
#define FM_PLOT_SCENE_H

#include "domain/domain.h"
#include "plot/figure.h"

/* Turns away from the default view, in degrees. */
typedef struct {
    double azimuth, elevation, roll;
    size_t views; /* spaced evenly round the object; 0 for one of an open surface, two of others */
    bool aimed;   /* the user has chosen the view, so no peak changes it */
    bool square;  /* two views are at right angles, and not opposite */
    const size_t *peak; /* the point that should be seen, or NULL */
    size_t across;      /* how many views lie side by side; 0 to suit their shape */
} fm_camera;

/* A mark that lacks only its values, and the panel that suits it. */
typedef struct {
    fm_mark mark; /* it holds the domain's points once for each view */
    bool solid;
    size_t across;
    const char *x_label, *y_label;
    double unit_ratio;
    fm_matrix screen; /* for each view, the directions of x and of y on the page, as two columns */
} fm_scene;

FM_MUST bool fm_scene_of(fm_scope *scope, const fm_domain *domain, fm_camera camera, fm_scene *out);

/* The scene of a domain that is not flat. */
FM_MUST bool fm_solid_scene(fm_scope *scope, const fm_mesh *mesh, fm_camera camera, fm_scene *out);

/* The distinct values among some numbers, and the gaps between them. */
typedef struct {
    size_t distinct;
    double median_gap, widest_gap;
} fm_spacing;
FM_MUST bool fm_spacing_of(fm_scope *scope, const double *numbers, size_t count, fm_spacing *out);

#endif
