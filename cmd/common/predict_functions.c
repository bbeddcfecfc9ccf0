/* Predicted curves and surfaces, as a wide table, an array, or a map or mesh for each record. */
#include "predictions.h"

#include <math.h>
#include <string.h>

#include "effects.h"
#include "model/function/function.h"
#include "model/shape.h"

enum { BATCH_VALUES = 1 << 21 };

typedef struct {
    const command *line;
    const prediction *job;
    fm_matrix x; /* a design row for each record, less the reference's */
    bool relative;
    stage on;
    fm_sink *out;      /* for a table or an array */
    map_writer *maps;  /* for MGH and GIFTI */
    fm_column ids;     /* for those, and meshes */
    const char **path; /* for meshes: each record's */
} function_writer;

/* Writes one record's outputs. */
typedef bool record_writer(fm_scope *scope, const function_writer *w, const fm_effects *effects,
                           size_t record);

static bool put_slice(fm_scope *scope, const function_writer *w, const fm_effects *effects,
                      size_t record)
{
    (void)record;
    return put_array(scope, w->out, effects);
}

/* A record's row, or with FM_NONE the header. */
static bool put_wide(fm_scope *scope, const function_writer *w, const fm_effects *effects,
                     size_t record)
{
    FM_SCRATCH(scratch, scope);
    fm_effect outward = {0};
    const size_t count = effects->outputs + (w->relative && w->on.normals.v);
    if (count > effects->outputs &&
        !fm_shape_outward(scratch, w->on.name, w->on.normals, effects->item, &outward))
        return false;

    put_keys(w->out, &w->job->data.records, record);
    for (size_t l = 0; l < count; l++) {
        const fm_effect *e = l < effects->outputs ? &effects->item[l] : &outward;
        const double *const values[] = {e->estimate, e->lower, e->upper};
        for (size_t b = 0; b < (e == &outward ? 1 : count_bounds(w->job)); b++)
            for (size_t j = 0; j < e->count; j++)
                if (record != FM_NONE)
                    fm_cell_number(w->out, values[b][j]);
                else if (!put_heading(scope, w->out, e->task, b, &e->position[j]))
                    return false;
    }
    fm_end_row(w->out);
    return true;
}

/* A record's id, or else its number from 1. */
static const char *name_record(fm_scope *scope, const function_writer *w, size_t record)
{
    const char *id = fm_label_of(&w->ids, record);
    return id ? id : fm_format(scope, "%zu", record + 1);
}

static bool put_frames(fm_scope *scope, const function_writer *w, const fm_effects *effects,
                       size_t record)
{
    FM_SCRATCH(scratch, scope);
    const char *name = name_record(scratch, w, record);
    return name &&
           add_effects(scratch, w->maps, w->job->model.formula, &w->on, effects, name,
                       w->relative) &&
           maps_flush(scratch, w->maps, w->x.cols);
}

/* -o's name for each record, with its own in place of %s. */
static bool name_meshes(fm_scope *scope, function_writer *w)
{
    const fm_records *records = &w->job->data.records;
    const char *pattern = w->line->output, *mark = pattern ? strstr(pattern, "%s") : NULL;
    if (!mark && records->count > 1)
        return fm_misuse(scope, "each of the %zu rows is a mesh; name them with -o 'NAME-%%s.%s'",
                         records->count, w->line->format);
    fm_labels taken = {0};
    if (!(w->path = FM_NEW(scope, const char *, records->count)))
        return false;
    for (size_t i = 0, number; i < records->count; i++) {
        const fm_origin at = records->origin[i];
        const char *id = name_record(scope, w, i);
        if (!fm_finite(fm_cols(w->x, i, 1)))
            return fm_fail(scope, "%s:%zu: a covariate is missing, so the row has no mesh", at.file,
                           at.line);
        if (!id || !fm_labels_add(scope, &taken, id, &number))
            return false;
        if (mark && (number != i || strchr(id, '/') || strcmp(id, "..") == 0))
            return fm_fail(scope, "%s:%zu: the id \"%s\" cannot name a file: it is %s", at.file,
                           at.line, id, number != i ? "repeated" : "a path");
        w->path[i] =
            mark ? fm_format(scope, "%.*s%s%s", (int)(mark - pattern), pattern, id, mark + 2)
                 : pattern;
        if (mark && !w->path[i])
            return false;
    }
    return true;
}

/* A predicted shape is its own mesh; anything else lies on the stage. */
static bool put_mesh_file(fm_scope *scope, const function_writer *w, const fm_effects *effects,
                          size_t record)
{
    FM_SCRATCH(scratch, scope);
    stage on = w->on;
    const command own = {.output = w->path[record], .format = w->line->format};
    map_writer *out = maps_open(scratch, &own, NULL);
    return out &&
           (w->relative || !on.is_shape ||
            fm_shape_mesh(scratch, &w->on.mesh, effects->item, &on.mesh)) &&
           add_effects(scratch, out, w->job->model.formula, &on, effects, NULL, w->relative) &&
           maps_close(scratch, out);
}

/* Predicts the records in batches of a bounded size. */
static bool put_records(fm_scope *scope, const function_writer *w, const fm_effects *typical,
                        record_writer *put)
{
    const fm_query query = {.level = w->job->level, .seed = w->line->seed};
    const size_t outputs = typical->outputs;
    const size_t most = BATCH_VALUES / (typical->item->count * outputs + 1) + 1;
    note_missing(scope, &w->job->data.records, w->x);
    for (size_t first = 0; first < w->x.cols; first += most) {
        FM_SCRATCH(scratch, scope);
        const fm_matrix x = fm_cols(w->x, first, fm_min(most, w->x.cols - first));
        fm_effects batch;
        if (!fm_function_combine(scratch, &w->job->model, x, &query, &batch))
            return false;
        for (size_t i = 0; i < x.cols; i++) {
            const fm_effects own = {
                .item = batch.item + i * outputs, .count = outputs, .outputs = outputs};
            fm_add_offset(&w->job->data.records, first + i, 1, &own);
            fm_add_offset(&w->job->reference.records, 0, -1, &own);
            if (!put(scope, w, &own, first + i))
                return false;
        }
        fm_progress(scope, "rows", first + x.cols, w->x.cols);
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
    for (size_t i = 0; i < w->x.cols; i++)
        if (isnan(fm_offset_of(&job->data.records, i)))
            fm_fill(fm_cols(w->x, i, 1), NAN);
    return fm_function_combine(scope, &job->model, base, &(fm_query){0}, typical) &&
           (!(w->relative || wants_mesh(w->line)) ||
            set_stage(scope, &job->model, job->mesh, typical,
                      wants_maps(w->line) && !wants_mesh(w->line), &w->on));
}

bool predict_functions(fm_scope *scope, const command *line, prediction *job)
{
    function_writer w = {.line = line, .job = job, .relative = job->reference.records.count > 0};
    const bool array = format_is(line, "npy");
    fm_effects typical;
    if (array && job->level > 0)
        return fm_misuse(scope, "-f npy holds no intervals");
    if (!prepare(scope, &w, &typical) ||
        (wants_maps(line) && !fm_records_key(scope, &job->data.records, &w.ids)))
        return false;
    if (wants_mesh(line))
        return name_meshes(scope, &w) && put_records(scope, &w, &typical, put_mesh_file);
    if (wants_maps(line))
        return (w.maps = maps_open(scope, line, job->model.formula)) &&
               put_records(scope, &w, &typical, put_frames) && maps_close(scope, w.maps);
    return (w.out = output_open(scope, line->output, array)) &&
           (array ? begin_array(scope, w.out, w.x.cols, &typical)
                  : put_wide(scope, &w, &typical, FM_NONE)) &&
           put_records(scope, &w, &typical, array ? put_slice : put_wide) &&
           output_close(scope, w.out);
}
