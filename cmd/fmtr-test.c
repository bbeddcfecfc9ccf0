/* fmtr-test: sign-flip tests of a model's terms, and maps of where they matter. */
#include <string.h>

#include "common/fitting.h"
#include "common/test_maps.h"
#include "io/number.h"

enum { USUAL_DRAWS = 999, MOST_DRAWS = 10000000 };

typedef struct {
    fitting job;
    fm_test_query query;
    size_t capacity; /* of its contrasts */
} settings;

static bool option_kind(fm_scope *scope, const char *argument, fm_test_query *query)
{
    const size_t length = strlen("cluster");
    query->kind = strcmp(argument, "tfce") == 0 ? FM_TFCE : FM_CLUSTERS;
    query->level = 0.05;
    if (query->kind == FM_TFCE || strcmp(argument, "cluster") == 0 ||
        (strncmp(argument, "cluster:", length + 1) == 0 &&
         fm_parse_number(argument + length + 1, &query->level) && query->level > 0 &&
         query->level < 0.5))
        return true;
    return fm_misuse(scope,
                     "-e takes tfce, cluster, or cluster:LEVEL with a level below 0.5, not \"%s\"",
                     argument);
}

static bool option(fm_scope *scope, void *context, int letter, const char *argument)
{
    settings *self = context;
    switch (letter) {
    case 'C':
        return FM_GROW(scope, self->query.contrast, self->capacity, self->query.contrasts + 1) &&
               (self->query.contrast[self->query.contrasts++] = argument);
    case 'e':
        return option_kind(scope, argument, &self->query);
    case 'n':
        return option_count(scope, letter, argument, 1, MOST_DRAWS, &self->query.draws);
    case 'T':
        return (self->query.term = argument);
    default:
        return fitting_option(scope, &self->job, letter, argument);
    }
}

static bool write_tests(fm_scope *scope, settings *self, const command *line)
{
    fitting *job = &self->job;
    fm_sink *out = output_open(scope, line->output, false);
    fm_test *tests;
    size_t count;
    if (!out || !fitting_read(scope, job, line) ||
        !(job->formula.responses.count ? fm_scalar_tests : fm_function_tests)(
            scope, &job->request, &job->data, &self->query, &tests, &count))
        return false;
    static const char *const header[] = {"term", "statistic", "p", "r2", "task"};
    const bool tasks = job->formula.responses.count > 1;
    for (size_t c = 0; c + !tasks < FM_COUNT(header); c++)
        fm_cell_label(out, header[c]);
    fm_end_row(out);
    for (const fm_test *test = tests; test < tests + count; test++) {
        fm_cell_label(out, test->name);
        fm_cell_number(out, test->statistic);
        fm_cell_number(out, test->p);
        fm_cell_number(out, test->r2);
        if (tasks)
            fm_cell_label(out, test->task);
        fm_end_row(out);
    }
    return output_close(scope, out);
}

static bool write_maps(fm_scope *scope, settings *self, const command *line)
{
    fitting *job = &self->job;
    fm_sink *table = NULL;
    map_writer *surfaces = NULL;
    fm_test_map *maps;
    size_t count;
    if (!fitting_read(scope, job, line) ||
        (wants_maps(line) ? !(surfaces = maps_open(scope, line, &job->formula))
                          : !(table = output_open(scope, line->output, false))) ||
        !fm_function_maps(scope, &job->request, &job->data, &self->query, &maps, &count))
        return false;
    for (size_t m = 0; wants_mesh(line) && m < count; m++)
        if (!maps[m].mesh)
            return fm_misuse(scope, "%s needs a mesh: give %s() a basis on one with -b",
                             line->format, maps[m].function);
    return surfaces ? add_test_maps(scope, surfaces, maps, count) && maps_close(scope, surfaces)
                    : put_test_maps(scope, table, maps, count) && output_close(scope, table);
}

static bool run(fm_scope *scope, void *context, command *line)
{
    settings *self = context;
    if (self->query.term)
        return write_maps(scope, self, line);
    if (self->query.kind != FM_POINTS || wants_maps(line))
        return fm_misuse(scope, "%s is for a map: name its term with -T",
                         wants_maps(line) ? line->format : "-e");
    return write_tests(scope, self, line);
}

static const tool self = {
    .name = "fmtr-test",
    .synopsis = "[-C contrast] [-e kind] [-n draws] [-T term] [options] formula [data ...]",
    .help = "Tests each term and curve, adjusted for the others.\n\n"
            "  -C CONTRAST    test 'gb - gc' too, or all pairs of a factor's levels\n"
            "  -n COUNT       the random sign flips (999)\n"
            "  -T TERM        map where the term matters, corrected family-wise\n"
            "  -e KIND        map by regions: tfce, cluster or cluster:LEVEL\n"
            "  -p lambda=X    smooth the map\n"
            "  -b BASIS       a basis file, or NAME=FILE\n"
            "  -k SIZE        the size of the default basis\n" DATA_HELP
            "  -l LOSSES      of scalar responses, as in fmtr-fit\n\n"
            "  fmtr-test -T case 'tract() ~ case + sex' scans.csv | fmtr-plot -o case.svg\n",
    .letters = "C:e:n:T:" FITTING_LETTERS,
    .formats = "csv " MAP_FORMATS,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .option = option,
    .run = run,
};

int main(int argc, char **argv)
{
    return tool_main(&self, &(settings){.query.draws = USUAL_DRAWS}, argc, argv);
}
