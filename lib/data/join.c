/* Gives each record its values from a CSV matrix: by id, along either edge, or else by order. */
#include "data/attach.h"

#include <math.h>

#include "data/labelled_matrix.h"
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
    return true;
}

/* Which label along the edge has each of the table's ids. */
static bool match_ids(fm_scope *scope, const fm_labelled_matrix *m, fm_margin e, size_t *at)
{
    const fm_labels *ids = &m->ids.levels;
    const char *spare = NULL, *lacking = NULL, *file = m->records->origin->file;
    for (size_t l = 0; l < ids->count; l++)
        at[l] = FM_NONE;
    for (size_t k = 0; k < e.count; k++) {
        const size_t l = fm_labels_find(ids, e.label[k]);
        if (l == FM_NONE)
            spare = spare ? spare : e.label[k];
        else if (at[l] != FM_NONE)
            return fm_fail(scope, "%s:%zu: the id \"%s\" is there twice", m->table.name,
                           line_of(m, e, k), e.label[k]);
        else
            at[l] = k;
    }
    if (spare && !m->down.label)
        return fm_fail(scope,
                       "%s:%zu: \"%s\" is no id of %s; if it heads the positions, put it first",
                       m->table.name, m->table.header_line, spare, file);
    for (size_t l = ids->count; l--;)
        lacking = at[l] == FM_NONE ? ids->name[l] : lacking;
    if (lacking)
        fm_note(scope, "%zu ids of %s, such as \"%s\", are not in %s", ids->count - e.matches, file,
                lacking, m->table.name);
    if (spare)
        fm_note(scope, "%zu ids of %s, such as \"%s\", are not in %s", e.count - e.matches,
                m->table.name, spare, file);
    return true;
}

static bool refuse_repeats(fm_scope *scope, const fm_labelled_matrix *m)
{
    FM_SCRATCH(scratch, scope);
    const fm_origin *origin = m->records->origin;
    size_t *line = FM_NEW(scratch, size_t, m->ids.levels.count);
    for (size_t i = 0; line && i < m->records->count; i++) {
        const size_t l = m->ids.level[i];
        if (l != FM_NONE && line[l])
            return fm_fail(
                scope, "%s:%zu: the id \"%s\" is on line %zu too, so %s cannot be joined",
                origin[i].file, origin[i].line, m->ids.levels.name[l], line[l], m->table.name);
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
    if (!at || (!m->records->task.name && !refuse_repeats(scope, m)) ||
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
    return true;
}

/* True for the row numbers that R and pandas write, from 1 or 0, if there is one for each record.
 */
static bool counts_records(const fm_labelled_matrix *m)
{
    double first = 0, number = 0;
    if (m->named || *m->table.header[0] || m->down.count != m->records->count)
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

/* How well an edge's labels agree with the table's ids, from 0 to 1. */
static double agreement(const fm_labelled_matrix *m, fm_margin e)
{
    return (double)e.matches / (double)fm_max(e.count + m->ids.levels.count - e.matches, 1);
}

static bool refuse_strangers(fm_scope *scope, const fm_labelled_matrix *m)
{
    const char *file = m->records->origin->file;
    if (!m->ids.levels.count)
        return fm_fail(scope, "%s:%zu: \"%s\" labels a row, but %s has no ids; name them with -i",
                       m->table.name, m->cells.line[0], m->down.label[0], file);
    return fm_fail(scope,
                   "%s:%zu: \"%s\" is no id of %s, whose ids are like \"%s\"; nor is any label in "
                   "the first column or the header",
                   m->table.name, m->cells.line[0], m->down.label[0], file, m->ids.levels.name[0]);
}

bool fm_attach_table(fm_scope *scope, fm_source *source, const fm_records *records,
                     fm_sample *sample)
{
    FM_SCRATCH(scratch, scope);
    fm_labelled_matrix m;
    if (!fm_labelled_matrix_read(scratch, source, records, sample->name, &m))
        return false;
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
    if ((numbered && best < 1) ||
        (!m.named && fmin(down, across) > best / 2 && (best < 1 || down == across)))
        return fm_fail(scope,
                       "%s:%zu: it is unclear which numbers are ids; put the ids in a column "
                       "headed \"%s\"",
                       m.table.name, m.table.header_line, m.ids.name);
    return join(scope, &m, m.named ? down > 0 && (across < 1 || down == 1) : down > across, sample);
}
