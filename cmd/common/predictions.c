#include "predictions.h"

#include <math.h>
#include <string.h>

#include "effects.h"
#include "fitting.h"
#include "io/number.h"
#include "model/function/function.h"
#include "model/scalar/scalar.h"
#include "model/shape.h"

enum { BATCH_VALUES = 1 << 21 };

static const char *const bound_suffix[] = {"", "_lower", "_upper"};

static size_t bounds(const prediction *job)
{
    return job->level > 0 ? FM_COUNT(bound_suffix) : 1;
}

/* The id and task cells of a record, or with FM_NONE of the header. */
static void put_keys(fm_sink *out, const fm_records *records, size_t record)
{
    bool task_is_id = false;
    for (size_t c = 0; c <= records->ids; c++) {
        const fm_column *column = c < records->ids ? &records->id[c] : &records->task;
        if (!column->name || (c == records->ids && task_is_id))
            break;
        task_is_id |= records->task.name && strcmp(column->name, records->task.name) == 0;
        if (record == FM_NONE)
            fm_cell_label(out, column->name);
        else
            put_label(out, column, record);
    }
}

/* A header cell NAME_SUFFIX, or with a position NAME_SUFFIX_POSITION. */
static bool put_heading(fm_scope *scope, fm_sink *out, const char *name, size_t bound,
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

bool predict_scalars(fm_scope *scope, const command *line, prediction *job)
{
    const fm_records *records = &job->data.records;
    const fm_labels *names = &job->model.formula->responses;
    const bool relative = job->reference.records.count > 0;
    if (!format_is(line, "csv") || job->mesh || (relative && job->level > 0))
        return fm_misuse(scope, "-f %s, -d, and -I with -R are for function responses",
                         format_is(line, "csv") ? "npy" : line->format);
    fm_sink *out = output_open(scope, line->output, false);
    fm_predictions found, base;
    if (!out ||
        !fm_scalar_predict(scope, &job->model, &job->data, job->linear, job->level, &found) ||
        (relative &&
         !fm_scalar_predict(scope, &job->model, &job->reference, job->linear, 0, &base)))
        return false;

    put_keys(out, records, FM_NONE);
    for (size_t k = 0; k < names->count * bounds(job); k++)
        if (!put_heading(scope, out, names->name[k / bounds(job)], k % bounds(job), NULL))
            return false;
    fm_end_row(out);
    const fm_matrix values[] = {found.estimate, found.lower, found.upper};
    for (size_t i = 0; i < records->count; i++) {
        put_keys(out, records, i);
        for (size_t r = 0; r < names->count; r++)
            for (size_t b = 0; b < bounds(job); b++)
                fm_cell_number(out, FM_AT(values[b], r, i) - (relative ? base.estimate.v[r] : 0));
        fm_end_row(out);
    }
    return output_close(scope, out);
}

typedef struct {
    const command *line;
    const prediction *job;
    fm_matrix x; /* a design row for each record, less the reference's */
    bool relative;
    stage on;
    fm_sink *out;    /* NULL for meshes, which have a file each */
    fm_labels files; /* those written */
} function_writer;

/* A record's row, or with FM_NONE the header. */
static bool put_wide(fm_scope *scope, const function_writer *w, const fm_effects *effects,
                     size_t record)
{
    FM_SCRATCH(scratch, scope);
    fm_effect outward;
    const size_t count = effects->outputs + (w->relative && w->on.normals.v);
    if (count > effects->outputs &&
        !fm_shape_outward(scratch, w->on.name, w->on.normals, effects->item, &outward))
        return false;

    put_keys(w->out, &w->job->data.records, record);
    for (size_t l = 0; l < count; l++) {
        const fm_effect *e = l < effects->outputs ? &effects->item[l] : &outward;
        const double *const values[] = {e->estimate, e->lower, e->upper};
        for (size_t b = 0; b < (e == &outward ? 1 : bounds(w->job)); b++)
            for (size_t j = 0; j < e->count; j++)
                if (record != FM_NONE)
                    fm_cell_number(w->out, values[b][j]);
                else if (!put_heading(scope, w->out, e->task, b, &e->position[j]))
                    return false;
    }
    fm_end_row(w->out);
    return true;
}

/* -o's name, with the record's id, or else its number from 1, in place of %s. */
static bool mesh_path(fm_scope *scope, function_writer *w, size_t record, const char **path)
{
    const fm_records *records = &w->job->data.records;
    const char *pattern = *path = w->line->output, *mark = pattern ? strstr(pattern, "%s") : NULL;
    if (!mark)
        return records->count == 1 ||
               fm_misuse(scope, "each of the %zu rows is a mesh; name them with -o 'NAME-%%s.%s'",
                         records->count, w->line->format);
    const char *id = records->ids ? fm_label_of(records->id, record) : NULL;
    if (!id && !(id = fm_format(scope, "%zu", record + 1)))
        return false;
    const fm_origin at = records->origin[record];
    if (strchr(id, '/') || strcmp(id, "..") == 0 || fm_labels_find(&w->files, id) != FM_NONE)
        return fm_fail(scope, "%s:%zu: the id \"%s\" cannot name a file: it is a path, or repeated",
                       at.file, at.line, id);
    return fm_labels_add(scope, &w->files, id, NULL) &&
           (*path = fm_format(scope, "%.*s%s%s", (int)(mark - pattern), pattern, id, mark + 2));
}

/* A predicted shape is its own mesh; anything else lies on the stage. */
static bool put_mesh_file(fm_scope *scope, const function_writer *w, const fm_effects *effects,
                          const char *path)
{
    FM_SCRATCH(scratch, scope);
    stage on = w->on;
    fm_sink *out = output_open(scratch, path, true);
    return out &&
           (w->relative || !on.name ||
            fm_shape_of(scratch, &w->on.mesh, effects->item, &on.mesh)) &&
           put_mesh(scratch, out, w->line, &on, effects, w->relative) && output_close(scratch, out);
}

static bool put_batch(fm_scope *scope, const function_writer *w, const char *const *paths,
                      size_t first, size_t count)
{
    FM_SCRATCH(scratch, scope);
    const fm_query query = {.level = w->job->level, .seed = w->line->seed};
    fm_effects batch;
    if (!fm_function_combine(scratch, &w->job->model, fm_cols(w->x, first, count), &query, &batch))
        return false;
    fm_progress(scope, "rows", first + count, w->x.cols);
    if (format_is(w->line, "npy"))
        return put_array(scope, w->out, &batch);
    for (size_t i = 0; i < count; i++) {
        const fm_effects own = {.item = batch.item + i * batch.outputs,
                                .count = batch.outputs,
                                .outputs = batch.outputs};
        if (!(w->out ? put_wide(scope, w, &own, first + i)
                     : put_mesh_file(scope, w, &own, paths[first + i])))
            return false;
    }
    return true;
}

/* Makes the design rows, and predicts the reference or else a typical record. */
static bool prepare(fm_scope *scope, function_writer *w, fm_effects *typical)
{
    const prediction *job = w->job;
    const fm_design *design = &job->model.design;
    fm_matrix base = design->mean;
    if (!fm_design_apply(scope, design, &job->data.records, NULL, job->data.records.count, false,
                         &w->x) ||
        (w->relative &&
         !fm_design_apply(scope, design, &job->reference.records, NULL, 1, false, &base)))
        return false;
    for (size_t i = 0; w->relative && i < w->x.cols; i++)
        fm_add(fm_cols(w->x, i, 1), -1, base);
    return fm_function_combine(scope, &job->model, base, &(fm_query){0}, typical) &&
           (!(w->relative || wants_mesh(w->line)) ||
            set_stage(scope, &job->model, job->mesh, typical, &w->on));
}

bool predict_functions(fm_scope *scope, const command *line, prediction *job)
{
    function_writer w = {.line = line, .job = job, .relative = job->reference.records.count > 0};
    const size_t count = job->data.records.count;
    const bool array = format_is(line, "npy");
    const char **paths = FM_NEW(scope, const char *, count);
    fm_effects typical;
    if (array && job->level > 0)
        return fm_misuse(scope, "-f npy holds no intervals");
    if (!paths || !prepare(scope, &w, &typical))
        return false;

    for (size_t i = 0; wants_mesh(line) && i < count; i++)
        if (!mesh_path(scope, &w, i, &paths[i]))
            return false;
    if (!wants_mesh(line) && (!(w.out = output_open(scope, line->output, array)) ||
                              !(array ? begin_array(scope, w.out, count, &typical)
                                      : put_wide(scope, &w, &typical, FM_NONE))))
        return false;

    const size_t batch = BATCH_VALUES / (typical.item->count * typical.outputs + 1) + 1;
    for (size_t first = 0; first < count; first += batch)
        if (!put_batch(scope, &w, paths, first, fm_min(batch, count - first)))
            return false;
    return !w.out || output_close(scope, w.out);
}
