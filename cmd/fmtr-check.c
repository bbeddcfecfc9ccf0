/* fmtr-check: residuals, novel curves and totals, for rows whose response may be known. */
#include <math.h>

#include "common/effects.h"
#include "common/fitting.h"
#include "model/check.h"
#include "model/scatter.h"

typedef struct {
    fm_inputs inputs;
    bool totals;

    const command *line;
    fm_scope *scope;
    fm_checker checker;
    fm_sink *out;     /* for a table or an array */
    map_writer *maps; /* or else */
    fm_column ids;
} job;

static bool option(fm_scope *scope, void *settings, int letter, const char *argument)
{
    job *self = settings;
    return letter == 't' ? (self->totals = true) : option_matrix(scope, argument, &self->inputs);
}

static void put_lines(fm_sink *out, const fm_checker *checker, const fm_checked *lines)
{
    static const char *const flag[] = {"", "residual", "novelty", "both"};
    const fm_records *records = &checker->data.records;
    const bool functions = !checker->model->loss;
    put_id(out, records, FM_NONE);
    fm_put_text(out, ",task,observed,predicted,z,novelty,flag");
    fm_put_text(out, functions ? ",position" : "");
    fm_end_row(out);
    for (const fm_checked *l = lines; l < lines + records->count * checker->width; l++) {
        put_id(out, records, l->record);
        fm_cell_label(out, l->task);
        fm_cell_number(out, l->observed);
        fm_cell_number(out, l->predicted);
        fm_cell_number(out, l->z);
        fm_cell_number(out, l->novelty);
        fm_put_format(out, ",%s", flag[l->extreme + 2 * (l->novelty > 1)]);
        if (functions)
            fm_cell_number(out, l->position);
        fm_end_row(out);
    }
}

static bool put_totals(fm_scope *scope, fm_sink *out, const fm_checker *checker,
                       const fm_checked *lines)
{
    fm_total *totals;
    size_t count;
    bool binomial = false;
    if (!fm_check_totals(scope, checker, lines, &totals, &count))
        return false;
    for (size_t r = 0; checker->model->loss && r < checker->width; r++)
        binomial |= checker->model->loss[r].type == &fm_binomial;
    fm_put_format(out, "task,rows,rmse,bias,r2%s\n", binomial ? ",auc,log_loss" : "");
    for (const fm_total *t = totals; t < totals + count; t++) {
        const double value[] = {t->rmse, t->bias, t->r2, t->auc, t->log_loss};
        fm_cell_label(out, t->task);
        fm_cell_count(out, t->rows);
        for (size_t k = 0; k < (binomial ? 5U : 3U); k++)
            fm_cell_number(out, value[k]);
        fm_end_row(out);
    }
    return true;
}

/* A file that holds the mesh is written whole, so its maps must last until then. */
static bool put_maps(fm_scope *scope, void *context, size_t record, const fm_effects *z)
{
    const job *self = context;
    const size_t records = self->checker.rows.x.cols;
    if (self->out)
        return (record || begin_array(scope, self->out, records, z)) &&
               put_array(scope, self->out, z);
    fm_scope *home = wants_mesh(self->line) ? self->scope : scope;
    const char *id = fm_label_of(&self->ids, record);
    for (const fm_effect *e = z->item; e < z->item + z->count; e++) {
        const char *name = id ? fm_format(home, "%s_%s", id, e->task)
                              : fm_format(home, "%zu_%s", record + 1, e->task);
        fm_matrix values;
        if (!name || !fm_clone(home, fm_view(e->estimate, 1, e->count), &values) ||
            !maps_add(home, self->maps, e->function,
                      e->basis && e->basis->mesh.vertices.cols ? &e->basis->mesh : NULL, name,
                      values))
            return false;
    }
    return wants_mesh(self->line) || maps_flush(scope, self->maps, records);
}

static bool run(fm_scope *scope, void *settings, command *line)
{
    job *self = settings;
    const bool table = format_is(line, "csv");
    fm_source *source = open_operand(scope, line, 0);
    fm_model model;
    if (!source || !fm_model_read(scope, source, &model))
        return false;
    if (!table && (self->totals || model.loss))
        return fm_misuse(scope, "-f %s is for the z maps of function responses", line->format);
    const bool standardised = !self->totals && fm_model_has_scatter(&model);
    if (!standardised && !self->totals && !model.loss)
        return fm_fail(scope, "%s: " FM_NO_SCATTER, fm_source_name(source));
    if (!standardised && !self->totals)
        fm_note(scope, "z and novelty are NA: " FM_NO_SCATTER);

    self->line = line;
    self->scope = scope;
    if (!open_tables(scope, line, &self->inputs) ||
        !fm_checker_open(scope, &model, &self->inputs, &self->checker) ||
        !fm_records_key(scope, &self->checker.data.records, &self->ids) ||
        (wants_maps(line) ? !(self->maps = maps_open(scope, line, model.formula))
                          : !(self->out = output_open(scope, line->output, !table))))
        return false;
    const fm_checked *lines =
        fm_check(scope, &self->checker, standardised, table ? NULL : put_maps, self);
    if (!lines || (self->totals && !put_totals(scope, self->out, &self->checker, lines)))
        return false;
    if (table && !self->totals)
        put_lines(self->out, &self->checker, lines);
    return self->maps ? maps_close(scope, self->maps) : output_close(scope, self->out);
}

static const tool self = {
    .name = "fmtr-check",
    .synopsis = "[-t] [-f format] [-m name=file] model [data ...]",
    .help = "Holds a model against rows, and flags odd responses and novel curves.\n\n"
            "  -t            totals for each task: RMSE, bias, r2, AUC and log loss\n"
            "  -m NAME=FILE  a function's values; NAME=@COLUMN for a file on each row\n"
            "  -f FORMAT     csv, or the subjects' z maps as npy, mgh, mgz, gii, ply or vtk\n\n"
            "  fmtr-check -t model.npz test.csv\n"
            "  fmtr-check model.npz test.csv | fmtr-plot -o outliers.svg\n",
    .letters = "m:t",
    .formats = "csv npy " MAP_FORMATS,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .option = option,
    .run = run,
};

int main(int argc, char **argv)
{
    return tool_main(&self, &(job){0}, argc, argv);
}
