#include "domain/sheet.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "io/times.h"

bool fm_sheet_read(fm_scope *scope, const fm_table *table, fm_sheet *out)
{
    size_t *all = FM_NEW(scope, size_t, table->columns);
    if (!all)
        return false;
    for (size_t j = 0; j < table->columns; j++)
        all[j] = j;
    fm_cells cells;
    if (!fm_table_read(scope, table, &(fm_selection){.text = all, .texts = table->columns}, &cells))
        return false;
    *out = (fm_sheet){table, cells.rows, table->columns, table->header, cells.text, cells.line};
    return true;
}

bool fm_sheet_drop_header(fm_scope *scope, fm_sheet *sheet)
{
    const size_t rows = sheet->rows + 1, columns = sheet->columns;
    const char **text = FM_NEW2(scope, const char *, rows, columns);
    size_t *line = FM_NEW(scope, size_t, rows);
    if (!text || !line)
        return false;
    for (size_t i = 0; i < rows; i++) {
        line[i] = i ? sheet->line[i - 1] : sheet->table->header_line;
        for (size_t j = 0; j < columns; j++)
            text[i * columns + j] = i ? fm_sheet_text(sheet, i - 1, j) : sheet->header[j];
    }
    *sheet = (fm_sheet){sheet->table, rows, columns, NULL, text, line};
    return true;
}

void fm_locate_cell(fm_scope *scope, const fm_sheet *sheet, size_t row, size_t column)
{
    const fmtr_error *error = scope->error;
    if (sheet->header && *sheet->header[column])
        fm_report(scope, error->status, "%s:%zu: column \"%s\": %s", sheet->table->name,
                  sheet->line[row], sheet->header[column], error->message);
    else
        fm_report(scope, error->status, "%s:%zu: column %zu: %s", sheet->table->name,
                  sheet->line[row], column + 1, error->message);
}

bool fm_sheet_number(fm_scope *scope, const fm_sheet *sheet, size_t row, size_t column,
                     double *value)
{
    return fm_table_cell_number(scope, sheet->table, sheet->line[row], column,
                                fm_sheet_text(sheet, row, column), value);
}

bool fm_sheet_parse(const fm_sheet *sheet, const char *text, double *value)
{
    return fm_table_number(sheet->table, text, value) ||
           (sheet->columns == 1 && fm_parse_time(text, text + strlen(text), value));
}

bool fm_sheet_is_numeric(const fm_sheet *sheet, size_t column)
{
    size_t numbers = 0, words = 0;
    for (size_t i = 0; i < sheet->rows; i++) {
        double value;
        if (fm_sheet_parse(sheet, fm_sheet_text(sheet, i, column), &value))
            numbers += isnan(value) ? 0 : 1;
        else
            words++;
    }
    return numbers && numbers >= words;
}

bool fm_sheet_names(fm_scope *scope, const fm_sheet *sheet, size_t column, fm_labels *out)
{
    *out = (fm_labels){0};
    for (size_t i = 0, number; i < sheet->rows; i++) {
        const char *name = fm_sheet_text(sheet, i, column);
        if (!*name)
            return fm_fail_in(scope, sheet, i, column, "the name is missing");
        if (!fm_labels_add(scope, out, name, &number))
            return false;
        if (number != i)
            return fm_fail_in(scope, sheet, i, column, "\"%s\" is also the name on line %zu", name,
                              sheet->line[number]);
    }
    return true;
}

bool fm_is_among(const char *header, const char *names)
{
    for (size_t size; (size = strcspn(names, " ")); names += size + (names[size] == ' '))
        if (strncasecmp(header, names, size) == 0 && !header[size])
            return true;
    return false;
}

size_t fm_column_headed(const fm_table *table, const char *names)
{
    for (size_t j = 0; j < table->columns; j++)
        if (fm_is_among(table->header[j], names))
            return j;
    return FM_NONE;
}
