/* Rows are read in two ways.  A plain line is read where it lies, which is several times faster.
 * Any other, and so every faulty one, goes through libcsv.  Both hand their cells to take_cell. */
#include "io/table/piece.h"

#include <string.h>

#include "io/number.h"
#include "io/table/record.h"

enum { TEXT_BLOCK = 1 << 13 };

size_t fm_piece_room(const fm_piece *piece, size_t lines)
{
    return fm_min(lines, (size_t)(piece->end - piece->at) / piece->table->columns + 1);
}

/* Labels come in runs, so one that repeats the label above shares its memory. */
static bool take_text(fm_piece *piece, size_t slot, fm_span cell)
{
    const size_t size = fm_span_size(cell) + 1;
    if (size > piece->spare_size) {
        piece->spare_size = fm_max(size, piece->cells.rows ? TEXT_BLOCK : TEXT_BLOCK / 16);
        if (!(piece->spare = FM_NEW(&piece->store, char, piece->spare_size)))
            return false;
    }
    fm_cell_copy(piece->spare, cell);
    const fm_cells *cells = &piece->cells;
    const char **text = &cells->text[cells->rows * cells->texts + slot];
    if (cells->rows && strcmp(*(text - cells->texts), piece->spare) == 0) {
        *text = *(text - cells->texts);
    } else {
        *text = piece->spare;
        piece->spare += size;
        piece->spare_size -= size;
    }
    return true;
}

static bool take_number(fm_piece *piece, size_t column, fm_span cell)
{
    const fm_table *table = piece->table;
    const fm_slots slots = piece->slots[column];
    double *value = &FM_AT(piece->cells.numbers, slots.number, piece->cells.rows);
    if (slots.times && fm_parse_time(cell.begin, cell.end, value) == slots.times)
        return true;
    const fm_cell_kind kind = fm_cell_read(table->reader->layout.dialect, cell, value);
    static const char *const wanted[] = {
        [FM_NO_TIME] = "a number, a date such as 2024-12-31 or a time such as 23:59",
        [FM_DATE] = "a date such as 2024-12-31",
        [FM_CLOCK] = "a time such as 23:59"};
    if (slots.times ? kind > FM_CELL_MISSING : slots.position && kind == FM_CELL_TEXT)
        return fm_fail(&piece->store, "%s:%zu: column \"%s\": \"%.*s\" is not %s", table->name,
                       piece->line, table->header[column], (int)fm_min(fm_span_size(cell), 60),
                       cell.begin, wanted[slots.times]);
    return kind <= FM_CELL_NUMBER ||
           fm_table_refuse_cell(&piece->store, table, piece->line, column, cell);
}

static bool take_cell(fm_piece *piece, size_t column, fm_span cell)
{
    const fm_slots slots = piece->slots[column];
    return (slots.number == FM_NONE || take_number(piece, column, cell)) &&
           (slots.text == FM_NONE || take_text(piece, slots.text, cell));
}

static bool finish_row(fm_piece *piece, bool blank)
{
    const struct fm_statistic *named =
        fm_statistic_named(piece->at, piece->table->reader->layout.dialect.delimiter);
    if (named) {
        if (!FM_GROW(&piece->store, piece->summary, piece->summary_capacity, piece->summaries + 1))
            return false;
        piece->summary[piece->summaries++] = (fm_summary_row){piece->line, named};
    }
    piece->cells.line[piece->cells.rows++] = piece->line;
    piece->blanks = blank ? piece->blanks + 1 : 0;
    return true;
}

/* Passes over the next line if it is the header again, perhaps behind its byte-order mark. */
static bool skip_header(fm_piece *piece)
{
    const fm_span heading = piece->table->reader->heading;
    const size_t size = fm_span_size(heading);
    const char *at = piece->at + (*piece->at == '\xef' && piece->at[1] == '\xbb' ? 3 : 0);
    if (!size || piece->end - at < (ptrdiff_t)size || memcmp(at, heading.begin, size) != 0)
        return false;
    piece->at = at + size;
    piece->line += fm_count_lines(heading.begin, heading.end);
    piece->headers++;
    return true;
}

/* A plain cell has no quote, or just the two round it.  Returns what follows it. */
static const char *plain_cell(const char *at, char delimiter, fm_span *cell)
{
    const bool quoted = *at == '"';
    const char last = (char)(quoted ? '"' : delimiter);
    cell->begin = at += quoted;
    while (*at != last && *at != '\n' && *at != '"')
        at++;
    cell->end = at;
    if (fm_span_size(*cell) > FM_MAX_CELL || (quoted && *at != '"') ||
        (delimiter == ' ' && cell->begin == at))
        return NULL;
    *cell = fm_trim(*cell);
    return at + quoted;
}

/* False if the line is not plain, is empty or is faulty; then nothing has been read. */
static bool read_plain_line(fm_piece *piece)
{
    const fm_dialect dialect = piece->table->reader->layout.dialect;
    const size_t columns = piece->table->columns;
    double *numbers = fm_col(piece->cells.numbers, piece->cells.rows);
    const char *at = piece->at;
    bool filled = false;
    for (size_t j = 0; j < columns; j++) {
        const fm_slots slots = piece->slots[j];
        const char ending = (char)(j + 1 < columns ? dialect.delimiter : '\n');
        const char *next = NULL;
        if (slots.number != FM_NONE && slots.text == FM_NONE && !slots.times &&
            dialect.point != dialect.delimiter)
            next = fm_scan_number(at, piece->end, dialect.point, &numbers[slots.number]);
        if (next && *next == ending && next - at <= FM_MAX_CELL) {
            filled = true;
        } else {
            fm_span cell;
            next = plain_cell(at, dialect.delimiter, &cell);
            if (!next || *next != ending || !take_cell(piece, j, cell))
                return false;
            filled |= cell.begin < cell.end;
        }
        at = next + 1;
    }
    if (!filled || !finish_row(piece, false))
        return false;
    piece->at = at;
    piece->line++;
    return true;
}

static bool refuse_width(fm_piece *piece, const fm_csv_record *record, size_t extent)
{
    const fm_table *table = piece->table;
    const bool last = piece->final && record->next == piece->end;
    if (record->count > table->columns && record->count <= table->reader->layout.widest)
        return fm_fail(&piece->store, "%s:%zu: column %zu has a value, but no name on line %zu",
                       table->name, piece->line, extent, table->header_line);
    return fm_fail(&piece->store, "%s:%zu: the row has %zu cell%s, but line %zu has %zu; %s",
                   table->name, piece->line, record->count, record->count == 1 ? "" : "s",
                   table->header_line, table->columns,
                   record->count > table->columns ? "quote any cell that holds the delimiter"
                   : last                         ? "is the file cut off?"
                                                  : "write NA for a missing value");
}

/* An empty row is passed over, except that in a table of one column it is a missing value. */
static bool take_record(fm_piece *piece, const fm_csv_record *record)
{
    const size_t columns = piece->table->columns;
    size_t extent = record->count;
    while (extent && !fm_span_size(fm_csv_record_cell(record, extent - 1)))
        extent--;
    if (!extent && columns > 1) {
        piece->hollow += record->count > 1;
        return true;
    }
    if (extent && (record->count < columns || extent > columns ||
                   record->count > piece->table->reader->layout.widest))
        return refuse_width(piece, record, extent);
    for (size_t j = 0; j < columns; j++)
        if (!take_cell(piece, j, extent ? fm_csv_record_cell(record, j) : fm_span_of("")))
            return false;
    return finish_row(piece, !extent && *piece->at != '"');
}

void fm_piece_read(fm_piece *piece)
{
    FM_SCRATCH(scratch, &piece->store);
    fm_csv_record record;
    if (!fm_csv_record_start(scratch, piece->table->reader->layout.dialect.delimiter, &record))
        return;
    while (piece->at < piece->end) {
        if (skip_header(piece) || read_plain_line(piece))
            continue;
        if (piece->error.status == FMTR_NO_MEMORY)
            return;
        piece->error.status = FMTR_OK; /* a ragged row is to be blamed before its cells */
        if (!fm_csv_record_split(&record, piece->at, piece->end) ||
            (record.outcome == FM_OPEN_QUOTE && !piece->final) ||
            !fm_csv_record_sound(scratch, &record, piece->table->name, piece->line) ||
            !take_record(piece, &record))
            return;
        piece->at = record.next;
        piece->line += record.lines;
    }
}
