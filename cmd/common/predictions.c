/* What the predictions of both kinds of model share. */
#include "predictions.h"

#include <string.h>

#include "fitting.h"
#include "io/number.h"

static const char *const bound_suffix[] = {"", "_lower", "_upper"};

size_t count_bounds(const prediction *job)
{
    return job->level > 0 ? FM_COUNT(bound_suffix) : 1;
}

static void put_key(fm_sink *out, const fm_column *column, size_t record)
{
    if (record == FM_NONE)
        fm_cell_label(out, column->name);
    else
        put_label(out, column, record);
}

void put_keys(fm_sink *out, const fm_records *records, size_t record)
{
    bool task_wanted = records->task.name != NULL;
    for (const fm_column *id = records->id; id < records->id + records->ids; id++) {
        put_key(out, id, record);
        task_wanted = task_wanted && strcmp(id->name, records->task.name) != 0;
    }
    if (task_wanted)
        put_key(out, &records->task, record);
}

bool put_heading(fm_scope *scope, fm_sink *out, const char *name, size_t bound,
                 const double *position)
{
    FM_SCRATCH(scratch, scope);
    char number[1 + FM_NUMBER_SIZE] = "";
    if (position) {
        number[0] = '_';
        fm_print_number(number + 1, *position);
    }
    const char *heading = fm_format(scratch, "%s%s%s", name, bound_suffix[bound], number);
    if (heading)
        fm_cell_label(out, heading);
    return heading != NULL;
}

void note_missing(const fm_scope *scope, const fm_records *records, fm_matrix values)
{
    size_t count = 0, first = 0;
    for (size_t i = values.cols; i--;)
        if (!fm_finite(fm_cols(values, i, 1))) {
            count++;
            first = i;
        }
    if (count)
        fm_note(scope, "%zu of %zu rows lack what the model needs, and are NA; the first is %s:%zu",
                count, records->count, records->origin[first].file, records->origin[first].line);
}
