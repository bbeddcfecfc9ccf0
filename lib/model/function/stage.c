#include "model/function/stage.h"

#include "model/function/gather.h"
#include "model/function/unpenalised.h"

static void close_stage(void *thing)
{
    fm_stage *stage = thing;
    fm_scope_release(&stage->fit_scope);
    fm_scope_release(&stage->kept_scope);
    fm_scope_release(&stage->shape_scope);
    fm_scope_release(&stage->span_scope);
}

fm_stage *fm_stage_open(fm_scope *scope, const fm_cohort *cohort, fm_response *response,
                        size_t choice)
{
    fm_stage *stage = FM_NEW(scope, fm_stage, 1);
    if (!stage)
        return NULL;
    *stage = (fm_stage){.cohort = cohort, .response = response, .offer = &response->basis[choice]};
    stage->span_scope = stage->shape_scope = stage->kept_scope = stage->fit_scope =
        fm_scope_within(scope);
    return fm_defer(scope, close_stage, stage) ? stage : NULL;
}

/* Whether the basis has the shape `values`, or with `span_only`, the span of that shape. */
static bool has_shape(const fm_basis *basis, const double *values, bool span_only)
{
    bool same = true;
    for (size_t s = 0; values && s < basis->shapes; s++)
        same &= values[s] == basis->shape[s].value || (span_only && !basis->shape[s].moves_span);
    return same;
}

static bool reshape(fm_scope *scope, fm_stage *stage, const double *values)
{
    stage->basis = *stage->offer;
    return has_shape(stage->offer, values, false) ||
           fm_basis_reshape(scope, stage->offer, values, &stage->basis);
}

static bool move_span(fm_stage *stage, const double *values)
{
    fm_scope *scope = &stage->span_scope;
    const fm_cohort *cohort = stage->cohort;
    fm_response *response = stage->response;
    const bool gathered = stage->offer == response->basis && has_shape(stage->offer, values, true);
    close_stage(stage);
    stage->directions = stage->kept_basis.size = 0;
    stage->regression.curves = stage->curves = gathered ? &response->curves : &stage->gathered;
    if (!gathered && cohort->data->summary)
        return fm_misuse(
            scope, "summaries hold the scores of one basis, whose functions cannot be changed");
    return reshape(scope, stage, values) &&
           (gathered || (fm_gather(scope, response->sample, &stage->basis, cohort->weight,
                                   cohort->data->records.offset.number, stage->curves) &&
                         fm_curves_keep(scope, stage->curves, cohort->rows, cohort->count))) &&
           fm_curves_mean_gram(scope, stage->curves, &stage->regression.gram);
}

bool fm_stage_shape(fm_stage *stage, const double *values)
{
    fm_scope *scope = &stage->shape_scope;
    if (stage->curves && has_shape(&stage->basis, values, false))
        return true;
    const bool same_span = stage->curves && has_shape(&stage->basis, values, true);
    fm_scope_release(scope);
    if (stage->kept_basis.size && has_shape(&stage->kept_basis, values, false)) {
        stage->basis = stage->kept_basis;
        stage->regression.frame = stage->kept_frame;
        return true;
    }
    return (same_span ? reshape(scope, stage, values) : move_span(stage, values)) &&
           fm_frame_from(scope, stage->regression.gram, stage->basis.penalty,
                         !stage->cohort->request->as_written, &stage->regression.frame);
}

void fm_stage_keep(fm_stage *stage)
{
    if (stage->kept_basis.size && stage->kept_frame.t.v == stage->regression.frame.t.v)
        return;
    fm_scope_release(&stage->kept_scope);
    fm_adopt(&stage->kept_scope, &stage->shape_scope);
    stage->kept_basis = stage->basis;
    stage->kept_frame = stage->regression.frame;
}

/* A new penalty changes only the pilot, which complete curves do without. */
bool fm_stage_regressed(const fm_stage *stage, bool exactly)
{
    return stage->directions == stage->regression.frame.t.cols &&
           (!exactly || fm_curves_complete(stage->curves) ||
            has_shape(&stage->basis, stage->piloted, false));
}

bool fm_stage_regress(fm_stage *stage, fm_matrix x, bool centred)
{
    fm_scope *scope = &stage->fit_scope;
    fm_regression *regression = &stage->regression;
    fm_scope_release(scope);
    stage->directions = regression->frame.t.cols;
    for (size_t s = 0; s < stage->basis.shapes; s++)
        stage->piloted[s] = stage->basis.shape[s].value;
    fm_curves *curves = stage->curves;
    regression->curves = curves;
    if (!fm_regression_on(scope, regression, x))
        return false;
    if (stage->response->mixed.terms && x.rows == stage->cohort->x.rows) {
        fm_matrix change;
        if (!fm_random_change(scope, stage->cohort, stage->response, regression, &change) ||
            !fm_regression_add(scope, regression, change, &stage->moved))
            return false;
        regression->curves = curves = &stage->moved;
    }
    return fm_template_take(scope, regression, stage->cohort->units.count, centred, curves,
                            &stage->template, &stage->filled);
}
