/* Tests of terms.  Nothing is tuned, so no choice can lean on the labels that are being permuted.
 *
 * A term's statistic sums the studentised scores of the frame's directions, the k-th with weight
 * 1 / sqrt(k), which gives each octave of roughness an equal say.  A map is of the studentised
 * scores at the points, under a fixed amount of smoothing. */
#include <math.h>

#include "base/blas.h"
#include "infer/oversmoothing.h"
#include "infer/resample.h"
#include "model/function/fitted.h"
#include "model/function/stage.h"

typedef struct {
    fm_cohort cohort;
    fm_stage **stage;
    fm_evidence *evidence;
    size_t draws;
} examiner;

/* Directions of one roughness can be rotated into each other, so they make one feature. */
static bool view_directions(fm_scope *scope, const fm_frame *frame, fm_evidence *out)
{
    const size_t size = frame->t.cols;
    size_t *start = FM_NEW(scope, size_t, size + 1), features = 0;
    double *weight = FM_NEW(scope, double, size), *statistic = FM_NEW(scope, double, size);
    if (!start || !weight || !statistic)
        return false;
    for (size_t k = 0; k < size; k++) {
        features += !k || frame->roughness[k] > frame->roughness[k - 1] * (1 + 1e-6);
        start[features] = k + 1;
        weight[features - 1] += 1 / sqrt((double)k + 1);
    }
    fm_scale(fm_view(weight, features, 1), 1 / fm_sum(features, weight));
    *out = (fm_evidence){.views = frame->t,
                         .features = features,
                         .start = start,
                         .weight = weight,
                         .statistic = statistic};
    return true;
}

/* By default the smoother halves the direction a third of the way through the frame. */
static bool view_points(fm_scope *scope, const fm_stage *stage, fm_evidence *out,
                        fm_finding *finding)
{
    FM_SCRATCH(scratch, scope);
    const fm_frame *frame = &stage->regression.frame;
    const fm_sample *sample = stage->response->sample;
    double lambda = 1 / fm_frame_roughness(frame, FM_DETAIL);
    fm_matrix half, smoother;
    size_t *site;
    if (!fm_params_number(scope, &stage->cohort->request->params, "lambda", &lambda) ||
        !fm_sample_place(scratch, sample, &stage->basis, &site) ||
        !fm_clone(scratch, frame->t, &half))
        return false;
    if (!(lambda >= 0))
        return fm_misuse(scope, "-p lambda takes a number from 0 up");
    for (size_t k = 0; k < half.cols; k++)
        fm_scale(fm_cols(half, k, 1), 1 / (1 + lambda * frame->roughness[k]));
    const fm_matrix values = site ? stage->basis.values : stage->curves->values;
    *finding = (fm_finding){.name = sample->name,
                            .count = values.cols,
                            .position = fm_report_positions(
                                scope, site ? (fm_matrix){0} : sample->positions, values.cols),
                            .statistic = FM_NEW(scope, double, values.cols),
                            .p = FM_NEW(scope, double, values.cols)};
    *out = (fm_evidence){.features = values.cols, .statistic = finding->statistic, .p = finding->p};
    return finding->position && out->statistic && out->p &&
           fm_product(scratch, "NT", half, frame->t, &smoother) &&
           fm_product(scope, "NN", smoother, values, &out->views);
}

static bool open_examiner(fm_scope *scope, const fm_request *request, fm_data *data, examiner *e)
{
    fm_cohort *cohort = &e->cohort;
    if (!fm_cohort_open(scope, request, data, NULL, false, cohort) ||
        !(e->stage = FM_NEW(scope, fm_stage *, cohort->responses)) ||
        !(e->evidence = FM_NEW(scope, fm_evidence, cohort->responses)))
        return false;
    fm_cohort_note_dropped(scope, cohort);
    if (cohort->units.count < 2 || cohort->count <= cohort->design.columns)
        return fm_fail(scope, "%s: too few subjects or groups for a test",
                       cohort->response->sample->source);
    for (size_t f = 0; f < cohort->responses; f++) {
        fm_response *response = &cohort->response[f];
        double unused;
        if (response->bases > 1)
            return fm_misuse(scope, "a test tunes nothing: give %s one basis",
                             response->sample->name);
        for (size_t s = 0; s < response->basis->shapes; s++)
            if (!fm_params_number(scope, &request->params, response->basis->shape[s].name, &unused))
                return false;
        if (!(e->stage[f] = fm_stage_open(scope, cohort, response, 0)) ||
            !fm_stage_shape(e->stage[f], NULL))
            return false;
    }
    return true;
}

static bool test_term(fm_scope *scope, const examiner *e, const fm_design_term *term,
                      double *statistic, double *p)
{
    FM_SCRATCH(scratch, scope);
    const fm_cohort *cohort = &e->cohort;
    const fm_matrix x = cohort->x;
    const size_t after = term->first + term->columns;
    fm_regression tested = e->stage[0]->regression;
    fm_matrix others;
    if (!fm_zeros(scratch, x.rows - term->columns, x.cols, &others) ||
        !fm_regression_on(scratch, &tested, fm_rows(x, term->first, term->columns)))
        return false;
    fm_assign(fm_rows(others, 0, term->first), fm_rows(x, 0, term->first));
    fm_assign(fm_rows(others, term->first, x.rows - after), fm_rows(x, after, x.rows - after));
    for (size_t f = 0; f < cohort->responses; f++) {
        if (!fm_stage_regress(e->stage[f], others, true))
            return false;
        e->evidence[f].residuals = e->stage[f]->filled.residuals;
    }
    const fm_hypothesis hypothesis = {
        &e->stage[0]->regression, tested.rooted, &cohort->units, term->name, e->draws,
        cohort->request->seed};
    return fm_resample(scope, &hypothesis, e->evidence, cohort->responses, statistic, p);
}

static bool map_term(fm_scope *scope, const examiner *e, const char *name, fm_finding **out,
                     size_t *count)
{
    const fm_cohort *cohort = &e->cohort;
    size_t term, column;
    double largest, p;
    *count = cohort->responses;
    if (!fm_find_term(scope, &cohort->design, name, &term, &column) ||
        !(*out = FM_NEW(scope, fm_finding, *count)))
        return false;
    const fm_design_term *own = &cohort->design.term[term];
    if (column != FM_NONE && own->columns > 1)
        return fm_misuse(scope, "%s is one column of %s, whose columns are tested together", name,
                         own->name);
    for (size_t f = 0; f < *count; f++)
        if (!view_points(scope, e->stage[f], &e->evidence[f], &(*out)[f]))
            return false;
    return fm_params_all_taken(scope, &cohort->request->params, "lambda, and the basis's own") &&
           test_term(scope, e, own, &largest, &p);
}

/* The intercept is tested only when it is alone, as for the differences of paired curves. */
static bool test_terms(fm_scope *scope, const examiner *e, fm_finding **out, size_t *count)
{
    const fm_design *design = &e->cohort.design;
    const size_t first = design->formula->intercept && design->terms > 1;
    *count = design->terms - first;
    double *numbers = FM_NEW2(scope, double, 2, *count);
    bool ok = numbers && (*out = FM_NEW(scope, fm_finding, *count)) &&
              fm_params_all_taken(scope, &e->cohort.request->params,
                                  "the basis's own; a test tunes nothing");
    for (size_t f = 0; ok && f < e->cohort.responses; f++)
        ok = view_directions(scope, &e->stage[f]->regression.frame, &e->evidence[f]);
    for (size_t t = 0; ok && t < *count; t++) {
        const fm_design_term *term = &design->term[first + t];
        fm_finding *finding = &(*out)[t];
        *finding = (fm_finding){
            .name = term->name, .count = 1, .statistic = numbers + 2 * t, .p = numbers + 2 * t + 1};
        ok = test_term(scope, e, term, finding->statistic, finding->p);
    }
    return ok;
}

bool fm_function_test(fm_scope *scope, const fm_request *request, fm_data *data, const char *term,
                      size_t draws, fm_finding **out, size_t *count)
{
    examiner e = {.draws = draws};
    return open_examiner(scope, request, data, &e) &&
           (term ? map_term(scope, &e, term, out, count) : test_terms(scope, &e, out, count));
}
