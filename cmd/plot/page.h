/* A figure as a file. */
#ifndef FM_PLOT_PAGE_H
#define FM_PLOT_PAGE_H

#include "io/sink.h"
#include "plot/figure.h"

typedef struct {
    const char *format;   /* "svg", "png" or "pdf" */
    const char *font;     /* a family */
    double width, height; /* in inches; 0 suits the figure */
    double font_size;     /* in points */
    double dpi;           /* of a PNG, and of the maps within any format */
} fm_page;

FM_MUST bool fm_page_write(fm_scope *scope, const fm_page *page, const fm_figure *figure,
                           fm_sink *sink);

#endif
