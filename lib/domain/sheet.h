/* A small table held as text, for files whose columns are known only by what they hold. */
#ifndef FM_DOMAIN_SHEET_H
#define FM_DOMAIN_SHEET_H

#include "io/table.h"

typedef struct {
    const fm_table *table;
    size_t rows, columns;
    const char **header; /* NULL if the first line is data */
    const char **text;
    size_t *line;
} fm_sheet;

FM_MUST bool fm_sheet_read(fm_scope *scope, const fm_table *table, fm_sheet *out);

/* Makes the header the first row. */
FM_MUST bool fm_sheet_drop_header(fm_scope *scope, fm_sheet *sheet);

static inline const char *fm_sheet_text(const fm_sheet *sheet, size_t row, size_t column)
{
    return sheet->text[row * sheet->columns + column];
}

/* A cell's number, or NaN if it is missing.  A word is an error. */
FM_MUST bool fm_sheet_number(fm_scope *scope, const fm_sheet *sheet, size_t row, size_t column,
                             double *value);

/* fm_table_number, but a table of one column lists positions, which may be dates or clock times. */
bool fm_sheet_parse(const fm_sheet *sheet, const char *text, double *value);

/* True if the column has numbers, and no fewer of them than words. */
bool fm_sheet_is_numeric(const fm_sheet *sheet, size_t column);

/* The column's cells, which must be there and must differ. */
FM_MUST bool fm_sheet_names(fm_scope *scope, const fm_sheet *sheet, size_t column, fm_labels *out);

/* An error at a cell. */
void fm_locate_cell(fm_scope *scope, const fm_sheet *sheet, size_t row, size_t column);
#define fm_fail_in(scope, sheet, row, column, ...)                                                 \
    (fm_report(scope, FMTR_BAD_DATA, __VA_ARGS__), fm_locate_cell(scope, sheet, row, column), false)

/* The headers of a column that holds the points' names. */
#define FM_NAME_HEADERS "id task name site station vertex"

/* True if the header is one of `names`, in any case.  They are separated by spaces. */
bool fm_is_among(const char *header, const char *names);

/* The first column with such a header, or FM_NONE. */
size_t fm_column_headed(const fm_table *table, const char *names);

#endif
