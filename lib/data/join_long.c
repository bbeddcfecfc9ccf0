/* Long curves in a file of their own, joined on the id to a table that has a row for each. */
#include "data/attach.h"

#include <string.h>

#include "data/columns.h"

/* The records' ids, with the task as a last one if the file of curves has that column too. */
static bool list_keys(fm_scope *scope, const fm_table *table, const fm_records *records,
                      fm_records *out)
{
    if (!records->ids)
        return fm_fail(scope, "%s has no column \"id\" on which to join %s; name the ids with -i",
                       records->origin->file, table->name);
    *out = (fm_records){.count = records->count,
                        .ids = records->ids,
                        .id = FM_NEW(scope, fm_column, records->ids + 1)};
    if (!out->id)
        return false;
    memcpy(out->id, records->id, records->ids * sizeof *out->id);
    bool by_task = records->task.name && fm_table_find(table, records->task.name) != FM_NONE;
    for (size_t c = 0; by_task && c < records->ids; c++)
        by_task = strcmp(records->id[c].name, records->task.name) != 0;
    if (by_task)
        out->id[out->ids++] = records->task;
    return true;
}

/* The file's values and positions, and its key columns as one. */
static bool read_rows(fm_scope *scope, const fm_table *table, const fm_function *function,
                      const fm_records *keys, fm_data_frame *frame, fm_column *key)
{
    fm_records rows = {.ids = keys->ids, .id = FM_NEW(scope, fm_column, keys->ids)};
    *frame = (fm_data_frame){0};
    for (size_t c = 0; c < keys->ids; c++)
        if (!fm_labels_add(scope, &frame->texts, keys->id[c].name, NULL))
            return false;
    if (!rows.id || !fm_labels_add(scope, &frame->numbers, function->name, NULL) ||
        !fm_labels_add_all(scope, &frame->numbers, function->axis, function->dims) ||
        !fm_labels_add_all(scope, &frame->axes, function->axis, function->dims) ||
        !fm_data_frame_read(scope, table, 1, frame) ||
        !fm_data_frame_need_ids(scope, frame, keys->id->name))
        return false;
    rows.count = frame->rows;
    for (size_t c = 0; c < keys->ids; c++)
        if (!fm_data_frame_id(scope, frame, keys->id[c].name, true, &rows.id[c]))
            return false;
    return fm_records_key(scope, &rows, key);
}

/* From a curve for each id to one for each record. */
static bool deal_curves(fm_scope *scope, const fm_sample *by_id, const fm_column *ids,
                        size_t records, fm_sample *out)
{
    *out = *by_id;
    out->records = records;
    if (!(out->start = FM_NEW(scope, size_t, records + 1)) ||
        !fm_clone(scope, by_id->positions, &out->positions))
        return false;
    for (size_t i = 0; i < records; i++) {
        const size_t l = ids->level[i];
        out->start[i + 1] =
            out->start[i] + (l == FM_NONE ? 0 : by_id->start[l + 1] - by_id->start[l]);
    }
    if (!(out->point = FM_NEW(scope, size_t, out->start[records])) ||
        !(out->value = FM_NEW(scope, double, out->start[records])))
        return false;
    for (size_t i = 0; i < records; i++)
        for (size_t e = out->start[i]; e < out->start[i + 1]; e++) {
            const size_t from = by_id->start[ids->level[i]] + e - out->start[i];
            out->point[e] = by_id->point[from];
            out->value[e] = by_id->value[from];
        }
    return true;
}

bool fm_attach_long(fm_scope *scope, fm_source *source, const fm_function *function,
                    const fm_records *records, fm_sample *out)
{
    FM_SCRATCH(scratch, scope);
    fm_table table;
    fm_records keys;
    fm_data_frame frame;
    fm_column ids, key;
    if (!fm_table_open(scratch, source, false, &table) ||
        !list_keys(scratch, &table, records, &keys) || !fm_records_key(scratch, &keys, &ids) ||
        ((keys.ids > records->ids || !records->task.name) &&
         !fm_ids_are_distinct(scope, records, &ids, table.name)) ||
        !read_rows(scratch, &table, function, &keys, &frame, &key) ||
        !fm_ids_compare(scope, &ids.levels, records->origin->file, &key.levels, table.name))
        return false;

    size_t *id_of = FM_NEW(scratch, size_t, key.levels.count);
    if (!id_of)
        return false;
    for (size_t l = 0; l < key.levels.count; l++)
        id_of[l] = fm_labels_find(&ids.levels, key.levels.name[l]);
    for (size_t row = 0; row < frame.rows; row++)
        key.level[row] = key.level[row] == FM_NONE ? FM_NONE : id_of[key.level[row]];
    fm_sample by_id;
    return fm_data_frame_gather(scratch, &frame, function, key.level, ids.levels.count, &by_id) &&
           deal_curves(scope, &by_id, &ids, records->count, out);
}
