#include "data/frame.h"

#include <string.h>

#include "base/spill.h"

static bool find_columns(fm_scope *scope, const fm_table *table, const fm_labels *names,
                         size_t *column)
{
    for (size_t j = 0; j < names->count; j++)
        if (!fm_table_column(scope, table, names->name[j], &column[j]))
            return false;
    return true;
}

/* Finds a wide function among the headers that are still `free`, and takes them. */
static bool find_wide(fm_scope *scope, const fm_table *table, const char **free, const char *name,
                      fm_positions *out)
{
    if (!fm_positions_find(scope, table, free, table->columns, name, out))
        return false;
    for (size_t j = 0; j < out->count; j++)
        free[out->index[j]] = NULL;
    return out->count > 1 ||
           fm_fail(scope,
                   "%s:%zu: no columns for %s(); head them %s_1, %s_2... or with bare numbers, or "
                   "give -m %s=FILE",
                   table->name, table->header_line, name, name, name, name);
}

static bool same_positions(const fm_positions *a, const fm_positions *b)
{
    size_t j = 0;
    while (j < a->count && j < b->count && a->position[j] == b->position[j])
        j++;
    return j == a->count && j == b->count;
}

/* The first table settles the wide functions' positions. */
static bool read_table(fm_scope *scope, const fm_table *table, const fm_table *first,
                       fm_data_frame *frame, fm_cells *out)
{
    FM_SCRATCH(scratch, scope);
    size_t *text = FM_NEW(scratch, size_t, frame->texts.count), numbers = frame->numbers.count;
    size_t *number = FM_NEW(scratch, size_t, numbers + table->columns);
    const char **free = FM_COPY(scratch, const char *, table->header, table->columns);
    bool *position = FM_NEW(scratch, bool, numbers + table->columns);
    if (!text || !number || !free || !position ||
        !find_columns(scope, table, &frame->texts, text) ||
        !find_columns(scope, table, &frame->numbers, number))
        return false;
    for (size_t j = 0; j < frame->texts.count; j++)
        free[text[j]] = NULL;
    for (size_t j = 0; j < numbers; j++) {
        free[number[j]] = NULL;
        position[j] = fm_labels_find(&frame->axes, frame->numbers.name[j]) != FM_NONE;
    }

    for (size_t w = 0; w < frame->wides; w++) {
        fm_wide *wide = &frame->wide[w];
        fm_positions found;
        if (!find_wide(scope, table, free, wide->name, &found))
            return false;
        if (table == first)
            *wide = (fm_wide){wide->name, numbers, found};
        if (!same_positions(&found, &wide->columns))
            return fm_fail(scope, "%s:%zu: the positions of %s() are not those in %s", table->name,
                           table->header_line, wide->name, first->name);
        memcpy(number + numbers, found.index, found.count * sizeof *number);
        numbers += found.count;
    }
    return fm_table_read(scope, table,
                         &(fm_selection){text, number, frame->texts.count, numbers, position}, out);
}

static bool concatenate(fm_scope *scope, const fm_cells *cells, size_t count, fm_data_frame *frame)
{
    frame->text = FM_NEW2(scope, const char *, frame->rows, cells->texts);
    if (!frame->text || !(frame->table[0]->spill ? fm_spill_zeros : fm_zeros)(
                            scope, cells->numbers.rows, frame->rows, &frame->values))
        return false;
    for (size_t t = 0, row = 0; t < count; row += cells[t++].rows) {
        for (size_t i = 0; i < cells[t].rows; i++) {
            fm_assign(fm_cols(frame->values, row + i, 1), fm_cols(cells[t].numbers, i, 1));
            fm_passed(frame->values, row + i);
            fm_passed(cells[t].numbers, i);
        }
        for (size_t k = 0; k < cells[t].rows * cells->texts; k++)
            frame->text[row * cells->texts + k] = cells[t].text[k];
        fm_free(scope, cells[t].numbers.v);
        fm_free(scope, cells[t].text);
    }
    return true;
}

bool fm_data_frame_read(fm_scope *scope, const fm_table *tables, size_t count, fm_data_frame *frame)
{
    fm_cells *cells = FM_NEW(scope, fm_cells, count);
    if (!cells)
        return false;
    for (size_t t = 0; t < count; frame->rows += cells[t++].rows)
        if (!read_table(scope, &tables[t], tables, frame, &cells[t]))
            return false;
    if (!frame->rows)
        return fm_fail(scope, "%s: no rows under the header", tables->name);

    frame->origin = tables->spill ? fm_spill_alloc(scope, frame->rows, sizeof(fm_origin))
                                  : FM_NEW(scope, fm_origin, frame->rows);
    frame->table = FM_NEW(scope, const fm_table *, frame->rows);
    if (!frame->origin || !frame->table)
        return false;
    for (size_t t = 0, row = 0; t < count; t++) {
        for (size_t i = 0; i < cells[t].rows; i++, row++) {
            frame->origin[row] = (fm_origin){tables[t].name, cells[t].line[i]};
            frame->table[row] = &tables[t];
        }
        fm_free(scope, cells[t].line);
    }
    fm_evict_bytes(frame->origin, frame->rows * sizeof(fm_origin));
    frame->clock = cells->clock;
    frame->text = cells->text;
    frame->values = cells->numbers;
    return count == 1 || concatenate(scope, cells, count, frame);
}
