/* Reading a table's rows, a block of text at a time.
 *
 * A block is cut at line ends into pieces, which the threads read straight into the result.  That
 * presumes that no quoted cell spans a cut.  If one does, its piece stops short, the later pieces
 * are thrown away, and the next block begins there, uncut. */
#include <string.h>

#include "base/parallel.h"
#include "base/spill.h"
#include "io/table/piece.h"
#include "io/table/record.h"

enum { PIECE_SIZE = 1 << 17, BLOCK_PIECES = 32 };

typedef struct {
    const fm_table *table;
    fm_slots *slots;
    fm_lines lines;
    fm_cells cells;
    size_t line_capacity, text_capacity, number_capacity;
    size_t blanks;  /* how many of the last rows were empty lines */
    size_t hollow;  /* how many rows of nothing but delimiters were passed over */
    size_t headers; /* and how many copies of the header */
    fm_summary_row *summary;
    size_t summaries, summary_capacity;
    fm_piece *piece;
    size_t pieces;
} reading;

/* A column of positions holds times if its first cell that is not missing does. */
static bool find_times(fm_scope *scope, const fm_table *table, size_t column, fm_time_kind *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_dialect dialect = table->reader->layout.dialect;
    const char *at = table->reader->lines.text, *const end = at + table->reader->lines.whole;
    fm_csv_record record;
    double value;
    if (!fm_csv_record_start(scratch, dialect.delimiter, &record))
        return false;
    for (; at < end; at = record.next) {
        if (!fm_csv_record_split(&record, at, end))
            return false;
        if (record.outcome != FM_SPLIT)
            break;
        const fm_span cell =
            column < record.count ? fm_csv_record_cell(&record, column) : fm_span_of("");
        if (fm_cell_read(dialect, cell, &value) > FM_CELL_MISSING) {
            *out = fm_parse_time(cell.begin, cell.end, &value);
            break;
        }
    }
    return true;
}

bool fm_table_remarks(fm_scope *scope, const fm_table *table, bool *is_remark)
{
    FM_SCRATCH(scratch, scope);
    const fm_dialect dialect = table->reader->layout.dialect;
    const char *at = table->reader->lines.text, *const end = at + table->reader->lines.whole;
    bool *numeric = FM_NEW(scratch, bool, table->columns);
    fm_csv_record record;
    if (!numeric || !fm_csv_record_start(scratch, dialect.delimiter, &record))
        return false;
    for (; at < end; at = record.next) {
        if (!fm_csv_record_split(&record, at, end))
            return false;
        if (record.outcome != FM_SPLIT)
            break;
        for (size_t j = 0; j < fm_min(record.count, table->columns); j++) {
            const fm_span cell = fm_csv_record_cell(&record, j);
            double value;
            const fm_cell_kind kind = fm_cell_read(dialect, cell, &value);
            if (kind <= FM_CELL_MISSING)
                continue;
            numeric[j] |= kind != FM_CELL_TEXT || strchr("0123456789+-.<>", *cell.begin);
            is_remark[j] = !numeric[j];
        }
    }
    return true;
}

/* A column that is asked for twice is read into its first slot, and copied later. */
static fm_slots *assign_slots(fm_scope *scope, const fm_table *table, const fm_selection *selection)
{
    fm_slots *slots = FM_NEW(scope, fm_slots, table->columns);
    if (!slots)
        return NULL;
    for (size_t j = 0; j < table->columns; j++)
        slots[j] = (fm_slots){.text = FM_NONE, .number = FM_NONE};
    for (size_t k = selection->texts; k--;)
        slots[selection->text[k]].text = k;
    for (size_t k = selection->numbers; k--;) {
        const size_t j = selection->number[k];
        slots[j].number = k;
        slots[j].position |= selection->position && selection->position[k];
        if (slots[j].position && !find_times(scope, table, j, &slots[j].times))
            return NULL;
    }
    return slots;
}

static void copy_repeats(const fm_slots *slots, const fm_selection *selection, fm_cells cells)
{
    for (size_t k = 0; k < selection->texts; k++)
        for (size_t i = 0, first = slots[selection->text[k]].text; first != k && i < cells.rows;
             i++)
            cells.text[i * cells.texts + k] = cells.text[i * cells.texts + first];
    for (size_t k = 0; k < selection->numbers; k++)
        if (slots[selection->number[k]].number != k)
            fm_assign(fm_rows(cells.numbers, k, 1),
                      fm_rows(cells.numbers, slots[selection->number[k]].number, 1));
}

static bool make_room(fm_scope *scope, reading *state, size_t rows)
{
    fm_cells *cells = &state->cells;
    if (rows > FM_MAX_DIMENSION)
        return fm_fail(scope, "%s: has more rows than the limit of %zu", state->table->name,
                       FM_MAX_DIMENSION);
    const size_t numbers = rows * cells->numbers.rows;
    return FM_GROW(scope, cells->line, state->line_capacity, rows) &&
           FM_GROW(scope, cells->text, state->text_capacity, rows * cells->texts) &&
           (state->table->spill
                ? fm_spill_grow(scope, &cells->numbers.v, &state->number_capacity, numbers)
                : FM_GROW(scope, cells->numbers.v, state->number_capacity, numbers));
}

/* An empty view of the room that begins at `row`. */
static fm_cells room_at(const fm_cells *cells, size_t row)
{
    return (fm_cells){.texts = cells->texts,
                      .line = cells->line + row,
                      .text = cells->text + row * cells->texts,
                      .numbers = fm_cols(cells->numbers, row, 0)};
}

static bool cut_block(fm_scope *scope, reading *state, size_t most_pieces)
{
    const char *at = state->lines.text, *const end = at + state->lines.whole;
    size_t line = state->lines.first_line, first_row[BLOCK_PIECES + 1] = {state->cells.rows};
    for (state->pieces = 0; at < end; state->pieces++) {
        const bool rest = state->pieces + 1 == most_pieces || end - at < 2L * PIECE_SIZE;
        const char *cut = rest ? end : fm_next_line(at + PIECE_SIZE, end);
        fm_piece *piece = &state->piece[state->pieces];
        *piece = (fm_piece){.table = state->table,
                            .slots = state->slots,
                            .at = at,
                            .end = cut,
                            .line = line,
                            .final = cut == end && state->lines.ended,
                            .store = {.error = &piece->error, .threads = 1}};
        const size_t lines = fm_count_lines(at, cut);
        first_row[state->pieces + 1] = first_row[state->pieces] + fm_piece_room(piece, lines);
        line += lines;
        at = cut;
    }
    if (!make_room(scope, state, first_row[state->pieces]))
        return false;
    for (size_t p = 0; p < state->pieces; p++)
        state->piece[p].cells = room_at(&state->cells, first_row[p]);
    return true;
}

static bool read_pieces(__attribute__((unused)) fm_scope *scratch, void *pieces, size_t begin,
                        size_t end)
{
    for (size_t p = begin; p < end; p++)
        fm_piece_read((fm_piece *)pieces + p);
    return true;
}

/* Closes the gap that empty lines have left before the piece's rows. */
static bool append(fm_scope *scope, reading *state, fm_piece *piece)
{
    const fm_cells from = piece->cells, to = room_at(&state->cells, state->cells.rows);
    if (to.line != from.line) {
        memmove(to.line, from.line, from.rows * sizeof *to.line);
        memmove(to.text, from.text, from.rows * from.texts * sizeof *to.text);
        memmove(to.numbers.v, from.numbers.v, from.rows * from.numbers.rows * sizeof(double));
    }
    state->cells.rows += from.rows;
    state->hollow += piece->hollow;
    state->blanks = piece->blanks + (piece->blanks == from.rows ? state->blanks : 0);
    state->headers += piece->headers;
    if (!FM_GROW(scope, state->summary, state->summary_capacity,
                 state->summaries + piece->summaries))
        return false;
    for (size_t r = 0; r < piece->summaries; r++)
        state->summary[state->summaries++] = piece->summary[r];
    fm_adopt(scope, &piece->store);
    return true;
}

/* *whole is false if a piece stopped short. */
static bool read_block(fm_scope *scope, reading *state, bool *whole)
{
    if (!cut_block(scope, state, *whole ? BLOCK_PIECES : 1) ||
        !fm_parallel(scope, state->pieces, 1, read_pieces, state->piece))
        return false;
    const fm_piece *last = NULL;
    bool ok = *whole = true;
    for (size_t p = 0; p < state->pieces; p++) {
        if (*whole) {
            ok = append(scope, state, &state->piece[p]);
            last = &state->piece[p];
            *whole = ok && last->at == last->end;
        }
        fm_scope_release(&state->piece[p].store);
    }
    if (!ok)
        return false;
    if (last && last->error.status != FMTR_OK) {
        *scope->error = last->error;
        return false;
    }
    if (last)
        fm_lines_drop(&state->lines, (size_t)(last->at - state->lines.text), last->line);
    return true;
}

/* What was decided on the user's behalf, told only once the table has proved sound. */
static void tell_guesses(const fm_scope *scope, const reading *state)
{
    const fm_table *table = state->table;
    const fm_table_layout *layout = &table->reader->layout;
    if (layout->titles)
        fm_note(scope, "%s: passed over %zu title row%s; the table begins on line %zu", table->name,
                layout->titles, layout->titles == 1 ? "" : "s", table->header_line);
    if (layout->row_names)
        fm_note(scope, "%s:%zu: the header is one name short, so column 1 is taken for row names",
                table->name, table->header_line);
    if (state->hollow)
        fm_note(scope, "%s: passed over %zu row%s of empty cells", table->name, state->hollow,
                state->hollow == 1 ? "" : "s");
    if (layout->units)
        fm_note(scope, "%s:%zu: passed over a row of units", table->name, layout->units);
    if (state->headers)
        fm_note(scope, "%s: passed over %zu more cop%s of the header", table->name, state->headers,
                state->headers == 1 ? "y" : "ies");
    for (size_t j = 0; j < table->columns; j++)
        if (state->slots[j].times)
            fm_note(scope, "%s: column \"%s\" holds %s", table->name, table->header[j],
                    fm_time_scale(state->slots[j].times));
    const fm_slots last = state->slots[table->columns - 1];
    if (state->lines.unterminated && state->cells.rows &&
        (last.number != FM_NONE || last.text != FM_NONE))
        fm_note(scope, "%s:%zu: the last line has no ending; check that it is not cut off",
                table->name, state->lines.first_line - 1);
}

bool fm_table_read(fm_scope *scope, const fm_table *table, const fm_selection *selection,
                   fm_cells *out)
{
    FM_SCRATCH(scratch, scope);
    reading state = {
        .table = table,
        .slots = assign_slots(scratch, table, selection),
        .cells = {.texts = selection->texts, .numbers = fm_view(NULL, selection->numbers, 0)},
        .piece = FM_NEW(scratch, fm_piece, BLOCK_PIECES)};
    if (!state.slots || !state.piece ||
        !fm_lines_copy(scratch, &table->reader->lines, &state.lines))
        return false;
    bool whole = true;
    do {
        const size_t before = state.cells.rows;
        if (!fm_lines_extend(scratch, &state.lines, (size_t)BLOCK_PIECES * PIECE_SIZE) ||
            !read_block(scope, &state, &whole))
            return false;
        fm_evict(fm_cols(state.cells.numbers, before, state.cells.rows - before));
    } while (state.lines.whole || !state.lines.ended);

    state.cells.numbers.cols = state.cells.rows -= state.blanks;
    copy_repeats(state.slots, selection, state.cells);
    for (size_t j = 0; j < table->columns; j++)
        state.cells.clock |= state.slots[j].times == FM_CLOCK;
    if (!fm_summary_rows_drop(scope, table, state.summary, state.summaries, &state.cells))
        return false;
    tell_guesses(scope, &state);
    *out = state.cells;
    return true;
}
