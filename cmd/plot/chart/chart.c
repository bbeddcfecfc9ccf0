#include "plot/chart/chart.h"

#include <string.h>

bool fm_has_columns(const fm_table *table, const char *const *names)
{
    while (*names && fm_table_find(table, *names) != FM_NONE)
        names++;
    return !*names;
}

/* Lists the columns that exist, and for each the place of its name. */
static size_t find_columns(const fm_table *table, const char *const *names, size_t count,
                           size_t *column, size_t *place)
{
    size_t found = 0;
    for (size_t j = 0; j < count; j++) {
        column[found] = names[j] ? fm_table_find(table, names[j]) : FM_NONE;
        place[found] = j;
        found += column[found] != FM_NONE;
    }
    return found;
}

bool fm_read_columns(fm_scope *scope, const fm_table *table, const char *const *texts,
                     size_t text_count, const char *const *numbers, size_t number_count,
                     fm_cells *out)
{
    size_t *column = FM_NEW(scope, size_t, text_count + number_count);
    size_t *place = FM_NEW(scope, size_t, text_count + number_count);
    if (!column || !place)
        return false;
    const fm_selection found = {
        column, column + text_count, find_columns(table, texts, text_count, column, place),
        find_columns(table, numbers, number_count, column + text_count, place + text_count), NULL};
    fm_cells cells;
    if (!fm_table_read(scope, table, &found, &cells))
        return false;
    *out = (fm_cells){cells.rows, text_count, cells.line,
                      .text = FM_NEW2(scope, const char *, cells.rows, text_count)};
    if (!out->text || !fm_zeros(scope, number_count, cells.rows, &out->numbers))
        return false;
    fm_fill(out->numbers, NAN);
    for (size_t i = 0; i < cells.rows; i++) {
        for (size_t j = 0; j < text_count; j++)
            out->text[i * text_count + j] = "";
        for (size_t j = 0; j < found.texts; j++)
            out->text[i * text_count + place[j]] = cells.text[i * found.texts + j];
        for (size_t j = 0; j < found.numbers; j++)
            FM_AT(out->numbers, place[text_count + j], i) = FM_AT(cells.numbers, j, i);
    }
    return true;
}

const char *const *fm_row_names(fm_scope *scope, const fm_cells *cells, size_t labels)
{
    fm_labels names = {0};
    if (!FM_GROW(scope, names.name, names.capacity, cells->rows))
        return NULL;
    for (size_t i = 0; i < cells->rows; i++) {
        FM_SCRATCH(scratch, scope);
        const char *name = "";
        for (size_t j = 0; name && j < labels; j++)
            name =
                fm_format(scratch, "%s%s%s", name, j ? " " : "", cells->text[i * cells->texts + j]);
        while (name && (!*name || fm_labels_find(&names, name) != FM_NONE))
            name = fm_format(scratch, *name ? "%s (row %zu)" : "%srow %zu", name, i + 1);
        if (!name || !fm_labels_add(scope, &names, name, NULL))
            return NULL;
    }
    return names.name;
}

size_t fm_level_column(const fm_table *table)
{
    return fm_min(fm_table_find(table, "confidence_level"),
                  fm_table_find(table, "prediction_level"));
}

const char *fm_bounds_at(fm_scope *scope, const fm_table *table, double level)
{
    const char *name = table->header[fm_level_column(table)];
    return fm_format(scope, "%g%% %.*s", 100 * level, (int)fm_stem_length(name, "_level"), name);
}

size_t fm_stem_length(const char *name, const char *suffix)
{
    const size_t length = strlen(name), end = strlen(suffix);
    return length > end && strcmp(name + length - end, suffix) == 0 ? length - end : 0;
}
