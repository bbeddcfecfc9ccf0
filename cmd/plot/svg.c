/* SVG, written directly: cairo would turn the labels into outlines, which cannot be searched,
 * edited or read aloud. */
#include <string.h>

#include "io/xml.h"
#include "plot/canvas.h"

typedef struct {
    size_t clips;
} svg_state;

static void put_paint(fm_sink *sink, const char *name, fm_colour colour)
{
    fm_put_format(sink, " %s=\"#%06x\"", name, colour & 0xffffffU);
    if (fm_channel(colour, 3) < 1)
        fm_put_format(sink, " %s-opacity=\"%.2f\"", name, fm_channel(colour, 3));
}

static void end_shape(fm_sink *sink, fm_pen pen)
{
    if (pen.fill)
        put_paint(sink, "fill", pen.fill);
    if (pen.stroke) {
        put_paint(sink, "stroke", pen.stroke);
        fm_put_format(sink, " stroke-width=\"%.2g\"", pen.width);
    }
    if (pen.dashed)
        fm_put_format(sink, " stroke-dasharray=\"%g\"", FM_DASH);
    fm_put_text(sink, "/>\n");
}

static void put_box(fm_sink *sink, fm_box box)
{
    fm_put_format(sink, " x=\"%.2f\" y=\"%.2f\" width=\"%.2f\" height=\"%.2f\"", box.left, box.top,
                  box.right - box.left, box.bottom - box.top);
}

static void path(fm_canvas *canvas, const fm_xy *points, size_t count, fm_pen pen)
{
    fm_put_text(canvas->sink, "<path d=\"");
    for (size_t i = 0; i < count; i++)
        fm_put_format(canvas->sink, "%c%.2f,%.2f", i ? ' ' : 'M', points[i].x, points[i].y);
    fm_put_text(canvas->sink, "\"");
    end_shape(canvas->sink, pen);
}

static void dot(fm_canvas *canvas, fm_xy centre, double radius, fm_pen pen)
{
    fm_put_format(canvas->sink, "<circle cx=\"%.2f\" cy=\"%.2f\" r=\"%.2g\"", centre.x, centre.y,
                  radius);
    end_shape(canvas->sink, pen);
}

/* Text is anchored and not placed by its start, so it stays aligned in the reader's own font. */
static void text(fm_canvas *canvas, const fm_lettering *lettering, fm_placing placing)
{
    fm_sink *sink = canvas->sink;
    const fm_xy at = placing.at;
    fm_put_format(sink, "<text x=\"%.2f\" y=\"%.2f\" font-size=\"%.2f\"", at.x,
                  at.y + FM_BASELINE * lettering->size, lettering->size);
    if (placing.align > 0)
        fm_put_format(sink, " text-anchor=\"%s\"", placing.align < 1 ? "middle" : "end");
    if (placing.turned)
        fm_put_format(sink, " transform=\"rotate(-90 %.2f %.2f)\"", at.x, at.y);
    put_paint(sink, "fill", FM_INK);
    fm_put_text(sink, ">");
    fm_put_xml(sink, lettering->text);
    fm_put_text(sink, "</text>\n");
}

static cairo_status_t put_base64(void *out, const unsigned char *bytes, unsigned size)
{
    fm_put_base64(out, bytes, size);
    return CAIRO_STATUS_SUCCESS;
}

static void image(fm_canvas *canvas, fm_box box, cairo_surface_t *pixels)
{
    fm_base64 png = {.sink = canvas->sink};
    fm_put_text(canvas->sink, "<image");
    put_box(canvas->sink, box);
    fm_put_text(canvas->sink, " preserveAspectRatio=\"none\" xlink:href=\"data:image/png;base64,");
    fm_canvas_check(canvas, cairo_surface_write_to_png_stream(pixels, put_base64, &png));
    fm_end_base64(&png);
    fm_put_text(canvas->sink, "\"/>\n");
}

static void clip(fm_canvas *canvas, const fm_box *box)
{
    svg_state *state = canvas->state;
    if (!box) {
        fm_put_text(canvas->sink, "</g>\n");
        return;
    }
    fm_put_format(canvas->sink, "<clipPath id=\"panel%zu\"><rect", ++state->clips);
    put_box(canvas->sink, *box);
    fm_put_format(canvas->sink, "/></clipPath>\n<g clip-path=\"url(#panel%zu)\">\n", state->clips);
}

static bool finish(fm_canvas *canvas)
{
    fm_put_text(canvas->sink, "</g>\n</svg>\n");
    return !canvas->failed;
}

bool fm_svg_open(fm_canvas *canvas)
{
    if (!(canvas->state = FM_NEW(canvas->scope, svg_state, 1)))
        return false;
    canvas->path = path;
    canvas->dot = dot;
    canvas->text = text;
    canvas->image = image;
    canvas->clip = clip;
    canvas->finish = finish;
    fm_put_format(canvas->sink,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" "
                  "xmlns:xlink=\"http://www.w3.org/1999/xlink\" "
                  "width=\"%gpt\" height=\"%gpt\" viewBox=\"0 0 %g %g\">\n"
                  "<g fill=\"none\" stroke-linejoin=\"round\" font-family=\"",
                  canvas->width, canvas->height, canvas->width, canvas->height);
    fm_put_xml(canvas->sink, canvas->font->family);
    fm_put_text(canvas->sink, "\">\n");
    return true;
}
