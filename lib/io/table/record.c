#include "io/table/record.h"

#include <string.h>

#include <csv.h>

#include "io/table.h"

enum { SLICE = 1 << 14 }; /* libcsv cannot be stopped, so it is fed this much at a time */

struct fm_splitter {
    fm_scope *owner;
    struct csv_parser parser;
    char delimiter;
    bool ended, out_of_memory;
    char *text;    /* the cells, end to end */
    size_t *start; /* of each cell, and of the next to come */
    size_t text_capacity, start_capacity;
};

static void free_parser(void *parser)
{
    csv_free(parser);
}

bool fm_csv_record_start(fm_scope *scope, char delimiter, fm_csv_record *out)
{
    struct fm_splitter *splitter = FM_NEW(scope, struct fm_splitter, 1);
    if (!splitter || !FM_GROW(scope, splitter->start, splitter->start_capacity, 1))
        return false;
    splitter->owner = scope;
    splitter->delimiter = delimiter;
    splitter->start[0] = 0;
    *out = (fm_csv_record){.splitter = splitter};
    (void)csv_init(&splitter->parser, 0);
    return fm_defer(scope, free_parser, &splitter->parser);
}

/* `text` is NULL for an empty cell that had no quotes. */
static void on_cell(void *text, size_t size, void *context)
{
    fm_csv_record *record = context;
    struct fm_splitter *splitter = record->splitter;
    if (record->outcome != FM_SPLIT || (!text && splitter->delimiter == ' '))
        return;
    const size_t used = splitter->start[record->count];
    if (size > FM_MAX_CELL) {
        record->outcome = FM_LONG_CELL;
    } else if (record->count == FM_MAX_COLUMNS) {
        record->outcome = FM_MANY_CELLS;
    } else if (FM_GROW(splitter->owner, splitter->text, splitter->text_capacity, used + size) &&
               FM_GROW(splitter->owner, splitter->start, splitter->start_capacity,
                       record->count + 2)) {
        memcpy(splitter->text + used, text ? text : "", size);
        splitter->start[++record->count] = used + size;
    } else {
        splitter->out_of_memory = true;
    }
}

static void on_end(__attribute__((unused)) int terminator, void *context)
{
    ((fm_csv_record *)context)->splitter->ended = true;
}

/* Feeds libcsv up to the next line's start, but no more than a slice. */
static void feed(fm_csv_record *record, const char *end)
{
    struct csv_parser *parser = &record->splitter->parser;
    const size_t most = fm_min((size_t)(end - record->next), SLICE);
    const char *newline = memchr(record->next, '\n', most);
    const size_t size = newline ? (size_t)(newline + 1 - record->next) : most;
    if (csv_parse(parser, record->next, size, on_cell, on_end, record) < size) {
        record->outcome = FM_STRAY_QUOTE;
        record->splitter->out_of_memory |= csv_error(parser) != CSV_EPARSE;
        return;
    }
    record->next += size;
    record->lines += newline != NULL;
    if (csv_get_buffer_size(parser) > FM_MAX_CELL + SLICE)
        record->outcome = FM_LONG_CELL;
}

static void parse(fm_csv_record *record, const char *text, const char *end, int strictness)
{
    struct fm_splitter *splitter = record->splitter;
    if (!splitter->ended || record->outcome != FM_SPLIT) {
        csv_free(&splitter->parser);
        (void)csv_init(&splitter->parser, 0);
        csv_set_delim(&splitter->parser, (unsigned char)splitter->delimiter);
        csv_set_blk_size(&splitter->parser, SLICE / 4);
    }
    (void)csv_set_opts(&splitter->parser,
                       (unsigned char)(strictness | CSV_REPALL_NL | CSV_EMPTY_IS_NULL));
    *record = (fm_csv_record){.outcome = FM_SPLIT, .next = text, .splitter = splitter};
    splitter->ended = false;
    while (!splitter->ended && record->outcome == FM_SPLIT && !splitter->out_of_memory)
        if (record->next < end)
            feed(record, end);
        else
            record->outcome = FM_OPEN_QUOTE;
}

/* A quote within a cell, as in 5'11", is taken as it stands, but only if the record then keeps to
 * one line.  Leniency over several lines would let one open quote swallow rows unseen. */
bool fm_csv_record_split(fm_csv_record *record, const char *text, const char *end)
{
    parse(record, text, end, CSV_STRICT);
    if (record->outcome == FM_STRAY_QUOTE && !record->lines) {
        parse(record, text, (const char *)memchr(text, '\n', (size_t)(end - text)) + 1, 0);
        if (record->outcome == FM_OPEN_QUOTE)
            record->outcome = FM_STRAY_QUOTE;
    }
    return !record->splitter->out_of_memory || fm_no_memory(record->splitter->owner);
}

fm_span fm_csv_record_cell(const fm_csv_record *record, size_t cell)
{
    const struct fm_splitter *splitter = record->splitter;
    const char *text = splitter->text;
    return fm_trim((fm_span){text + splitter->start[cell], text + splitter->start[cell + 1]});
}

bool fm_csv_record_sound(fm_scope *scope, const fm_csv_record *record, const char *name,
                         size_t line)
{
    static const char *const why[] = {
        [FM_OPEN_QUOTE] =
            "a quote opens here and never closes; close it, if the file is not cut off",
        [FM_STRAY_QUOTE] = "a quote opens here and does not close at the end of a cell; close it",
        [FM_LONG_CELL] = "the cell is longer than the limit of 1 MiB; is a quote left open?",
        [FM_MANY_CELLS] = "there are more columns than the limit of 4,194,304"};
    return record->outcome == FM_SPLIT || fm_fail(scope, "%s:%zu: column %zu: %s", name, line,
                                                  record->count + 1, why[record->outcome]);
}
