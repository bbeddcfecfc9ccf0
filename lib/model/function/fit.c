/* The fit.  Response functions share only their rows and design, and are tuned one by one. */
#include <math.h>
#include <string.h>

#include "base/blas.h"
#include "model/function/fitted.h"
#include "model/function/tune.h"

/* Moves a field from the sample's points to the basis's, or copies it if `site` is NULL. */
static bool relocate(fm_scope *scope, const size_t *site, size_t points, fm_matrix *field)
{
    const fm_matrix from = *field;
    if (!fm_zeros(scope, from.rows, site ? points : from.cols, field))
        return false;
    for (size_t j = 0; j < from.cols; j++)
        fm_assign(fm_cols(*field, site ? site[j] : j, 1), fm_cols(from, j, 1));
    return true;
}

static bool find_objective(fm_scope *scope, const fm_tuned *tuned, fm_matrix coefficients,
                           double *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_stage *stage = tuned->stage;
    const fm_frame *frame = &stage->regression.frame;
    fm_matrix scores, c;
    if (!fm_regression_loss(scope, &stage->regression, coefficients, out) ||
        !fm_product(scratch, "NN", stage->regression.gram, fm_recut(coefficients, frame->t.rows),
                    &scores) ||
        !fm_frame_enter(scratch, frame, fm_recut(scores, coefficients.rows), &c))
        return false;
    for (size_t p = 0; p < c.cols; p++)
        for (size_t row = 0; row < c.rows; row++)
            *out += tuned->lambda[p] * frame->roughness[row % frame->t.cols] * FM_AT(c, row, p) *
                    FM_AT(c, row, p);
    *out /= stage->response->scale;
    return true;
}

static bool find_errors(fm_scope *scope, const fm_tuned *tuned, fm_fitted_function *fit)
{
    FM_SCRATCH(scratch, scope);
    const fm_stage *stage = tuned->stage;
    const fm_cohort *cohort = stage->cohort;
    fm_filled filled = stage->filled;
    if (cohort->units.count < 2 || cohort->count <= cohort->design.columns ||
        stage->curves->cells < fm_trace_best(&tuned->trace).edf + 1)
        return true;
    return (fm_curves_complete(stage->curves) ||
            fm_regression_fill(scratch, &stage->regression, fit->coefficients, &filled)) &&
           fm_template_localise(scope, &stage->regression, &filled, &fit->template) &&
           fm_sandwich_from(scope, &stage->regression, &filled, &cohort->units, tuned->term,
                            tuned->lambda, &fit->sandwich);
}

static bool finish(fm_scope *scope, const fm_tuned *tuned, bool errors, fm_fitted_function *fit,
                   double *objective)
{
    const fm_stage *stage = tuned->stage;
    const fm_sample *sample = stage->response->sample;
    size_t *site;
    *fit = (fm_fitted_function){
        .outputs = sample->outputs, .basis = stage->basis, .template = stage->template};
    if (!fm_regression_solve(scope, &stage->regression, tuned->lambda, &fit->coefficients) ||
        !find_objective(scope, tuned, fit->coefficients, objective) ||
        (errors && !find_errors(scope, tuned, fit)) ||
        !fm_sample_place(scope, sample, &fit->basis, &site) ||
        !relocate(scope, site, fit->basis.points, &fit->template.detail) ||
        !relocate(scope, site, fit->basis.points, &fit->template.variance) ||
        !(fit->template.carrier =
              FM_COPY(scope, double, stage->template.carrier, fit->coefficients.cols)) ||
        !(fit->template.level = FM_COPY(scope, double, stage->template.level, fit->outputs)) ||
        (!site && !fm_clone(scope, sample->positions, &fit->positions)))
        return false;
    fm_scope_release(&tuned->stage->fit_scope); /* the residuals make room for the model's file */
    return (fm_finite(fit->coefficients) && fm_finite(fit->template.detail)) ||
           fm_no_fit(scope, "%s: the fit of %s is not finite", sample->source, sample->name);
}

/* Adds another function's trace: each table's rows, beside the other's best. */
static bool join_trials(fm_scope *scope, fm_search_trace *all, const fm_search_trace *part)
{
    const size_t left = all->parameters, right = part->parameters;
    fm_search_trace both = {.parameters = left + right,
                            .name = FM_NEW(scope, const char *, left + right)};
    const size_t count = all->count + part->count - 1;
    if (!both.name || !FM_GROW(scope, both.row, both.capacity, count * (left + right + 2)))
        return false;
    memcpy(both.name, all->name, left * sizeof *both.name);
    memcpy(both.name + left, part->name, right * sizeof *both.name);
    for (; both.count < count; both.count++) {
        const bool own = both.count < all->count;
        const double *a = fm_trace_row(all, own ? both.count : 0);
        const double *b = fm_trace_row(part, own ? 0 : both.count - all->count + 1);
        double *row = fm_trace_row(&both, both.count);
        memcpy(row, a, left * sizeof *row);
        memcpy(row + left, b, (right + 2) * sizeof *row);
        fm_axpy(2, 1, a + left, row + left + right);
    }
    *all = (fm_search_trace){0};
    return fm_trace_merge(scope, all, &both, NULL, 0);
}

static bool add_facts(fm_scope *scope, const fm_cohort *cohort, const fm_search_trace *trace,
                      double objective, fm_model *model)
{
    const fm_records *records = &cohort->data->records;
    const fm_score best = fm_trace_best(trace);
    size_t tasks = 0;
    for (size_t f = 0; f < cohort->responses; f++)
        tasks += cohort->response[f].sample->outputs;
    bool ok =
        fm_model_add_fact(scope, model, "rows", (double)cohort->count) &&
        fm_model_add_fact(scope, model, "dropped", (double)(records->count - cohort->count)) &&
        (!records->group.name ||
         fm_model_add_fact(scope, model, "groups", (double)cohort->units.count)) &&
        fm_model_add_fact(scope, model, "tasks", (double)tasks);
    for (size_t j = 0; ok && j < trace->parameters; j++)
        ok = isnan(trace->row[j]) || fm_model_add_fact(scope, model, trace->name[j], trace->row[j]);
    return ok && fm_model_add_fact(scope, model, "edf", best.edf) &&
           fm_model_add_fact(scope, model, "score", best.score) &&
           fm_model_add_fact(scope, model, "objective", objective) &&
           fm_model_add_fact(scope, model, "converged", 1);
}

bool fm_fit_cohort(fm_scope *scope, const fm_cohort *cohort, bool errors, fm_model *model,
                   fm_search_trace *trace)
{
    fm_fitted_function *fit = model->fit = FM_NEW(scope, fm_fitted_function, cohort->responses);
    double total = 0, objective;
    model->design = cohort->design;
    if (!fit)
        return false;
    for (size_t f = 0; f < cohort->responses; f++) {
        fm_tuned tuned;
        if (!fm_tune_response(scope, cohort, &cohort->response[f], &tuned) ||
            !finish(scope, &tuned, errors, &fit[f], &objective) ||
            (f && !join_trials(scope, trace, &tuned.trace)))
            return false;
        if (!f)
            *trace = tuned.trace;
        total += objective;
    }
    return add_facts(scope, cohort, trace, total, model);
}

static bool fit_model(fm_scope *scope, const fm_request *request, fm_data *data, fm_model *model,
                      fm_search_trace *trace)
{
    fm_cohort cohort;
    if (!fm_cohort_open(scope, request, data, NULL, true, &cohort))
        return false;
    fm_cohort_note_dropped(scope, &cohort);
    return fm_fit_cohort(scope, &cohort, true, model, trace);
}

const fm_model_kind fm_function_model = {.name = "function",
                                         .fit = fit_model,
                                         .hold_out = fm_function_hold_out,
                                         .effects = fm_function_effects,
                                         .store = fm_function_store,
                                         .fetch = fm_function_fetch};
