/* fmtr-fit: tune, fit and write a model. */
#include "common/fitting.h"

static bool run(fm_scope *scope, void *settings, command *line)
{
    fitting *job = settings;
    fm_sink *out = output_open(scope, line->output, true);
    fm_model model;
    fm_search_trace trace;
    return out && fitting_read(scope, job, line) &&
           fm_model_fit(scope, &job->request, &job->data, &model, &trace) &&
           fm_model_write(scope, &model, out) && output_close(scope, out);
}

static const tool self = {
    .name = "fmtr-fit",
    .synopsis = "[options] formula [data ...]",
    .help = "Tunes what is not fixed, fits, and writes a model.\n\n" FITTING_HELP SCALAR_HELP "\n"
            "  fmtr-fit 'fat + water ~ nir()' spectra.csv | fmtr-predict - new.csv\n"
            "  fmtr-fit -o model.npz 'tract() ~ case * sex' scans.csv\n",
    .letters = FITTING_LETTERS,
    .formats = "npz",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .option = fitting_option,
    .run = run,
};

int main(int argc, char **argv)
{
    return tool_main(&self, &(fitting){0}, argc, argv);
}
