/* Delimited text, as people save it.  The header is read first, so that the caller can choose the
 * columns that are kept. */
#ifndef FM_IO_TABLE_H
#define FM_IO_TABLE_H

#include "base/labels.h"
#include "base/matrix.h"
#include "io/source.h"

enum { FM_MAX_COLUMNS = 1 << 22, FM_MAX_CELL = 1 << 20, FM_MAX_LINE = 1 << 28 /* bytes */ };

typedef struct {
    const char *name; /* the source's */
    size_t columns;
    const char **header; /* trimmed; "" for an unnamed column */
    size_t header_line;
    struct fm_table_reader *reader;
    bool spill; /* the caller may set this, to have many numbers kept as base/spill.h says */
} fm_table;

/* Which columns to keep, in the order wanted.  A column may be in both lists, and repeated. */
typedef struct {
    const size_t *text, *number;
    size_t texts, numbers;
    const bool *position; /* NULL, or whether each number column may hold dates or clock times */
} fm_selection;

typedef struct {
    size_t rows, texts;
    size_t *line;      /* where each row begins; the file's first line is 1 */
    const char **text; /* text[row * texts + j], trimmed, never NULL */
    fm_matrix numbers; /* a column for each row, with stride == rows; NaN where missing */
    bool clock;        /* a column of positions held clock times */
} fm_cells;

/* Finds the dialect and reads the header.  Two columns of one name are refused unless
 * `headerless`, where the first row may turn out to be data. */
FM_MUST bool fm_table_open(fm_scope *scope, fm_source *source, bool headerless, fm_table *out);

/* The column of that name, or else the only one that differs from it in case; or FM_NONE. */
size_t fm_table_find(const fm_table *table, const char *name);

/* The same, but a missing column is an error, which names a lookalike if there is one. */
FM_MUST bool fm_table_column(fm_scope *scope, const fm_table *table, const char *name,
                             size_t *column);

/* Before the rows are read: marks each column of remarks, in which the first rows have words and no
 * number. */
FM_MUST bool fm_table_remarks(fm_scope *scope, const fm_table *table, bool *is_remark);

/* Reads all the rows, once, but for units, repeated headers and totals.  A word in a number column
 * is an error that names its cell. */
FM_MUST bool fm_table_read(fm_scope *scope, const fm_table *table, const fm_selection *selection,
                           fm_cells *out);

/* True if a header or a text cell is a number in the table's dialect (or, for a cell, missing: then
 * *value is NaN). */
bool fm_table_number(const fm_table *table, const char *text, double *value);

/* True for a cell such as 1,234 or 10%, which is a number of two readings, and so is no label. */
bool fm_table_ambiguous(const fm_table *table, const char *text);

/* fm_table_number for a cell that was read as text, but a word is an error, as in fm_table_read. */
FM_MUST bool fm_table_cell_number(fm_scope *scope, const fm_table *table, size_t line,
                                  size_t column, const char *text, double *value);

#endif
