/* Opening a table, and finding its columns by name. */
#include <string.h>
#include <strings.h>

#include "io/table/reader.h"
#include "io/table/record.h"

enum { SHOWN = 60 }; /* bytes of a cell or name in a message */

static int shown(fm_span text)
{
    return (int)fm_min(fm_span_size(text), SHOWN);
}

bool fm_table_refuse_cell(fm_scope *scope, const fm_table *table, size_t line, size_t column,
                          fm_span cell)
{
    const char *why = fm_cell_complaint(table->reader->layout.dialect, cell);
    double number;
    if (!*table->header[column] || (table->reader->headerless && line == table->header_line) ||
        (table->reader->headerless && fm_table_number(table, table->header[column], &number)))
        return fm_fail(scope, "%s:%zu: column %zu: \"%.*s\" %s", table->name, line, column + 1,
                       shown(cell), cell.begin, why);
    return fm_fail(scope, "%s:%zu: column \"%.*s\": \"%.*s\" %s", table->name, line, SHOWN,
                   table->header[column], shown(cell), cell.begin, why);
}

static fm_dialect header_dialect(const fm_table *table)
{
    return (fm_dialect){.point = table->reader->layout.header_point};
}

static fm_span header_cell(const fm_table_layout *layout, const fm_csv_record *record,
                           size_t column)
{
    if (column < layout->row_names || column - layout->row_names >= record->count)
        return fm_span_of("");
    const fm_span cell = fm_csv_record_cell(record, column - layout->row_names);
    const bool marked = layout->commented && column == 0 && fm_span_size(cell) > 1;
    return fm_trim((fm_span){cell.begin + marked, cell.end});
}

static bool name_column(fm_scope *scope, fm_table *table, size_t column, const char *name)
{
    struct fm_table_reader *reader = table->reader;
    const size_t known = reader->names.count;
    size_t number;
    double value;
    if (!fm_labels_add(scope, &reader->names, name, &number))
        return false;
    table->header[column] = reader->names.name[number];
    if (number == known)
        reader->column[number] = column;
    else if (*name && !reader->headerless)
        return fm_fail(scope, "%s:%zu: columns %zu and %zu are both named \"%.*s\"; rename one",
                       table->name, table->header_line, reader->column[number] + 1, column + 1,
                       SHOWN, name);
    return fm_cell_read(header_dialect(table), fm_span_of(name), &value) != FM_CELL_AMBIGUOUS ||
           fm_table_refuse_cell(scope, table, table->header_line, column, fm_span_of(name));
}

/* Files that were joined by cat repeat their header.  A first line that may be data may recur. */
static bool remember_heading(fm_scope *scope, const fm_table *table, size_t size)
{
    struct fm_table_reader *reader = table->reader;
    size_t words = 0;
    double value;
    for (size_t j = 0; j < table->columns; j++)
        words += !*table->header[j] || !fm_table_number(table, table->header[j], &value);
    if (table->columns == 1 ||
        (reader->headerless ? words < table->columns : !words && table->columns < 5))
        return true;
    const char *text = FM_COPY(scope, char, reader->lines.text, size);
    if (text)
        reader->heading = (fm_span){text, text + size};
    return text != NULL;
}

static bool read_header(fm_scope *scope, fm_table *table)
{
    FM_SCRATCH(scratch, scope);
    const fm_table_layout *layout = &table->reader->layout;
    fm_lines *lines = &table->reader->lines;
    fm_csv_record record;
    if (!fm_csv_record_start(scratch, layout->dialect.delimiter, &record) ||
        !fm_csv_record_split(&record, lines->text, lines->text + lines->whole) ||
        !fm_csv_record_sound(scope, &record, table->name, table->header_line))
        return false;

    const size_t size = (size_t)(record.next - lines->text);
    char *name = FM_NEW(scratch, char, size);
    if (!name || !(table->header = FM_NEW(scope, const char *, table->columns)) ||
        !(table->reader->column = FM_NEW(scope, size_t, table->columns)))
        return false;
    for (size_t j = 0; j < table->columns; j++) {
        fm_cell_copy(name, header_cell(layout, &record, j));
        if (!name_column(scope, table, j, name))
            return false;
    }
    if (!remember_heading(scope, table, size))
        return false;
    fm_lines_drop(lines, size, table->header_line + record.lines);
    while (lines->first_line <= layout->units) {
        if (!fm_csv_record_split(&record, lines->text, lines->text + lines->whole))
            return false;
        fm_lines_drop(lines, (size_t)(record.next - lines->text), lines->first_line + record.lines);
    }
    return true;
}

bool fm_table_open(fm_scope *scope, fm_source *source, bool headerless, fm_table *out)
{
    struct fm_table_reader *reader = FM_NEW(scope, struct fm_table_reader, 1);
    if (!reader || !fm_lines_open(scope, source, &reader->lines) ||
        !fm_table_layout_find(scope, &reader->lines, headerless, &reader->layout))
        return false;
    reader->headerless = headerless;
    *out = (fm_table){.name = fm_source_name(source),
                      .columns = reader->layout.columns,
                      .header_line = reader->lines.first_line,
                      .reader = reader};
    return read_header(scope, out);
}

size_t fm_table_find(const fm_table *table, const char *name)
{
    const size_t number = fm_labels_find(&table->reader->names, name);
    if (number != FM_NONE)
        return table->reader->column[number];
    size_t found = FM_NONE, matches = 0;
    for (size_t j = 0; j < table->columns; j++)
        if (strcasecmp(table->header[j], name) == 0) {
            found = j;
            matches++;
        }
    return matches == 1 ? found : FM_NONE;
}

bool fm_table_column(fm_scope *scope, const fm_table *table, const char *name, size_t *column)
{
    if ((*column = fm_table_find(table, name)) != FM_NONE) {
        if (strcmp(table->header[*column], name) != 0)
            fm_note(scope, "%s: column \"%s\" is taken for \"%s\"", table->name,
                    table->header[*column], name);
        return true;
    }
    const char *lookalike = fm_labels_lookalike(&table->reader->names, name);
    if (lookalike)
        return fm_fail(scope, "%s:%zu: there is no column \"%s\"; did you mean \"%s\"?",
                       table->name, table->header_line, name, lookalike);
    if (table->reader->layout.dialect.delimiter == ' ' && strchr(name, ' '))
        return fm_fail(scope,
                       "%s:%zu: there is no column \"%s\", as spaces part the columns; if they "
                       "should not, begin the file with the line sep=,",
                       table->name, table->header_line, name);
    const size_t listed = fm_min(table->columns, 6);
    (void)fm_fail(scope, "%s:%zu: there is no column \"%s\" among", table->name, table->header_line,
                  name);
    for (size_t j = 0; j < listed; j++)
        (void)fm_fail(scope, "%s \"%.*s\"%s", scope->error->message, SHOWN, table->header[j],
                      j + 1 < listed            ? ","
                      : listed < table->columns ? ", ..."
                                                : "");
    return false;
}

bool fm_table_number(const fm_table *table, const char *text, double *value)
{
    const fm_span cell = fm_span_of(text);
    const fm_cell_kind kind = fm_cell_read(table->reader->layout.dialect, cell, value);
    if (kind == FM_CELL_AMBIGUOUS && fm_labels_find(&table->reader->names, text) != FM_NONE)
        return fm_cell_read(header_dialect(table), cell, value) == FM_CELL_NUMBER;
    return kind <= FM_CELL_NUMBER;
}

bool fm_table_ambiguous(const fm_table *table, const char *text)
{
    const fm_dialect dialect = table->reader->layout.dialect;
    double value;
    return fm_cell_read(dialect, fm_span_of(text), &value) == FM_CELL_AMBIGUOUS ||
           fm_cell_is_formatted(dialect, fm_span_of(text));
}

bool fm_table_cell_number(fm_scope *scope, const fm_table *table, size_t line, size_t column,
                          const char *text, double *value)
{
    return fm_table_number(table, text, value) ||
           fm_table_refuse_cell(scope, table, line, column, fm_span_of(text));
}
