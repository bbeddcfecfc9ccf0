/* How a table is laid out: its dialect, which row is the header, and how wide the rows are. */
#ifndef FM_IO_TABLE_LAYOUT_H
#define FM_IO_TABLE_LAYOUT_H

#include "io/table/cell.h"
#include "io/table/lines.h"

typedef struct {
    fm_dialect dialect;
    char header_point; /* names keep their decimal points when a program writes decimal commas */
    size_t columns;
    size_t widest;  /* a row may have empty cells after its columns, up to this many in all */
    size_t titles;  /* the rows above the header, other than comments and empty ones */
    size_t units;   /* the line of a row of units under the header, or 0 */
    bool row_names; /* the header has no cell for the first column, as R writes it */
    bool commented; /* the header begins with '#', as NumPy writes it */
} fm_table_layout;

/* Leaves the window, which is in `scope`, at the header. */
FM_MUST bool fm_table_layout_find(fm_scope *scope, fm_lines *lines, bool headerless,
                                  fm_table_layout *out);

#endif
