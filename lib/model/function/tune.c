/* Three loops: over the bases, over a basis's shape, and over the lambdas.  A lambda's score takes
 * microseconds and a shape's a factorisation or a pass over the data, so shapes are tried only on a
 * coarse lattice, which is as fine as data can tell them apart. */
#include "model/function/tune.h"

#include <math.h>
#include <string.h>

#include "solve/grid/jackknife.h"
#include "tune/split.h"

#define SPARSE 0.5     /* the fill below which subjects are left out exactly... */
#define AFFORDABLE 1e8 /* ...if a score for each lambda takes no more multiplications than this */
#define FEW_GAPS 0.98  /* the fill above which the pilot fills the gaps well enough */

typedef struct {
    const fm_cohort *cohort;
    const fm_knobs *knobs;
    fm_stage *stage;
    double *lambda;
    bool decided, exact; /* once for all shapes, so that their scores compare */
    fm_split *split;
    fm_jackknife *jackknife;

    fm_scope *owner; /* of the trace */
    fm_search_trace trace;
    const fm_hyper *shape;
} tuner;

static void spread(const tuner *t, const double *point)
{
    for (size_t p = 0; p < t->cohort->design.columns; p++)
        t->lambda[p] = point[t->knobs->lambda_of[p]];
}

static bool score_lambdas(fm_scope *scratch, void *context, const double *point, fm_score *out)
{
    const tuner *t = context;
    const bool plain = t->cohort->criterion == FM_PLAIN;
    fm_left_out fit;
    spread(t, point);
    if (!t->exact)
        *out = fm_split_score(scratch, t->split, t->lambda, plain);
    else if (fm_jackknife_run(scratch, t->jackknife, t->lambda, (fm_matrix){0}, &fit))
        *out =
            (fm_score){fit.edf, plain ? fm_generalised(fit.loss, fit.edf, t->stage->curves->cells)
                                      : fit.held_out};
    else if (scratch->error->status == FMTR_NO_FIT)
        *out = (fm_score){NAN, INFINITY};
    else
        return false;
    out->score = isnan(out->score) ? INFINITY : fmax(out->score, 0) / t->stage->response->scale;
    return true;
}

/* Each lambda runs from leaving the roughest direction alone, in what its columns do not share with
 * the others, to removing the smoothest. */
static bool search_lambdas(fm_scope *scope, tuner *t, fm_search_trace *out)
{
    const fm_regression *regression = &t->stage->regression;
    const fm_frame *frame = &regression->frame;
    fm_hyper *axes = FM_COPY(scope, fm_hyper, t->knobs->lambda, t->knobs->lambdas);
    fm_matrix inverse;
    if (!axes || !fm_regression_precision(scope, regression, &inverse))
        return false;
    for (size_t a = 0; a < t->knobs->lambdas; a++) {
        double moment = 0, variance = 0, columns = 0;
        for (size_t p = 0; p < inverse.cols; p++)
            if (t->knobs->lambda_of[p] == a) {
                moment += FM_AT(regression->moment, p, p);
                variance += FM_AT(inverse, p, p);
                columns++;
            }
        axes[a].low = 1e-4 * columns / variance / fm_frame_roughness(frame, 1);
        axes[a].start = columns / variance / fm_frame_roughness(frame, 0.25);
        axes[a].high = 1e3 * moment / columns / fm_frame_roughness(frame, 0);
    }
    return fm_search(scope, axes, t->knobs->lambdas, score_lambdas, t, out);
}

static bool search_filled(fm_scope *scope, tuner *t, const fm_filled *filled, fm_search_trace *out)
{
    t->split = fm_split_from(scope, &t->stage->regression, filled, &t->cohort->folds);
    return t->split && search_lambdas(scope, t, out);
}

static bool tune_lambdas(fm_scope *scope, tuner *t, fm_search_trace *out)
{
    const fm_regression *regression = &t->stage->regression;
    const fm_partition *sets = t->cohort->folds.count ? &t->cohort->folds : &t->cohort->subjects;
    const double fill = regression->curves->fill;
    if (!t->decided)
        t->exact = fill < SPARSE &&
                   fm_jackknife_cost(regression, sets) * (double)t->knobs->lambdas < AFFORDABLE;
    t->decided = true;
    if (t->exact) {
        t->jackknife = fm_jackknife_from(scope, regression, sets);
        return t->jackknife && search_lambdas(scope, t, out);
    }
    if (!search_filled(scope, t, &t->stage->filled, out))
        return false;
    if (fill >= FEW_GAPS || !isfinite(fm_trace_best(out).score))
        return true;

    /* Many gaps are filled again, from the fit just found. */
    fm_matrix coefficients;
    fm_filled filled;
    spread(t, out->row);
    return fm_regression_solve(scope, regression, t->lambda, &coefficients) &&
           fm_regression_fill(scope, regression, coefficients, &filled) &&
           search_filled(scope, t, &filled, out);
}

/* The shapes of one span are compared under one template.  The `last`, which is fitted, gets its
 * own, so that the fit depends on the parameters and not on the search. */
static bool set_shape(const tuner *t, const double *values, bool last)
{
    return fm_stage_shape(t->stage, values) &&
           (fm_stage_regressed(t->stage, last) ||
            fm_stage_regress(t->stage, t->cohort->x, !t->cohort->request->as_written));
}

/* Adds a search over the lambdas to the trace, with the shape in the last columns. */
static bool record(fm_scope *scratch, tuner *t, const double *values, fm_search_trace part)
{
    const size_t shapes = t->stage->offer->shapes;
    for (size_t s = 0; s < shapes; s++) {
        fm_search_trace wider = {0};
        if (!fm_trace_merge(scratch, &wider, &part, t->shape[s].name, values[s]))
            return false;
        part = wider;
    }
    return fm_trace_merge(t->owner, &t->trace, &part, NULL, 0);
}

/* The best score at a shape, which is tuned unless it has been. */
static bool score_shape(fm_scope *scope, tuner *t, const double *values, fm_score *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_basis *offer = t->stage->offer;
    for (size_t i = 0; i < t->trace.count; i++) {
        const double *row = fm_trace_row(&t->trace, i) + t->knobs->lambdas;
        size_t same = 0;
        while (same < offer->shapes && fabs(row[same] - values[same]) <= 1e-12 * values[same])
            same++;
        if (same == offer->shapes) {
            *out = (fm_score){row[same], row[same + 1]};
            return true;
        }
    }
    fm_search_trace part;
    if (!set_shape(t, values, false) || !tune_lambdas(scratch, t, &part))
        return false;
    *out = fm_trace_best(&part);
    if (out->score < fm_trace_best(&t->trace).score)
        fm_stage_keep(t->stage);
    return record(scratch, t, values, part);
}

/* Any gain will do for a smoother shape, but a rougher one must gain a good part of what a degree
 * of freedom costs.  The score sees only the data's points, so it is nearly flat over kernels so
 * narrow that the fit is spikes between them. */
static bool worth_a_step(const tuner *t, bool smoother, fm_score next, fm_score best)
{
    const double freedom = (double)t->cohort->count * fmax(best.edf, 1);
    return next.score < best.score * (1 - (smoother ? 1e-8 : fmax(0.2 / freedom, 1e-6)));
}

/* Steps along one shape parameter, up or else down, for as long as that gains. */
static bool walk(fm_scope *scope, tuner *t, size_t s, double *values, fm_score *best, bool *moved)
{
    const fm_hyper *axis = &t->shape[s];
    const double step = t->stage->offer->shape[s].moves_span ? 2 : 1.5, from = values[s];
    for (int up = 1; up >= 0 && values[s] == from; up--)
        for (bool gains = true; gains;) {
            const double last = values[s];
            fm_score next = {NAN, INFINITY};
            values[s] = up ? last * step : last / step;
            if (values[s] >= axis->low && values[s] <= axis->high &&
                !score_shape(scope, t, values, &next))
                return false;
            gains = worth_a_step(t, up, next, *best);
            *best = gains ? next : *best;
            values[s] = gains ? values[s] : last;
        }
    *moved |= values[s] != from;
    return true;
}

/* Scores a point of the user's grids, by the best shape that its free parameters lead to. */
static bool descend(fm_scope *scratch, void *context, const double *point, fm_score *out)
{
    tuner *t = context;
    const size_t shapes = t->stage->offer->shapes;
    double values[FM_MAX_SHAPES] = {0};
    memcpy(values, point, shapes * sizeof *values);
    bool ok = score_shape(scratch, t, values, out);
    for (bool moved = true; ok && moved;) {
        moved = false;
        for (size_t s = shapes; ok && s-- > 0;)
            ok = t->shape[s].given || walk(scratch, t, s, values, out, &moved);
    }
    return ok;
}

static bool tune_basis(fm_scope *scope, tuner *t, fm_response *response, size_t choice)
{
    FM_SCRATCH(scratch, scope);
    const size_t shapes = response->basis[choice].shapes;
    fm_hyper axes[FM_MAX_SHAPES];
    fm_param start[FM_MAX_SHAPES];
    fm_search_trace reached;
    t->trace = (fm_search_trace){0};
    t->shape = t->knobs->shape[choice];
    for (size_t s = 0; s < shapes; s++) {
        axes[s] = t->shape[s];
        start[s] = (fm_param){.kind = FM_FIXED, .value = axes[s].start};
        axes[s].given = axes[s].given ? axes[s].given : &start[s];
    }
    t->stage = fm_stage_open(scope, t->cohort, response, choice);
    if (!t->stage || !fm_search(scratch, axes, shapes, descend, t, &reached))
        return false;

    /* The first row is the choice, so the steps that gained too little to be taken must go. */
    for (; fm_trace_best(&t->trace).score < fm_trace_best(&reached).score; t->trace.count--)
        t->trace.row = fm_trace_row(&t->trace, 1);
    return true;
}

bool fm_tune_response(fm_scope *scope, const fm_cohort *cohort, fm_response *response,
                      const fm_knobs *knobs, fm_tuned *out)
{
    *out = (fm_tuned){.term = knobs->lambda_of,
                      .lambda = FM_NEW(scope, double, cohort->design.columns)};
    tuner t = {.cohort = cohort, .knobs = knobs, .lambda = out->lambda, .owner = scope};
    FM_SCRATCH(winner, scope);
    const double *best = NULL;
    if (!out->lambda)
        return false;
    for (size_t choice = knobs->first; choice < knobs->end; choice++) {
        FM_SCRATCH(scratch, scope);
        if (!tune_basis(scratch, &t, response, choice))
            return false;
        if (fm_trace_best(&t.trace).score < fm_trace_best(&out->trace).score) {
            fm_scope_release(winner);
            fm_adopt(winner, scratch);
            out->stage = t.stage;
            best = t.trace.row;
        }
        if (!fm_trace_merge(scope, &out->trace, &t.trace, knobs->choice, (double)choice + 1))
            return false;
    }
    fm_adopt(scope, winner);
    if (!best)
        return fm_no_fit(scope,
                         "%s: %zu rows are too few to score any fit of %zu coefficient functions; "
                         "try -c plain",
                         response->sample->source, cohort->count, cohort->design.columns);
    t.stage = out->stage;
    spread(&t, best);
    return set_shape(&t, best + knobs->lambdas, true);
}
