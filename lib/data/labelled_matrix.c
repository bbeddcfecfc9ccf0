#include "data/labelled_matrix.h"

#include <math.h>

#include "io/labelled.h"
#include "io/position.h"

static fm_margin margin_of(const fm_labelled_matrix *m, const char **label, size_t count)
{
    fm_margin e = {label, count, 0};
    for (size_t k = 0; label && k < count; k++)
        e.matches += fm_labels_find(&m->ids.levels, label[k]) != FM_NONE;
    return e;
}

fm_header_pattern fm_header_pattern_of(const fm_table *table, size_t first)
{
    size_t rises = 0, falls = 0, even = 0, j = first;
    double x, last = NAN, step = NAN;
    for (; j < table->columns && fm_table_number(table, table->header[j], &x); j++) {
        rises += x > last;
        falls += x < last;
        even += fabs(x - last - step) < 0.01 * fabs(step);
        step = x - last;
        last = x;
    }
    const size_t count = table->columns - first;
    return (fm_header_pattern){j == table->columns, fm_max(rises, falls) + 1 == count,
                               count > 4 && even + 2 == count};
}

/* True if the first column is values, as its heading is of a kind with the others. */
static bool starts_with_values(const fm_labelled_matrix *m, const fm_positions *found)
{
    const fm_table *table = &m->table;
    const char *corner = table->header[0];
    if (!*corner) { /* or a missing value */
        const fm_header_pattern rest = fm_header_pattern_of(table, 1);
        return rest.numeric && !rest.monotonic && 2 * m->across.matches < table->columns - 1;
    }
    if (fm_heads_row_numbers(corner))
        return false;
    double number;
    bool is_position = false;
    for (size_t k = 0; k < found->count; k++)
        is_position |= found->index[k] == 0;
    return is_position || fm_table_number(table, corner, &number) || table->columns == 1 ||
           fm_same_stem(corner, table->header[1]) ||
           fm_labels_find(&m->ids.levels, corner) != FM_NONE;
}

bool fm_labelled_matrix_heads_ids(const fm_labelled_matrix *m)
{
    double number;
    for (size_t j = 0; j < m->table.columns; j++)
        if (fm_labels_find(&m->ids.levels, m->table.header[j]) != FM_NONE &&
            !fm_table_number(&m->table, m->table.header[j], &number))
            return true;
    return false;
}

/* Where the header has positions and no ids, other columns are passed over, as in a wide table. */
static bool choose_columns(fm_scope *scope, const char *function, fm_labelled_matrix *m,
                           fm_selection *out)
{
    const fm_table *table = &m->table;
    const size_t ids = m->records->ids;
    size_t *key = FM_NEW(scope, size_t, ids + 1), *value = FM_NEW(scope, size_t, table->columns);
    enum { OTHER, POSITION, KEY } *role = fm_alloc(scope, table->columns, 1, sizeof *role);
    bool *remark = FM_NEW(scope, bool, table->columns);
    if (!key || !value || !role || !remark || !fm_table_remarks(scope, table, remark))
        return false;
    m->named = ids > 0;
    for (size_t c = 0; c < ids; c++)
        m->named &= (key[c] = fm_table_find(table, m->records->id[c].name)) != FM_NONE;
    key[0] = m->named ? key[0] : 0;

    fm_positions found = {0};
    m->across = margin_of(m, table->header, table->columns);
    if (!fm_labelled_matrix_heads_ids(m) && !fm_header_pattern_of(table, 1).numeric &&
        !fm_positions_find(scope, table, table->header, table->columns, function, &found))
        return false;
    *out = (fm_selection){key, value, m->named ? ids : !starts_with_values(m, &found), 0, NULL};
    for (size_t k = 0; k < found.count; k++)
        role[found.index[k]] = POSITION;
    for (size_t c = 0; c < out->texts; c++)
        role[key[c]] = KEY;
    size_t other = 0;
    for (size_t j = 0; j < table->columns; j++)
        if (role[j] == POSITION || (role[j] == OTHER && found.count < 2 && !remark[j]))
            value[out->numbers++] = j;
        else if (role[j] == OTHER)
            other = j;
    if (out->texts + out->numbers < table->columns)
        fm_note(scope, "%s: columns that are not positions, such as \"%s\", are passed over",
                table->name, table->header[other]);
    return true;
}

bool fm_labelled_matrix_read(fm_scope *scope, fm_source *source, const fm_records *records,
                             const char *function, fm_labelled_matrix *m)
{
    const fm_table *table = &m->table;
    fm_selection chosen;
    *m = (fm_labelled_matrix){.records = records};
    if (!fm_records_key(scope, records, &m->ids) ||
        !fm_table_open(scope, source, true, &m->table) ||
        !choose_columns(scope, function, m, &chosen))
        return false;
    if (!chosen.texts && chosen.numbers > 1 && fm_labelled_matrix_heads_ids(m) &&
        fm_header_pattern_of(table, 1).numeric)
        return fm_fail(scope, "%s:%zu: a matrix with ids needs a header, such as %s,1,2,3",
                       table->name, table->header_line, m->ids.name);
    const char **across = FM_NEW(scope, const char *, chosen.numbers), **down = NULL;
    if (!across || !fm_table_read(scope, table, &chosen, &m->cells) ||
        (chosen.texts && !(down = FM_NEW(scope, const char *, m->cells.rows))))
        return false;
    if (chosen.texts && !(m->cells.rows && chosen.numbers))
        return fm_fail(scope, "%s has labels, but no values", table->name);
    for (size_t k = 0; k < chosen.numbers; k++)
        across[k] = table->header[chosen.number[k]];
    for (size_t i = 0; down && i < m->cells.rows; i++)
        if (!(down[i] = fm_key_of(scope, m->cells.text + i * chosen.texts, chosen.texts)))
            return false;
    m->across = margin_of(m, across, chosen.numbers);
    m->down = margin_of(m, down, m->cells.rows);
    return true;
}
