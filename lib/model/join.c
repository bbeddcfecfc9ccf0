/* A CSV matrix beside the table.  Its ids, if it has any, may run down it or across it. */
#include "model/attach.h"

#include <math.h>
#include <string.h>

#include "io/position.h"

/* The labels along one edge of the matrix. */
typedef struct {
    const char *const *label;
    size_t count;
    size_t matches; /* with the table's ids */
} edge;

typedef struct {
    fm_table table;
    const fm_records *records;
    const fm_labels *ids; /* empty if the table has no single id column */
    size_t corner;        /* the column that labels the rows */
    edge down, across;
    fm_cells cells; /* the corner column as text, and those across as numbers */
} matrix;

static size_t count_matches(const fm_labels *ids, edge e)
{
    size_t matches = 0;
    for (size_t k = 0; k < e.count; k++)
        matches += fm_labels_find(ids, e.label[k]) != FM_NONE;
    return matches;
}

/* Where the header has positions and no ids, other columns are passed over, as in a wide table. */
static bool read_matrix(fm_scope *scope, const char *function, matrix *m)
{
    const fm_table *table = &m->table;
    const char **label = FM_COPY(scope, const char *, table->header, table->columns);
    size_t *column = FM_NEW(scope, size_t, table->columns);
    if (!label || !column)
        return false;
    const size_t named = m->ids->count ? fm_table_find(table, m->records->id->name) : FM_NONE;
    m->corner = named == FM_NONE ? 0 : named;
    label[m->corner] = NULL;

    fm_positions found = {0};
    double number;
    const edge header = {table->header, table->columns, 0};
    if (!count_matches(m->ids, header) && !fm_table_number(table, table->header[0], &number) &&
        !fm_positions_find(scope, table, label, table->columns, function, &found))
        return false;
    m->across = (edge){label, found.count > 1 ? found.count : table->columns - 1, 0};
    for (size_t k = 0; k < m->across.count; k++) {
        column[k] = found.count > 1 ? found.index[k] : k + (k >= m->corner);
        label[k] = table->header[column[k]];
    }
    if (!fm_table_read(scope, table, &(fm_selection){&m->corner, column, 1, m->across.count},
                       &m->cells))
        return false;
    m->down = (edge){m->cells.text, m->cells.rows, 0};
    m->down.matches = count_matches(m->ids, m->down);
    m->across.matches = count_matches(m->ids, m->across);
    return true;
}

/* Takes the positions from the labels of the points, if they are positions; *order is theirs. */
static bool place_points(fm_scope *scope, const matrix *m, edge points, fm_sample *sample,
                         size_t **order)
{
    fm_positions found;
    if (!fm_sample_number(scope, sample, points.count, 1) ||
        !fm_positions_find(scope, &m->table, points.label, points.count, sample->name, &found))
        return false;
    if (found.count && found.count < points.count)
        return fm_fail(scope, "%s: only %zu of the %zu points are labelled with a position",
                       m->table.name, found.count, points.count);
    *order = found.count ? found.index : NULL;
    if (found.count) {
        sample->positioning = FM_BY_HEADER;
        sample->positions.v = found.position;
    }
    return true;
}

/* Which label along the edge has each of the table's ids. */
static bool match_ids(fm_scope *scope, const matrix *m, edge ids, size_t *at)
{
    const fm_records *records = m->records;
    const char *spare = NULL, *lacking = NULL;
    for (size_t l = 0; l < m->ids->count; l++)
        at[l] = FM_NONE;
    for (size_t k = 0; k < ids.count; k++) {
        const size_t l = fm_labels_find(m->ids, ids.label[k]);
        if (l == FM_NONE)
            spare = spare ? spare : ids.label[k];
        else if (at[l] != FM_NONE)
            return fm_fail(scope, "%s:%zu: the id \"%s\" is there twice", m->table.name,
                           ids.label == m->down.label ? m->cells.line[k] : m->table.header_line,
                           ids.label[k]);
        else
            at[l] = k;
    }
    for (size_t l = m->ids->count; l--;)
        lacking = at[l] == FM_NONE ? m->ids->name[l] : lacking;
    if (lacking)
        fm_note(scope, "%zu ids of %s, such as \"%s\", are not in %s", m->ids->count - ids.matches,
                records->origin->file, lacking, m->table.name);
    if (spare)
        fm_note(scope, "%zu ids of %s, such as \"%s\", are not in %s", ids.count - ids.matches,
                m->table.name, spare, records->origin->file);
    return true;
}

static bool refuse_repeats(fm_scope *scope, const matrix *m)
{
    FM_SCRATCH(scratch, scope);
    const fm_records *records = m->records;
    size_t *line = FM_NEW(scratch, size_t, m->ids->count);
    for (size_t i = 0; line && i < records->count; i++) {
        const size_t l = records->id->level[i];
        if (l != FM_NONE && line[l])
            return fm_fail(scope,
                           "%s:%zu: the id \"%s\" is on line %zu too, so %s cannot be joined",
                           records->origin[i].file, records->origin[i].line, m->ids->name[l],
                           line[l], m->table.name);
        if (l != FM_NONE)
            line[l] = records->origin[i].line;
    }
    return line != NULL;
}

static bool join(fm_scope *scope, fm_scope *scratch, const matrix *m, bool down, fm_sample *sample)
{
    size_t *order, *at = FM_NEW(scratch, size_t, m->ids->count);
    /* Tasks may share a curve; otherwise an id is one record. */
    if (!at || (!m->records->task.name && !refuse_repeats(scope, m)) ||
        !match_ids(scope, m, down ? m->down : m->across, at) ||
        !place_points(scope, m, down ? m->across : m->down, sample, &order) ||
        !fm_zeros(scope, sample->points, sample->records, &sample->values))
        return false;
    for (size_t i = 0; i < sample->records; i++) {
        const size_t l = m->records->id->level[i], k = l == FM_NONE ? l : at[l];
        for (size_t j = 0; j < sample->points; j++) {
            const size_t p = order ? order[j] : j;
            FM_AT(sample->values, j, i) = k == FM_NONE ? NAN
                                          : down       ? FM_AT(m->cells.numbers, p, k)
                                                       : FM_AT(m->cells.numbers, k, p);
        }
    }
    return true;
}

/* True for the row numbers that R and pandas write, from 1 or 0. */
static bool counts_rows(const matrix *m)
{
    double first = 0, number = 0;
    for (size_t k = 0; k < m->down.count; k++) {
        if (!fm_table_number(&m->table, m->down.label[k], &number))
            return false;
        first = k ? first : number;
        if (number != first + (double)k)
            return false;
    }
    return !*m->table.header[m->corner] && (first == 0 || first == 1);
}

static bool cell_number(fm_scope *scope, const matrix *m, size_t line, const char *text,
                        double *out)
{
    return fm_table_number(&m->table, text, out) ||
           fm_fail(scope, "%s:%zu: \"%s\" is not a number, nor an id in %s", m->table.name, line,
                   text, m->records->origin->file);
}

/* Whether the first row is numbers, and whether they run one way, as positions do. */
static void judge_header(const fm_table *table, bool *numeric, bool *monotonic)
{
    size_t rises = 0, falls = 0, j = 0;
    for (double last = NAN, x; j < table->columns && fm_table_number(table, table->header[j], &x);
         j++, last = x) {
        rises += x > last;
        falls += x < last;
    }
    *numeric = j == table->columns;
    *monotonic = fm_max(rises, falls) + 1 == table->columns;
}

/* No ids: the first column is values or row numbers, and the first row values or labels. */
static bool pair(fm_scope *scope, fm_scope *scratch, const matrix *m, fm_sample *sample)
{
    const fm_table *table = &m->table;
    bool numeric, monotonic;
    judge_header(table, &numeric, &monotonic);
    const bool headed = (monotonic || counts_rows(m)) && m->cells.rows == sample->records;
    const size_t bare = numeric && !headed;
    if (m->cells.rows + bare != sample->records)
        return fm_fail(scope, "%s has %zu rows, but %s has %zu, and they share no ids", table->name,
                       m->cells.rows + bare, m->records->origin->file, sample->records);

    const size_t lead = bare || !counts_rows(m), points = lead + m->across.count;
    const char **label = FM_NEW(scratch, const char *, points);
    size_t *order = NULL;
    if (!label)
        return false;
    for (size_t p = 0; p < points; p++)
        label[p] = p < lead ? table->header[m->corner] : m->across.label[p - lead];
    double first;
    if ((lead && !cell_number(scope, m, m->cells.rows ? m->cells.line[0] : table->header_line,
                              m->cells.rows ? m->down.label[0] : label[0], &first)) ||
        !(bare ? fm_sample_number(scope, sample, points, 1)
               : place_points(scope, m, (edge){label, points, 0}, sample, &order)) ||
        !fm_zeros(scope, points, sample->records, &sample->values))
        return false;

    for (size_t i = 0; i < sample->records; i++)
        for (size_t j = 0; j < points; j++) {
            const size_t p = order ? order[j] : j, row = i - bare;
            double *value = &FM_AT(sample->values, j, i);
            if (i >= bare && p >= lead)
                *value = FM_AT(m->cells.numbers, p - lead, row);
            else if (!(i < bare
                           ? cell_number(scope, m, table->header_line, label[p], value)
                           : cell_number(scope, m, m->cells.line[row], m->down.label[row], value)))
                return false;
        }
    return true;
}

/* How well an edge's labels agree with the table's ids, from 0 to 1. */
static double agreement(const matrix *m, edge e)
{
    return (double)e.matches / (double)fm_max(e.count + m->ids->count - e.matches, 1);
}

bool fm_attach_table(fm_scope *scope, fm_source *source, const fm_records *records,
                     fm_sample *sample)
{
    FM_SCRATCH(scratch, scope);
    matrix m = {.records = records,
                .ids = records->ids == 1 ? &records->id->levels : &(fm_labels){0}};
    if (!fm_table_open(scratch, source, true, &m.table) || !read_matrix(scratch, sample->name, &m))
        return false;

    const char *corner = m.table.header[m.corner];
    double number;
    const bool unlabelled = *corner && fm_table_number(&m.table, corner, &number);
    if (unlabelled || (!m.down.matches && !m.across.matches))
        return pair(scope, scratch, &m, sample);

    /* Numbers can be ids along one edge and positions along the other. */
    const double down = agreement(&m, m.down), across = agreement(&m, m.across);
    const bool named = strcmp(corner, records->id->name) == 0;
    const bool numbered = counts_rows(&m) && m.down.count == records->count;
    if ((!named && fmin(down, across) > fmax(down, across) / 2 &&
         (fmax(down, across) < 1 || down == across)) ||
        (numbered && down < 1 && across < 1))
        return fm_fail(scope,
                       "%s:%zu: it is unclear which numbers are ids; put the ids in a column "
                       "headed \"%s\"",
                       m.table.name, m.table.header_line, records->id->name);
    return join(scope, scratch, &m, named ? down > 0 && (across < 1 || down == 1) : down > across,
                sample);
}
