/* Ticks, text and layout, and the pixels of a map. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "countdown.h"
#include "plot/canvas.h"
#include "plot/page.h"

static fm_font sans(fm_scope *scope)
{
    fm_font font;
    must(fm_font_open(scope, "sans-serif", &font));
    return font;
}

/* The number that a reader takes a label for. */
static double reading(const char *text)
{
    return strncmp(text, "−", 3) == 0 ? -strtod(text + 3, NULL) : strtod(text, NULL);
}

static double tick_reading(const fm_tick *tick)
{
    const double digits = *tick->power && !strstr(tick->text, "×") ? 1 : reading(tick->text);
    return digits * pow(10, reading(tick->power));
}

TEST(ticks_say_where_they_are)
{
    const fm_font font = sans(scope);
    fm_random random = fm_random_start(1, 0);
    for (int trial = 0; trial < 400; trial++) {
        const fm_plot_axis axis = {.limits = FM_NO_EXTENT, .log = trial % 2};
        const double scale = axis.log ? 5 : pow(10, 8 * fm_normal(&random));
        const double low = scale * fm_normal(&random);
        const fm_extent extent = {low, low + scale * pow(10, 1 - 4 * fm_uniform(&random))};
        fm_ruler ruler = {&axis, fm_axis_range(&axis, extent), .end = 120};
        fm_ruler_tick(&ruler, &font, 7, false);
        size_t labels = 0;
        for (const fm_tick *tick = ruler.tick; tick < ruler.tick + ruler.ticks; tick++)
            if (*tick->text) {
                assert_near(fm_ruler_place(&ruler, tick_reading(tick)),
                            fm_ruler_place(&ruler, tick->value), 1e-3);
                labels++;
            }
        assert_in_range(labels, 2, 12);
    }
}

TEST(any_bytes_become_text_that_fits)
{
    const fm_font font = sans(scope);
    assert_string_equal(
        fm_font_set(&font, "é\ta\xe9 \xc0\x80\xed\xa0\x80\xf0\x9f", 8, INFINITY).text,
        "é a� �������");
    char label[2000] = {0};
    memset(label, 'w', sizeof label - 1);
    assert_true(fm_font_set(&font, label, 8, 50).width <= 50 + 1e-9);
    assert_non_null(strstr(fm_font_set(&font, label, 8, INFINITY).text, "w…"));
    assert_false(fm_font_set(&font, "\xf4\x8f\xbf\xbd", 8, INFINITY).drawable);
}

static void close_file(void *file)
{
    (void)fclose(file);
}

/* The picture, in a file that is open for reading. */
static FILE *written(fm_scope *scope, fm_page page, const fm_figure *figure)
{
    FILE *file = tmpfile();
    assert_non_null(file);
    fm_sink *sink;
    page.font = "sans-serif";
    page.font_size = 8;
    page.dpi = 72;
    if (!fm_defer(scope, close_file, file) || !(sink = fm_sink_open(scope, fileno(file), "file")) ||
        !fm_page_write(scope, &page, figure, sink) || !fm_sink_flush(scope, sink))
        return NULL;
    rewind(file);
    return file;
}

static double attribute(const char *line, const char *name)
{
    return strtod(strstr(line, name) + strlen(name) + 2, NULL);
}

/* Where the capitals of an SVG text element are. */
static fm_box text_box(const fm_font *font, char *line)
{
    const double size = attribute(line, "font-size"), x = attribute(line, " x");
    const double y = attribute(line, " y") - FM_BASELINE * size, half = FM_BASELINE * size;
    const double align = strstr(line, "\"middle\"") ? 0.5 : strstr(line, "\"end\"") != NULL;
    *strstr(line, "</text>") = 0;
    const double width = fm_text_width(font, strchr(line, '>') + 1, size) - 0.1;
    if (strstr(line, "rotate"))
        return (fm_box){x - half, y - width / 2, x + half, y + width / 2};
    return (fm_box){x - align * width, y - half, x + (1 - align) * width, y + half};
}

static void check_texts(FILE *svg, const fm_font *font)
{
    fm_box box[2000];
    size_t count = 0;
    double width = 0, height = 0;
    for (char line[4000]; fgets(line, sizeof line, svg);)
        if (strncmp(line, "<svg", 4) == 0) {
            width = attribute(line, "width");
            height = attribute(line, "height");
        } else if (strncmp(line, "<text", 5) == 0) {
            const fm_box b = box[count] = text_box(font, line);
            if (b.left < 0 || b.top < 0 || b.right > width || b.bottom > height)
                fail_msg("off the page: %s", line);
            for (const fm_box *a = box; a < box + count; a++)
                if (a->left < b.right && b.left < a->right && a->top < b.bottom &&
                    b.top < a->bottom)
                    fail_msg("on top of other text: %s", line);
            count++;
        }
    assert_true(count > 4);
}

static const char *random_label(fm_random *random)
{
    static const char words[] =
        "a label that goes on for much longer than any panel is wide, and on";
    return words + sizeof words - 2 - fm_below(random, fm_below(random, 2) ? 12 : sizeof words - 1);
}

static void add_random_panel(fm_scope *scope, fm_random *random, fm_figure *figure)
{
    static const char *const names[] = {"a", "a name that is too long for its margin", "b"};
    fm_plot_panel *panel = fm_add_panel(scope, figure, random_label(random), random_label(random),
                                        random_label(random));
    const fm_matrix v = normals(scope, random, 3, 3);
    for (size_t j = 0; j < 3; j++)
        fm_scale(fm_cols(v, j, 1), pow(10, 4 * fm_normal(random)));
    must(panel && fm_add_mark(scope, panel,
                              (fm_mark){FM_DOTS, 3, fm_col(v, 0), fm_col(v, 1),
                                        .value = fm_col(v, 2), .size = 1}));
    panel->x.tight = panel->y.tight = fm_below(random, 2);
    panel->x.log = !fm_below(random, 4);
    panel->y.names = fm_below(random, 6) ? NULL : names;
    panel->y.name_count = FM_COUNT(names);
    panel->unit_ratio = !fm_below(random, 5);
    panel->ramp = fm_below(random, 4) ? FM_NO_RAMP : FM_DIVERGING;
    panel->z.label = random_label(random);
}

TEST(text_neither_overlaps_nor_leaves_the_page)
{
    const fm_font font = sans(scope);
    for (uint64_t trial = 0; trial < 30; trial++) {
        FM_SCRATCH(scratch, scope);
        fm_random random = fm_random_start(2, trial);
        fm_figure figure = {.title = random_label(&random)};
        for (size_t i = 0; i <= trial % 7; i++) {
            add_random_panel(scratch, &random, &figure);
            must(fm_add_key(scratch, &figure,
                            (fm_key){random_label(&random), FM_LINE, FM_RED, false}));
        }
        FILE *svg = written(scratch, (fm_page){.format = "svg"}, &figure);
        must(svg);
        check_texts(svg, &font);
    }
}

static cairo_status_t read_bytes(void *file, unsigned char *bytes, unsigned size)
{
    return fread(bytes, 1, size, file) == size ? CAIRO_STATUS_SUCCESS : CAIRO_STATUS_READ_ERROR;
}

/* Two triangles that hide each other, with the values -1 and 1. */
static bool draw_triangles(fm_scope *scope, const double *depth, fm_colour *middle)
{
    static const double x[] = {0, 1, 0.5, 0, 1, 0.5}, y[] = {0, 0, 1, 0, 0, 1};
    static const double value[] = {-1, -1, -1, 1, 1, 1};
    const fm_mesh mesh = {.faces = 2, .corner = (size_t[]){0, 1, 2, 3, 5, 4}};
    fm_figure figure = {0};
    fm_plot_panel *panel = fm_add_panel(scope, &figure, NULL, NULL, NULL);
    FILE *png;
    if (!panel)
        return false;
    panel->ramp = FM_DIVERGING;
    if (!fm_add_mark(
            scope, panel,
            (fm_mark){FM_SURFACE, 6, x, y, .value = value, .mesh = &mesh, .depth = depth}) ||
        !(png = written(scope, (fm_page){.format = "png", .width = 2, .height = 2}, &figure)))
        return false;
    cairo_surface_t *image = cairo_image_surface_create_from_png_stream(read_bytes, png);
    assert_int_equal(cairo_image_surface_get_width(image), 144);
    memcpy(middle, cairo_image_surface_get_data(image) + sizeof *middle * (90 * 144 + 62),
           sizeof *middle);
    cairo_surface_destroy(image);
    return true;
}

TEST(the_nearer_face_shows_in_the_bar_s_colour)
{
    fm_colour middle;
    must(draw_triangles(scope, (double[]){1, 1, 1, 0, 0, 0}, &middle));
    assert_int_equal(middle, fm_ramp_colour(FM_DIVERGING, 0));
    must(draw_triangles(scope, (double[]){0, 0, 0, 1, 1, 1}, &middle));
    assert_int_equal(middle, fm_ramp_colour(FM_DIVERGING, 1));
}

static bool draw_anything(fm_scope *scope, const void *context)
{
    fm_colour middle;
    return draw_triangles(scope, context, &middle);
}

TEST(pages_survive_want_of_memory)
{
    starve(scope, draw_anything, NULL);
}

RUN_TESTS(CASE(ticks_say_where_they_are), CASE(any_bytes_become_text_that_fits),
          CASE(text_neither_overlaps_nor_leaves_the_page),
          CASE(the_nearer_face_shows_in_the_bar_s_colour), CASE(pages_survive_want_of_memory))
