/* A page to draw on, measured in points from its top left corner.  A drawing call that fails is
 * remembered, and `finish` reports it. */
#ifndef FM_PLOT_CANVAS_H
#define FM_PLOT_CANVAS_H

#include "io/sink.h"
#include "plot/colour.h"
#include "plot/font.h"

typedef struct {
    double x, y;
} fm_xy;

typedef struct {
    double left, top, right, bottom;
} fm_box;

typedef struct {
    fm_colour fill, stroke;
    double width;
    bool dashed;
} fm_pen;

typedef struct {
    fm_xy at;     /* level with the middle of a capital letter */
    double align; /* the share of the text that comes before `at` */
    double size;
    double room; /* the greatest width, or 0 for any */
    bool turned; /* it reads upwards */
} fm_placing;

/* Each format fills in the calls.  All that it opens lives in `scope`. */
typedef struct fm_canvas fm_canvas;
struct fm_canvas {
    fm_scope *scope;
    fm_sink *sink;
    const fm_font *font;
    double width, height;
    double density; /* pixels to the point */
    bool failed;
    void *state;

    void (*path)(fm_canvas *canvas, const fm_xy *points, size_t count, fm_pen pen);
    void (*dot)(fm_canvas *canvas, fm_xy centre, double radius, fm_pen pen);
    void (*text)(fm_canvas *canvas, const fm_lettering *lettering, fm_placing placing);
    void (*image)(fm_canvas *canvas, fm_box box, cairo_surface_t *image);
    void (*clip)(fm_canvas *canvas, const fm_box *box); /* NULL ends it; clips do not nest */
    bool (*finish)(fm_canvas *canvas);
};

#define FM_BASELINE 0.36 /* from the middle of a capital letter, in ems */
#define FM_DASH 3.0

/* Starts a page in "svg", "png" or "pdf", once the fields up to `density` are set. */
FM_MUST bool fm_canvas_open(fm_canvas *canvas, const char *format);
FM_MUST bool fm_svg_open(fm_canvas *canvas);
FM_MUST bool fm_png_open(fm_canvas *canvas);
FM_MUST bool fm_pdf_open(fm_canvas *canvas);

void fm_draw_line(fm_canvas *canvas, fm_xy from, fm_xy to, fm_pen pen);
void fm_draw_box(fm_canvas *canvas, fm_box box, fm_pen pen);
void fm_draw_text(fm_canvas *canvas, const char *text, fm_placing placing); /* accepts NULL */

/* Stretches rows of premultiplied pixels over the box. */
void fm_draw_image(fm_canvas *canvas, fm_box box, uint32_t *pixels, size_t width, size_t height);

/* Remembers the first of cairo's failures. */
void fm_canvas_check(fm_canvas *canvas, cairo_status_t status);

#endif
