#include "model/function/tested.h"

#include <math.h>

#include "base/blas.h"
#include "model/function/scatter.h"

enum { BLOCK_POINTS = 256, BLOCK_NUMBERS = 1 << 22, SMOOTHEST = 3 };

static bool read_values(fm_scope *scope, const fm_field *field, size_t first, fm_matrix to)
{
    const fm_tested *tested = field->source;
    return fm_values_read(scope, tested->response->curves.observed, first * field->outputs,
                          tested->cohort->rows, to);
}

/* Sparse curves show their groups' variances in their smoothest scores. */
static bool find_variances(fm_scope *scope, fm_tested *tested)
{
    FM_SCRATCH(scratch, scope);
    const fm_mixed *mixed = &tested->response->mixed;
    fm_matrix scores;
    double unused;
    return mixed->term->groups.count == mixed->x.cols ||
           (fm_tested_stage(scope, tested) &&
            fm_tested_scores(scratch, tested, mixed->x, &scores, &unused) &&
            fm_reml(scope, mixed, fm_rows(scores, 0, fm_min(scores.rows, SMOOTHEST)), &unused));
}

bool fm_tested_open(fm_scope *scope, const fm_request *request, fm_data *data, fm_tested **out)
{
    fm_cohort *cohort = FM_NEW(scope, fm_cohort, 1);
    if (!cohort || !fm_cohort_open(scope, request, data, false, cohort) ||
        !(*out = FM_NEW(scope, fm_tested, cohort->responses)))
        return false;
    fm_cohort_note_dropped(scope, cohort);
    if (cohort->units.count < 2 || cohort->count <= cohort->design.columns)
        return fm_fail(scope, "%s: too few subjects or groups for a test",
                       cohort->response->sample->source);
    if (!fm_screen_rows(scope, cohort))
        return false;
    for (size_t f = 0; f < cohort->responses; f++) {
        fm_response *response = &cohort->response[f];
        const fm_sample *sample = response->sample;
        double unused;
        if (response->bases > 1)
            return fm_misuse(scope, "a test tunes nothing: give %s one basis", sample->name);
        for (size_t s = 0; s < response->basis->shapes; s++)
            if (!fm_params_number(scope, &request->params, response->basis->shape[s].name, &unused))
                return false;
        (*out)[f] =
            (fm_tested){.cohort = cohort,
                        .response = response,
                        .values = {sample->points, sample->outputs, read_values, &(*out)[f]},
                        .centred = data->formula->intercept && cohort->design.terms > 1};
        if (response->sparse && response->mixed.terms && !find_variances(scope, &(*out)[f]))
            return false;
    }
    return true;
}

bool fm_tested_stage(fm_scope *scope, fm_tested *tested)
{
    return tested->stage ||
           ((tested->stage = fm_stage_open(scope, tested->cohort, tested->response, 0)) &&
            fm_stage_shape(tested->stage, NULL));
}

/* Adds the scores of the residuals at a block of points, each of which has its own least squares.
 */
static bool add_residuals(fm_scope *scope, const fm_tested *tested, fm_matrix x, size_t first,
                          size_t count, fm_matrix scores, double *rss)
{
    FM_SCRATCH(scratch, scope);
    const fm_mixed independent = {.x = x, .weight = tested->response->curves.weight};
    const fm_matrix basis = fm_cols(tested->stage->curves->values, first, count);
    const size_t outputs = tested->values.outputs;
    fm_matrix y, one;
    const size_t *end;
    if (!fm_zeros(scratch, count * outputs, x.cols, &y) ||
        !fm_zeros(scratch, count, x.cols, &one) ||
        !read_values(scratch, &tested->values, first, y) || !(end = fm_runs_of_gaps(scratch, y)))
        return false;
    for (size_t cell = 0; cell < y.rows; cell = end[cell]) {
        FM_SCRATCH(inner, scope);
        fm_gls fit;
        if (!fm_gls_fit(inner, &independent, fm_rows(y, cell, end[cell] - cell), &fit))
            return false;
        *rss += fm_sum(end[cell] - cell, fit.rss);
    }
    for (size_t l = 0; scores.v && l < outputs; l++) {
        for (size_t i = 0; i < y.cols; i++)
            for (size_t j = 0; j < count; j++)
                FM_AT(one, j, i) = FM_AT(y, j * outputs + l, i) / sqrt(independent.weight[i]);
        fm_gemm(scope, "NN", 1 / (double)tested->values.points, basis, one, 1,
                fm_rows(scores, l * basis.rows, basis.rows));
    }
    return true;
}

bool fm_tested_scores(fm_scope *scope, const fm_tested *tested, fm_matrix x, fm_matrix *scores,
                      double *rss)
{
    FM_SCRATCH(scratch, scope);
    fm_stage *stage = tested->stage;
    const size_t points = tested->values.points;
    const size_t block =
        fm_max(fm_min(BLOCK_POINTS, BLOCK_NUMBERS / (x.cols * tested->values.outputs)), 1);
    fm_matrix own = stage->curves->scores;
    *rss = 0;
    if (tested->response->sparse) {
        if (!fm_stage_regress(stage, x, true) || !fm_clone(scratch, stage->filled.residuals, &own))
            return false;
        for (size_t i = 0; i < own.cols; i++)
            fm_scale(fm_cols(own, i, 1), 1 / sqrt(stage->curves->weight[i]));
        *rss = stage->filled.loss;
    } else if (!fm_curves_complete(stage->curves)) {
        own.v = NULL;
        bool ok = !scores || fm_zeros(scratch, own.rows, own.cols, &own);
        for (size_t first = 0; ok && first < points; first += block)
            ok = add_residuals(scope, tested, x, first, fm_min(points - first, block), own, rss);
        if (!ok)
            return false;
    }
    return !scores || fm_frame_enter(scope, &stage->regression.frame, own, scores);
}

static bool read_views(fm_scope *scope, const fm_field *field, size_t first, fm_matrix to)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix *pair = field->source;
    const fm_matrix views = fm_cols(pair[0], first, to.rows / field->outputs);
    fm_matrix seen;
    if (!fm_product(scratch, "TN", views, fm_recut(pair[1], views.rows), &seen))
        return false;
    for (size_t i = 0; i < to.cols; i++)
        fm_transpose(fm_view(fm_col(to, i), field->outputs, views.cols),
                     fm_cols(seen, i * field->outputs, field->outputs));
    return true;
}

bool fm_field_of_scores(fm_scope *scope, fm_matrix views, fm_matrix scores, fm_field *out)
{
    const fm_matrix pair[] = {views, scores};
    *out = (fm_field){views.cols, scores.rows / views.rows, read_views,
                      FM_COPY(scope, fm_matrix, pair, 2)};
    return out->source != NULL;
}
