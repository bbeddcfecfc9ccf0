/* What is known of a table once its header has been read. */
#ifndef FM_IO_TABLE_READER_H
#define FM_IO_TABLE_READER_H

#include "io/table.h"
#include "io/table/layout.h"

struct fm_table_reader {
    fm_table_layout layout;
    bool headerless;
    fm_span heading; /* the header's line, to know it again; empty if it could be data */
    fm_lines lines;  /* at the first row */
    fm_labels names; /* the header's, each once */
    size_t *column;  /* the first that has each name */
};

/* False, with the message for a cell that should have been a number. */
bool fm_table_refuse_cell(fm_scope *scope, const fm_table *table, size_t line, size_t column,
                          fm_span cell);

#endif
