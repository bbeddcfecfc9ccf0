/* fmtr-sim: writes a simulated study into a folder. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/tool.h"
#include "sim/sim.h"

static bool option(fm_scope *scope, void *settings, int letter, const char *argument)
{
    fm_sim_request *request = settings;
    (void)scope, (void)letter;
    request->process = argument;
    return true;
}

static bool write_file(fm_scope *scope, const char *folder, const fm_sim_file *file,
                       const void *study)
{
    FM_SCRATCH(scratch, scope);
    const char *path = fm_format(scratch, "%s/%s", folder, file->name);
    fm_sink *sink = path ? output_open(scratch, path, false) : NULL;
    return sink && file->write(scratch, study, sink) && output_close(scratch, sink);
}

static bool run(fm_scope *scope, void *settings, command *line)
{
    fm_sim_request *request = settings;
    request->params = &line->params;
    request->seed = line->seed;

    const fm_sim_design *design = fm_sim_find(scope, line->operand[0]);
    if (!design)
        return false;
    if (!line->output || strcmp(line->output, "-") == 0)
        return fm_misuse(scope, "a study is several files: name their folder with -o");
    if (request->process && !design->takes_process)
        return fm_misuse(scope, "-t is for rank and graph, whose covariates are curves");

    const void *study = design->plan(scope, request);
    if (!study)
        return false;
    if (mkdir(line->output, 0777) != 0 && errno != EEXIST) {
        fm_report(scope, FMTR_SYSTEM, "%s: %s", line->output, strerror(errno));
        return false;
    }
    for (const fm_sim_file *file = design->files; file->name; file++)
        if (!write_file(scope, line->output, file, study))
            return false;
    return true;
}

int main(int argc, char **argv)
{
    static const tool self = {
        .name = "fmtr-sim",
        .synopsis = "[-p parameters] [-s seed] [-t process] -o folder design",
        .help =
            "Writes simulated data and their true coefficients into FOLDER.\n"
            "\n"
            "  rank    scalars on curves, with slopes of low rank\n"
            "          -p tasks, rows, test, points, q, nu, noise, unequal, rank\n"
            "  graph   the same, with slopes that are smooth over sites on a sphere\n"
            "          -p as for rank, with dim and smooth in place of rank\n"
            "  matern  a function on a scalar, over an interval or a square\n"
            "          -p setting, scatter, points, subjects, scans, noise, deviation, unequal\n"
            "  shapes  faces on sex, age, height, weight and ancestry\n"
            "          -p points, subjects, scans, noise, deviation, unequal\n"
            "\n"
            "  -t PROCESS  the covariate curves: sobolev, brownian, bridge, ou or slepian\n"
            "\n"
            "  fmtr-sim -p tasks=100,rank=3 -o study rank\n"
            "  fmtr-fit -r auto 'y ~ x() | task' study/data.csv | fmtr-info -\n",
        .letters = "p:t:",
        .least_operands = 1,
        .most_operands = 1,
        .option = option,
        .run = run};
    fm_sim_request request = {0};
    return tool_main(&self, &request, argc, argv);
}
