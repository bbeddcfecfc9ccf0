#include "predictions.h"

#include <math.h>
#include <string.h>

#include "effects.h"
#include "fitting.h"
#include "io/number.h"
#include "model/shape.h"

enum { BATCH_VALUES = 1 << 21, EFFECT_VALUES = sizeof(fm_effect) / sizeof(double) };

static const char *const bound_suffix[] = {"", "_lower", "_upper"};

typedef struct {
    const command *line;
    const prediction *job;
    fm_combinations rows; /* for each record; of a function response, less the reference's */
    fm_effects typical;   /* the reference's prediction, or else a typical record's */
    bool relative;
    geometry on;
    fm_sink *out;      /* for a table or an array */
    map_writer *maps;  /* for MGH and GIFTI */
    fm_column ids;     /* for those, and meshes */
    const char **path; /* for meshes: each record's */
} writer;

/* Writes one record's outputs. */
typedef bool record_writer(fm_scope *scope, const writer *w, const fm_effects *effects,
                           size_t record);

static bool put_slice(fm_scope *scope, const writer *w, const fm_effects *effects, size_t record)
{
    (void)record;
    return put_array(scope, w->out, effects);
}

static void put_key(fm_sink *out, const fm_column *column, size_t record)
{
    if (record == FM_NONE)
        fm_cell_label(out, column->name);
    else
        put_label(out, column, record);
}

/* The id and task cells. */
static void put_keys(fm_sink *out, const fm_records *records, size_t record)
{
    bool task_wanted = records->task.name != NULL;
    for (const fm_column *id = records->id; id < records->id + records->ids; id++) {
        put_key(out, id, record);
        task_wanted = task_wanted && strcmp(id->name, records->task.name) != 0;
    }
    if (task_wanted)
        put_key(out, &records->task, record);
}

/* NAME, NAME_lower or NAME_upper, followed by _POSITION if there is one. */
static bool put_heading(fm_scope *scope, fm_sink *out, const fm_effect *e, size_t bound, size_t j)
{
    FM_SCRATCH(scratch, scope);
    char number[1 + FM_NUMBER_SIZE] = "";
    if (e->position) {
        number[0] = '_';
        fm_print_number(number + 1, e->position[j]);
    }
    const char *heading = fm_format(scratch, "%s%s%s", e->task, bound_suffix[bound], number);
    if (heading)
        fm_cell_label(out, heading);
    return heading != NULL;
}

/* After the predictions come the level of a band or of a new observation's interval and, for
 * functions whose rows have no ids, the covariates, which are then all that names them. */
static void put_labels(fm_sink *out, const prediction *job, size_t record)
{
    const fm_records *records = &job->data.records;
    const bool level = job->query.observation || (job->query.level > 0 && !job->model.loss);
    if (level && record == FM_NONE)
        fm_cell_label(out, job->query.observation ? "prediction_level" : "confidence_level");
    else if (level)
        fm_cell_number(out, job->query.level);
    for (size_t c = 0; !job->model.loss && !records->ids && c < records->covariates; c++) {
        const fm_column *column = &records->covariate[c];
        if (column->number && record != FM_NONE)
            fm_cell_number(out, column->number[record]);
        else if (column->name)
            put_key(out, column, record);
    }
}

/* A record's row, or with FM_NONE the header. */
static bool put_wide(fm_scope *scope, const writer *w, const fm_effects *effects, size_t record)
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
        for (size_t b = 0; b < (e != &outward && w->job->query.level > 0 ? FM_COUNT(values) : 1);
             b++)
            for (size_t j = 0; j < e->count; j++)
                if (record != FM_NONE)
                    fm_cell_number(w->out, values[b][j]);
                else if (!put_heading(scope, w->out, e, b, j))
                    return false;
    }
    put_labels(w->out, w->job, record);
    fm_end_row(w->out);
    return true;
}

/* A record's id, or else its number from 1. */
static const char *name_record(fm_scope *scope, const writer *w, size_t record)
{
    const char *id = fm_label_of(&w->ids, record);
    return id ? id : fm_format(scope, "%zu", record + 1);
}

static bool put_frames(fm_scope *scope, const writer *w, const fm_effects *effects, size_t record)
{
    FM_SCRATCH(scratch, scope);
    const char *name = name_record(scratch, w, record);
    return name && add_effects(scratch, w->maps, &w->on, effects, name, w->relative) &&
           maps_flush(scratch, w->maps, w->rows.x.cols);
}

/* -o's name for each record, with its own in place of %s. */
static bool name_meshes(fm_scope *scope, writer *w)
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
        if (!fm_finite(fm_cols(w->rows.x, i, 1)))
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

/* A predicted shape is its own mesh; anything else lies on the geometry. */
static bool put_mesh_file(fm_scope *scope, const writer *w, const fm_effects *effects,
                          size_t record)
{
    FM_SCRATCH(scratch, scope);
    geometry on = w->on;
    const command own = {.output = w->path[record], .format = w->line->format};
    map_writer *out = maps_open(scratch, &own, NULL);
    return out &&
           (w->relative || !on.is_shape ||
            fm_shape_mesh(scratch, &w->on.mesh, effects->item, &on.mesh)) &&
           add_effects(scratch, out, &on, effects, NULL, w->relative) && maps_close(scratch, out);
}

static bool is_unknown(const fm_effects *effects)
{
    for (const fm_effect *e = effects->item; e < effects->item + effects->count; e++) {
        size_t j = 0;
        while (j < e->count && isnan(e->estimate[j]))
            j++;
        if (j == e->count)
            return true;
    }
    return false;
}

/* Predicts the records in batches of a bounded size. */
static bool put_records(fm_scope *scope, const writer *w, record_writer *put)
{
    const prediction *job = w->job;
    const fm_records *records = &job->data.records;
    const size_t outputs = w->typical.outputs;
    const size_t most = BATCH_VALUES / ((w->typical.item->count + EFFECT_VALUES) * outputs) + 1;
    const fm_origin *unknown = NULL;
    size_t unknowns = 0;
    for (size_t first = 0; first < records->count; first += most) {
        FM_SCRATCH(scratch, scope);
        const size_t count = fm_min(most, records->count - first);
        fm_effects batch;
        if (!fm_model_predict(scratch, &job->model, &w->rows, first, count, &job->query, &batch))
            return false;
        for (size_t i = 0; i < count; i++) {
            const fm_effects own = {batch.item + i * outputs, outputs, .outputs = outputs};
            for (size_t r = 0; w->relative && w->rows.task && r < outputs; r++)
                *own.item[r].estimate -= *w->typical.item[r].estimate;
            if (is_unknown(&own) && !unknowns++)
                unknown = &records->origin[first + i];
            if (!put(scope, w, &own, first + i))
                return false;
        }
        fm_progress(scope, "rows", first + count, records->count);
    }
    if (unknown)
        fm_note(scope, "%zu of %zu rows lack what the model needs, and are NA; the first is %s:%zu",
                unknowns, records->count, unknown->file, unknown->line);
    return true;
}

/* The difference of two functions is a combination, so it has intervals.  Numbers may have links
 * and tasks of their own, and are subtracted once they are predicted. */
static bool prepare(fm_scope *scope, writer *w)
{
    const prediction *job = w->job;
    const fm_model *model = &job->model;
    const fm_query plain = {job->query.positions, .linear = job->query.linear};
    if (!fm_model_rows(scope, model, &job->data, false, &w->rows))
        return false;
    fm_combinations base = w->rows.task ? w->rows : (fm_combinations){.x = model->design.mean};
    if ((w->relative && !fm_model_rows(scope, model, &job->reference, false, &base)) ||
        !fm_model_predict(scope, model, &base, 0, 1, &plain, &w->typical))
        return false;
    if (w->rows.task)
        return true;
    double *offset = FM_NEW(scope, double, w->rows.x.cols);
    if (!offset)
        return false;
    for (size_t i = 0; i < w->rows.x.cols; i++) {
        offset[i] = (w->rows.offset ? w->rows.offset[i] : 0) - (base.offset ? *base.offset : 0);
        if (w->relative)
            fm_add(fm_cols(w->rows.x, i, 1), -1, base.x);
        if (isnan(offset[i]))
            fm_fill(fm_cols(w->rows.x, i, 1), NAN);
    }
    w->rows.offset = w->rows.offset ? offset : NULL;
    return !(w->relative || wants_mesh(w->line)) || plain.positions.cols ||
           find_geometry(scope, model, job->mesh, &w->typical,
                         wants_maps(w->line) && !wants_mesh(w->line), &w->on);
}

bool write_predictions(fm_scope *scope, const command *line, const prediction *job)
{
    writer w = {.line = line, .job = job, .relative = job->reference.records.count > 0};
    const bool array = format_is(line, "npy"), intervals = job->query.level > 0;
    if (job->model.formula->responses.count) {
        if (!format_is(line, "csv"))
            return fm_misuse(scope, "-f %s is for function responses", line->format);
        if (job->mesh || job->query.positions.cols || (w.relative && intervals))
            return fm_misuse(scope, "%s is for function responses",
                             job->mesh                   ? "-d"
                             : job->query.positions.cols ? "-a"
                                                         : "-I with -R");
    }
    if (array && intervals)
        return fm_misuse(scope, "-f npy holds no intervals");
    if (job->query.positions.cols && wants_mesh(line))
        return fm_misuse(scope, "-f %s puts values at the mesh's vertices, not at -a's positions",
                         line->format);
    if (!prepare(scope, &w) ||
        (wants_maps(line) && !fm_records_key(scope, &job->data.records, &w.ids)))
        return false;
    if (wants_mesh(line))
        return name_meshes(scope, &w) && put_records(scope, &w, put_mesh_file);
    if (wants_maps(line))
        return (w.maps = maps_open(scope, line, job->model.formula)) &&
               put_records(scope, &w, put_frames) && maps_close(scope, w.maps);
    return (w.out = output_open(scope, line->output, array)) &&
           (array ? begin_array(scope, w.out, w.rows.x.cols, &w.typical)
                  : put_wide(scope, &w, &w.typical, FM_NONE)) &&
           put_records(scope, &w, array ? put_slice : put_wide) && output_close(scope, w.out);
}
