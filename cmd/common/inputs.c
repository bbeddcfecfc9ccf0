/* The data on the command line, and their labels in the output. */
#include "fitting.h"

#include <string.h>

bool option_matrix(fm_scope *scope, const char *argument, fm_inputs *inputs)
{
    const char *equals = strchr(argument, '=');
    if (!equals || equals == argument || !equals[1])
        return fm_misuse(scope, "-m takes NAME=FILE or NAME=@COLUMN, not \"%s\"", argument);
    const char *name = fm_format(scope, "%.*s", (int)(equals - argument), argument);
    if (!name || !claim_input(scope, equals + 1) ||
        !FM_GROW(scope, inputs->matrix, inputs->matrix_capacity, inputs->matrices + 1))
        return false;
    inputs->matrix[inputs->matrices++] = (fm_attachment){name, equals + 1};
    return true;
}

bool open_tables(fm_scope *scope, const command *line, fm_inputs *inputs)
{
    inputs->tables = fm_max(line->operands - 1, 1);
    if (!(inputs->table = FM_NEW(scope, fm_source *, inputs->tables)))
        return false;
    for (size_t t = 0; t < inputs->tables; t++)
        if (!(inputs->table[t] = open_operand(scope, line, t + 1)))
            return false;
    return true;
}

void put_label(fm_sink *sink, const fm_column *column, size_t record)
{
    const char *label = fm_label_of(column, record);
    fm_cell_label(sink, label ? label : "NA");
}

void put_id(fm_sink *sink, const fm_records *records, size_t record)
{
    for (size_t c = 0; c < fm_max(records->ids, 1); c++)
        if (record == FM_NONE)
            fm_cell_label(sink, records->ids > 1 ? records->id[c].name : "id");
        else if (records->ids)
            put_label(sink, &records->id[c], record);
        else
            fm_cell_count(sink, record + 1);
}
