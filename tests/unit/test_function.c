/* The model of functions on scalars, from text to results, when memory runs out at any step. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "basis/bspline.h"
#include "countdown.h"
#include "files.h"
#include "model/effects.h"
#include "model/summary.h"
#include "model/test.h"
#include "support.h"

#define FORMULA "y() ~ x"

static const char GRID[] = "subject,x,1,2,3,4,5\n"
                           "a,1,1,4,2,6,3\na,2,2,5,NA,7,5\nb,3,2,7,4,9,6\n"
                           "c,5,4,8,6,9,9\nd,4,3,8,5,8,7\ne,0,1,3,1,5,1\n";
static const char SPARSE[] = "x,1,2,3,4,5\n"
                             "1,1,,2,,\n2,,5,,7,\n3,2,,,,6\n5,,8,,9,\n4,,,5,,7\n0,1,,,5,\n";

typedef struct {
    const char *table;
    fm_formula formula;
    fm_param lambda;
    fm_basis_spec spec;
    fm_request request;
    fm_model model;
    file summary;
    int nowhere;
} job;

static bool read_table(fm_scope *scope, const job *j, fm_data *out)
{
    fm_source *source = fm_source_memory(scope, "in", j->table, strlen(j->table));
    return source &&
           fm_data_read(scope, &j->formula, &(fm_inputs){.table = &source, .tables = 1}, out);
}

static job *make_job(fm_scope *scope, const char *table)
{
    job *j = FM_NEW(scope, job, 1);
    must(j);
    *j = (job){.table = table, .lambda = {.name = "lambda", .value = 0.01}, .spec.source = "basis"};
    j->request =
        (fm_request){.basis = &j->spec, .bases = 1, .params = {&j->lambda, 1, 1}, .folds = 2};
    must(fm_formula_parse(scope, FORMULA, &j->formula) &&
         fm_bspline(scope, 1, 5, 4, 4, 2, &j->spec.basis));
    return j;
}

static bool fit(fm_scope *scope, const void *context)
{
    const job *j = context;
    fm_data data;
    fm_model model;
    fm_search_trace trace;
    return read_table(scope, j, &data) && fm_model_fit(scope, &j->request, &data, &model, &trace);
}

TEST(a_fit_survives_want_of_memory)
{
    starve(scope, fit, make_job(scope, GRID));
    starve(scope, fit, make_job(scope, SPARSE));
}

static bool band(fm_scope *scope, const void *context)
{
    const job *j = context;
    const fm_query query = {
        .positions = fm_view((double[]){2.5}, 1, 1), .level = 0.9, .simultaneous = true};
    fm_effects effects;
    return fm_model_effects(scope, &j->model, &query, &effects);
}

TEST(bands_survive_want_of_memory)
{
    job *j = make_job(scope, GRID);
    fm_data data;
    fm_search_trace trace;
    must(read_table(scope, j, &data) && fm_model_fit(scope, &j->request, &data, &j->model, &trace));
    starve(scope, band, j);
}

static bool map(fm_scope *scope, const void *context)
{
    const job *j = context;
    fm_data data;
    const fm_test_query query = {.draws = 5, .term = "x", .kind = FM_TFCE};
    fm_test_map *maps;
    fm_test *tests;
    size_t count;
    return read_table(scope, j, &data) &&
           fm_function_maps(scope, &j->request, &data, &query, &maps, &count) &&
           fm_function_tests(scope, &j->request, &data, &query, &tests, &count);
}

TEST(a_test_survives_want_of_memory)
{
    starve(scope, map, make_job(scope, SPARSE));
}

static bool reduce(fm_scope *scope, const void *context)
{
    const job *j = context;
    fm_sink *sink = fm_sink_open(scope, j->nowhere, "out");
    fm_data data;
    return sink && read_table(scope, j, &data) &&
           fm_summary_write(scope, &j->request, &(fm_inputs){0}, &data, sink);
}

static bool join(fm_scope *scope, const void *context)
{
    const job *j = context;
    fm_source *source = fm_source_memory(scope, "in", j->summary.bytes, j->summary.size);
    fm_data data;
    return source &&
           fm_summaries_read(scope, &j->formula, &(fm_inputs){.table = &source, .tables = 1},
                             &j->request, &data);
}

TEST(summaries_survive_want_of_memory)
{
    job *j = make_job(scope, GRID);
    const capture output = start_capture(scope);
    fm_data data;
    must(read_table(scope, j, &data) &&
         fm_summary_write(scope, &j->request, &(fm_inputs){0}, &data, output.sink));
    j->summary = captured(scope, output);
    starve(scope, join, j);
    j->nowhere = open("/dev/null", O_WRONLY);
    starve(scope, reduce, j);
    close(j->nowhere);
}

RUN_TESTS(CASE(a_fit_survives_want_of_memory), CASE(bands_survive_want_of_memory),
          CASE(a_test_survives_want_of_memory), CASE(summaries_survive_want_of_memory))
