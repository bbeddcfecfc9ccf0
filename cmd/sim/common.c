#include "sim/common.h"

#include <math.h>
#include <string.h>

const fm_sim_design *fm_sim_find(fm_scope *scope, const char *name)
{
    static const fm_sim_design *const designs[] = {&fm_sim_rank, &fm_sim_graph, &fm_sim_matern,
                                                   &fm_sim_shapes};
    for (size_t i = 0; i < FM_COUNT(designs); i++)
        if (strcmp(designs[i]->name, name) == 0)
            return designs[i];
    fm_report(scope, FMTR_BAD_USAGE, "no design \"%s\"; there are: rank, graph, matern, shapes",
              name);
    return NULL;
}

fm_random fm_sim_random(uint64_t seed, fm_sim_stream stream, size_t number)
{
    return fm_random_start(seed, (uint64_t)stream << 56 | number);
}

void fm_sim_direction(fm_random *random, size_t coordinates, double *out)
{
    fm_normals(random, coordinates, out);
    fm_scale(fm_view(out, coordinates, 1), 1 / sqrt(fm_dot(coordinates, out, out)));
}

double fm_sim_round(double value)
{
    return rint(value * 1e5) / 1e5 + 0.0; /* never -0 */
}

void fm_sim_truth_header(fm_sink *sink)
{
    fm_put_text(sink, "term,task,position,estimate\n");
}

void fm_sim_truth_row(fm_sink *sink, const char *term, const char *task, double position,
                      double value)
{
    fm_cell_label(sink, term);
    fm_cell_label(sink, task);
    if (isnan(position))
        fm_cell_label(sink, "");
    else
        fm_cell_number(sink, position);
    fm_cell_number(sink, value);
    fm_end_row(sink);
}

bool fm_sim_cohort_read(fm_scope *scope, const fm_sim_request *request, fm_sim_cohort *cohort)
{
    const fm_params *params = request->params;
    cohort->seed = request->seed;
    return fm_params_count(scope, params, "subjects", 1, FM_SIM_MOST, &cohort->subjects) &&
           fm_params_count(scope, params, "scans", 1, 1000, &cohort->scans) &&
           fm_params_within(scope, params, "noise", 0, 1e6, "", &cohort->noise) &&
           fm_params_within(scope, params, "deviation", 0, 1e6, "", &cohort->deviation) &&
           fm_params_within(scope, params, "unequal", 0, 5, "", &cohort->unequal);
}

void fm_sim_cohort_cells(fm_sink *sink, const fm_sim_cohort *cohort, size_t scan)
{
    fm_cell_count(sink, scan + 1);
    fm_cell_count(sink, scan / cohort->scans + 1);
}

double fm_sim_cohort_score(fm_random *subject, fm_random *scan)
{
    return sqrt(0.8) * fm_normal(subject) + sqrt(0.2) * fm_normal(scan);
}
