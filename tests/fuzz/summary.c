/* Summaries like the saved fixture, and the fit to them. */
#include "harness.h"

#include "basis/bspline.h"
#include "model/function/function.h"

enum { LARGEST = 64 }; /* more would only be slow */

bool fuzz(fm_scope *scope, fm_source *source)
{
    fm_param lambda = {.name = "lambda", .value = 0.01};
    fm_basis_offer offer = {.source = "basis"};
    const fm_request request = {.basis = &offer, .bases = 1, .params = {&lambda, 1, 1}};
    fm_formula formula;
    fm_data data;
    fm_model model;
    fm_search_trace trace;
    return fm_formula_parse(scope, "x() ~ g * a", &formula) &&
           fm_bspline(scope, 0, 5, 5, 4, 2, &offer.basis) &&
           fm_summaries_read(scope, &formula, &(fm_inputs){.table = &source, .tables = 1}, &request,
                             &data) &&
           (data.records.count > LARGEST || fm_model_fit(scope, &request, &data, &model, &trace));
}
