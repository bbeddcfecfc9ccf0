/* fmtr-reduce: boil a shard of a study down to a summary. */
#include <string.h>

#include "common/fitting.h"
#include "model/summary.h"

enum { MOST_PARTS = 1000000 };

static bool option(fm_scope *scope, void *settings, int letter, const char *argument)
{
    fm_inputs *inputs = &((fitting *)settings)->inputs;
    if (letter == 'S')
        return ((fitting *)settings)->request.scores_only = true;
    if (letter != 'N')
        return fitting_option(scope, settings, letter, argument);
    char *parts = fm_format(scope, "%s", argument);
    const char *part = strsep(&parts, "/");
    if (part && !parts)
        return fm_misuse(scope, "-N takes PART/COUNT, such as 3/8, not \"%s\"", argument);
    return part && option_count(scope, letter, parts, 1, MOST_PARTS, &inputs->parts) &&
           option_count(scope, letter, part, 1, inputs->parts, &inputs->part);
}

static bool run(fm_scope *scope, void *settings, command *line)
{
    fitting *job = settings;
    fm_sink *out = output_open(scope, line->output, true);
    return out && fitting_read(scope, job, line) &&
           fm_summary_write(scope, &job->request, &job->inputs, &job->data, out) &&
           output_close(scope, out);
}

static const tool self = {
    .name = "fmtr-reduce",
    .synopsis = "[-S] -b basis [-N part/count] [options] formula [data ...]",
    .help = "Boils a shard of a study down to a summary, which fmtr-fit, fmtr-gcv and\n"
            "fmtr-test take as data.\n\n"
            "  -b BASIS       a basis file, or NAME=FILE; its functions must be fixed\n"
            "  -N PART/COUNT  take only that part of the rows, counting from 1\n"
            "  -S             keep only a response's scores: smaller, but without detail\n"
            "  -m NAME=FILE   a function's values; NAME=@COLUMN for a file on each row\n"
            "  -c cv:COLUMN   keep a column of folds\n"
            "  -i COLUMNS     the id columns (id)\n"
            "  -G COLUMN      groups of dependent rows\n"
            "  -l binomial    let a scalar response have two labels\n"
            "  -w COLUMN      weights\n\n"
            "  fmtr-reduce -b basis.npz -N 3/8 -m y=@file -o 3.npz 'y() ~ age' people.csv\n"
            "  fmtr-fit -b basis.npz -o model.npz 'y() ~ age' [1-8].npz\n",
    .letters = "b:c:G:i:l:m:N:Sw:",
    .formats = "npz",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .option = option,
    .run = run,
};

int main(int argc, char **argv)
{
    return tool_main(&self, &(fitting){.shard = true}, argc, argv);
}
