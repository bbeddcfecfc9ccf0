/* The layout: a title, a legend, and a grid of panels that are all one width.  The lengths that
 * are defined here are in ems. */
#include "plot/page.h"

#include <string.h>

#include "plot/viewport.h"

#define INCH 72.0 /* in points */
#define BORDER 0.7
#define GUTTER 1.4
#define HEADING 2.1
#define KEY_LINE 1.45
#define SWATCH 2.2
#define KEY_GAP 1.2
#define LEAST_PANEL 2.5

typedef struct {
    const fm_figure *figure;
    const fm_font *font;
    fm_viewport *port;
    size_t columns, rows;
    double size, width, height;
    fm_box margins[FM_MOST_PANELS]; /* left and right of each column; top and bottom of each row */
} layout;

static bool same_text(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "") == 0;
}

static bool same_scale(const fm_viewport *a, const fm_viewport *b)
{
    return a->panel->ramp == b->panel->ramp && same_text(a->panel->z.label, b->panel->z.label) &&
           a->z.range.low == b->z.range.low && a->z.range.high == b->z.range.high &&
           a->beyond[0] == b->beyond[0] && a->beyond[1] == b->beyond[1];
}

/* Neighbours share a label or a colour bar that would be the same. */
static void share_labels(const layout *l)
{
    const size_t count = l->figure->panels;
    for (size_t i = 0; i < count; i++) {
        fm_viewport *port = &l->port[i];
        const fm_plot_panel *panel = port->panel;
        const bool last = i + 1 == count || (i + 1) % l->columns == 0;
        port->x_label =
            i + l->columns >= count || !same_text(panel->x.label, panel[l->columns].x.label);
        port->y_label = i % l->columns == 0 || !same_text(panel->y.label, panel[-1].y.label);
        port->z_label = last || !same_text(panel->z.label, panel[1].z.label) || !panel[1].ramp;
        port->bar = panel->ramp && (last || !same_scale(port, port + 1));
    }
}

/* The first panel's height against its width, or 0 if that is free. */
static double proportion(const layout *l)
{
    return l->port->panel->unit_ratio > 0 ? fm_viewport_height(l->port, 1000) / 1000 : 0;
}

static size_t choose_columns(const layout *l)
{
    const size_t count = l->figure->panels;
    const bool low = count && proportion(l) > 0 && proportion(l) < 0.5;
    if (l->figure->columns)
        return fm_min(l->figure->columns, count);
    if (low)
        return count <= 3 ? 1 : count <= 12 ? 2 : 3;
    return count == 4 ? 2 : count <= 12 ? fm_min(count, 3) : 4;
}

/* A journal's page; less for one column of panels, and least if they are tall. */
static double default_width(const layout *l)
{
    if (l->columns > 1)
        return fmax(63, 15.75 * (double)l->columns) * l->size;
    return (proportion(l) > 0.9 ? 31.5 : 45) * l->size;
}

static double key_width(const layout *l, size_t i)
{
    const double width = fm_text_width(l->font, l->figure->key[i].label, l->size);
    return fmin(width + SWATCH * l->size, l->width - 2 * BORDER * l->size);
}

/* The title, and the legend in centred lines.  Returns where they end, and without a canvas only
 * measures them. */
static double heading(const layout *l, fm_canvas *canvas)
{
    const fm_figure *figure = l->figure;
    const double size = l->size, room = l->width - 2 * BORDER * size;
    double y = BORDER * size;
    if (canvas)
        fm_draw_text(canvas, figure->title,
                     (fm_placing){{l->width / 2, y + 0.8 * size}, 0.5, 1.25 * size, room, false});
    y += figure->title ? HEADING * size : 0;
    for (size_t first = 0, end; first < figure->keys; first = end) {
        double used = key_width(l, first);
        for (end = first + 1;
             end < figure->keys && used + KEY_GAP * size + key_width(l, end) <= room;)
            used += KEY_GAP * size + key_width(l, end++);
        fm_xy at = {(l->width - used) / 2, y + 0.6 * size};
        for (size_t i = first; canvas && i < end; i++) {
            fm_draw_key(canvas, figure->key[i], (fm_xy){at.x + size, at.y}, size);
            fm_draw_text(
                canvas, figure->key[i].label,
                (fm_placing){{at.x + SWATCH * size, at.y}, 0, size, room - SWATCH * size, false});
            at.x += key_width(l, i) + KEY_GAP * size;
        }
        y += KEY_LINE * size;
    }
    return y + (figure->keys ? 0.3 * size : 0);
}

/* Margins only ever grow, so the layout settles. */
static bool widen_margins(layout *l)
{
    bool grew = false;
    for (size_t i = 0; i < l->figure->panels; i++) {
        const fm_box need = fm_viewport_margins(&l->port[i]);
        fm_box *column = &l->margins[i % l->columns], *row = &l->margins[i / l->columns];
        grew |= need.left > column->left + 0.1 || need.right > column->right + 0.1 ||
                need.top > row->top + 0.1 || need.bottom > row->bottom + 0.1;
        column->left = fmax(column->left, need.left);
        column->right = fmax(column->right, need.right);
        row->top = fmax(row->top, need.top);
        row->bottom = fmax(row->bottom, need.bottom);
    }
    return grew;
}

/* Shares out what the margins leave; `height` is 0 if the page may be as tall as its panels like.
 * False if they leave too little. */
static bool place_panels(layout *l, double height)
{
    const size_t count = l->figure->panels;
    const double gutter = GUTTER * l->size, border = BORDER * l->size, top = heading(l, NULL);
    double width = l->width - 2 * border + gutter, taken = top + border - gutter;
    double tall[FM_MOST_PANELS] = {0}, wanted = 0;
    if (!l->columns)
        return false;
    for (size_t j = 0; j < l->columns; j++)
        width -= l->margins[j].left + l->margins[j].right + gutter;
    width /= (double)l->columns;
    for (size_t i = 0; i < count; i++)
        tall[i / l->columns] = fmax(tall[i / l->columns], fm_viewport_height(&l->port[i], width));
    for (size_t i = 0; i < l->rows; i++) {
        taken += l->margins[i].top + l->margins[i].bottom + gutter;
        wanted += tall[i];
    }
    l->height = height > 0 ? height : ceil(taken + wanted);

    fm_xy corner = {border, top};
    for (size_t i = 0; i < count; i++) {
        const fm_box column = l->margins[i % l->columns], row = l->margins[i / l->columns];
        const double share = tall[i / l->columns] * (l->height - taken) / wanted;
        const double x = corner.x + column.left, y = corner.y + row.top;
        if (!(width >= LEAST_PANEL * l->size && share >= LEAST_PANEL * l->size))
            return false;
        fm_viewport_place(&l->port[i], (fm_box){x, y, x + width, y + share});
        corner.x = x + width + column.right + gutter;
        if ((i + 1) % l->columns == 0)
            corner = (fm_xy){border, y + share + row.bottom + gutter};
    }
    return true;
}

static bool lay_out(fm_scope *scope, const fm_page *page, layout *l)
{
    const size_t count = l->figure->panels;
    if (!(l->port = FM_NEW(scope, fm_viewport, count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        fm_viewport *port = &l->port[i];
        port->panel = &l->figure->panel[i];
        port->font = l->font;
        port->size = l->size;
        port->name_room = 11 * l->size;
        fm_viewport_start(port);
    }
    if (!(l->columns = choose_columns(l)))
        return fm_misuse(scope, "the figure has no panels");
    l->rows = (count + l->columns - 1) / l->columns;
    share_labels(l);

    l->width = page->width > 0 ? INCH * page->width : default_width(l);
    do {
        if (!place_panels(l, INCH * page->height))
            return fm_fail(scope,
                           "the page is too small for %zu by %zu panels; raise -p width or "
                           "height, or lower -p font",
                           l->rows, l->columns);
    } while (widen_margins(l));
    return true;
}

bool fm_page_write(fm_scope *scope, const fm_page *page, const fm_figure *figure, fm_sink *sink)
{
    FM_SCRATCH(scratch, scope);
    fm_font font;
    layout l = {.figure = figure, .font = &font, .size = page->font_size};
    if (!fm_font_open(scratch, page->font, &font) || !lay_out(scratch, page, &l))
        return false;
    fm_canvas canvas = {scratch, sink, &font, l.width, l.height, .density = page->dpi / INCH};
    if (!fm_canvas_open(&canvas, page->format))
        return false;
    fm_draw_box(&canvas, (fm_box){-1, -1, l.width + 1, l.height + 1}, (fm_pen){.fill = FM_WHITE});
    heading(&l, &canvas);
    for (size_t i = 0; i < figure->panels; i++)
        if (!fm_viewport_draw(&canvas, &l.port[i]))
            return false;
    return canvas.finish(&canvas);
}
