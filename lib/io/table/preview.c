#include "io/table/preview.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/table/record.h"

enum {
    ENOUGH_BYTES = 1 << 12, /* if they end in a steady run of rows of one width */
    STEADY_RUN = 4,
    ENOUGH_VOTES = 16, /* from one row */
    MOST_ROWS = 500,
    MOST_BYTES = 1 << 24,
    READ_SIZE = 1 << 16,
    TAIL = 2 * STEADY_RUN - 1 /* the last rows, most of which are taken to be data */
};

/* What spreadsheets and people write where a number failed. */
static bool is_placeholder(fm_span cell)
{
    static const char *const words[] = {"-",    "--", "---",  "?",     "*",
                                        "n.d.", "nd", "n.a.", "error", "missing"};
    bool found = *cell.begin == '#';
    for (size_t w = 0; w < FM_COUNT(words); w++)
        found |= strlen(words[w]) == fm_span_size(cell) &&
                 strncasecmp(cell.begin, words[w], fm_span_size(cell)) == 0;
    return found;
}

static bool outline(fm_scope *scope, const fm_csv_record *record, fm_outline *row)
{
    const fm_dialect either_mark = {.point = '.'};
    row->width = record->outcome == FM_SPLIT ? record->count : 0;
    if (!(row->kind = FM_NEW2(scope, unsigned char, 2, row->width)))
        return false;
    row->is_placeholder = row->kind + row->width;
    double previous = NAN;
    bool rises = false, falls = false;
    for (size_t j = 0; j < row->width; j++) {
        const fm_span cell = fm_csv_record_cell(record, j);
        double value;
        fm_cell_kind kind = fm_cell_read(either_mark, cell, &value);
        kind = kind == FM_CELL_AMBIGUOUS ? FM_CELL_NUMBER : kind;
        row->kind[j] = (unsigned char)kind;
        row->is_placeholder[j] = kind == FM_CELL_TEXT && is_placeholder(cell);
        row->filled += kind != FM_CELL_EMPTY;
        row->extent = kind != FM_CELL_EMPTY ? j + 1 : row->extent;
        row->digits |= kind == FM_CELL_TEXT && *cell.begin >= '0' && *cell.begin <= '9' &&
                       !memchr(cell.begin, '/', fm_span_size(cell)); /* but 1/cm is a unit */
        row->numbers += kind == FM_CELL_NUMBER;
        if (kind == FM_CELL_NUMBER && labs(row->votes) < ENOUGH_VOTES)
            row->votes += fm_cell_vote(cell);
        rises |= value >= previous;
        falls |= value <= previous;
        previous = value;
    }
    row->ordered = rises != falls;
    return true;
}

/* A comment keeps to its line, whatever quotes it has. */
static bool split_at(fm_scope *owner, fm_lines *lines, size_t offset, fm_csv_record *record)
{
    for (;;) {
        const char *text = lines->text + offset, *end = lines->text + lines->whole;
        if (!fm_csv_record_split(record, text, *text == '#' ? fm_next_line(text, end) : end))
            return false;
        if (record->outcome != FM_OPEN_QUOTE || *text == '#' || lines->ended)
            return true;
        if (!fm_lines_extend(owner, lines, fm_max(lines->size, READ_SIZE)))
            return false;
    }
}

/* Below a row of the same width, a leading '#' is part of a label. */
static bool is_comment(const fm_preview *preview, const fm_outline *row, const char *text)
{
    const fm_outline *above = preview->rows ? &preview->row[preview->rows - 1] : NULL;
    return *text == '#' &&
           !(above && !above->comment && above->filled > 1 && above->width == row->width);
}

/* Of a run of comments only the last is kept, as it may be the header. */
static bool add(fm_scope *scope, fm_preview *preview, const fm_outline *row)
{
    if (row->comment && preview->rows && preview->row[preview->rows - 1].comment)
        fm_free(scope, preview->row[--preview->rows].kind);
    if (!FM_GROW(scope, preview->row, preview->capacity, preview->rows + 1))
        return false;
    preview->row[preview->rows++] = *row;
    return true;
}

static bool enough(const fm_preview *preview)
{
    if (preview->rows < STEADY_RUN)
        return false;
    const fm_outline *last = &preview->row[preview->rows - 1];
    size_t run = 1;
    while (run < STEADY_RUN && (last - run)->width == last->width)
        run++;
    return preview->rows >= MOST_ROWS ||
           last->offset - preview->row[0].offset >= (run == STEADY_RUN ? ENOUGH_BYTES : MOST_BYTES);
}

static size_t count_width(const fm_preview *preview, size_t first, size_t width)
{
    size_t count = 0;
    for (size_t i = first; i < preview->rows; i++)
        count += !preview->row[i].comment && preview->row[i].width == width;
    return count;
}

/* The commonest width among the last rows.  A row of one cell, which may be a title, counts for
 * less. */
static size_t usual_width(const fm_preview *preview)
{
    const size_t first = preview->rows - fm_min(preview->rows, TAIL);
    size_t usual = 1, best = 0;
    for (size_t i = first; i < preview->rows; i++) {
        const size_t width = preview->row[i].width;
        const size_t weight = count_width(preview, first, width) * (width > 1 ? 3 : width);
        if (weight > best) {
            best = weight;
            usual = width;
        }
    }
    return usual;
}

static void summarise(fm_preview *preview)
{
    preview->width = usual_width(preview);
    for (size_t i = 0; i < preview->rows; i++) {
        const fm_outline *row = &preview->row[i];
        if (!row->comment && row->width == preview->width) {
            preview->regular++;
            preview->numbers += row->numbers;
            preview->extent = fm_max(preview->extent, row->extent);
        }
    }
}

bool fm_preview_take(fm_scope *scope, fm_scope *owner, fm_lines *lines, char delimiter,
                     fm_preview *out)
{
    FM_SCRATCH(scratch, scope);
    fm_csv_record record;
    if (!fm_csv_record_start(scratch, delimiter, &record))
        return false;
    *out = (fm_preview){.delimiter = delimiter};
    bool gap = false;
    for (size_t offset = 0, line = lines->first_line; !enough(out);) {
        if (offset == lines->whole && !fm_lines_extend(owner, lines, READ_SIZE))
            return false;
        if (offset == lines->whole)
            break;
        fm_outline row = {.offset = offset, .line = line, .after_gap = gap};
        if (!split_at(owner, lines, offset, &record) || !outline(scope, &record, &row))
            return false;
        const char *text = lines->text + offset;
        const bool split = record.outcome == FM_SPLIT;
        row.comment = is_comment(out, &row, text);
        gap = split && !row.filled;
        if (gap)
            fm_free(scope, row.kind);
        else if (!add(scope, out, &row))
            return false;
        const char *next = split ? record.next : fm_next_line(text, lines->text + lines->whole);
        offset = (size_t)(next - lines->text);
        line += split ? record.lines : 1;
    }
    summarise(out);
    return true;
}
