/* The interval that a recipe describes: by its ends, or by the positions in a data file. */
#include <math.h>
#include <string.h>

#include "base/sort.h"
#include "basis/interval.h"
#include "io/npy.h"
#include "io/position.h"
#include "io/surface.h"

/* The distinct numbers in a column, ascending. */
static bool read_column(fm_scope *scope, const fm_table *table, size_t column, fm_positions *out)
{
    fm_cells cells;
    if (!fm_table_read(scope, table,
                       &(fm_selection){.number = &column, .numbers = 1, .position = &(bool){true}},
                       &cells))
        return false;
    double *numbers = cells.numbers.v;
    size_t count = 0;
    for (size_t i = 0; i < cells.rows; i++)
        if (!isnan(numbers[i]))
            numbers[count++] = numbers[i];
    const size_t *order = fm_order_numbers(scope, numbers, count);
    *out = (fm_positions){.position = FM_NEW(scope, double, count)};
    if (!order || !out->position)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!i || numbers[order[i]] > numbers[order[i - 1]])
            out->position[out->count++] = numbers[order[i]];
    return true;
}

static bool read_headers(fm_scope *scope, const fm_table *table, const char *function,
                         fm_positions *out)
{
    return fm_positions_find(scope, table, table->header, table->columns, function, out);
}

/* The length of "cca" in "cca_12"; 0 if the header has no number. */
static size_t stem_length(const char *header)
{
    size_t length = strlen(header);
    while (length && strchr("0123456789", header[length - 1]))
        length--;
    if (!header[length])
        return 0;
    while (length && strchr("0123456789._- ", header[length - 1]))
        length--;
    return length;
}

/* Headers such as cca_1 and cca_2, if one such series makes up most of the table. */
static bool read_series(fm_scope *scope, const fm_table *table, fm_positions *out)
{
    const char *middle = table->header[table->columns / 2];
    const char *function = fm_format(scope, "%.*s", (int)stem_length(middle), middle);
    if (!function || !read_headers(scope, table, function, out))
        return false;
    size_t numbered = 0;
    for (size_t j = 0; j < table->columns; j++)
        numbered += stem_length(table->header[j]) > 0;
    if (4 * out->count < 3 * numbered)
        out->count = 0;
    return true;
}

static bool read_positions(fm_scope *scope, const fm_recipe *recipe, fm_positions *out)
{
    const char *name = fm_source_name(recipe->source);
    const char *wanted = recipe->axes.count ? recipe->axes.name[0] : NULL;
    fm_table table;
    if (recipe->axes.count > 1)
        return fm_misuse(scope, "-x names %zu columns, but an interval has one",
                         recipe->axes.count);
    if (fm_is_mesh(recipe->source) || fm_is_npy(recipe->source) || fm_is_mgh(recipe->source))
        return fm_fail(scope, "%s: is not a table; give an interval as -p from=A,to=B", name);
    if (!fm_table_open(scope, recipe->source, false, &table))
        return false;
    size_t column = wanted ? fm_table_find(&table, wanted) : FM_NONE;
    if (column != FM_NONE)
        return read_column(scope, &table, column, out);
    if (!read_headers(scope, &table, wanted, out))
        return false;
    if (wanted)
        return out->count || fm_table_column(scope, &table, wanted, &column);
    return out->count >= 2 || read_series(scope, &table, out);
}

bool fm_recipe_interval(fm_scope *scope, const fm_recipe *recipe, fm_basis *basis,
                        fm_matrix *positions)
{
    double from = NAN, to = NAN;
    *positions = (fm_matrix){0};
    if (recipe->mask)
        return fm_misuse(scope, "-X is for points and meshes, not for an interval");
    if (!fm_params_number(scope, recipe->params, "from", &from) ||
        !fm_params_number(scope, recipe->params, "to", &to))
        return false;
    if (from >= to)
        return fm_misuse(scope, "-p from must be less than to");
    if (from < to)
        return fm_interval_set(scope, basis, from, to);

    fm_positions found;
    if (!read_positions(scope, recipe, &found))
        return false;
    if (found.count < 2)
        return fm_fail(scope,
                       "%s: found no range of positions; name their column or the function with "
                       "-x, or give -p from=A,to=B",
                       fm_source_name(recipe->source));
    const size_t wild = fm_wild_position(found.position, NULL, found.count);
    if (wild != FM_NONE && isnan(wild ? to : from))
        return fm_fail(scope,
                       "%s: the position %g lies far from nearly all the others; mend it, or give "
                       "-p from=A,to=B",
                       fm_source_name(recipe->source), found.position[wild]);
    *positions = fm_view(found.position, 1, found.count);
    return fm_interval_set(scope, basis, isnan(from) ? found.position[0] : from,
                           isnan(to) ? found.position[found.count - 1] : to);
}
