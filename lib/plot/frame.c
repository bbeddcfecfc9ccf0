/* What surrounds a panel's marks: title, ticks, labels, guides and colour bar.  The lengths that
 * are defined here are in ems. */
#include "plot/frame.h"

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

void fm_frame_start(fm_frame *frame)
{
    const fm_panel *panel = frame->panel;
    fm_extent ranges[3];
    fm_panel_ranges(panel, ranges);
    frame->x = (fm_ruler){.axis = &panel->x, .range = ranges[0]};
    frame->y = (fm_ruler){.axis = &panel->y, .range = ranges[1]};
    frame->z = (fm_ruler){.axis = &panel->z, .range = ranges[2]};
    fm_extent values = FM_NO_EXTENT;
    for (size_t i = 0; i < panel->marks; i++)
        values = fm_extent_with(values, panel->mark[i].value, panel->mark[i].count);
    frame->beyond[0] = fm_ruler_share(&frame->z, values.low) < -1e-9;
    frame->beyond[1] = fm_ruler_share(&frame->z, values.high) > 1 + 1e-9;
}

/* Height against width, or 0 if the panel has no shape of its own. */
static double aspect(const fm_frame *frame)
{
    const fm_extent x = frame->x.range, y = frame->y.range;
    const double ratio = frame->panel->shape * ((y.high - y.low) / (x.high - x.low));
    return frame->panel->shape > 0 ? fmin(fmax(ratio, 0.05), 20) : 0;
}

double fm_frame_height(const fm_frame *frame, double width)
{
    const fm_plot_axis *y = &frame->panel->y;
    if (y->names)
        return fmax((double)y->name_count * NAME_LINE, 8) * frame->size;
    return aspect(frame) > 0 ? fmax(width * fmin(aspect(frame), 1.35), 6 * frame->size)
                             : 0.52 * width + 4.5 * frame->size;
}

void fm_frame_place(fm_frame *frame, fm_box room)
{
    const double ratio = aspect(frame), size = TICK_SIZE * frame->size;
    const double width = room.right - room.left, height = room.bottom - room.top;
    const double spare_x = ratio > 0 ? fmax(width - height / ratio, 0) / 2 : 0;
    const double spare_y = ratio > 0 ? fmax(height - width * ratio, 0) / 2 : 0;
    const fm_box box = frame->box = (fm_box){room.left + spare_x, room.top + spare_y,
                                             room.right - spare_x, room.bottom - spare_y};
    const double middle = (box.top + box.bottom) / 2;
    double bar = fmax(box.bottom - box.top, fmin(height, 6 * frame->size));
    bar = fmin(bar * (frame->panel->frameless ? 0.8 : 1), LONGEST_BAR * frame->size) / 2;
    frame->x.start = box.left;
    frame->x.end = box.right;
    frame->y.start = box.bottom;
    frame->y.end = box.top;
    frame->z.start = middle + bar - frame->beyond[0] * BAR * frame->size;
    frame->z.end = middle - bar + frame->beyond[1] * BAR * frame->size;
    fm_ruler_tick(&frame->x, frame->font, size, true);
    fm_ruler_tick(&frame->y, frame->font, size, false);
    fm_ruler_tick(&frame->z, frame->font, size, false);
}

static double tick_width(const fm_frame *frame, const fm_tick *tick)
{
    return fmin(fm_tick_width(tick, frame->font, TICK_SIZE * frame->size), frame->name_room);
}

/* How far the ticks of an upright ruler and their texts stand out from it. */
static double tick_depth(const fm_frame *frame, const fm_ruler *ruler)
{
    double widest = 0;
    for (size_t i = 0; i < ruler->ticks; i++)
        widest = fmax(widest, tick_width(frame, &ruler->tick[i]));
    return ruler->ticks ? widest + (TICK + GAP) * frame->size : 0;
}

static double x_tick_depth(const fm_frame *frame)
{
    return frame->x.ticks ? (TICK + GAP + TICK_SIZE) * frame->size : 0;
}

static double label_depth(const fm_frame *frame, const char *label)
{
    return label && *label ? LABEL * frame->size : 0;
}

fm_box fm_frame_margins(const fm_frame *frame)
{
    const fm_panel *panel = frame->panel;
    fm_box margins = {
        .left = tick_depth(frame, &frame->y) + frame->y_label * label_depth(frame, panel->y.label),
        .top = (panel->title && *panel->title ? TITLE : TICK_SIZE / 2) * frame->size,
        .bottom = x_tick_depth(frame) + frame->x_label * label_depth(frame, panel->x.label)};
    if (frame->bar)
        margins.right = (BAR_GAP + BAR) * frame->size + tick_depth(frame, &frame->z) +
                        label_depth(frame, panel->z.label);
    for (const fm_tick *tick = frame->x.tick; tick < frame->x.tick + frame->x.ticks; tick++) {
        const double at = fm_ruler_place(&frame->x, tick->value),
                     half = tick_width(frame, tick) / 2;
        margins.left = fmax(margins.left, frame->box.left - at + half);
        margins.right = fmax(margins.right, at + half - frame->box.right);
    }
    return margins;
}

/* A base ends where its power starts, so the two stay together in any font. */
static void draw_tick_text(fm_canvas *canvas, const fm_frame *frame, const fm_tick *tick,
                           fm_point at, double align)
{
    fm_placing placing = {at, align, TICK_SIZE * frame->size, frame->name_room, false};
    if (*tick->power) {
        placing.at.x +=
            fm_text_width(frame->font, tick->text, placing.size) - align * tick_width(frame, tick);
        placing.align = 1;
        const fm_point raised = {placing.at.x, at.y - 0.35 * placing.size};
        fm_draw_text(canvas, tick->power,
                     (fm_placing){raised, .size = FM_POWER_SIZE * placing.size});
    }
    fm_draw_text(canvas, tick->name ? tick->name : tick->text, placing);
}

/* The ticks stand on the line at `edge`, and point in the direction `out`. */
static void draw_ticks(fm_canvas *canvas, const fm_frame *frame, const fm_ruler *ruler, double edge,
                       fm_point out)
{
    for (const fm_tick *tick = ruler->tick; tick < ruler->tick + ruler->ticks; tick++) {
        const double at = fm_ruler_place(ruler, tick->value);
        const double length = (*tick->text || tick->name ? TICK : TICK / 2) * frame->size;
        const double away = (TICK + GAP + out.y * TICK_SIZE / 2) * frame->size;
        const fm_point foot = out.y > 0 ? (fm_point){at, edge} : (fm_point){edge, at};
        fm_draw_line(canvas, foot, (fm_point){foot.x + out.x * length, foot.y + out.y * length},
                     rule);
        draw_tick_text(canvas, frame, tick,
                       (fm_point){foot.x + out.x * away, foot.y + out.y * away}, (1 - out.x) / 2);
    }
}

static void draw_upright_label(fm_canvas *canvas, const fm_frame *frame, const char *label,
                               double x)
{
    const fm_box box = frame->box;
    const double room = fmax(box.bottom - box.top, 6 * frame->size) + frame->size;
    fm_draw_text(canvas, label,
                 (fm_placing){{x, (box.top + box.bottom) / 2}, 0.5, frame->size, room, true});
}

static void draw_bar(fm_canvas *canvas, const fm_frame *frame)
{
    const double breadth = BAR * frame->size, left = frame->box.right + BAR_GAP * frame->size;
    const fm_box bar = {left, frame->z.end, left + breadth, frame->z.start};
    uint32_t pixels[256];
    for (size_t i = 0; i < FM_COUNT(pixels); i++)
        pixels[i] = fm_ramp_colour(frame->panel->ramp, 1 - (double)i / 255);
    fm_draw_image(canvas, bar, pixels, 1, FM_COUNT(pixels));
    fm_draw_box(canvas, bar, rule);
    for (int end = 0; end < 2; end++) {
        const double y = end ? bar.top : bar.bottom, tip = end ? y - breadth : y + breadth;
        const fm_point arrow[] = {{bar.left, y}, {left + breadth / 2, tip}, {bar.right, y}};
        const fm_pen pen = {fm_ramp_colour(frame->panel->ramp, end), rule.stroke, rule.width,
                            false};
        if (frame->beyond[end])
            canvas->path(canvas, arrow, FM_COUNT(arrow), pen);
    }
    draw_ticks(canvas, frame, &frame->z, bar.right, (fm_point){1, 0});
    draw_upright_label(canvas, frame, frame->panel->z.label,
                       bar.right + tick_depth(frame, &frame->z) + (LABEL - 0.6) * frame->size);
}

static void draw_guides(fm_canvas *canvas, const fm_frame *frame)
{
    const fm_panel *panel = frame->panel;
    const fm_box box = frame->box;
    const fm_pen guide = {.stroke = FM_GREY, .width = 0.7, .dashed = true};
    const double x = fm_ruler_place(&frame->x, 0), y = fm_ruler_place(&frame->y, 0);
    if (panel->x.zero && !panel->x.log)
        fm_draw_line(canvas, (fm_point){x, box.top}, (fm_point){x, box.bottom}, guide);
    if (panel->y.zero && !panel->y.log)
        fm_draw_line(canvas, (fm_point){box.left, y}, (fm_point){box.right, y}, guide);
    if (panel->diagonal && panel->x.log == panel->y.log) {
        fm_point ends[2];
        for (int end = 0; end < 2; end++) {
            const double scaled = end ? frame->x.range.high : frame->x.range.low;
            const double value = panel->x.log ? pow(10, scaled) : scaled;
            ends[end] = (fm_point){end ? box.right : box.left, fm_ruler_place(&frame->y, value)};
        }
        canvas->path(canvas, ends, 2, guide);
    }
}

static void draw_axes(fm_canvas *canvas, const fm_frame *frame)
{
    const fm_panel *panel = frame->panel;
    const fm_box box = frame->box;
    const double size = frame->size, middle = (box.left + box.right) / 2;
    const double room = box.right - box.left + size, offset = (LABEL - 0.6) * size;
    if (!panel->frameless)
        fm_draw_box(canvas, box, rule);
    draw_ticks(canvas, frame, &frame->x, box.bottom, (fm_point){0, 1});
    draw_ticks(canvas, frame, &frame->y, box.left, (fm_point){-1, 0});
    fm_draw_text(canvas, panel->title,
                 (fm_placing){{middle, box.top - size}, 0.5, 1.05 * size, room, false});
    if (frame->x_label) {
        const fm_point at = {middle, box.bottom + x_tick_depth(frame) + offset};
        fm_draw_text(canvas, panel->x.label, (fm_placing){at, 0.5, size, room, false});
    }
    if (frame->y_label)
        draw_upright_label(canvas, frame, panel->y.label,
                           box.left - tick_depth(frame, &frame->y) - offset);
}

bool fm_frame_draw(fm_canvas *canvas, const fm_frame *frame)
{
    if (frame->panel->background)
        fm_draw_box(canvas, frame->box, (fm_pen){.fill = frame->panel->background});
    canvas->clip(canvas, &frame->box);
    for (size_t i = 0; i < frame->panel->marks; i++)
        if (!fm_draw_mark(canvas, frame, &frame->panel->mark[i]))
            return false;
    draw_guides(canvas, frame);
    canvas->clip(canvas, NULL);
    draw_axes(canvas, frame);
    if (frame->bar)
        draw_bar(canvas, frame);
    return !canvas->failed;
}
