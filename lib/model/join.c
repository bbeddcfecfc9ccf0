/* A CSV matrix beside the table.  Its ids, if it has any, may run down it or across it. */
#include "model/attach.h"

#include <math.h>
#include <string.h>

#include "io/labelled.h"
#include "io/position.h"

/* The labels along one edge of the matrix. */
typedef struct {
    const char **label; /* NULL if the edge has none */
    size_t count;
    size_t matches; /* with the table's ids */
} edge;

typedef struct {
    fm_table table;
    const fm_records *records;
    fm_column ids; /* the table's, as one column, which has no levels if there are none */
    bool named;    /* the matrix has the table's id columns */
    edge down, across;
    fm_cells cells; /* the columns that label the rows as text, and those across as numbers */
} matrix;

static edge edge_of(const matrix *m, const char **label, size_t count)
{
    edge e = {label, count, 0};
    for (size_t k = 0; label && k < count; k++)
        e.matches += fm_labels_find(&m->ids.levels, label[k]) != FM_NONE;
    return e;
}

/* What the header is, from column `first` on. */
typedef struct {
    bool numeric, monotonic, even;
} series;

static series judge_header(const fm_table *table, size_t first)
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
    return (series){j == table->columns, fm_max(rises, falls) + 1 == count,
                    count > 4 && even + 2 == count};
}

/* True if the first column is values, as its heading is of a kind with the others. */
static bool starts_with_values(const matrix *m, const fm_positions *found)
{
    const fm_table *table = &m->table;
    const char *corner = table->header[0];
    if (!*corner) { /* or a missing value */
        const series rest = judge_header(table, 1);
        return rest.numeric && !rest.monotonic && 2 * m->across.matches < table->columns - 1;
    }
    double number;
    bool is_position = false;
    for (size_t k = 0; k < found->count; k++)
        is_position |= found->index[k] == 0;
    return is_position || fm_table_number(table, corner, &number) || table->columns == 1 ||
           fm_same_stem(corner, table->header[1]) ||
           fm_labels_find(&m->ids.levels, corner) != FM_NONE;
}

/* True if the header has ids that cannot be positions. */
static bool heads_ids(const matrix *m)
{
    double number;
    for (size_t j = 0; j < m->table.columns; j++)
        if (fm_labels_find(&m->ids.levels, m->table.header[j]) != FM_NONE &&
            !fm_table_number(&m->table, m->table.header[j], &number))
            return true;
    return false;
}

/* Where the header has positions and no ids, other columns are passed over, as in a wide table. */
static bool choose_columns(fm_scope *scope, const char *function, matrix *m, fm_selection *out)
{
    const fm_table *table = &m->table;
    const size_t ids = m->records->ids;
    size_t *key = FM_NEW(scope, size_t, ids + 1), *value = FM_NEW(scope, size_t, table->columns);
    enum { OTHER, POSITION, KEY } *role = fm_alloc(scope, table->columns, 1, sizeof *role);
    if (!key || !value || !role)
        return false;
    m->named = ids > 0;
    for (size_t c = 0; c < ids; c++)
        m->named &= (key[c] = fm_table_find(table, m->records->id[c].name)) != FM_NONE;
    key[0] = m->named ? key[0] : 0;

    fm_positions found = {0};
    m->across = edge_of(m, table->header, table->columns);
    if (!heads_ids(m) && !judge_header(table, 1).numeric &&
        !fm_positions_find(scope, table, table->header, table->columns, function, &found))
        return false;
    *out = (fm_selection){key, value, m->named ? ids : !starts_with_values(m, &found), 0};
    for (size_t k = 0; k < found.count; k++)
        role[found.index[k]] = POSITION;
    for (size_t c = 0; c < out->texts; c++)
        role[key[c]] = KEY;
    size_t other = 0;
    for (size_t j = 0; j < table->columns; j++)
        if (role[j] == POSITION || (role[j] == OTHER && found.count < 2))
            value[out->numbers++] = j;
        else if (role[j] == OTHER)
            other = j;
    if (out->texts + out->numbers < table->columns)
        fm_note(scope, "%s: columns that are not positions, such as \"%s\", are passed over",
                table->name, table->header[other]);
    return true;
}

static bool read_matrix(fm_scope *scope, const char *function, matrix *m)
{
    const fm_table *table = &m->table;
    fm_selection chosen;
    if (!choose_columns(scope, function, m, &chosen))
        return false;
    if (!chosen.texts && chosen.numbers > 1 && heads_ids(m) && judge_header(table, 1).numeric)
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
    m->across = edge_of(m, across, chosen.numbers);
    m->down = edge_of(m, down, m->cells.rows);
    return true;
}

static size_t line_of(const matrix *m, edge e, size_t k)
{
    return e.label == m->down.label ? m->cells.line[k] : m->table.header_line;
}

static bool refuse_unplaced(fm_scope *scope, const matrix *m, edge points,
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
static bool place_points(fm_scope *scope, const matrix *m, edge points, fm_sample *sample,
                         size_t **order)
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
static bool match_ids(fm_scope *scope, const matrix *m, edge e, size_t *at)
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

static bool refuse_repeats(fm_scope *scope, const matrix *m)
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

static bool join(fm_scope *scope, const matrix *m, bool down, fm_sample *sample)
{
    FM_SCRATCH(scratch, scope);
    size_t *order, *at = FM_NEW(scratch, size_t, m->ids.levels.count);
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
static bool pair(fm_scope *scope, const matrix *m, fm_sample *sample)
{
    const fm_table *table = &m->table;
    const series top = judge_header(table, 0);
    const bool positions = top.even || (top.monotonic && m->cells.rows == sample->records);
    const size_t bare = !m->down.label && top.numeric && !positions, rows = m->cells.rows + bare;
    if (rows != sample->records)
        return fm_fail(scope, "%s has %zu rows, but %s has %zu, and they share no ids%s",
                       table->name, rows, m->records->origin->file, sample->records,
                       m->across.count == sample->records ? "; transpose the matrix" : "");
    size_t *order;
    if (!place_points(scope, m, bare ? (edge){.count = m->across.count} : m->across, sample,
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
static bool counts_records(const matrix *m)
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
static double agreement(const matrix *m, edge e)
{
    return (double)e.matches / (double)fm_max(e.count + m->ids.levels.count - e.matches, 1);
}

static bool refuse_strangers(fm_scope *scope, const matrix *m)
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
    matrix m = {.records = records};
    if (!fm_records_key(scratch, records, &m.ids) ||
        !fm_table_open(scratch, source, true, &m.table) || !read_matrix(scratch, sample->name, &m))
        return false;
    if (!m.down.label)
        return heads_ids(&m) ? join(scope, &m, false, sample) : pair(scope, &m, sample);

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
