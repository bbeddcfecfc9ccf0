/* Long data, with a row for each measurement: from rows to records and their curves. */
#include "data/frame.h"

#include <math.h>
#include <string.h>

#include "base/random.h"
#include "base/sort.h"
#include "io/number.h"

/* Numbers the distinct ones among some rows, in order of first appearance. */
typedef struct {
    const fm_data_frame *frame;
    const size_t *column;
    size_t columns;
    bool of_text;
    size_t count, *first; /* a row of each */
    size_t slots, *slot;  /* an open hash table of number + 1 */
} numbering;

static uint64_t hash_row(const numbering *n, size_t row)
{
    uint64_t hash = 0;
    for (size_t c = 0; c < n->columns; c++)
        if (n->of_text) {
            const char *text = fm_data_frame_text(n->frame, row, n->column[c]);
            hash = fm_hash(hash, text, strlen(text));
        } else {
            const double value = FM_AT(n->frame->values, n->column[c], row) + 0.0; /* -0 is 0 */
            hash = fm_hash(hash, &value, sizeof value);
        }
    return hash;
}

static int compare_rows(const numbering *n, size_t a, size_t b)
{
    int order = 0;
    for (const size_t *c = n->column; !order && c < n->column + n->columns; c++)
        if (n->of_text) {
            order =
                strcmp(fm_data_frame_text(n->frame, a, *c), fm_data_frame_text(n->frame, b, *c));
        } else {
            const double x = FM_AT(n->frame->values, *c, a), y = FM_AT(n->frame->values, *c, b);
            order = (x > y) - (x < y);
        }
    return order;
}

static bool start_numbering(fm_scope *scope, numbering *n)
{
    n->slots = 2 * n->frame->rows;
    return (n->first = FM_NEW(scope, size_t, n->frame->rows)) &&
           (n->slot = FM_NEW(scope, size_t, n->slots));
}

static size_t number_row(numbering *n, size_t row)
{
    size_t at = hash_row(n, row) % n->slots;
    while (n->slot[at] && compare_rows(n, n->first[n->slot[at] - 1], row) != 0)
        at = (at + 1) % n->slots;
    if (!n->slot[at]) {
        n->first[n->count++] = row;
        n->slot[at] = n->count;
    }
    return n->slot[at] - 1;
}

static bool varies(fm_scope *scope, const fm_data_frame *frame, size_t row, const char *column,
                   fm_origin first)
{
    return fm_fail(scope, "%s:%zu: column \"%s\" varies within the id that begins on line %zu",
                   frame->origin[row].file, frame->origin[row].line, column, first.line);
}

static bool same_number(const fm_table *table, const char *a, const char *b)
{
    double x, y;
    return fm_table_number(table, a, &x) && fm_table_number(table, b, &y) && x == y;
}

static const char *name_of_number(const fm_data_frame *frame, size_t j)
{
    const char *name = j < frame->numbers.count ? frame->numbers.name[j] : NULL;
    for (size_t w = 0; w < frame->wides && frame->wide[w].first <= j; w++)
        name = frame->wide[w].name;
    return name;
}

/* A scalar need be on only one of an id's rows. */
static bool absorb(fm_scope *scope, const fm_data_frame *frame, size_t row, const bool *may_vary,
                   size_t record, const fm_data_frame *out)
{
    for (size_t j = 0; j < frame->texts.count; j++) {
        const char **kept = &out->text[record * frame->texts.count + j];
        const char *text = fm_data_frame_text(frame, row, j);
        if (!*kept || fm_is_missing(*kept))
            *kept = text;
        else if (strcmp(*kept, text) != 0 && !fm_is_missing(text) &&
                 !same_number(frame->table[row], *kept, text))
            out->varies[j] = true;
        if (out->varies[j] && j < frame->required)
            return varies(scope, frame, row, frame->texts.name[j], out->origin[record]);
    }
    for (size_t j = 0; j < frame->values.rows; j++) {
        double *kept = &FM_AT(out->values, j, record);
        const double value = FM_AT(frame->values, j, row);
        if (isnan(*kept))
            *kept = value;
        else if (!may_vary[j] && !isnan(value) && value != *kept)
            return varies(scope, frame, row, name_of_number(frame, j), out->origin[record]);
    }
    return true;
}

bool fm_data_frame_need_ids(fm_scope *scope, const fm_data_frame *frame, const char *name)
{
    const size_t column = fm_labels_find(&frame->texts, name);
    for (size_t row = 0; row < frame->rows; row++)
        if (!*fm_data_frame_text(frame, row, column))
            return fm_fail(scope, "%s:%zu: column \"%s\" is empty; long data need it on every row",
                           frame->origin[row].file, frame->origin[row].line, name);
    return true;
}

bool fm_data_frame_collapse(fm_scope *scope, const fm_data_frame *frame, const fm_labels *keys,
                            const fm_labels *varying, size_t *record, fm_data_frame *out)
{
    FM_SCRATCH(scratch, scope);
    size_t *column = FM_NEW(scratch, size_t, keys->count);
    bool *may_vary = FM_NEW(scratch, bool, frame->values.rows);
    numbering ids = {.frame = frame, .column = column, .columns = keys->count, .of_text = true};
    if (!column || !may_vary || !start_numbering(scratch, &ids) ||
        !fm_data_frame_need_ids(scope, frame, keys->name[0]))
        return false;
    for (size_t k = 0; k < keys->count; k++)
        column[k] = fm_labels_find(&frame->texts, keys->name[k]);
    for (size_t k = 0; k < varying->count; k++)
        may_vary[fm_labels_find(&frame->numbers, varying->name[k])] = true;
    for (size_t row = 0; row < frame->rows; row++)
        record[row] = number_row(&ids, row);

    *out = *frame;
    out->rows = ids.count;
    out->origin = FM_NEW(scope, fm_origin, ids.count);
    out->table = FM_NEW(scope, const fm_table *, ids.count);
    out->text = FM_NEW2(scope, const char *, ids.count, frame->texts.count);
    out->varies = FM_NEW(scope, bool, frame->texts.count);
    if (!out->origin || !out->table || !out->text || !out->varies ||
        !fm_zeros(scope, frame->values.rows, ids.count, &out->values))
        return false;
    fm_fill(out->values, NAN);
    for (size_t i = 0; i < ids.count; i++) {
        out->origin[i] = frame->origin[ids.first[i]];
        out->table[i] = frame->table[ids.first[i]];
    }
    for (size_t row = 0; row < frame->rows; row++)
        if (!absorb(scope, frame, row, may_vary, record[row], out))
            return false;
    return true;
}

static int by_position(const void *context, size_t a, size_t b)
{
    const numbering *n = context;
    return compare_rows(n, n->first[a], n->first[b]);
}

/* Finds the distinct positions, and each row's among them; FM_NONE for a row that is a gap. */
static bool find_points(fm_scope *scope, const fm_data_frame *frame, const fm_function *function,
                        const size_t *record, size_t *point, fm_matrix *positions)
{
    FM_SCRATCH(scratch, scope);
    size_t column[FM_MAX_DIMS + 1], gaps = 0;
    for (size_t d = 0; d <= function->dims; d++)
        column[d] = fm_labels_find(&frame->numbers,
                                   d < function->dims ? function->axis[d] : function->name);
    numbering points = {.frame = frame, .column = column, .columns = function->dims};
    if (!start_numbering(scratch, &points))
        return false;
    for (size_t row = 0; row < frame->rows; row++) {
        bool gap = false;
        for (size_t d = 0; d <= function->dims; d++)
            gap |= isnan(FM_AT(frame->values, column[d], row));
        point[row] = gap || record[row] == FM_NONE ? FM_NONE : number_row(&points, row);
        gaps += gap;
    }
    if (!points.count)
        return fm_fail(scope, "%s: no row has both a value and a position for %s",
                       frame->origin->file, function->name);
    if (gaps)
        fm_note(scope, "%zu of %zu rows lack a value or a position for %s, and are gaps", gaps,
                frame->rows, function->name);

    const size_t *order = fm_order(scratch, points.count, by_position, &points);
    size_t *rank = FM_NEW(scratch, size_t, points.count);
    if (!order || !rank || !fm_zeros(scope, function->dims, points.count, positions))
        return false;
    for (size_t j = 0; j < points.count; j++) {
        rank[order[j]] = j;
        for (size_t d = 0; d < function->dims; d++)
            FM_AT(*positions, d, j) = FM_AT(frame->values, column[d], points.first[order[j]]);
    }
    for (size_t row = 0; row < frame->rows; row++)
        if (point[row] != FM_NONE)
            point[row] = rank[point[row]];
    return true;
}

/* Fills the values from `rows`, which are in order of record and point.  A repeat here and there is
 * a measurement made twice; if most values repeat, the ids do not tell the curves apart. */
static bool average_repeats(fm_scope *scope, const fm_data_frame *frame, const size_t *rows,
                            const size_t *point, fm_sample *out)
{
    const size_t column = fm_labels_find(&frame->numbers, out->name);
    size_t kept = 0, repeated = 0;
    fm_origin first = {0}, again = {0};
    for (size_t i = 0, e = 0; i < out->records; i++) {
        const size_t end = out->start[i + 1];
        while (e < end) {
            const size_t begin = e;
            double sum = 0;
            for (; e < end && point[rows[e]] == point[rows[begin]]; e++)
                sum += FM_AT(frame->values, column, rows[e]);
            if (e - begin > 1 && !repeated++) {
                first = frame->origin[rows[begin]];
                again = frame->origin[rows[begin + 1]];
            }
            out->point[kept] = point[rows[begin]];
            out->value[kept++] = sum / (double)(e - begin);
        }
        out->start[i + 1] = kept;
    }
    if (2 * repeated > kept)
        return fm_fail(
            scope,
            "%s:%zu: this id has %s at this position on line %zu too, and most positions "
            "repeat; name with -i the columns that tell curves apart, as in -i id,visit",
            again.file, again.line, out->name, first.line);
    if (repeated)
        fm_note(
            scope,
            "%s:%zu: this id has %s at this position on line %zu too; %zu such repeat%s averaged",
            again.file, again.line, out->name, first.line, repeated,
            repeated == 1 ? " is" : "s are");
    return true;
}

/* Rows that are in order of time, but for drops of over 12 hours, have passed midnight. */
static bool check_midnight(fm_scope *scope, const fm_data_frame *frame, const char *axis,
                           const size_t *record, size_t records)
{
    FM_SCRATCH(scratch, scope);
    const size_t column = fm_labels_find(&frame->numbers, axis);
    size_t *last = FM_NEW(scratch, size_t, records); /* each record's latest row, from 1 */
    size_t rises = 0, drops = 0, first = FM_NONE;
    if (!last)
        return false;
    for (size_t row = 0; row < frame->rows; row++) {
        const double time = FM_AT(frame->values, column, row);
        if (record[row] == FM_NONE || isnan(time))
            continue;
        const size_t before = last[record[row]];
        const double step = before ? time - FM_AT(frame->values, column, before - 1) : 0;
        last[record[row]] = row + 1;
        if (step < 0 && step >= -12)
            return true;
        rises += step > 0;
        if (step < 0 && !drops++)
            first = row;
    }
    return !drops || drops > rises ||
           fm_fail(scope,
                   "%s:%zu: column \"%s\" seems to be past midnight; count on, as in 24:30, or "
                   "give dates, or sort the rows by time of day",
                   frame->origin[first].file, frame->origin[first].line, axis);
}

bool fm_data_frame_gather(fm_scope *scope, const fm_data_frame *frame, const fm_function *function,
                          const size_t *record, size_t records, fm_sample *out)
{
    FM_SCRATCH(scratch, scope);
    *out = (fm_sample){.name = function->name,
                       .source = frame->origin->file,
                       .records = records,
                       .outputs = 1,
                       .positioning = FM_BY_COLUMN};
    size_t *point = FM_NEW(scratch, size_t, frame->rows);
    size_t *owner = FM_NEW(scratch, size_t, frame->rows);
    if (frame->clock && function->dims == 1 &&
        !check_midnight(scope, frame, function->axis[0], record, records))
        return false;
    if (!point || !owner || !find_points(scope, frame, function, record, point, &out->positions))
        return false;
    out->points = out->positions.cols;

    /* Bucketing by point and then by record sorts by both. */
    fm_buckets by_point, by_record;
    if (!fm_bucket(scratch, point, frame->rows, out->points, &by_point))
        return false;
    const size_t entries = by_point.start[out->points];
    for (size_t e = 0; e < entries; e++)
        owner[e] = record[by_point.item[e]];
    out->value = FM_NEW(scope, double, entries);
    if (!out->value || !fm_bucket(scope, owner, entries, records, &by_record))
        return false;
    out->start = by_record.start;
    out->point = by_record.item;

    size_t *const rows = owner;
    for (size_t e = 0; e < entries; e++)
        rows[e] = by_point.item[by_record.item[e]];
    out->ends[0] = frame->origin[by_point.item[0]];
    out->ends[1] = frame->origin[by_point.item[entries - 1]];
    return average_repeats(scope, frame, rows, point, out);
}
