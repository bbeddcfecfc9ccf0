/* The marks that are drawn as vectors. */
#include "plot/viewport.h"

#define INVISIBLE 0.15 /* in points: a line skips steps that are shorter */

static fm_xy place(const fm_viewport *port, double x, double y)
{
    return (fm_xy){fm_ruler_place(&port->x, x), fm_ruler_place(&port->y, y)};
}

static bool placed(fm_xy point)
{
    return !isnan(point.x + point.y);
}

static bool inside(fm_box box, fm_xy point)
{
    const double slack = 0.01;
    return point.x > box.left - slack && point.x < box.right + slack && point.y > box.top - slack &&
           point.y < box.bottom + slack;
}

/* Puts points `from` to `to` - 1 of a curve on the page, backwards if asked; returns how many. */
static size_t trace(const fm_viewport *port, const double *x, const double *y, size_t from,
                    size_t to, bool backwards, fm_xy *points)
{
    size_t count = 0;
    for (size_t step = from; step < to; step++) {
        const size_t i = backwards ? from + to - 1 - step : step;
        const fm_xy next = place(port, x[i], y[i]);
        if (!count || step + 1 == to ||
            hypot(next.x - points[count - 1].x, next.y - points[count - 1].y) > INVISIBLE)
            points[count++] = next;
    }
    return count;
}

/* A line or a band, in as many pieces as its gaps leave. */
static bool draw_curve(fm_canvas *canvas, const fm_viewport *port, const fm_mark *mark)
{
    FM_SCRATCH(scratch, canvas->scope);
    fm_xy *points = FM_NEW2(scratch, fm_xy, 2, mark->count);
    if (!points)
        return false;
    const bool band = mark->kind == FM_BAND;
    const double *x = mark->x, *out = band ? mark->upper : mark->y,
                 *back = band ? mark->lower : out;
    for (size_t from = 0, to = 0; from < mark->count; from = ++to) {
        while (to < mark->count && placed(place(port, x[to], out[to])) &&
               placed(place(port, x[to], back[to])))
            to++;
        size_t count = trace(port, x, out, from, to, false, points);
        if (band)
            count += trace(port, x, back, from, to, true, points + count);
        if (count == 1)
            canvas->dot(canvas, points[0], mark->size, (fm_pen){.fill = mark->colour});
        else if (count)
            canvas->path(canvas, points, count,
                         band ? (fm_pen){.fill = mark->colour}
                              : (fm_pen){.stroke = mark->colour, .width = mark->size});
    }
    return true;
}

static void draw_bars(fm_canvas *canvas, const fm_viewport *port, const fm_mark *mark)
{
    for (size_t i = 0; i < mark->count; i++) {
        const fm_xy from = place(port, mark->lower[i], mark->y[i]);
        const fm_xy to = place(port, mark->upper[i], mark->y[i]);
        if (placed(from) && placed(to))
            fm_draw_line(canvas, from, to, (fm_pen){.stroke = mark->colour, .width = mark->size});
    }
}

/* A stripe ends half way to the next point that is not marked. */
static void draw_stripes(fm_canvas *canvas, const fm_viewport *port, const fm_mark *mark)
{
    const double *x = mark->x;
    for (size_t from = 0, to = 0; from < mark->count; from = ++to) {
        while (to < mark->count && mark->margin[to] >= 0)
            to++;
        if (to == from)
            continue;
        fm_box box = port->box;
        box.left = fm_ruler_place(&port->x, (x[from ? from - 1 : 0] + x[from]) / 2);
        box.right = fm_ruler_place(&port->x, (x[to - 1] + x[fm_min(to, mark->count - 1)]) / 2);
        if (!isnan(box.left + box.right))
            fm_draw_box(canvas, box, (fm_pen){.fill = mark->colour});
    }
}

static void draw_star(fm_canvas *canvas, fm_xy centre, double radius, fm_colour colour)
{
    fm_xy points[11];
    for (int i = 0; i < 11; i++) {
        const double length = i % 2 ? 0.45 * radius : radius, angle = i * M_PI / 5;
        points[i] = (fm_xy){centre.x + length * sin(angle), centre.y - length * cos(angle)};
    }
    canvas->path(canvas, points, 11, (fm_pen){colour, FM_WHITE, 0.5, false});
}

static void draw_dots(fm_canvas *canvas, const fm_viewport *port, const fm_mark *mark)
{
    for (size_t i = 0; i < mark->count; i++) {
        const fm_xy centre = place(port, mark->x[i], mark->y[i]);
        const bool marked = mark->margin && mark->margin[i] >= 0;
        fm_pen pen = {.fill = mark->colour};
        if (mark->value)
            pen = (fm_pen){
                fm_ramp_colour(port->panel->ramp, fm_ruler_share(&port->z, mark->value[i])),
                marked ? FM_INK : FM_GREY, marked ? 0.9 : 0.3, false};
        if (!inside(port->box, centre))
            continue;
        if (mark->kind == FM_STAR)
            draw_star(canvas, centre, mark->size, mark->colour);
        else
            canvas->dot(canvas, centre, mark->size, pen);
    }
}

/* A name goes on the side of its point that faces the middle of the panel. */
static bool draw_names(fm_canvas *canvas, const fm_viewport *port, const fm_mark *mark)
{
    FM_SCRATCH(scratch, canvas->scope);
    const double size = 0.85 * port->size, room = (port->box.right - port->box.left) / 2.2;
    fm_box *taken = FM_NEW(scratch, fm_box, mark->count);
    for (size_t i = 0, count = 0; taken && i < mark->count; i++) {
        const fm_xy at = place(port, mark->x[i], mark->y[i]);
        const double width = fmin(fm_text_width(canvas->font, mark->names[i], size), room);
        const bool before = 2 * at.x > port->box.left + port->box.right;
        const double left = before ? at.x - 2 * mark->size - width : at.x + 2 * mark->size;
        const fm_box box = {left, at.y - size / 2, left + width, at.y + size / 2};
        bool clear = inside(port->box, at);
        for (const fm_box *other = taken; other < taken + count; other++)
            clear &= box.left > other->right || box.right < other->left ||
                     box.top > other->bottom || box.bottom < other->top;
        if (!clear)
            continue;
        taken[count++] = box;
        fm_draw_text(canvas, mark->names[i], (fm_placing){{left, at.y}, 0, size, room, false});
    }
    return taken != NULL;
}

static void draw_arrows(fm_canvas *canvas, const fm_viewport *port, const fm_mark *mark)
{
    for (size_t i = 0; i < mark->count; i++) {
        const fm_xy from = place(port, mark->x[i], mark->y[i]);
        const fm_xy tip = place(port, mark->to[0][i], mark->to[1][i]);
        const double length = hypot(tip.x - from.x, tip.y - from.y);
        if (!(length > INVISIBLE))
            continue;
        const double share = fmin(4.5 * mark->size / length, 0.6);
        const fm_xy head = {share * (tip.x - from.x), share * (tip.y - from.y)};
        const fm_xy neck = {tip.x - head.x, tip.y - head.y};
        const fm_xy corners[] = {tip,
                                 {neck.x - 0.4 * head.y, neck.y + 0.4 * head.x},
                                 {neck.x + 0.4 * head.y, neck.y - 0.4 * head.x}};
        fm_draw_line(canvas, from, neck, (fm_pen){.stroke = mark->colour, .width = mark->size});
        canvas->path(canvas, corners, FM_COUNT(corners), (fm_pen){.fill = mark->colour});
    }
}

bool fm_draw_mark(fm_canvas *canvas, const fm_viewport *port, const fm_mark *mark)
{
    switch (mark->kind) {
    case FM_LINE:
    case FM_BAND:
        return draw_curve(canvas, port, mark);
    case FM_CELLS:
    case FM_SURFACE:
        return fm_draw_raster(canvas, port, mark);
    case FM_NAMES:
        return draw_names(canvas, port, mark);
    case FM_ARROWS:
        draw_arrows(canvas, port, mark);
        break;
    case FM_BARS:
        draw_bars(canvas, port, mark);
        break;
    case FM_STRIPES:
        draw_stripes(canvas, port, mark);
        break;
    case FM_DOTS:
    case FM_STAR:
        draw_dots(canvas, port, mark);
    }
    return true;
}

void fm_draw_key(fm_canvas *canvas, fm_key key, fm_xy centre, double size)
{
    const fm_box box = {centre.x - 0.8 * size, centre.y - 0.4 * size, centre.x + 0.8 * size,
                        centre.y + 0.4 * size};
    const fm_pen pen =
        key.hollow ? (fm_pen){.stroke = key.colour, .width = 0.8} : (fm_pen){.fill = key.colour};
    if (key.kind == FM_LINE)
        fm_draw_line(canvas, (fm_xy){box.left, centre.y}, (fm_xy){box.right, centre.y},
                     (fm_pen){.stroke = key.colour, .width = 1.6});
    else if (key.kind == FM_DOTS)
        canvas->dot(canvas, centre, 0.3 * size, pen);
    else if (key.kind == FM_STAR)
        draw_star(canvas, centre, 0.7 * size, key.colour);
    else
        fm_draw_box(canvas, box, pen);
}
