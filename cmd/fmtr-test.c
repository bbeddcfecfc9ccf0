/* fmtr-test: permutation tests of the terms of a function response. */
#include "common/fitting.h"
#include "model/function/function.h"

enum { USUAL_DRAWS = 999, MOST_DRAWS = 10000000 };

typedef struct {
    fitting job;
    size_t draws;
    const char *term;
} settings;

static bool option(fm_scope *scope, void *context, int letter, const char *argument)
{
    settings *self = context;
    if (letter == 'n')
        return option_count(scope, letter, argument, 1, MOST_DRAWS, &self->draws);
    if (letter == 'T')
        return (self->term = argument);
    return fitting_option(scope, &self->job, letter, argument);
}

/* A map has a task column only if there are several functions to tell apart. */
static void put_findings(fm_sink *out, const fm_finding *findings, size_t count, bool map)
{
    const bool named = !map || count > 1;
    if (named)
        fm_cell_label(out, map ? "task" : "term");
    if (map)
        fm_cell_label(out, "position");
    fm_cell_label(out, "statistic");
    fm_cell_label(out, "p");
    fm_end_row(out);
    for (const fm_finding *finding = findings; finding < findings + count; finding++)
        for (size_t j = 0; j < finding->count; j++) {
            if (named)
                fm_cell_label(out, finding->name);
            if (map)
                fm_cell_number(out, finding->position[j]);
            fm_cell_number(out, finding->statistic[j]);
            fm_cell_number(out, finding->p[j]);
            fm_end_row(out);
        }
}

static bool run(fm_scope *scope, void *context, command *line)
{
    settings *self = context;
    fitting *job = &self->job;
    fm_sink *out = output_open(scope, line->output, false);
    fm_finding *findings;
    size_t count;
    if (!out || !fitting_read(scope, job, line) ||
        !fm_function_test(scope, &job->request, &job->data, self->term, self->draws, &findings,
                          &count))
        return false;
    put_findings(out, findings, count, self->term != NULL);
    return output_close(scope, out);
}

static const tool self = {
    .name = "fmtr-test",
    .synopsis = "[-n permutations] [-T term] [options] formula [data ...]",
    .help = "Tests each term of a function response, adjusted for the others.\n\n"
            "  -n COUNT       the permutations or sign flips (999)\n"
            "  -T TERM        map where the term matters, corrected family-wise\n" FITTING_HELP "\n"
            "  fmtr-test -T case 'tract() ~ case + sex' scans.csv | fmtr-plot -o case.svg\n",
    .letters = "n:T:" FITTING_LETTERS,
    .formats = "csv",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .option = option,
    .run = run,
};

int main(int argc, char **argv)
{
    return tool_main(&self, &(settings){.draws = USUAL_DRAWS}, argc, argv);
}
