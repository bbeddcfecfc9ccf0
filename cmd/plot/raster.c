/* Cells and surfaces, which would be too many for a vector page, drawn through a depth buffer.
 * Values and not colours are interpolated, so every colour is one of the bar's, and each pixel is
 * the mean of several samples. */
#include "plot/viewport.h"

#define OUTLINE 0.3   /* half the width of the outline, in points */
enum { SAMPLES = 2 }; /* along each side of a pixel */

typedef struct {
    float depth, share, light;
    bool covered;
    signed char side; /* of the outline: 1 within, -1 without, 0 if there is no margin */
} sample;

typedef struct {
    size_t width, height;
    sample *at;
} raster;

/* A mark's point, with x and y in samples. */
typedef struct {
    double x, y, depth, share, light, margin;
} vertex;

static vertex vertex_of(const raster *r, const fm_viewport *port, const fm_mark *mark, size_t i)
{
    return (vertex){fm_ruler_share(&port->x, mark->x[i]) * (double)r->width,
                    (1 - fm_ruler_share(&port->y, mark->y[i])) * (double)r->height,
                    mark->depth ? mark->depth[i] : 0,
                    fm_ruler_share(&port->z, mark->value[i]),
                    mark->light ? mark->light[i] : 1,
                    mark->margin ? mark->margin[i] : NAN};
}

static void cover(const raster *r, size_t column, size_t row, vertex v)
{
    sample *s = &r->at[row * r->width + column];
    if (!s->covered || v.depth > s->depth)
        *s = (sample){(float)v.depth, (float)v.share, (float)v.light, true,
                      (signed char)((v.margin >= 0) - (v.margin < 0))};
}

/* The first sample whose centre is at or beyond a place; none are, if that is NaN. */
static size_t first_from(double place, size_t count)
{
    return (size_t)fmax(fmin(ceil(place - 0.5), (double)count), 0);
}

static void cover_triangle(const raster *r, vertex a, vertex b, vertex c)
{
    const double area = (b.x - a.x) * (c.y - a.y) - (c.x - a.x) * (b.y - a.y);
    if (!(fabs(area) > 0))
        return;
    const size_t left = first_from(fmin(a.x, fmin(b.x, c.x)), r->width);
    const size_t right = first_from(fmax(a.x, fmax(b.x, c.x)), r->width);
    const size_t bottom = first_from(fmax(a.y, fmax(b.y, c.y)), r->height);
    for (size_t row = first_from(fmin(a.y, fmin(b.y, c.y)), r->height); row < bottom; row++)
        for (size_t column = left; column < right; column++) {
            const double x = (double)column + 0.5 - a.x, y = (double)row + 0.5 - a.y;
            const double v = (x * (c.y - a.y) - y * (c.x - a.x)) / area;
            const double w = (y * (b.x - a.x) - x * (b.y - a.y)) / area, u = 1 - v - w;
            if (u > -1e-9 && v > -1e-9 && w > -1e-9)
                cover(r, column, row,
                      (vertex){.depth = u * a.depth + v * b.depth + w * c.depth,
                               .share = u * a.share + v * b.share + w * c.share,
                               .light = u * a.light + v * b.light + w * c.light,
                               .margin = u * a.margin + v * b.margin + w * c.margin});
        }
}

/* A cell is a cone, so that the nearest point comes out on top; a ball is a lit hemisphere. */
static void cover_round(const raster *r, const fm_mark *mark, vertex centre, fm_xy reach)
{
    const size_t left = first_from(centre.x - reach.x, r->width);
    const size_t right = first_from(centre.x + reach.x, r->width);
    const size_t bottom = first_from(centre.y + reach.y, r->height);
    for (size_t row = first_from(centre.y - reach.y, r->height); row < bottom; row++)
        for (size_t column = left; column < right; column++) {
            const double x = (double)column + 0.5 - centre.x, y = (double)row + 0.5 - centre.y;
            const double square = x * x + y * y, rise = 1 - square / (reach.x * reach.x);
            vertex v = centre;
            if (mark->kind == FM_CELLS) {
                v.depth = -square;
                cover(r, column, row, v);
            } else if (rise > 0) {
                v.depth += mark->reach[0] * sqrt(rise);
                v.light = 0.65 + 0.35 * sqrt(rise);
                cover(r, column, row, v);
            }
        }
}

static void cover_mark(const raster *r, const fm_viewport *port, const fm_mark *mark)
{
    const size_t faces = mark->mesh ? mark->mesh->faces : 0;
    for (size_t f = 0; f < faces; f++) {
        const size_t *corner = mark->mesh->corner + 3 * f;
        cover_triangle(r, vertex_of(r, port, mark, corner[0]), vertex_of(r, port, mark, corner[1]),
                       vertex_of(r, port, mark, corner[2]));
    }
    /* The little extra leaves no seam between cells that just meet. */
    const fm_extent x = port->x.range, y = port->y.range;
    const fm_xy reach = {mark->reach[0] / (x.high - x.low) * (double)r->width + 0.1,
                         mark->reach[1] / (y.high - y.low) * (double)r->height + 0.1};
    for (size_t i = 0; !faces && i < mark->count; i++)
        cover_round(r, mark, vertex_of(r, port, mark, i), reach);
}

/* True within `width` samples of where the margin changes sign. */
static bool on_outline(const raster *r, size_t column, size_t row, size_t width)
{
    const sample *here = &r->at[row * r->width + column];
    const sample *near[] = {
        here - fm_min(width, column), here + fm_min(width, r->width - 1 - column),
        here - r->width * fm_min(width, row), here + r->width * fm_min(width, r->height - 1 - row)};
    for (size_t i = 0; here->side && i < FM_COUNT(near); i++)
        if (near[i]->side * here->side < 0)
            return true;
    return false;
}

static uint32_t pixel(const raster *r, fm_ramp ramp, size_t outline, size_t x, size_t y)
{
    double sum[4] = {0};
    for (size_t row = SAMPLES * y; row < SAMPLES * (y + 1); row++)
        for (size_t column = SAMPLES * x; column < SAMPLES * (x + 1); column++) {
            const sample *s = &r->at[row * r->width + column];
            if (!s->covered)
                continue;
            const fm_colour colour =
                on_outline(r, column, row, outline) ? FM_INK : fm_ramp_colour(ramp, s->share);
            for (unsigned c = 0; c < 4; c++)
                sum[c] += fm_channel(colour, c) * (c < 3 ? s->light : 1);
        }
    uint32_t mean = 0;
    for (unsigned c = 0; c < 4; c++)
        mean |= (uint32_t)lrint(255 * sum[c] / (SAMPLES * SAMPLES)) << 8 * c;
    return mean;
}

bool fm_draw_raster(fm_canvas *canvas, const fm_viewport *port, const fm_mark *mark)
{
    FM_SCRATCH(scratch, canvas->scope);
    const fm_box box = port->box;
    const size_t width = (size_t)ceil((box.right - box.left) * canvas->density);
    const size_t height = (size_t)ceil((box.bottom - box.top) * canvas->density);
    raster r = {SAMPLES * width, SAMPLES * height, NULL};
    uint32_t *pixels = FM_NEW2(scratch, uint32_t, width, height);
    if (!pixels || !(r.at = FM_NEW2(scratch, sample, r.width, r.height)))
        return false;
    cover_mark(&r, port, mark);
    const size_t outline = (size_t)ceil(OUTLINE * canvas->density * SAMPLES);
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < width; x++)
            pixels[y * width + x] = pixel(&r, port->panel->ramp, outline, x, y);
    fm_draw_image(canvas, box, pixels, width, height);
    return true;
}
