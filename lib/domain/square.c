/* A symmetric matrix written in full, with the same labels along both edges. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "domain/readers.h"

static bool is_plain(char byte)
{
    return (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z') ||
           (byte >= 'A' && byte <= 'Z') || byte & 0x80;
}

/* True for the name in any case, or as R mends it: X before a digit, and dots for other signs. */
static bool heads(const char *header, const char *name)
{
    header += *header == 'X' && !(*name > '9' && is_plain(*name));
    for (; *header && *name; header++, name++)
        if (strncasecmp(header, name, 1) != 0 && (*header != '.' || is_plain(*name)))
            return false;
    return !*header && !*name;
}

/* The row whose label a column's header stands for, or FM_NONE.  It is most often row `likely`. */
static size_t row_headed(const fm_sheet *sheet, size_t labels, size_t column, size_t likely)
{
    for (size_t step = 0; step < sheet->rows; step++)
        if (heads(sheet->header[column],
                  fm_sheet_text(sheet, (likely + step) % sheet->rows, labels)))
            return (likely + step) % sheet->rows;
    return FM_NONE;
}

/* True if the columns from `first` on are a symmetric square, and hardly by chance. */
static bool is_symmetric(const fm_sheet *sheet, size_t first)
{
    double corner;
    if (sheet->rows < 3 || first + sheet->rows != sheet->columns ||
        !fm_table_number(sheet->table, fm_sheet_text(sheet, 0, first), &corner))
        return false;
    for (size_t i = 0; i < sheet->rows; i++)
        for (size_t j = 0; j < i; j++)
            if (strcmp(fm_sheet_text(sheet, i, first + j), fm_sheet_text(sheet, j, first + i)) != 0)
                return false;
    return sheet->rows > 3 || corner == 0;
}

/* The column of labels: the first with a word at its top, else the very first.  FM_NONE if the
 * header alone names the nodes. */
static size_t find_labels(const fm_sheet *sheet)
{
    double number;
    for (size_t j = 0; j < sheet->columns; j++)
        if (!fm_table_number(sheet->table, fm_sheet_text(sheet, 0, j), &number) &&
            !fm_sheet_is_numeric(sheet, j))
            return j;
    return is_symmetric(sheet, 0) ? FM_NONE : 0;
}

/* Symmetry suffices, or most of the labels, so that a matrix with a slip in it is refused and not
 * taken for points. */
bool fm_is_square(const fm_sheet *sheet)
{
    if (!sheet->rows || sheet->rows >= 2 * sheet->columns)
        return false;
    const size_t labels = find_labels(sheet);
    if (labels == FM_NONE || is_symmetric(sheet, 1))
        return true;
    size_t shared = 0;
    for (size_t j = 0; j < sheet->columns; j++)
        shared += j != labels && row_headed(sheet, labels, j, j - (j > labels)) != FM_NONE;
    double corner;
    return shared > 1 && 2 * shared > sheet->rows &&
           !(fm_table_number(sheet->table, sheet->header[labels], &corner) && !isnan(corner));
}

/* Names the nodes, by row, and finds the column of each. */
static bool match_labels(fm_scope *scope, const fm_sheet *sheet, fm_labels *names, size_t *column)
{
    const fm_table *table = sheet->table;
    const size_t labels = find_labels(sheet);
    if (labels != FM_NONE && !fm_sheet_names(scope, sheet, labels, names))
        return false;
    for (size_t j = 0; j < sheet->columns; j++) {
        const char *label = sheet->header[j];
        if (j == labels)
            continue;
        if (labels == FM_NONE && !fm_labels_add(scope, names, label, NULL))
            return false;
        size_t node = fm_labels_find(names, label);
        if (node == FM_NONE)
            node = row_headed(sheet, labels, j, j - (j > labels));
        if (node == FM_NONE || column[node] != FM_NONE)
            return fm_fail(scope, "%s:%zu: column \"%s\" %s", table->name, table->header_line,
                           label, node == FM_NONE ? "has no row of the same name" : "comes twice");
        column[node] = j;
    }
    for (size_t i = 0; i < sheet->rows; i++)
        if (column[i] == FM_NONE)
            return fm_fail(scope, "%s:%zu: row \"%s\" has no column of the same name", table->name,
                           sheet->line[i], names->name[i]);
    return true;
}

/* A blank cell takes its mirror image's value, so one triangle is enough. */
bool fm_square_list(fm_scope *scope, const fm_sheet *sheet, fm_listing *out)
{
    const size_t size = sheet->rows;
    size_t *column = FM_NEW(scope, size_t, size);
    if (!column || !fm_listing_open(scope, sheet->table, size * sheet->columns, out))
        return false;
    for (size_t i = 0; i < size; i++)
        column[i] = FM_NONE;
    if (!match_labels(scope, sheet, &out->names, column))
        return false;
    for (size_t i = 0; i < size; i++)
        for (size_t j = i; j < size; j++) {
            double upper, lower;
            if (!fm_sheet_number(scope, sheet, i, column[j], &upper) ||
                !fm_sheet_number(scope, sheet, j, column[i], &lower))
                return false;
            if (!(fabs(upper) > 0 || fabs(lower) > 0))
                continue;
            if (!isnan(upper))
                fm_listing_add(out, sheet->line[i], (fm_entry){i, j, upper});
            if (!isnan(lower) && j != i)
                fm_listing_add(out, sheet->line[j], (fm_entry){j, i, lower});
        }
    return fm_listing_settle(scope, out, false, false);
}
