/* A matrix as the columns row, col and value, which is how fmtr-laplacian writes one. */
#include <math.h>
#include <string.h>

#include "domain/readers.h"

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
        fm_listing_add(list, cells->line[i], (fm_entry){row, 0, value});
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
    return fm_table_read(scratch, table, &(fm_selection){text, number, 2, has_mass ? 2 : 1, NULL},
                         &cells) &&
           fm_listing_open(scope, table, cells.rows, out) && name_triples(scope, &cells, out) &&
           (!has_mass || take_masses(scope, cells.numbers, out));
}

bool fm_triples_list(fm_scope *scope, const fm_table *table, fm_listing *out)
{
    return read_triples(scope, table, out) && fm_listing_settle(scope, out, false, true);
}
