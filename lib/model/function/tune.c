#include "model/function/tune.h"

#include <math.h>
#include <string.h>

#include "solve/grid/jackknife.h"
#include "tune/split.h"
#include "tune/tuner.h"

#define SPARSE 0.5     /* the fill below which subjects are left out exactly... */
#define AFFORDABLE 1e8 /* ...if a score for each lambda takes no more multiplications than this */
#define FEW_GAPS 0.98  /* the fill above which the pilot fills the gaps well enough */

typedef struct {
    const fm_function_frame *frame;
    fm_response *response;
    fm_hypers lambdas;
    size_t *lambda_of; /* each column of the design */
    double *lambda;    /* for each column */

    fm_scope *cache_scope;
    fm_grid_cache *cache;
    double least;        /* the best score of the cache's shapes */
    bool decided, exact; /* once for all bases and shapes, so that their scores compare */
    fm_split *split;
    fm_jackknife *jackknife;
} engine;

/* A term has its own lambda, unless it falls under one that the user gave for all. */
static bool name_lambdas(fm_scope *scope, const fm_function_frame *frame, const char *function,
                         fm_hypers *out, size_t *lambda_of)
{
    const fm_design *design = &frame->design;
    const fm_params *params = &frame->request->params;
    const bool several = frame->responses > 1;
    fm_hyper common, own, alias;
    if (!fm_hyper_named(scope, params, "lambda", function, several, &common))
        return false;
    for (const fm_design_term *term = design->term; term < design->term + design->terms; term++) {
        const char *column = term->columns == 1 ? design->name[term->first] : term->name;
        if (!fm_hyper_named(scope, params, fm_format(scope, "lambda.%s", term->name), function,
                            several, &own) ||
            !fm_hyper_named(scope, params, fm_format(scope, "lambda.%s", column), function, several,
                            &alias))
            return false;
        own.given = alias.given ? alias.given : own.given;
        own = own.given || !common.given ? own : common;
        if (!fm_hypers_put(scope, out, own))
            return false;
        for (size_t c = 0; c < term->columns; c++)
            lambda_of[term->first + c] = fm_labels_find(&out->names, own.name);
    }
    return true;
}

/* A smooth's rougher columns weigh its lambda more. */
static double column_weight(const engine *t, size_t p)
{
    return t->frame->design.penalty ? fmax(t->frame->design.penalty[p], 1) : 1;
}

static void spread(const engine *t)
{
    for (size_t p = 0; p < t->frame->design.columns; p++)
        t->lambda[p] = column_weight(t, p) * t->lambdas.item[t->lambda_of[p]].value;
}

static bool score_lambdas(fm_scope *scratch, void *context, fm_score *out)
{
    const engine *t = context;
    const bool plain = t->frame->criterion == FM_PLAIN;
    fm_left_out fit;
    spread(t);
    if (!t->exact)
        *out = fm_split_score(scratch, t->split, t->lambda, plain);
    else if (fm_jackknife_run(scratch, t->jackknife, t->lambda, &fit))
        *out =
            (fm_score){fit.edf, plain ? fm_generalised(fit.loss, fit.edf, t->cache->curves->cells)
                                      : fit.held_out};
    else if (scratch->error->status == FMTR_NO_FIT)
        *out = (fm_score){NAN, INFINITY};
    else
        return false;
    out->score = isnan(out->score) ? INFINITY : fmax(out->score, 0) / t->cache->response->scale;
    return true;
}

/* Each lambda runs from leaving the roughest direction alone, in what its columns do not share with
 * the others, to removing the smoothest. */
static bool search_lambdas(fm_scope *scope, engine *t, fm_search_trace *out)
{
    const fm_regression *regression = &t->cache->regression;
    const fm_dr_basis *dr = &regression->dr;
    fm_matrix inverse;
    if (!fm_regression_precision(scope, regression, &inverse))
        return false;
    for (size_t a = 0; a < t->lambdas.count; a++) {
        double moment = 0, variance = 0, columns = 0;
        for (size_t p = 0; p < inverse.cols; p++)
            if (t->lambda_of[p] == a) {
                moment += FM_AT(regression->moment, p, p);
                variance += FM_AT(inverse, p, p) * column_weight(t, p);
                columns++;
            }
        fm_hyper *lambda = &t->lambdas.item[a];
        lambda->low = 1e-4 * columns / variance / fm_dr_roughness(dr, 1);
        lambda->value = columns / variance / fm_dr_roughness(dr, 0.25);
        lambda->high = 1e3 * moment / columns / fm_dr_roughness(dr, 0);
    }
    return fm_search(scope, &t->lambdas, score_lambdas, t, FM_FINEST, out);
}

static bool search_filled(fm_scope *scope, engine *t, const fm_filled *filled, fm_search_trace *out)
{
    t->split = fm_split_from(scope, &t->cache->regression, filled, &t->frame->folds);
    return t->split && search_lambdas(scope, t, out);
}

static bool tune_lambdas(fm_scope *scope, engine *t, fm_search_trace *out)
{
    const fm_regression *regression = &t->cache->regression;
    const fm_partition *sets = t->frame->folds.count ? &t->frame->folds : &t->frame->subjects;
    const double fill = regression->curves->fill;
    if (!t->decided)
        t->exact = fill < SPARSE &&
                   fm_jackknife_cost(regression, sets) * (double)t->lambdas.count < AFFORDABLE;
    t->decided = true;
    if (t->exact) {
        t->jackknife = fm_jackknife_from(scope, regression, sets);
        return t->jackknife && search_lambdas(scope, t, out);
    }
    if (!search_filled(scope, t, &t->cache->filled, out))
        return false;
    if (fill >= FEW_GAPS || !isfinite(fm_trace_best(out).score))
        return true;

    /* Many gaps are filled again, from the fit just found. */
    fm_matrix coefficients;
    fm_filled filled;
    spread(t);
    return fm_regression_solve(scope, regression, t->lambda, &coefficients) &&
           fm_regression_fill(scope, regression, coefficients, &filled) &&
           search_filled(scope, t, &filled, out);
}

/* The cache keeps the best shape so far, so that coming back to it costs nothing. */
static bool search(fm_scope *scope, void *context, bool compared, fm_search_trace *out)
{
    engine *t = context;
    if (!tune_lambdas(scope, t, out))
        return false;
    if (compared && fm_trace_best(out).score < t->least) {
        t->least = fm_trace_best(out).score;
        fm_cache_keep(t->cache);
    }
    return true;
}

/* The shapes of one span are compared under one mean function.  The `last`, which is fitted, gets
 * its own, so that the fit depends on the parameters and not on the search. */
static bool prepare(void *context, const size_t *choice, const double *shape, bool last)
{
    engine *t = context;
    if (!t->cache || t->cache->given != &t->response->basis[*choice]) {
        fm_scope_release(t->cache_scope);
        t->least = INFINITY;
        if (!(t->cache = fm_cache_open(t->cache_scope, t->frame, t->response, *choice)))
            return false;
    }
    return fm_cache_shape(t->cache, shape) &&
           (fm_cache_regressed(t->cache, last) ||
            fm_cache_regress(t->cache, t->frame->x, !t->frame->request->as_written));
}

static fm_tuner tuner_of(const fm_function_frame *frame, const fm_response *response,
                         fm_bases *bases)
{
    *bases = (fm_bases){response->sample->name, response->basis, response->bases};
    return (fm_tuner){&frame->request->params,
                      bases,
                      1,
                      frame->responses > 1,
                      frame->count,
                      prepare,
                      search,
                      NULL};
}

bool fm_check_parameters(fm_scope *scope, const fm_function_frame *frame)
{
    FM_SCRATCH(scratch, scope);
    size_t *lambda_of = FM_NEW(scratch, size_t, frame->design.columns);
    if (!lambda_of)
        return false;
    for (const fm_response *r = frame->response; r < frame->response + frame->responses; r++) {
        const fm_tuner tuner = tuner_of(frame, r, &(fm_bases){0});
        if (!name_lambdas(scratch, frame, r->sample->name, &(fm_hypers){0}, lambda_of) ||
            !fm_tuner_declare(scope, &tuner))
            return false;
    }
    const fm_design *design = &frame->design;
    const char *known = "basis, a basis's own r, nu or rho, lambda";
    for (size_t t = 0; known && t < design->terms && strlen(known) < sizeof scope->error->message;
         t++)
        known = fm_format(scratch, "%s, lambda.%s", known, design->term[t].name);
    return known && fm_params_all_taken(scope, &frame->request->params, known);
}

bool fm_tune_response(fm_scope *scope, const fm_function_frame *frame, fm_response *response,
                      fm_tuned *out)
{
    FM_SCRATCH(cache_scope, scope);
    const size_t columns = frame->design.columns;
    engine t = {frame, response, .lambda_of = FM_NEW(scope, size_t, columns),
                .lambda = FM_NEW(scope, double, columns), .cache_scope = cache_scope};
    fm_tuner tuner = tuner_of(frame, response, &(fm_bases){0});
    tuner.engine = &t;
    *out = (fm_tuned){.lambda = t.lambda};
    if (!t.lambda_of || !t.lambda ||
        !name_lambdas(scope, frame, response->sample->name, &t.lambdas, t.lambda_of) ||
        !fm_tuner_run(scope, &tuner, &out->trace))
        return false;
    if (isinf(fm_trace_best(&out->trace).score))
        return fm_no_fit(scope,
                         "%s: %zu rows are too few to score any fit of %zu coefficient functions; "
                         "try -c plain",
                         response->sample->source, frame->count, columns);
    fm_adopt(scope, cache_scope);
    out->cache = t.cache;
    for (size_t p = 0; p < columns; p++)
        t.lambda[p] = column_weight(&t, p) * out->trace.row[t.lambda_of[p]];
    return true;
}
