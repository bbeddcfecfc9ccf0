/* A fitted model of functions on scalars: one of these for each response function. */
#ifndef FM_MODEL_FUNCTION_FITTED_H
#define FM_MODEL_FUNCTION_FITTED_H

#include "infer/sandwich.h"
#include "model/function/cohort.h"
#include "model/function/function.h"
#include "solve/grid/template.h"

typedef struct {
    size_t outputs;
    fm_basis basis;
    fm_matrix positions; /* the data's; none if the data lay on the basis's own points */
    fm_matrix coefficients;
    fm_template template; /* at those positions, or at all the basis's points */
    fm_sandwich sandwich; /* without columns if the data left no residuals */
} fm_fitted_function;

/* Tunes and fits; `errors` asks for the sandwich. */
FM_MUST bool fm_fit_cohort(fm_scope *scope, const fm_cohort *cohort, bool errors, fm_model *model,
                           fm_search_trace *trace);

/* What results call each of `count` points: its position on a line, else its number. */
FM_MUST double *fm_report_positions(fm_scope *scope, fm_matrix positions, size_t count);

/* The members of fm_function_model. */
FM_MUST bool fm_function_hold_out(fm_scope *scope, const fm_request *request, fm_data *data,
                                  fm_held_out **out, size_t *count);
FM_MUST bool fm_function_effects(fm_scope *scope, const fm_model *model, const fm_query *query,
                                 fm_effects *out);
void fm_function_store(fm_archive archive, const fm_model *model);
FM_MUST bool fm_function_fetch(fm_scope *scope, fm_archive archive, fm_model *model);

#endif
