/* Rows that hold statistics of the others, as a spreadsheet's totals and means do. */
#ifndef FM_IO_TABLE_TOTALS_H
#define FM_IO_TABLE_TOTALS_H

#include "io/table.h"

/* A row whose label names a statistic.  Its numbers will show whether it holds one. */
typedef struct {
    size_t line;
    const struct fm_statistic *named;
} fm_summary_row;

/* The statistic that the first filled cell of a line names, after any row number, or NULL. */
const struct fm_statistic *fm_statistic_named(const char *line, char delimiter);

/* Removes those of the rows, given in the file's order, that prove to hold statistics.  A last row
 * whose label and numbers disagree about that is an error. */
FM_MUST bool fm_summary_rows_drop(fm_scope *scope, const fm_table *table,
                                  const fm_summary_row *rows, size_t count, fm_cells *cells);

#endif
