/* Tables, with columns kept as text, as numbers or not at all, and matrices with labels. */
#include "harness.h"

#include <math.h>
#include <string.h>

#include "io/labelled.h"
#include "io/table.h"

static bool read_table(fm_scope *scope, fm_source *source)
{
    fm_table table;
    fm_cells cells;
    if (!fm_table_open(scope, source, false, &table))
        return false;
    const size_t last = table.columns - 1, text[] = {0, last / 2, 0}, number[] = {last, last};
    const fm_selection selection = {text, number, FM_COUNT(text), last ? FM_COUNT(number) : 0,
                                    (bool[FM_COUNT(number)]){true}};
    REQUIRE(fm_table_find(&table, table.header[last]) <= last);
    if (!fm_table_read(scope, &table, &selection, &cells))
        return false;
    for (size_t i = 0; i < cells.rows; i++) {
        REQUIRE(cells.line[i] > (i ? cells.line[i - 1] : table.header_line));
        REQUIRE(strcmp(cells.text[i * cells.texts], cells.text[i * cells.texts + 2]) == 0);
        REQUIRE(!last || !isinf(FM_AT(cells.numbers, 1, i)));
    }
    return true;
}

static bool read_labelled(fm_scope *scope, fm_source *source, size_t expected)
{
    fm_labelled matrix;
    if (!fm_labelled_read(scope, source, expected, expected, &matrix))
        return false;
    REQUIRE(matrix.values.rows && matrix.values.cols);
    REQUIRE(!matrix.rows.count || matrix.rows.count == matrix.values.cols);
    REQUIRE(!matrix.columns.count || matrix.columns.count == matrix.values.rows);
    return true;
}

bool fuzz(fm_scope *scope, fm_source *source)
{
    size_t size;
    (void)fm_source_head(source, &size);
    return size % 3 ? read_table(scope, source)
                    : read_labelled(scope, source, size % 2 ? FM_NONE : 2);
}
