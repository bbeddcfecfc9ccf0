/* Summaries of both models, like those among the seeds, and the fit to them. */
#include "harness.h"

#include "basis/bspline.h"
#include "model/summary.h"

enum { LARGEST = 64 }; /* more would only be slow */

static bool fit(fm_scope *scope, const char *text, const char *weight, fm_source *source)
{
    fm_param fixed = {.name = weight, .value = 0.01};
    fm_basis_spec spec = {.source = "basis"};
    const fm_request request = {.basis = &spec, .bases = 1, .params = {&fixed, 1, 1}};
    fm_formula formula;
    fm_data data;
    fm_model model;
    fm_search_trace trace;
    return source && fm_formula_parse(scope, text, &formula) &&
           fm_bspline(scope, 0, 5, 5, 4, 2, &spec.basis) &&
           fm_summaries_read(scope, &formula, &(fm_inputs){.table = &source, .tables = 1}, &request,
                             &data) &&
           (data.records.count > LARGEST || fm_model_fit(scope, &request, &data, &model, &trace));
}

bool fuzz(fm_scope *scope, fm_source *source)
{
    const size_t most = fm_source_left(source);
    char *bytes = FM_NEW(scope, char, most);
    size_t size;
    return bytes && fm_source_read(scope, source, bytes, most, &size) &&
           (fit(scope, "x() ~ g * a", "lambda", fm_source_memory(scope, "input", bytes, size)) ||
            fit(scope, "y ~ x() + a | task", "eta1",
                fm_source_memory(scope, "input", bytes, size)) ||
            fit(scope, "y ~ x(t)", "eta1", fm_source_memory(scope, "input", bytes, size)));
}
