/* fmtr-predict: a model's predictions for new rows. */
#include "common/fitting.h"
#include "common/maps.h"
#include "common/predictions.h"
#include "data/positions.h"
#include "model/scatter.h"

typedef struct {
    prediction job;
    fm_inputs inputs;
    const char *at, *reference;
} options;

static bool option(fm_scope *scope, void *settings, int letter, const char *argument)
{
    options *given = settings;
    switch (letter) {
    case 'a':
        return (given->at = argument);
    case 'd':
        return (given->job.mesh = argument);
    case 'I':
        return option_level(scope, argument, &given->job.query.level);
    case 'L':
        return given->job.query.linear = true;
    case 'm':
        return option_matrix(scope, argument, &given->inputs);
    case 'n':
        return given->job.query.observation = true;
    default:
        return (given->reference = argument);
    }
}

static bool read_reference(fm_scope *scope, const char *path, prediction *job)
{
    fm_source *source = open_input(scope, path);
    fm_inputs inputs = {.table = &source, .tables = 1};
    if (!source || !fm_model_read_data(scope, &job->model, &inputs, &job->reference))
        return false;
    const fm_records *records = &job->reference.records;
    if (records->count != 1)
        return fm_fail(scope, "%s has %zu rows, and a reference is one", records->origin->file,
                       records->count);
    return fm_record_complete(records, 0) ||
           fm_fail(scope, "%s:%zu: the reference lacks a covariate", records->origin->file,
                   records->origin->line);
}

static bool run(fm_scope *scope, void *settings, command *line)
{
    options *given = settings;
    prediction *job = &given->job;
    if (job->query.observation && (job->query.level == 0 || job->query.linear || given->reference))
        return fm_misuse(scope, "-n needs -I, and goes with neither -L nor -R");
    fm_source *source = open_operand(scope, line, 0);
    if (!source || !fm_model_read(scope, source, &job->model))
        return false;
    job->query.seed = line->seed;
    return (!given->at ||
            (claim_input(scope, given->at) &&
             fm_new_positions_read(scope, given->at, job->model.formula, &job->query.positions))) &&
           open_tables(scope, line, &given->inputs) &&
           (!job->query.observation || fm_want_weights(scope, &job->model, &given->inputs)) &&
           fm_model_read_data(scope, &job->model, &given->inputs, &job->data) &&
           (!given->reference || read_reference(scope, given->reference, job)) &&
           write_predictions(scope, line, job);
}

static const tool self = {
    .name = "fmtr-predict",
    .synopsis = "[-Ln] [-a positions] [-d mesh] [-f format] [-I level] [-m name=file] "
                "[-R reference] model [data ...]",
    .help = "Writes a prediction for each row of the data.\n\n"
            "  -a POSITIONS  where to predict a function: a file, a list or FROM:TO:COUNT\n"
            "  -I LEVEL      add intervals for the mean\n"
            "  -n            make them intervals for a new observation\n"
            "  -L            the linear predictor, not the response's scale\n"
            "  -R REFERENCE  subtract the prediction for this one-row table\n"
            "  -m NAME=FILE  a function's values; NAME=@COLUMN for a file on each row\n"
            "  -f FORMAT     csv, or for a function response npy, mgh, mgz, gii, ply or vtk\n"
            "  -d MESH       the geometry, if the basis has none\n\n"
            "  fmtr-predict -I 0.95 model.npz new.csv\n"
            "  fmtr-predict -R young.csv -o 'aged-%s.vtk' faces.npz old.csv\n",
    .letters = "a:d:I:Lm:nR:",
    .formats = "csv npy " MAP_FORMATS,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .option = option,
    .run = run,
};

int main(int argc, char **argv)
{
    return tool_main(&self, &(options){0}, argc, argv);
}
