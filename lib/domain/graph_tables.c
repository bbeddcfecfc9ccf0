/* Tables that hold a graph or a symmetric matrix: triples, a list of edges, or a labelled square.
 */
#include <math.h>
#include <string.h>

#include "domain/readers.h"

static bool open_listing(fm_scope *scope, const fm_table *table, size_t room, fm_listing *out)
{
    *out = (fm_listing){.source = table->name,
                        .entry = FM_NEW(scope, fm_entry, room),
                        .line = FM_NEW(scope, size_t, room)};
    return out->entry && out->line;
}

static void append(fm_listing *list, size_t line, fm_entry entry)
{
    list->line[list->count] = line;
    list->entry[list->count++] = entry;
}

bool fm_has_triples(const fm_table *table)
{
    return fm_column_headed(table, "row") != FM_NONE && fm_column_headed(table, "col") != FM_NONE &&
           fm_column_headed(table, "value") != FM_NONE;
}

/* The second row of the numbers holds each node's mass beside its diagonal entry. */
static bool take_masses(fm_scope *scope, fm_matrix numbers, fm_listing *list)
{
    if (!(list->mass = FM_NEW(scope, double, list->names.count)))
        return false;
    fm_fill(fm_view(list->mass, list->names.count, 1), NAN);
    for (size_t i = 0; i < list->count; i++)
        if (list->entry[i].row == list->entry[i].col)
            list->mass[list->entry[i].row] = FM_AT(numbers, 1, i);
    for (size_t i = 0; i < list->count; i++)
        for (size_t end = 0; end < 2; end++) {
            const size_t node = end ? list->entry[i].col : list->entry[i].row;
            if (!(list->mass[node] >= 0))
                return fm_fail(scope,
                               "%s:%zu: \"%s\" has no mass on the diagonal, or a negative one",
                               list->source, list->line[i], list->names.name[node]);
        }
    return true;
}

/* Nodes come in the order of the column `row`, which is how they were written. */
static bool name_triples(fm_scope *scope, const fm_cells *cells, fm_listing *list)
{
    for (size_t i = 0, row = 0; i < cells->rows; i++) {
        const char *const *name = cells->text + 2 * i;
        const double value = FM_AT(cells->numbers, 0, i);
        if (!*name[0] || !*name[1] || isnan(value))
            return fm_fail(scope, "%s:%zu: the row, col or value is missing", list->source,
                           cells->line[i]);
        if ((!i || strcmp(name[0], name[-2]) != 0) &&
            !fm_labels_add(scope, &list->names, name[0], &row))
            return false;
        append(list, cells->line[i], (fm_entry){row, 0, value});
    }
    for (size_t i = 0; i < cells->rows; i++)
        if (!fm_labels_add(scope, &list->names, cells->text[2 * i + 1], &list->entry[i].col))
            return false;
    return true;
}

static bool read_triples(fm_scope *scope, const fm_table *table, fm_listing *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t text[] = {fm_column_headed(table, "row"), fm_column_headed(table, "col")};
    const size_t number[] = {fm_column_headed(table, "value"), fm_column_headed(table, "mass")};
    const bool has_mass = number[1] != FM_NONE;
    fm_cells cells;
    return fm_table_read(scratch, table, &(fm_selection){text, number, 2, has_mass ? 2 : 1},
                         &cells) &&
           open_listing(scope, table, cells.rows, out) && name_triples(scope, &cells, out) &&
           (!has_mass || take_masses(scope, cells.numbers, out));
}

bool fm_triples_list(fm_scope *scope, const fm_table *table, fm_listing *out)
{
    return read_triples(scope, table, out) && fm_listing_settle(scope, out, false, true);
}

typedef struct {
    size_t from, to, weight; /* the last may be FM_NONE */
} edge_columns;

static edge_columns headed_edges(const fm_table *table)
{
    return (edge_columns){fm_column_headed(table, "from source"),
                          fm_column_headed(table, "to target"),
                          fm_column_headed(table, "weight weights w value")};
}

bool fm_has_edges(const fm_table *table)
{
    const edge_columns at = headed_edges(table);
    return (at.from != FM_NONE && at.to != FM_NONE) ||
           (table->columns == 3 && fm_column_headed(table, "weight") == 2);
}

/* A first line is an edge if it holds a number, or a node that comes again. */
static bool begins_with_edge(const fm_sheet *sheet)
{
    double number;
    for (size_t j = 0; j < sheet->columns; j++)
        if (fm_table_number(sheet->table, sheet->header[j], &number))
            return true;
    for (size_t i = 0; i < sheet->rows; i++)
        for (size_t pair = 0; pair < 4; pair++)
            if (strcmp(fm_sheet_text(sheet, i, pair / 2), sheet->header[pair % 2]) == 0)
                return true;
    return false;
}

static bool find_edge_columns(fm_scope *scope, fm_sheet *sheet, edge_columns *at)
{
    const fm_table *table = sheet->table;
    *at = headed_edges(table);
    if (at->from != FM_NONE && at->to != FM_NONE) {
        for (size_t j = 0; at->weight == FM_NONE && j < sheet->columns; j++)
            if (j != at->from && j != at->to && *sheet->header[j] && fm_sheet_is_numeric(sheet, j))
                fm_note(scope,
                        "%s: column \"%s\" is not used; head it \"weight\" to weigh the edges",
                        table->name, sheet->header[j]);
        return true;
    }
    if (sheet->columns != 2 && sheet->columns != 3)
        return fm_fail(scope,
                       "%s:%zu: a graph needs the columns from,to[,weight], or the same labels "
                       "along both edges of a matrix",
                       table->name, table->header_line);
    *at = (edge_columns){0, 1, sheet->columns == 3 ? 2 : FM_NONE};
    if (begins_with_edge(sheet))
        return fm_sheet_drop_header(scope, sheet);
    fm_note(scope, "%s:%zu: taken as a header; the edges run from \"%s\" to \"%s\"", table->name,
            table->header_line, sheet->header[0], sheet->header[1]);
    return true;
}

static bool take_node(fm_scope *scope, const fm_sheet *sheet, size_t row, size_t column,
                      fm_labels *names, size_t *node)
{
    const char *name = fm_sheet_text(sheet, row, column);
    return *name ? fm_labels_add(scope, names, name, node)
                 : fm_fail_in(scope, sheet, row, column, "the name is missing");
}

bool fm_edges_list(fm_scope *scope, fm_sheet sheet, fm_listing *out)
{
    edge_columns at;
    if (!find_edge_columns(scope, &sheet, &at) ||
        !open_listing(scope, sheet.table, sheet.rows, out))
        return false;
    for (size_t i = 0; i < sheet.rows; i++) {
        fm_entry edge = {.value = 1};
        if (!take_node(scope, &sheet, i, at.from, &out->names, &edge.row) ||
            !take_node(scope, &sheet, i, at.to, &out->names, &edge.col) ||
            (at.weight != FM_NONE && !fm_sheet_number(scope, &sheet, i, at.weight, &edge.value)))
            return false;
        if (isnan(edge.value))
            return fm_fail_in(scope, &sheet, i, at.weight, "the weight is missing");
        append(out, sheet.line[i], edge);
    }
    return fm_listing_settle(scope, out, true, false);
}

/* R puts an X before a column's name that begins with a digit. */
static bool heads(const char *header, const char *name)
{
    return strcmp(header, name) == 0 || (*header == 'X' && strcmp(header + 1, name) == 0);
}

/* Without a column of labels, only symmetry tells a matrix from points. */
static bool is_symmetric(const fm_sheet *sheet)
{
    for (size_t i = 0; i < sheet->rows; i++)
        for (size_t j = 0; j < i; j++)
            if (strcmp(fm_sheet_text(sheet, i, j), fm_sheet_text(sheet, j, i)) != 0)
                return false;
    return sheet->rows > 1 && fm_sheet_is_numeric(sheet, 0);
}

/* Most labels suffice, so that a slip in one is refused and the matrix is not taken for points. */
bool fm_is_square(const fm_sheet *sheet)
{
    if (sheet->rows == sheet->columns && is_symmetric(sheet))
        return true;
    size_t shared = 0;
    for (size_t j = 1; j < sheet->columns; j++)
        for (size_t step = 0; step < sheet->rows; step++)
            if (heads(sheet->header[j], fm_sheet_text(sheet, (j - 1 + step) % sheet->rows, 0))) {
                shared++;
                break;
            }
    return 2 * shared > sheet->rows;
}

/* Names the nodes, by row, and finds the column of each. */
static bool match_labels(fm_scope *scope, const fm_sheet *sheet, fm_labels *names, size_t *column)
{
    const fm_table *table = sheet->table;
    const size_t first = sheet->rows == sheet->columns && is_symmetric(sheet) ? 0 : 1;
    if (first && !fm_sheet_names(scope, sheet, 0, names))
        return false;
    for (size_t j = first; j < sheet->columns; j++) {
        const char *label = sheet->header[j];
        if (!first && !fm_labels_add(scope, names, label, NULL))
            return false;
        size_t node = fm_labels_find(names, label);
        if (node == FM_NONE && *label == 'X')
            node = fm_labels_find(names, label + 1);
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
    if (!column || !open_listing(scope, sheet->table, size * sheet->columns, out))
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
                append(out, sheet->line[i], (fm_entry){i, j, upper});
            if (!isnan(lower) && j != i)
                append(out, sheet->line[j], (fm_entry){j, i, lower});
        }
    return fm_listing_settle(scope, out, false, false);
}
