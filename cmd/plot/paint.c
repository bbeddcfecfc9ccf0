/* PNG and PDF, painted by cairo. */
#include <cairo-pdf.h>
#include <math.h>

#include "plot/canvas.h"

static void set_colour(cairo_t *cairo, fm_colour colour)
{
    cairo_set_source_rgba(cairo, fm_channel(colour, 2), fm_channel(colour, 1),
                          fm_channel(colour, 0), fm_channel(colour, 3));
}

static void end_shape(cairo_t *cairo, fm_pen pen)
{
    if (pen.fill) {
        set_colour(cairo, pen.fill);
        cairo_fill_preserve(cairo);
    }
    if (pen.stroke) {
        set_colour(cairo, pen.stroke);
        cairo_set_line_width(cairo, pen.width);
        cairo_set_dash(cairo, (double[]){FM_DASH}, pen.dashed, 0);
        cairo_stroke_preserve(cairo);
    }
    cairo_new_path(cairo);
}

static void path(fm_canvas *canvas, const fm_xy *points, size_t count, fm_pen pen)
{
    for (size_t i = 0; i < count; i++)
        cairo_line_to(canvas->state, points[i].x, points[i].y);
    end_shape(canvas->state, pen);
}

static void dot(fm_canvas *canvas, fm_xy centre, double radius, fm_pen pen)
{
    cairo_arc(canvas->state, centre.x, centre.y, radius, 0, 2 * M_PI);
    end_shape(canvas->state, pen);
}

static void text(fm_canvas *canvas, const fm_lettering *lettering, fm_placing placing)
{
    cairo_t *cairo = canvas->state;
    if (!lettering->drawable && !canvas->failed)
        canvas->failed = !fm_fail(canvas->scope,
                                  "the font \"%s\" lacks a character of \"%s\"; name another with "
                                  "-F, or write SVG",
                                  canvas->font->family, lettering->text);
    cairo_save(cairo);
    cairo_translate(cairo, placing.at.x, placing.at.y);
    cairo_rotate(cairo, placing.turned ? -M_PI / 2 : 0);
    cairo_move_to(cairo, -placing.align * lettering->width, FM_BASELINE * lettering->size);
    cairo_set_font_size(cairo, lettering->size);
    set_colour(cairo, FM_INK);
    cairo_show_text(cairo, lettering->text);
    cairo_new_path(cairo);
    cairo_restore(cairo);
}

static void image(fm_canvas *canvas, fm_box box, cairo_surface_t *pixels)
{
    cairo_t *cairo = canvas->state;
    const int width = cairo_image_surface_get_width(pixels);
    const int height = cairo_image_surface_get_height(pixels);
    cairo_save(cairo);
    cairo_translate(cairo, box.left, box.top);
    cairo_scale(cairo, (box.right - box.left) / width, (box.bottom - box.top) / height);
    cairo_set_source_surface(cairo, pixels, 0, 0);
    cairo_pattern_set_extend(cairo_get_source(cairo), CAIRO_EXTEND_PAD);
    cairo_rectangle(cairo, 0, 0, width, height);
    cairo_fill(cairo);
    cairo_restore(cairo);
}

static void clip(fm_canvas *canvas, const fm_box *box)
{
    cairo_reset_clip(canvas->state);
    if (box) {
        cairo_rectangle(canvas->state, box->left, box->top, box->right - box->left,
                        box->bottom - box->top);
        cairo_clip(canvas->state);
    }
}

/* The sink remembers a failed write. */
static cairo_status_t put_bytes(void *sink, const unsigned char *bytes, unsigned size)
{
    fm_put(sink, bytes, size);
    return CAIRO_STATUS_SUCCESS;
}

static void close_cairo(void *cairo)
{
    cairo_destroy(cairo);
}

/* Takes the surface over. */
static bool start(fm_canvas *canvas, cairo_surface_t *surface, double scale)
{
    cairo_t *cairo = canvas->state = cairo_create(surface);
    cairo_surface_destroy(surface);
    if (!fm_defer(canvas->scope, close_cairo, cairo))
        return false;
    if (!fm_font_installed(canvas->font))
        return fm_fail(canvas->scope, "no fonts are installed; install some (on Debian, "
                                      "fonts-dejavu-core), or write SVG");
    canvas->path = path;
    canvas->dot = dot;
    canvas->text = text;
    canvas->image = image;
    canvas->clip = clip;
    cairo_scale(cairo, scale, scale);
    cairo_set_line_join(cairo, CAIRO_LINE_JOIN_ROUND);
    cairo_set_font_face(cairo, canvas->font->face);
    cairo_set_font_options(cairo, canvas->font->options);
    fm_canvas_check(canvas, cairo_status(cairo));
    return !canvas->failed;
}

static bool finish_png(fm_canvas *canvas)
{
    fm_canvas_check(canvas, cairo_status(canvas->state));
    if (!canvas->failed)
        fm_canvas_check(canvas, cairo_surface_write_to_png_stream(cairo_get_target(canvas->state),
                                                                  put_bytes, canvas->sink));
    return !canvas->failed;
}

bool fm_png_open(fm_canvas *canvas)
{
    const int width = (int)(canvas->width * canvas->density + 0.5);
    const int height = (int)(canvas->height * canvas->density + 0.5);
    canvas->finish = finish_png;
    return start(canvas, cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height),
                 canvas->density);
}

static bool finish_pdf(fm_canvas *canvas)
{
    cairo_surface_t *surface = cairo_get_target(canvas->state);
    fm_canvas_check(canvas, cairo_status(canvas->state));
    cairo_surface_finish(surface);
    fm_canvas_check(canvas, cairo_surface_status(surface));
    return !canvas->failed;
}

bool fm_pdf_open(fm_canvas *canvas)
{
    cairo_surface_t *surface =
        cairo_pdf_surface_create_for_stream(put_bytes, canvas->sink, canvas->width, canvas->height);
    cairo_pdf_surface_set_metadata(surface, CAIRO_PDF_METADATA_CREATE_DATE, ""); /* same bytes */
    canvas->finish = finish_pdf;
    return start(canvas, surface, 1);
}
