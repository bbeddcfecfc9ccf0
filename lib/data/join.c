/* Gives each record its values from a CSV matrix: by id, along either edge, or else by order. */
#include "data/attach.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "data/labelled_matrix.h"
#include "io/labelled.h"
#include "io/position.h"

static size_t line_of(const fm_labelled_matrix *m, fm_margin e, size_t k)
{
    return e.label == m->down.label ? m->cells.line[k] : m->table.header_line;
}

static bool refuse_unplaced(fm_scope *scope, const fm_labelled_matrix *m, fm_margin points,
                            const fm_positions *found)
{
    FM_SCRATCH(scratch, scope);
    bool *placed = FM_NEW(scratch, bool, points.count);
    if (!placed)
        return false;
    size_t k = 0;
    for (size_t j = 0; j < found->count; j++)
        placed[found->index[j]] = true;
    while (placed[k])
        k++;
    return fm_fail(scope, "%s:%zu: \"%s\" is not a position, as \"%s\" is", m->table.name,
                   line_of(m, points, k), points.label[k], points.label[found->index[0]]);
}

/* To predict, the points are found by the names that they were fitted under. */
static bool match_names(fm_scope *scope, const fm_labelled_matrix *m, const fm_labels *names,
                        size_t **order)
{
    if (!(*order = FM_NEW(scope, size_t, names->count)))
        return false;
    if (names->count != m->fitted->count)
        return fm_fail(scope, "%s: has %zu points, but the model was fitted with %zu",
                       m->table.name, names->count, m->fitted->count);
    for (size_t j = 0; j < names->count; j++) {
        const char *name = m->fitted->name[j];
        (*order)[j] = fm_labels_find(names, name);
        if ((*order)[j] == FM_NONE && strcasecmp(name, names->name[j]) == 0 &&
            fm_labels_find(m->fitted, names->name[j]) == FM_NONE)
            (*order)[j] = j;
        if ((*order)[j] == FM_NONE)
            return fm_fail(scope,
                           "%s: has no point \"%s\"; name the points as they were in fitting",
                           m->table.name, m->fitted->name[j]);
    }
    return true;
}

/* V1, V10, V2 may be in the order of the curve, or only of the alphabet. */
static bool refuse_jumbled(fm_scope *scope, const fm_labelled_matrix *m, fm_margin points,
                           const char *function)
{
    const size_t stem = strcspn(points.label[0], "0123456789");
    size_t turn = 0;
    double step = 0;
    for (size_t k = 1; k < points.count; k++) {
        char *end;
        if (!fm_same_stem(points.label[0], points.label[k]))
            return true;
        const double before = step;
        step = strtod(points.label[k] + stem, &end) - strtod(points.label[k - 1] + stem, NULL);
        if (*end)
            return true;
        turn = !turn && step * before < 0 ? k : turn;
    }
    return !turn ||
           fm_fail(scope,
                   "%s:%zu: \"%s\", after \"%s\", is out of order; sort the points, or head "
                   "them with their positions, as in %s_1",
                   m->table.name, line_of(m, points, turn), points.label[turn],
                   points.label[turn - 1], function);
}

static bool name_points(fm_scope *scope, const fm_labelled_matrix *m, fm_margin points,
                        fm_sample *sample, size_t **order)
{
    fm_labels names = {0};
    if (!fm_labels_add_all(scope, &names, points.label, points.count))
        return false;
    if (names.count < points.count) /* a heading such as "absorbance" over all of them */
        return true;
    if (m->fitted)
        return !m->fitted->count || match_names(scope, m, &names, order);
    sample->names = names;
    return refuse_jumbled(scope, m, points, sample->name);
}

/* Takes the positions from the labels of the points, if they are positions; *order is theirs. */
static bool place_points(fm_scope *scope, const fm_labelled_matrix *m, fm_margin points,
                         fm_sample *sample, size_t **order)
{
    fm_positions found = {0};
    if (!fm_sample_number(scope, sample, points.count, 1) ||
        !fm_zeros(scope, sample->points, sample->records, &sample->values) ||
        (points.label &&
         !fm_positions_find(scope, &m->table, points.label, points.count, sample->name, &found)))
        return false;
    if (found.count && found.count < points.count)
        return refuse_unplaced(scope, m, points, &found);
    *order = found.count ? found.index : NULL;
    if (found.count) {
        sample->positioning = FM_BY_HEADER;
        sample->positions.v = found.position;
    }
    return found.count || !points.label || name_points(scope, m, points, sample, order);
}

bool fm_ids_compare(fm_scope *scope, const fm_labels *a, const char *file_a, const fm_labels *b,
                    const char *file_b)
{
    for (size_t side = 0; side < 2; side++) {
        const fm_labels *own = side ? b : a, *other = side ? a : b;
        const char *example = NULL;
        size_t lone = 0;
        for (size_t l = own->count; l--;)
            if (fm_labels_find(other, own->name[l]) == FM_NONE) {
                example = own->name[l];
                lone++;
            }
        if (lone == own->count)
            return fm_fail(scope, "%s shares no id with %s, whose ids are like \"%s\"", file_b,
                           file_a, lone ? example : "");
        if (lone)
            fm_note(scope, "%zu ids of %s, such as \"%s\", are not in %s", lone,
                    side ? file_b : file_a, example, side ? file_a : file_b);
    }
    return true;
}

/* Which label along the edge has each of the table's ids. */
static bool match_ids(fm_scope *scope, const fm_labelled_matrix *m, fm_margin e, size_t *at)
{
    FM_SCRATCH(scratch, scope);
    const fm_labels *ids = &m->ids.levels;
    const char *file = m->records->origin->file;
    fm_labels own = {0};
    for (size_t l = 0; l < ids->count; l++)
        at[l] = FM_NONE;
    for (size_t k = 0; k < e.count; k++) {
        const size_t l = fm_labels_find(ids, e.label[k]);
        if (l == FM_NONE && !m->down.label)
            return fm_fail(scope,
                           "%s:%zu: \"%s\" is no id of %s; if it heads the positions, put it first",
                           m->table.name, m->table.header_line, e.label[k], file);
        if (l != FM_NONE && at[l] != FM_NONE)
            return fm_fail(scope, "%s:%zu: the id \"%s\" is there twice", m->table.name,
                           line_of(m, e, k), e.label[k]);
        if (l != FM_NONE)
            at[l] = k;
    }
    return fm_labels_add_all(scratch, &own, e.label, e.count) &&
           fm_ids_compare(scope, ids, file, &own, m->table.name);
}

bool fm_ids_are_distinct(fm_scope *scope, const fm_records *records, const fm_column *ids,
                         const char *file)
{
    FM_SCRATCH(scratch, scope);
    const fm_origin *origin = records->origin;
    size_t *line = FM_NEW(scratch, size_t, ids->levels.count);
    for (size_t i = 0; line && i < records->count; i++) {
        const size_t l = ids->level[i];
        if (l != FM_NONE && line[l])
            return fm_fail(scope,
                           "%s:%zu: the id \"%s\" is on line %zu too, so %s cannot be joined",
                           origin[i].file, origin[i].line, ids->levels.name[l], line[l], file);
        if (l != FM_NONE)
            line[l] = origin[i].line;
    }
    return line != NULL;
}

static bool join(fm_scope *scope, const fm_labelled_matrix *m, bool down, fm_sample *sample)
{
    FM_SCRATCH(scratch, scope);
    size_t *order = NULL, *at = FM_NEW(scratch, size_t, m->ids.levels.count);
    /* Tasks may share a curve; otherwise an id is one record. */
    if (!at ||
        (!m->records->task.name &&
         !fm_ids_are_distinct(scope, m->records, &m->ids, m->table.name)) ||
        !match_ids(scope, m, down ? m->down : m->across, at) ||
        !place_points(scope, m, down ? m->across : m->down, sample, &order))
        return false;
    for (size_t i = 0; i < sample->records; i++) {
        const size_t l = m->ids.level[i], k = l == FM_NONE ? l : at[l];
        for (size_t j = 0; j < sample->points; j++) {
            const size_t p = order ? order[j] : j;
            FM_AT(sample->values, j, i) = k == FM_NONE ? NAN
                                          : down       ? FM_AT(m->cells.numbers, p, k)
                                                       : FM_AT(m->cells.numbers, k, p);
        }
    }
    return true;
}

/* In a matrix without a header, a first point whose values count the rows, or are the table's ids,
 * may be no point. */
static bool refuse_numbered(fm_scope *scope, const fm_labelled_matrix *m, const fm_sample *sample)
{
    enum { FEWEST = 5 };
    FM_SCRATCH(scratch, scope);
    const fm_matrix first = fm_rows(sample->values, 0, 1);
    bool counts = *first.v == 0 || *first.v == 1, ids = true;
    bool *taken = FM_NEW(scratch, bool, m->ids.levels.count);
    if (!taken)
        return false;
    for (size_t i = 0; (counts || ids) && i < first.cols; i++) {
        char label[32];
        counts &= FM_AT(first, 0, i) == *first.v + (double)i;
        (void)snprintf(label, sizeof label, "%.15g", FM_AT(first, 0, i));
        const size_t id = fm_labels_find(&m->ids.levels, label);
        ids &= id != FM_NONE && !taken[id];
        if (ids)
            taken[id] = true;
    }
    return first.cols < FEWEST || !(counts || ids) ||
           fm_fail(scope,
                   "%s:%zu: the first column may be values, or ids or row numbers; delete it, or "
                   "give a header such as id,1,2,3",
                   m->table.name, m->table.header_line);
}

/* A row for each record, in order.  A first row of numbers is values if that makes the counts
 * agree, unless they are evenly spaced. */
static bool pair(fm_scope *scope, const fm_labelled_matrix *m, fm_sample *sample)
{
    const fm_table *table = &m->table;
    const fm_header_pattern top = fm_header_pattern_of(table, 0);
    const bool positions = top.even || (top.monotonic && m->cells.rows == sample->records);
    const size_t bare = !m->down.label && top.numeric && !positions, rows = m->cells.rows + bare;
    if (rows != sample->records)
        return fm_fail(scope, "%s has %zu rows, but %s has %zu, and they share no ids%s",
                       table->name, rows, m->records->origin->file, sample->records,
                       m->across.count == sample->records ? "; transpose the matrix" : "");
    size_t *order = NULL;
    if (!place_points(scope, m, bare ? (fm_margin){.count = m->across.count} : m->across, sample,
                      &order))
        return false;
    for (size_t j = 0; bare && j < sample->points; j++)
        (void)fm_table_number(table, table->header[j], &FM_AT(sample->values, j, 0));
    for (size_t i = bare; i < rows; i++)
        for (size_t j = 0; j < sample->points; j++)
            FM_AT(sample->values, j, i) = FM_AT(m->cells.numbers, order ? order[j] : j, i - bare);
    return !bare || refuse_numbered(scope, m, sample);
}

/* True for the row numbers that R and pandas write, from 1 or 0, if there is one for each record.
 */
static bool counts_records(const fm_labelled_matrix *m)
{
    double first = 0, number = 0;
    if (m->named || !fm_heads_row_numbers(m->table.header[0]) || m->down.count != m->records->count)
        return false;
    for (size_t k = 0; k < m->down.count; k++) {
        if (!fm_table_number(&m->table, m->down.label[k], &number))
            return false;
        first = k ? first : number;
        if (number != first + (double)k)
            return false;
    }
    return first == 0 || first == 1;
}

/* True if pairing by order and joining on the ids come to the same. */
static bool in_table_order(const fm_labelled_matrix *m)
{
    for (size_t i = 0; i < m->records->count; i++)
        if (fm_labels_find(&m->ids.levels, m->down.label[i]) != m->ids.level[i])
            return false;
    return true;
}

/* How well an edge's labels agree with the table's ids, from 0 to 1. */
static double agreement(const fm_labelled_matrix *m, fm_margin e)
{
    return (double)e.matches / (double)fm_max(e.count + m->ids.levels.count - e.matches, 1);
}

static bool refuse_strangers(fm_scope *scope, const fm_labelled_matrix *m)
{
    const char *file = m->records->origin->file;
    if (m->down.count + 1 == m->records->count && fm_header_pattern_of(&m->table, 1).numeric &&
        !m->named)
        return fm_fail(scope,
                       "%s:%zu: column 1: \"%.60s\" is not a number; correct it, or write NA for a "
                       "missing value",
                       m->table.name, m->table.header_line, m->table.header[0]);
    if (!m->ids.levels.count)
        return fm_fail(scope,
                       "%s:%zu: \"%s\" labels a row, but %s has no ids; name them with -i, or if "
                       "it is a value, head the columns with positions",
                       m->table.name, m->cells.line[0], m->down.label[0], file);
    return fm_fail(scope,
                   "%s:%zu: \"%s\" is no id of %s, whose ids are like \"%s\"; nor is any label in "
                   "the first column or the header",
                   m->table.name, m->cells.line[0], m->down.label[0], file, m->ids.levels.name[0]);
}

bool fm_attach_table(fm_scope *scope, fm_source *source, const fm_records *records,
                     const fm_labels *fitted, fm_sample *sample)
{
    FM_SCRATCH(scratch, scope);
    fm_labelled_matrix m;
    if (!fm_labelled_matrix_read(scratch, source, records, sample->name, &m))
        return false;
    m.fitted = fitted;
    if (!m.down.label)
        return fm_labelled_matrix_heads_ids(&m) ? join(scope, &m, false, sample)
                                                : pair(scope, &m, sample);

    /* Numbers can be ids along one edge and positions along the other. */
    const double down = agreement(&m, m.down), across = agreement(&m, m.across);
    const double best = fmax(down, across);
    const bool numbered = counts_records(&m);
    if (numbered && down == 0 && across < 1)
        return pair(scope, &m, sample);
    if (best == 0)
        return refuse_strangers(scope, &m);
    if (numbered && down == 1 && across < 1 && !in_table_order(&m))
        return fm_fail(scope,
                       "%s:%zu: the first column may be ids or row numbers, and %s has its ids in "
                       "another order; head it \"%s\" to join on it, or delete it to pair by order",
                       m.table.name, m.table.header_line, records->origin->file, m.ids.name);
    if ((numbered && best < 1) ||
        (!m.named && fmin(down, across) > best / 2 && (best < 1 || down == across)))
        return fm_fail(scope,
                       "%s:%zu: it is unclear which numbers are ids; put the ids in a column "
                       "headed \"%s\"",
                       m.table.name, m.table.header_line, m.ids.name);
    return join(scope, &m, m.named ? down > 0 && (across < 1 || down == 1) : down > across, sample);
}
