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
        piece->spare_size = fm_max(size, TEXT_BLOCK);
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

static bool take_cell(fm_piece *piece, size_t column, fm_span cell)
{
    const fm_slots slots = piece->slots[column];
    if (slots.number != FM_NONE && fm_cell_read(piece->table->reader->layout.dialect, cell,
                                                &FM_AT(piece->cells.numbers, slots.number,
                                                       piece->cells.rows)) > FM_CELL_NUMBER)
        return fm_table_refuse_cell(&piece->store, piece->table, piece->line, column, cell);
    return slots.text == FM_NONE || take_text(piece, slots.text, cell);
}

static void finish_row(fm_piece *piece, bool blank)
{
    piece->cells.line[piece->cells.rows++] = piece->line;
    piece->last_row = piece->at;
    piece->blanks = blank ? piece->blanks + 1 : 0;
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
        if (slots.number != FM_NONE && slots.text == FM_NONE && dialect.point != dialect.delimiter)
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
    if (filled) {
        finish_row(piece, false);
        piece->at = at;
        piece->line++;
    }
    return filled;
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
    finish_row(piece, !extent && *piece->at != '"');
    return true;
}

void fm_piece_read(fm_piece *piece)
{
    FM_SCRATCH(scratch, &piece->store);
    fm_csv_record record;
    if (!fm_csv_record_start(scratch, piece->table->reader->layout.dialect.delimiter, &record))
        return;
    while (piece->at < piece->end) {
        if (read_plain_line(piece))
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
