/* The user's own functions, as a table with a row for each point, and their penalty.  With one
 * column of positions the functions are linear between the rows, and the domain is an interval. */
#include <math.h>

#include "base/factor.h"
#include "base/sort.h"
#include "basis/interval.h"
#include "domain/nodes.h"
#include "domain/sheet.h"
#include "io/labelled.h"
#include "io/npy.h"

#define ROUNDING 1e-6 /* that a matrix written with few digits may have, relative to its size */

/* A function may well rise or fall steadily, so a first column is not taken for labels on that
 * account: the header is read first, for the count of columns to expect. */
static bool read_matrix(fm_scope *scope, fm_source *source, fm_labelled *out)
{
    FM_SCRATCH(scratch, scope);
    if (fm_is_npy(source))
        return fm_labelled_read(scope, source, FM_NONE, FM_NONE, out);
    char *bytes;
    size_t size;
    if (!fm_source_rest(scratch, source, &bytes, &size))
        return false;
    fm_source *once = fm_source_memory(scratch, fm_source_name(source), bytes, size);
    fm_source *again = fm_source_memory(scratch, fm_source_name(source), bytes, size);
    fm_table table;
    return once && again && fm_table_open(scratch, once, true, &table) &&
           fm_labelled_read(scope, again, FM_NONE, *table.header[0] ? table.columns : FM_NONE, out);
}

/* Rows go in the order of their labels if those number the points, and else in the file's. */
static bool read_values(fm_scope *scope, const fm_recipe *recipe, fm_basis *basis, fm_labels *names)
{
    fm_labelled table;
    if (!read_matrix(scope, recipe->source, &table))
        return false;
    *names = table.columns;
    basis->values = table.values;
    if (!table.rows.count)
        return true;
    fm_labels arranged;
    size_t *place;
    if (!fm_nodes_arrange(scope, &table.rows, false, &arranged, &place) ||
        !fm_zeros(scope, table.values.rows, table.values.cols, &basis->values))
        return false;
    for (size_t j = 0; j < table.values.cols; j++)
        fm_assign(fm_cols(basis->values, place[j], 1), fm_cols(table.values, j, 1));
    return true;
}

/* The named columns are coordinates, and the others, but for the points' names, are functions. */
static bool read_placed_values(fm_scope *scope, const fm_recipe *recipe, fm_basis *basis,
                               fm_labels *names)
{
    FM_SCRATCH(scratch, scope);
    const size_t dims = basis->dims = recipe->axes.count;
    fm_table table;
    if (!fm_table_open(scratch, recipe->source, false, &table))
        return false;
    size_t *column = FM_NEW(scratch, size_t, dims + table.columns);
    if (!column)
        return false;
    for (size_t axis = 0; axis < dims; axis++)
        if (!fm_table_column(scope, &table, recipe->axes.name[axis], &column[axis]))
            return false;
    for (size_t j = 0; j < table.columns; j++) {
        const char *header = table.header[j];
        if (!*header || fm_labels_find(&recipe->axes, header) != FM_NONE ||
            fm_is_among(header, FM_NAME_HEADERS " position"))
            continue;
        column[dims + names->count] = j;
        if (!fm_labels_add(scope, names, header, NULL))
            return false;
    }
    fm_cells cells;
    const fm_selection selection = {.number = column, .numbers = dims + names->count};
    if (!fm_table_read(scratch, &table, &selection, &cells))
        return false;
    if (!names->count || !cells.rows)
        return fm_fail(scope, "%s: holds no functions", table.name);
    for (size_t i = 0; i < cells.rows; i++)
        if (!fm_finite(fm_block(cells.numbers, 0, i, dims, 1)))
            return fm_fail(scope, "%s:%zu: a coordinate is missing", table.name, cells.line[i]);
    return fm_clone(scope, fm_rows(cells.numbers, 0, dims), &basis->mesh.vertices) &&
           fm_clone(scope, fm_rows(cells.numbers, dims, names->count), &basis->values);
}

static bool place_on_interval(fm_scope *scope, const fm_recipe *recipe, fm_basis *basis)
{
    const double *position = basis->mesh.vertices.v;
    const size_t count = basis->values.cols, *order = fm_order_numbers(scope, position, count);
    basis->mesh = (fm_mesh){0};
    if (recipe->mask || !fm_finite(basis->values))
        return fm_fail(scope, "functions on an interval can have no mask and no missing value");
    if (!order || !fm_interval_set(scope, basis, position[order[0]], position[order[count - 1]]) ||
        !fm_interval_cut(scope, basis, count - 1) ||
        !fm_pick_cols(scope, basis->values, order, count, &basis->values))
        return false;
    for (size_t j = 1; j < count; j++) {
        basis->breaks[j] = (position[order[j]] - basis->from) / (basis->to - basis->from);
        if (basis->breaks[j] == basis->breaks[j - 1])
            return fm_fail(scope, "position %.15g is repeated", position[order[j]]);
    }
    return true;
}

/* A point with no values at all is masked, as it is in what fmtr-basis writes. */
static bool place_on_points(fm_scope *scope, const fm_recipe *recipe, fm_basis *basis)
{
    basis->points = basis->values.cols;
    if (!fm_recipe_mask(scope, recipe, basis))
        return false;
    for (size_t j = 0; j < basis->points; j++) {
        size_t missing = 0;
        for (size_t k = 0; k < basis->size; k++)
            missing += isnan(FM_AT(basis->values, k, j)) != 0;
        if (missing == basis->size || basis->mass[j] == 0) {
            basis->mass[j] = 0;
            fm_fill(fm_cols(basis->values, j, 1), 0);
        } else if (missing) {
            return fm_fail(scope, "%s: point %zu (from 0) lacks some of its values",
                           fm_source_name(recipe->source), j);
        }
    }
    return fm_basis_normalise_mass(basis) > 0 ||
           fm_fail(scope, "%s: every value is missing", fm_source_name(recipe->source));
}

/* Where function k is along an edge of the penalty: by name, if the edge has all the names. */
static size_t *places_along(fm_scope *scope, const fm_labels *edge, const fm_labels *names,
                            size_t size)
{
    size_t *place = FM_NEW(scope, size_t, size), named = 0;
    while (place && named < names->count &&
           (place[named] = fm_labels_find(edge, names->name[named])) != FM_NONE)
        named++;
    for (size_t k = 0; place && named < size && k < size; k++)
        place[k] = k;
    return place;
}

static bool read_penalty(fm_scope *scope, fm_source *source, const fm_labels *names,
                         fm_basis *basis)
{
    FM_SCRATCH(scratch, scope);
    const size_t size = basis->size;
    fm_labelled table;
    if (!fm_labelled_read(scratch, source, size, size, &table))
        return false;
    if (table.values.rows != size || table.values.cols != size)
        return fm_fail(scope, "%s: is %zu by %zu, but there are %zu functions",
                       fm_source_name(source), table.values.cols, table.values.rows, size);
    if (!fm_finite(table.values))
        return fm_fail(scope, "%s: the penalty has a missing value", fm_source_name(source));
    const fm_labels *left = table.rows.count ? &table.rows : &table.columns;
    const size_t *across = places_along(scratch, &table.columns, names, size);
    const size_t *down = places_along(scratch, left, names, size);
    if (!across || !down || !fm_zeros(scope, size, size, &basis->penalty))
        return false;
    for (size_t j = 0; j < size; j++)
        for (size_t i = 0; i < size; i++)
            FM_AT(basis->penalty, i, j) = FM_AT(table.values, across[j], down[i]);
    if (!fm_check_penalty(scope, basis->penalty, ROUNDING))
        return fm_blame(scope, fm_source_name(source));
    fm_mirror(basis->penalty);
    return true;
}

static bool build(fm_scope *scope, fm_recipe *recipe, fm_basis *basis)
{
    fm_labels names = {0};
    if (recipe->size)
        return fm_misuse(scope, "-k does not apply to the type matrix");
    if (!fm_params_all_taken(scope, recipe->params, "none") ||
        !(recipe->axes.count ? read_placed_values : read_values)(scope, recipe, basis, &names))
        return false;
    const char *name = fm_source_name(recipe->source);
    basis->size = basis->values.rows;
    if (basis->size > fm_min(FM_MAX_BASIS, basis->values.cols))
        return fm_fail(scope,
                       "%s: has %zu functions (columns) at %zu points (rows); there may be no more "
                       "than the points, or %d",
                       name, basis->size, basis->values.cols, FM_MAX_BASIS);
    if (!(basis->dims == 1 ? place_on_interval(scope, recipe, basis) || fm_blame(scope, name)
                           : place_on_points(scope, recipe, basis)))
        return false;
    return recipe->penalty ? read_penalty(scope, recipe->penalty, &names, basis)
                           : fm_identity(scope, basis->size, &basis->penalty);
}

static bool along(fm_scope *scope, const fm_basis *basis, const double *fractions, size_t count,
                  fm_banded *out)
{
    out->first = NULL;
    if (!fm_zeros(scope, basis->size, count, &out->values))
        return false;
    for (size_t j = 0, p = 0; j < count; j++) {
        p = fm_interval_piece(basis, fractions[j], p);
        const double *end = basis->breaks + p, share = (fractions[j] - end[0]) / (end[1] - end[0]);
        fm_axpy(basis->size, 1 - share, fm_col(basis->values, p), fm_col(out->values, j));
        fm_axpy(basis->size, share, fm_col(basis->values, p + 1), fm_col(out->values, j));
    }
    return true;
}

static size_t gauss_points(const fm_basis *basis)
{
    (void)basis;
    return 2;
}

static void store(fm_archive archive, const fm_basis *basis)
{
    if (!basis->points)
        fm_store_matrix(archive, "values", basis->values);
    fm_store_matrix(archive, "penalty", basis->penalty);
}

static bool fetch(fm_scope *scope, fm_archive archive, fm_basis *basis)
{
    const size_t size = basis->size;
    return (basis->points ||
            fm_fetch_finite(scope, archive, "values", size, basis->pieces + 1, &basis->values)) &&
           fm_fetch_finite(scope, archive, "penalty", size, size, &basis->penalty);
}

const fm_basis_type fm_matrix_type = {
    .name = "matrix",
    .build = build,
    .along = along,
    .gauss_points = gauss_points,
    .at = fm_basis_interpolate,
    .store = store,
    .fetch = fetch,
};
