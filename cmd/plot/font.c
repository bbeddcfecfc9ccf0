#include "plot/font.h"

#include <math.h>
#include <string.h>

#include "io/xml.h"

#define EM 1000.0    /* the size at which glyphs are measured */
#define SMALLEST 0.8 /* how far text may shrink to fit */
#define ELLIPSIS "…"

static void close_font(void *thing)
{
    const fm_font *font = thing;
    cairo_scaled_font_destroy(font->metrics);
    cairo_font_options_destroy(font->options);
    cairo_font_face_destroy(font->face);
}

bool fm_font_open(fm_scope *scope, const char *family, fm_font *out)
{
    fm_font *font = FM_NEW(scope, fm_font, 1);
    if (!font)
        return false;
    cairo_matrix_t size, identity;
    cairo_matrix_init_scale(&size, EM, EM);
    cairo_matrix_init_identity(&identity);
    font->family = family;
    font->face =
        cairo_toy_font_face_create(family, CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);

    /* Unhinted, text has the same width at every resolution. */
    font->options = cairo_font_options_create();
    cairo_font_options_set_hint_metrics(font->options, CAIRO_HINT_METRICS_OFF);
    cairo_font_options_set_hint_style(font->options, CAIRO_HINT_STYLE_NONE);
    cairo_font_options_set_antialias(font->options, CAIRO_ANTIALIAS_GRAY);
    font->metrics = cairo_scaled_font_create(font->face, &size, &identity, font->options);
    *out = *font;
    const cairo_status_t status = cairo_scaled_font_status(font->metrics);
    return fm_defer(scope, close_font, font) &&
           (!status || fm_fail(scope, "font \"%s\": %s", family, cairo_status_to_string(status)));
}

bool fm_font_installed(const fm_font *font)
{
    return cairo_scaled_font_get_type(font->metrics) != CAIRO_FONT_TYPE_USER;
}

/* In ems.  A character that the font lacks is taken to be square, as ideographs are. */
static double advance(const fm_font *font, const char *character, bool *drawable)
{
    cairo_glyph_t glyph = {0}, *glyphs = &glyph;
    cairo_text_extents_t extents = {.x_advance = EM};
    int count = 1;
    if (!cairo_scaled_font_text_to_glyphs(font->metrics, 0, 0, character, -1, &glyphs, &count, NULL,
                                          NULL, NULL) &&
        glyph.index)
        cairo_scaled_font_glyph_extents(font->metrics, &glyph, 1, &extents);
    else
        *drawable = false;
    return extents.x_advance / EM;
}

fm_lettering fm_font_set(const fm_font *font, const char *text, double size, double room)
{
    fm_lettering set = {.drawable = true};
    bool ignored;
    const double most = room / (SMALLEST * size), dots = advance(font, ELLIPSIS, &ignored);
    double ems = 0, ems_at_cut = 0;
    size_t length = 0, cut = 0;
    char character[5];
    while (*text) {
        text = fm_next_character(text, character);
        ems += advance(font, character, &set.drawable);
        if (ems > most || length + sizeof character + sizeof ELLIPSIS > sizeof set.text) {
            memcpy(set.text + cut, ELLIPSIS, sizeof ELLIPSIS);
            ems = ems_at_cut + dots;
            break;
        }
        length = (size_t)(stpcpy(set.text + length, character) - set.text);
        if (ems + dots <= most) {
            cut = length;
            ems_at_cut = ems;
        }
    }
    set.size = fmax(SMALLEST * size, fmin(size, room / ems));
    set.width = ems * set.size;
    return set;
}

double fm_text_width(const fm_font *font, const char *text, double size)
{
    return fm_font_set(font, text, size, INFINITY).width;
}
