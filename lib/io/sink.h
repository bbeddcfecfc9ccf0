/* Buffered output.  A failed write is remembered, and fm_sink_flush reports it. */
#ifndef FM_IO_SINK_H
#define FM_IO_SINK_H

#include "base/matrix.h"

typedef struct fm_sink fm_sink;

/* The caller keeps the descriptor, and closes it. */
FM_MUST fm_sink *fm_sink_open(fm_scope *scope, int descriptor, const char *name);
FM_MUST bool fm_sink_flush(fm_scope *scope, fm_sink *sink);

/* Makes an empty sink write gzip.  Nothing may then be put after a flush. */
FM_MUST bool fm_sink_compress(fm_scope *scope, fm_sink *sink);

void fm_put(fm_sink *sink, const void *bytes, size_t size);
void fm_put_text(fm_sink *sink, const char *text);
void fm_put_format(fm_sink *sink, const char *format, ...) FM_PRINTF(2, 3);
void fm_put_number(fm_sink *sink, double value); /* reads back exactly; NaN is NA */

/* The cells of a CSV row: each puts a comma first, unless it begins the row. */
void fm_cell_label(fm_sink *sink, const char *label); /* quoted and defused as needed */
void fm_cell_number(fm_sink *sink, double value);
void fm_cell_count(fm_sink *sink, size_t value);
void fm_end_row(fm_sink *sink);

#endif
