/* fmtr-gcv: the search that fmtr-fit runs, or out-of-fold predictions. */
#include <math.h>

#include "common/fitting.h"
#include "model/hold_out.h"

typedef struct {
    fitting job;
    bool out_of_fold;
} options;

static bool option(fm_scope *scope, void *settings, int letter, const char *argument)
{
    options *given = settings;
    given->out_of_fold |= letter == 'O';
    return letter == 'O' || fitting_option(scope, &given->job, letter, argument);
}

static bool put_search(fm_scope *scope, fm_sink *out, fitting *job)
{
    fm_model model;
    fm_search_trace trace;
    job->request.tabulated = true;
    if (!fm_model_fit(scope, &job->request, &job->data, &model, &trace))
        return false;
    for (size_t p = 0; p < trace.parameters; p++)
        fm_cell_label(out, trace.name[p]);
    fm_cell_label(out, "edf");
    fm_cell_label(out, "score");
    fm_cell_label(out, "scaled");
    fm_end_row(out);
    for (size_t t = 0; t < trace.count; t++) {
        const double *row = fm_trace_row(&trace, t);
        for (size_t p = 0; p < trace.parameters + 2; p++)
            fm_cell_number(out, isfinite(row[p]) ? row[p] : NAN);
        fm_cell_count(out, !job->request.as_written);
        fm_end_row(out);
    }
    return true;
}

static bool put_out_of_fold(fm_scope *scope, fm_sink *out, fitting *job)
{
    const fm_records *records = &job->data.records;
    const bool scalar = job->formula.responses.count > 0;
    fm_held_out *held;
    size_t count;
    if (!fm_hold_out(scope, &job->request, &job->data, &held, &count))
        return false;
    put_id(out, records, FM_NONE);
    fm_put_text(out, scalar ? ",task,fold,observed,predicted" : ",task,fold,mse");
    fm_end_row(out);
    for (const fm_held_out *h = held; h < held + count; h++) {
        put_id(out, records, h->record);
        fm_cell_label(out, h->task);
        if (records->fold.name)
            put_label(out, &records->fold, h->record);
        else
            fm_cell_count(out, h->fold + 1);
        if (scalar)
            fm_cell_number(out, h->observed);
        fm_cell_number(out, h->predicted);
        fm_end_row(out);
    }
    return true;
}

static bool run(fm_scope *scope, void *settings, command *line)
{
    options *given = settings;
    fm_sink *out = output_open(scope, line->output, false);
    return out && fitting_read(scope, &given->job, line) &&
           (given->out_of_fold ? put_out_of_fold : put_search)(scope, out, &given->job) &&
           output_close(scope, out);
}

static const tool self = {
    .name = "fmtr-gcv",
    .synopsis = "[-O] [options] formula [data ...]",
    .help = "Writes the search that fmtr-fit runs, best row first.\n\n"
            "  -O             write out-of-fold predictions instead\n" FITTING_HELP SCALAR_HELP "\n"
            "  fmtr-gcv -p eta1=1e-8:1:9 'fat ~ nir()' spectra.csv\n",
    .letters = "O" FITTING_LETTERS,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .option = option,
    .run = run,
};

int main(int argc, char **argv)
{
    return tool_main(&self, &(options){0}, argc, argv);
}
