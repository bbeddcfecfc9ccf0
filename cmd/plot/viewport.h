/* A panel in its place on the page. */
#ifndef FM_PLOT_VIEWPORT_H
#define FM_PLOT_VIEWPORT_H

#include "plot/canvas.h"
#include "plot/figure.h"

typedef struct {
    const fm_plot_panel *panel;
    const fm_font *font;
    double size;                         /* of the axes' labels; all other lengths follow it */
    double name_room;                    /* the most that a tick's name may take */
    bool x_label, y_label, z_label, bar; /* false where a neighbour's serves for both */
    bool beyond[2];                      /* some values are below, or above, the colour scale */
    fm_box box;
    fm_ruler x, y, z;
} fm_viewport;

/* Finds the ranges, once the fields up to `name_room` are set. */
void fm_viewport_start(fm_viewport *port);

/* The height that the panel would like, for a width. */
double fm_viewport_height(const fm_viewport *port, double width);

/* Puts the panel in the room, keeping its shape if it has one, and chooses the ticks. */
void fm_viewport_place(fm_viewport *port, fm_box room);

/* What the title, labels and colour bar need on each side. */
fm_box fm_viewport_margins(const fm_viewport *port);

FM_MUST bool fm_viewport_draw(fm_canvas *canvas, const fm_viewport *port);

/* The marks themselves: marks.c draws lines and dots, and raster.c cells and surfaces. */
FM_MUST bool fm_draw_mark(fm_canvas *canvas, const fm_viewport *port, const fm_mark *mark);
FM_MUST bool fm_draw_raster(fm_canvas *canvas, const fm_viewport *port, const fm_mark *mark);

/* A sample of a mark for the legend, two ems wide. */
void fm_draw_key(fm_canvas *canvas, fm_key key, fm_xy centre, double size);

#endif
