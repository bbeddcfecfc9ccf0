/* A graph as a list of edges: from, to and perhaps weight. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "domain/readers.h"
#include "io/number.h"

typedef struct {
    size_t from, to, weight; /* the last may be FM_NONE */
} edge_columns;

/* True for node1 and node2, site_a and site_b, or station.from and station.to. */
static bool head_two_nodes(const char *a, const char *b)
{
    static const char *const pairs[][2] = {{"1", "2"}, {"a", "b"}, {"i", "j"}, {"from", "to"}};
    char stem[16];
    for (size_t p = 0; p < FM_COUNT(pairs); p++) {
        size_t size = strlen(a) - strlen(pairs[p][0]);
        if (size >= sizeof stem || strncasecmp(a, b, size) != 0 ||
            strcasecmp(a + size, pairs[p][0]) != 0 || strcasecmp(b + size, pairs[p][1]) != 0)
            continue;
        while (size && strchr("_. ", a[size - 1]))
            size--;
        (void)snprintf(stem, sizeof stem, "%.*s", (int)size, a);
        return fm_is_among(stem, "node " FM_NAME_HEADERS);
    }
    return false;
}

static edge_columns headed_edges(const fm_table *table)
{
    edge_columns at = {fm_column_headed(table, "from source"), fm_column_headed(table, "to target"),
                       fm_column_headed(table, "weight weights w value")};
    for (size_t j = 1; (at.from == FM_NONE || at.to == FM_NONE) && j < table->columns; j++)
        if (head_two_nodes(table->header[j - 1], table->header[j]))
            at = (edge_columns){j - 1, j, at.weight};
    return at;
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

/* Points betray themselves by their header, by names beside numbers, or by fractions. */
static bool could_be_edges(const fm_sheet *sheet)
{
    if (sheet->columns < 2 || sheet->columns > 3 ||
        fm_column_headed(sheet->table, FM_NAME_HEADERS " lon longitude") != FM_NONE ||
        fm_sheet_is_numeric(sheet, 0) != fm_sheet_is_numeric(sheet, 1))
        return false;
    for (size_t cell = 0; cell < 2 * sheet->rows; cell++) {
        double number;
        if (fm_table_number(sheet->table, fm_sheet_text(sheet, cell / 2, cell % 2), &number) &&
            number > floor(number))
            return false;
    }
    return true;
}

bool fm_refuse_possible_edges(fm_scope *scope, const fm_sheet *sheet)
{
    FM_SCRATCH(scratch, scope);
    fm_labels nodes = {0};
    if (!sheet->rows || !could_be_edges(sheet))
        return true;
    size_t shared = 0;
    double highest = 0;
    for (size_t i = 0; i < sheet->rows; i++)
        if (!fm_labels_add(scratch, &nodes, fm_sheet_text(sheet, i, 0), NULL))
            return false;
    for (size_t i = 0; i < sheet->rows; i++) {
        const char *from = fm_sheet_text(sheet, i, 0), *to = fm_sheet_text(sheet, i, 1);
        double a = INFINITY, b = INFINITY;
        (void)(fm_parse_number(from, &a) && fm_parse_number(to, &b));
        if (strcmp(from, to) == 0 || a < 0 || b < 0) /* as on a lattice */
            return true;
        shared += fm_labels_find(&nodes, to) != FM_NONE;
        highest = fmax(highest, fmax(a, b));
    }
    return (2 * shared < sheet->rows && highest > (double)sheet->rows + 1) ||
           fm_fail(scope,
                   "%s:%zu: the first two columns may be edges or coordinates; head them from,to "
                   "or x,y",
                   sheet->table->name, sheet->line[0]);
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
    if (!could_be_edges(sheet))
        return fm_fail(scope,
                       "%s:%zu: a graph needs the columns from,to[,weight], or the same labels "
                       "along both edges of a matrix; fmtr-laplacian makes one from points",
                       table->name, table->header_line);
    *at = (edge_columns){0, 1, sheet->columns == 3 ? 2 : FM_NONE};
    if (begins_with_edge(sheet))
        return fm_sheet_drop_header(scope, sheet);
    if (at->weight != FM_NONE && fm_is_among(sheet->header[2], "distance dist length km cost"))
        return fm_fail(scope,
                       "%s:%zu: \"%s\" is greater between nodes that are less alike; give weights, "
                       "or delete it",
                       table->name, table->header_line, sheet->header[2]);
    fm_note(scope, "%s:%zu: taken as a header; the edges run from \"%s\" to \"%s\"%s", table->name,
            table->header_line, sheet->header[0], sheet->header[1],
            at->weight == FM_NONE ? "" : ", and the third column weighs them");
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
        !fm_listing_open(scope, sheet.table, sheet.rows, out))
        return false;
    for (size_t i = 0; i < sheet.rows; i++) {
        fm_entry edge = {.value = 1};
        if (!take_node(scope, &sheet, i, at.from, &out->names, &edge.row) ||
            !take_node(scope, &sheet, i, at.to, &out->names, &edge.col) ||
            (at.weight != FM_NONE && !fm_sheet_number(scope, &sheet, i, at.weight, &edge.value)))
            return false;
        if (isnan(edge.value))
            return fm_fail_in(scope, &sheet, i, at.weight, "the weight is missing");
        fm_listing_add(out, sheet.line[i], edge);
    }
    return fm_listing_settle(scope, out, true, false);
}
