/* From a table to a figure.  The table's columns say which chart it gets. */
#ifndef FM_PLOT_PLOT_H
#define FM_PLOT_PLOT_H

#include "io/table.h"
#include "plot/scene.h"

/* What is NULL, empty or NaN is left to the chart. */
typedef struct {
    const char *term;
    const fm_domain *domain;
    fm_camera camera;
    const char *x, *group, *facet; /* columns of any table, with `y` */
    fm_labels y;
    const char *title, *label[3]; /* of the axes: x, y and the colour scale */
    bool log[3];
    fm_extent limits[3];
    size_t columns;
} fm_plot_request;

FM_MUST bool fm_plot(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                     fm_figure *out);

#endif
