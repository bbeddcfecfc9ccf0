/* The measure of text.  Labels are any bytes; what is drawn is valid UTF-8 that fits its room. */
#ifndef FM_PLOT_FONT_H
#define FM_PLOT_FONT_H

#include <cairo.h>

#include "base/scope.h"

typedef struct {
    const char *family;
    cairo_font_face_t *face;
    cairo_font_options_t *options;
    cairo_scaled_font_t *metrics;
} fm_font;

/* Text that is ready to draw. */
typedef struct {
    char text[512];
    double size, width;
    bool drawable; /* the font has every character */
} fm_lettering;

FM_MUST bool fm_font_open(fm_scope *scope, const char *family, fm_font *out);

/* False if the machine has no fonts, so that cairo has only its own few strokes. */
bool fm_font_installed(const fm_font *font);

/* Stray bytes become U+FFFD and control characters spaces.  Text that is wider than `room` is made
 * a little smaller, and then cut short with an ellipsis. */
fm_lettering fm_font_set(const fm_font *font, const char *text, double size, double room);

double fm_text_width(const fm_font *font, const char *text, double size);

#endif
