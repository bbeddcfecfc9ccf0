/* Whether a matrix's first row and first column are labels.  Words say so.  Numbers are labels if
 * the corner cell says so, or the count expected, or failing those if they run in order. */
#include "io/labelled.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "io/npy.h"
#include "io/table.h"

static bool read_npy(fm_scope *scope, fm_source *source, fm_labelled *out)
{
    FM_SCRATCH(scratch, scope);
    fm_npy npy;
    double *values;
    if (!fm_npy_open(scratch, source, &npy))
        return false;
    const fm_npy_shape shape = npy.shape;
    if (shape.axes < 1 || shape.axes > 2)
        return fm_fail(scope, "%s: the array has %zu axes, and a matrix has two",
                       fm_source_name(source), shape.axes);
    if (!fm_npy_count(&shape))
        return fm_fail(scope, "%s: the array is empty", fm_source_name(source));
    if (!fm_npy_read_all(scope, &npy, &values))
        return false;
    out->values = fm_view(values, shape.axes == 2 ? shape.length[1] : 1, shape.length[0]);
    return true;
}

/* The first row or the first column, without the corner. */
typedef struct {
    bool words;    /* most of its cells are */
    bool ordered;  /* it is numbers that only rise or only fall */
    bool counting; /* and they rise by one */
} edge;

static edge examine(const fm_table *table, const char *const *text, size_t count)
{
    size_t words = 0, rises = 0, falls = 0, units = 0;
    double previous = NAN;
    for (size_t i = 0; i < count; i++) {
        double value;
        words += !fm_table_number(table, text[i], &value);
        rises += value > previous;
        falls += value < previous;
        units += value == previous + 1;
        previous = value;
    }
    return (edge){.words = 2 * words > count,
                  .ordered = count > 1 && fm_max(rises, falls) == count - 1,
                  .counting = count > 1 && units == count - 1};
}

static bool names_an_edge(const char *corner)
{
    static const char *const names[] = {"id",     "task",  "name",     "site",   "station",
                                        "vertex", "index", "position", "subject"};
    for (size_t i = 0; i < FM_COUNT(names); i++)
        if (strcasecmp(corner, names[i]) == 0)
            return true;
    return false;
}

bool fm_heads_row_numbers(const char *header)
{
    return !*header || !strcmp(header, "X") || !strcmp(header, "...1") ||
           !strcmp(header, "Unnamed: 0");
}

bool fm_same_stem(const char *a, const char *b)
{
    const size_t stem = strcspn(a, "0123456789");
    return a[stem] && stem == strcspn(b, "0123456789") && strncmp(a, b, stem) == 0;
}

/* An edge with `count` rows or columns beyond it is labels if just that many are expected. */
static bool settle(size_t expected, size_t count, bool guess)
{
    return expected == count || (expected != count + 1 && guess);
}

typedef struct {
    bool top, left;
} edges;

static edges find_labels(const fm_table *table, const fm_cells *cells, size_t rows, size_t columns)
{
    const char *corner = table->header[0];
    const edge top = examine(table, table->header + 1, table->columns - 1);
    const edge left = examine(table, cells->text, cells->rows);
    double value;
    const bool word = !fm_table_number(table, corner, &value);
    if (table->columns == 1)
        return (edges){.top = word || rows == cells->rows};
    if (names_an_edge(corner) || (!*corner && (top.words || left.words || top.counting)) ||
        (word && !top.words && !left.words && rows != cells->rows + 1))
        return (edges){true, true};

    const bool blank_corner = !*corner && (top.ordered || left.ordered);
    const bool numbered =
        top.counting && (value == 0 || value == 1) && examine(table, table->header, 2).counting;
    const bool has_top =
        top.words || settle(rows, cells->rows, blank_corner || numbered || (word && top.ordered));
    const bool axis = has_top && word && left.ordered && !fm_same_stem(corner, table->header[1]);
    return (edges){has_top,
                   left.words || settle(columns, table->columns - 1, blank_corner || axis)};
}

static bool add_label(fm_scope *scope, const fm_table *table, size_t line, const char *label,
                      fm_labels *labels)
{
    const size_t count = labels->count;
    return fm_labels_add(scope, labels, label, NULL) &&
           (labels->count > count ||
            fm_fail(scope, "%s:%zu: the label \"%s\" is repeated", table->name, line, label));
}

static bool take_top(fm_scope *scope, const fm_table *table, edges labels, fm_labelled *out)
{
    for (size_t j = labels.left; j < table->columns; j++) {
        const char *text = table->header[j];
        if (labels.top ? !add_label(scope, table, table->header_line, text, &out->columns)
                       : !fm_table_cell_number(scope, table, table->header_line, j, text,
                                               &FM_AT(out->values, j - labels.left, 0)))
            return false;
    }
    return labels.top || !labels.left ||
           add_label(scope, table, table->header_line, table->header[0], &out->rows);
}

static bool take_left(fm_scope *scope, const fm_table *table, const fm_cells *cells, edges labels,
                      fm_labelled *out)
{
    for (size_t i = 0; i < cells->rows; i++)
        if (labels.left ? !add_label(scope, table, cells->line[i], cells->text[i], &out->rows)
                        : !fm_table_cell_number(scope, table, cells->line[i], 0, cells->text[i],
                                                &FM_AT(out->values, 0, i + !labels.top)))
            return false;
    return true;
}

static bool read_table(fm_scope *scope, fm_source *source, size_t rows, size_t columns,
                       fm_labelled *out)
{
    FM_SCRATCH(scratch, scope);
    fm_table table;
    fm_cells cells;
    size_t *all;
    if (!fm_table_open(scratch, source, true, &table) ||
        !(all = FM_NEW(scratch, size_t, table.columns)))
        return false;
    for (size_t j = 0; j < table.columns; j++)
        all[j] = j;
    const fm_selection selection = {
        .text = all, .texts = 1, .number = all + 1, .numbers = table.columns - 1};
    if (!fm_table_read(scratch, &table, &selection, &cells))
        return false;

    const edges labels = find_labels(&table, &cells, rows, columns);
    if (labels.top && !cells.rows)
        return fm_fail(scope, "%s: has a header but no rows", table.name);
    if (!fm_zeros(scope, table.columns - labels.left, cells.rows + !labels.top, &out->values))
        return false;
    if (cells.rows)
        fm_assign(fm_block(out->values, !labels.left, !labels.top, table.columns - 1, cells.rows),
                  cells.numbers);
    return take_top(scope, &table, labels, out) && take_left(scope, &table, &cells, labels, out);
}

bool fm_labelled_read(fm_scope *scope, fm_source *source, size_t rows, size_t columns,
                      fm_labelled *out)
{
    *out = (fm_labelled){0};
    return fm_is_npy(source) ? read_npy(scope, source, out)
                             : read_table(scope, source, rows, columns, out);
}
