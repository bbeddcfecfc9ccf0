/* What surrounds a panel's marks: title, ticks, labels, guides and colour bar.  The lengths that
 * are defined here are in ems. */
#include "plot/viewport.h"

#define TICK_SIZE 0.88
#define TICK 0.35  /* a tick's length */
#define GAP 0.3    /* between a tick and its text */
#define LABEL 1.55 /* the line that an axis's label takes */
#define TITLE 1.7
#define BAR_GAP 0.9
#define BAR 0.9
#define LONGEST_BAR 16.0
#define NAME_LINE 1.15

static const fm_pen rule = {.stroke = FM_INK, .width = 0.5};

void fm_viewport_start(fm_viewport *port)
{
    const fm_plot_panel *panel = port->panel;
    fm_extent ranges[3];
    fm_plot_panel_ranges(panel, ranges);
    port->x = (fm_ruler){.axis = &panel->x, .range = ranges[0]};
    port->y = (fm_ruler){.axis = &panel->y, .range = ranges[1]};
    port->z = (fm_ruler){.axis = &panel->z, .range = ranges[2]};
    fm_extent values = FM_NO_EXTENT;
    for (size_t i = 0; i < panel->marks; i++)
        values = fm_extent_with(values, panel->mark[i].value, panel->mark[i].count);
    port->beyond[0] = fm_ruler_share(&port->z, values.low) < -1e-9;
    port->beyond[1] = fm_ruler_share(&port->z, values.high) > 1 + 1e-9;
}

/* Height against width, or 0 if the panel has no shape of its own. */
static double aspect(const fm_viewport *port)
{
    const fm_extent x = port->x.range, y = port->y.range;
    const double ratio = port->panel->unit_ratio * ((y.high - y.low) / (x.high - x.low));
    return port->panel->unit_ratio > 0 ? fm_clamp(ratio, 0.05, 20) : 0;
}

double fm_viewport_height(const fm_viewport *port, double width)
{
    const fm_plot_axis *y = &port->panel->y;
    if (y->names)
        return fmax((double)y->name_count * NAME_LINE, 8) * port->size;
    return aspect(port) > 0 ? fmax(width * fmin(aspect(port), 1.35), 6 * port->size)
                            : 0.52 * width + 4.5 * port->size;
}

void fm_viewport_place(fm_viewport *port, fm_box room)
{
    const double ratio = aspect(port), size = TICK_SIZE * port->size;
    const double width = room.right - room.left, height = room.bottom - room.top;
    const double spare_x = ratio > 0 ? fmax(width - height / ratio, 0) / 2 : 0;
    const double spare_y = ratio > 0 ? fmax(height - width * ratio, 0) / 2 : 0;
    const fm_box box = port->box = (fm_box){room.left + spare_x, room.top + spare_y,
                                            room.right - spare_x, room.bottom - spare_y};
    const double middle = (box.top + box.bottom) / 2;
    double bar = fmax(box.bottom - box.top, fmin(height, 6 * port->size));
    bar = fmin(bar * (port->panel->frameless ? 0.8 : 1), LONGEST_BAR * port->size) / 2;
    port->x.start = box.left;
    port->x.end = box.right;
    port->y.start = box.bottom;
    port->y.end = box.top;
    port->z.start = middle + bar - port->beyond[0] * BAR * port->size;
    port->z.end = middle - bar + port->beyond[1] * BAR * port->size;
    fm_ruler_tick(&port->x, port->font, size, true);
    fm_ruler_tick(&port->y, port->font, size, false);
    fm_ruler_tick(&port->z, port->font, size, false);
}

static double tick_width(const fm_viewport *port, const fm_tick *tick)
{
    return fmin(fm_tick_width(tick, port->font, TICK_SIZE * port->size), port->name_room);
}

/* How far the ticks of an upright ruler and their texts stand out from it. */
static double tick_depth(const fm_viewport *port, const fm_ruler *ruler)
{
    double widest = 0;
    for (size_t i = 0; i < ruler->ticks; i++)
        widest = fmax(widest, tick_width(port, &ruler->tick[i]));
    return ruler->ticks ? widest + (TICK + GAP) * port->size : 0;
}

static double x_tick_depth(const fm_viewport *port)
{
    return port->x.ticks ? (TICK + GAP + TICK_SIZE) * port->size : 0;
}

static double label_depth(const fm_viewport *port, const char *label)
{
    return label && *label ? LABEL * port->size : 0;
}

fm_box fm_viewport_margins(const fm_viewport *port)
{
    const fm_plot_panel *panel = port->panel;
    fm_box margins = {
        .left = tick_depth(port, &port->y) + port->y_label * label_depth(port, panel->y.label),
        .top = (panel->title && *panel->title ? TITLE : TICK_SIZE / 2) * port->size,
        .bottom = x_tick_depth(port) + port->x_label * label_depth(port, panel->x.label)};
    if (port->bar)
        margins.right = (BAR_GAP + BAR) * port->size + tick_depth(port, &port->z) +
                        port->z_label * label_depth(port, panel->z.label);
    for (const fm_tick *tick = port->x.tick; tick < port->x.tick + port->x.ticks; tick++) {
        const double at = fm_ruler_place(&port->x, tick->value), half = tick_width(port, tick) / 2;
        margins.left = fmax(margins.left, port->box.left - at + half);
        margins.right = fmax(margins.right, at + half - port->box.right);
    }
    return margins;
}

/* A base ends where its power starts, so the two stay together in any font. */
static void draw_tick_text(fm_canvas *canvas, const fm_viewport *port, const fm_tick *tick,
                           fm_xy at, double align)
{
    fm_placing placing = {at, align, TICK_SIZE * port->size, port->name_room, false};
    if (*tick->power) {
        placing.at.x +=
            fm_text_width(port->font, tick->text, placing.size) - align * tick_width(port, tick);
        placing.align = 1;
        const fm_xy raised = {placing.at.x, at.y - 0.35 * placing.size};
        fm_draw_text(canvas, tick->power,
                     (fm_placing){raised, .size = FM_POWER_SIZE * placing.size});
    }
    fm_draw_text(canvas, tick->name ? tick->name : tick->text, placing);
}

/* The ticks stand on the line at `edge`, and point in the direction `out`. */
static void draw_ticks(fm_canvas *canvas, const fm_viewport *port, const fm_ruler *ruler,
                       double edge, fm_xy out)
{
    for (const fm_tick *tick = ruler->tick; tick < ruler->tick + ruler->ticks; tick++) {
        const double at = fm_ruler_place(ruler, tick->value);
        const double length = (*tick->text || tick->name ? TICK : TICK / 2) * port->size;
        const double away = (TICK + GAP + out.y * TICK_SIZE / 2) * port->size;
        const fm_xy foot = out.y > 0 ? (fm_xy){at, edge} : (fm_xy){edge, at};
        fm_draw_line(canvas, foot, (fm_xy){foot.x + out.x * length, foot.y + out.y * length}, rule);
        draw_tick_text(canvas, port, tick, (fm_xy){foot.x + out.x * away, foot.y + out.y * away},
                       (1 - out.x) / 2);
    }
}

static void draw_upright_label(fm_canvas *canvas, const fm_viewport *port, const char *label,
                               double x)
{
    const fm_box box = port->box;
    const double room = fmax(box.bottom - box.top, 6 * port->size) + port->size;
    fm_draw_text(canvas, label,
                 (fm_placing){{x, (box.top + box.bottom) / 2}, 0.5, port->size, room, true});
}

static void draw_bar(fm_canvas *canvas, const fm_viewport *port)
{
    const double breadth = BAR * port->size, left = port->box.right + BAR_GAP * port->size;
    const fm_box bar = {left, port->z.end, left + breadth, port->z.start};
    uint32_t pixels[256];
    for (size_t i = 0; i < FM_COUNT(pixels); i++)
        pixels[i] = fm_ramp_colour(port->panel->ramp, 1 - (double)i / 255);
    fm_draw_image(canvas, bar, pixels, 1, FM_COUNT(pixels));
    fm_draw_box(canvas, bar, rule);
    for (int end = 0; end < 2; end++) {
        const double y = end ? bar.top : bar.bottom, tip = end ? y - breadth : y + breadth;
        const fm_xy arrow[] = {{bar.left, y}, {left + breadth / 2, tip}, {bar.right, y}};
        const fm_pen pen = {fm_ramp_colour(port->panel->ramp, end), rule.stroke, rule.width, false};
        if (port->beyond[end])
            canvas->path(canvas, arrow, FM_COUNT(arrow), pen);
    }
    draw_ticks(canvas, port, &port->z, bar.right, (fm_xy){1, 0});
    if (port->z_label)
        draw_upright_label(canvas, port, port->panel->z.label,
                           bar.right + tick_depth(port, &port->z) + (LABEL - 0.6) * port->size);
}

static void draw_guides(fm_canvas *canvas, const fm_viewport *port)
{
    const fm_plot_panel *panel = port->panel;
    const fm_box box = port->box;
    const fm_pen guide = {.stroke = FM_GREY, .width = 0.7, .dashed = true};
    const double x = fm_ruler_place(&port->x, 0), y = fm_ruler_place(&port->y, 0);
    if (panel->x.zero && !panel->x.log)
        fm_draw_line(canvas, (fm_xy){x, box.top}, (fm_xy){x, box.bottom}, guide);
    if (panel->y.zero && !panel->y.log)
        fm_draw_line(canvas, (fm_xy){box.left, y}, (fm_xy){box.right, y}, guide);
    if (panel->diagonal && panel->x.log == panel->y.log) {
        fm_xy ends[2];
        for (int end = 0; end < 2; end++) {
            const double scaled = end ? port->x.range.high : port->x.range.low;
            const double value = panel->x.log ? pow(10, scaled) : scaled;
            ends[end] = (fm_xy){end ? box.right : box.left, fm_ruler_place(&port->y, value)};
        }
        canvas->path(canvas, ends, 2, guide);
    }
}

static void draw_axes(fm_canvas *canvas, const fm_viewport *port)
{
    const fm_plot_panel *panel = port->panel;
    const fm_box box = port->box;
    const double size = port->size, middle = (box.left + box.right) / 2;
    const double room = box.right - box.left + size, offset = (LABEL - 0.6) * size;
    if (!panel->frameless)
        fm_draw_box(canvas, box, rule);
    draw_ticks(canvas, port, &port->x, box.bottom, (fm_xy){0, 1});
    draw_ticks(canvas, port, &port->y, box.left, (fm_xy){-1, 0});
    fm_draw_text(canvas, panel->title,
                 (fm_placing){{middle, box.top - size}, 0.5, 1.05 * size, room, false});
    if (port->x_label) {
        const fm_xy at = {middle, box.bottom + x_tick_depth(port) + offset};
        fm_draw_text(canvas, panel->x.label, (fm_placing){at, 0.5, size, room, false});
    }
    if (port->y_label)
        draw_upright_label(canvas, port, panel->y.label,
                           box.left - tick_depth(port, &port->y) - offset);
}

/* Stars go on top of the axes, since an optimum often lies at an edge. */
static bool draw_marks(fm_canvas *canvas, const fm_viewport *port, bool stars)
{
    const fm_plot_panel *panel = port->panel;
    for (const fm_mark *mark = panel->mark; mark < panel->mark + panel->marks; mark++)
        if ((mark->kind == FM_STAR) == stars && !fm_draw_mark(canvas, port, mark))
            return false;
    return true;
}

bool fm_viewport_draw(fm_canvas *canvas, const fm_viewport *port)
{
    if (port->panel->background)
        fm_draw_box(canvas, port->box, (fm_pen){.fill = port->panel->background});
    canvas->clip(canvas, &port->box);
    if (!draw_marks(canvas, port, false))
        return false;
    draw_guides(canvas, port);
    canvas->clip(canvas, NULL);
    draw_axes(canvas, port);
    if (port->bar)
        draw_bar(canvas, port);
    return draw_marks(canvas, port, true) && !canvas->failed;
}
