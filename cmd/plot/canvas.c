#include "plot/canvas.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    bool (*open)(fm_canvas *canvas);
} formats[] = {{"svg", fm_svg_open}, {"png", fm_png_open}, {"pdf", fm_pdf_open}};

bool fm_canvas_open(fm_canvas *canvas, const char *format)
{
    for (size_t i = 0; i < FM_COUNT(formats); i++)
        if (strcmp(formats[i].name, format) == 0)
            return formats[i].open(canvas);
    return fm_misuse(canvas->scope, "no picture format \"%s\"", format);
}

void fm_canvas_check(fm_canvas *canvas, cairo_status_t status)
{
    if (!status || canvas->failed)
        return;
    canvas->failed = true;
    fm_report(canvas->scope, status == CAIRO_STATUS_NO_MEMORY ? FMTR_NO_MEMORY : FMTR_BAD_DATA,
              "cannot draw the picture: %s", cairo_status_to_string(status));
}

void fm_draw_line(fm_canvas *canvas, fm_xy from, fm_xy to, fm_pen pen)
{
    canvas->path(canvas, (fm_xy[]){from, to}, 2, pen);
}

void fm_draw_box(fm_canvas *canvas, fm_box box, fm_pen pen)
{
    const fm_xy corners[] = {{box.left, box.top},
                             {box.right, box.top},
                             {box.right, box.bottom},
                             {box.left, box.bottom},
                             {box.left, box.top}};
    canvas->path(canvas, corners, FM_COUNT(corners), pen);
}

void fm_draw_text(fm_canvas *canvas, const char *text, fm_placing placing)
{
    if (!text || !*text)
        return;
    const fm_lettering lettering =
        fm_font_set(canvas->font, text, placing.size, placing.room > 0 ? placing.room : INFINITY);
    canvas->text(canvas, &lettering, placing);
}

void fm_draw_image(fm_canvas *canvas, fm_box box, uint32_t *pixels, size_t width, size_t height)
{
    cairo_surface_t *image = cairo_image_surface_create_for_data(
        (unsigned char *)pixels, CAIRO_FORMAT_ARGB32, (int)width, (int)height, 4 * (int)width);
    fm_canvas_check(canvas, cairo_surface_status(image));
    if (!canvas->failed)
        canvas->image(canvas, box, image);
    cairo_surface_finish(image); /* a page that still needs the pixels now takes a copy */
    cairo_surface_destroy(image);
}
