/* The searches nest: bases, their shapes, the rank, and innermost the weights, whose useful range
 * depends on all the others.  What an outer loop has chosen is a fixed axis of the inner search, so
 * every row of the table names a whole fit. */
#include "model/scalar/tune.h"

#include <math.h>
#include <string.h>

enum { MAX_COMBINATIONS = 1000 };

/* A higher rank must gain this share of the score, or it stays out of the choice and the table. */
static const double WORTHWHILE = 1e-7;

typedef struct {
    fm_scope *scope;
    const fm_study *study;
    const bool *wanted;
    bool for_table;

    fm_loss *loss;
    size_t rank;                      /* 0, a bound, or FM_AUTO_RANK */
    size_t combination, combinations; /* of a basis for each curve */
    fm_basis *bases;
    fm_dials shapes; /* of those bases, curve by curve */
    bool compared;   /* there is more than one candidate */

    fm_candidate *best;
    fm_search_trace trace;
} tuner;

static void release_candidate(void *candidate)
{
    fm_scope_release(&((fm_candidate *)candidate)->home);
}

bool fm_candidate_open(fm_scope *scope, const fm_study *study, const fm_basis *bases,
                       const fm_loss *loss, const bool *wanted, fm_candidate **out)
{
    fm_candidate *c = *out = FM_NEW(scope, fm_candidate, 1);
    if (!c)
        return false;
    c->home = fm_scope_within(scope);
    return fm_defer(scope, release_candidate, c) &&
           fm_problem_build(&c->home, study, bases, loss, wanted, &c->problem) &&
           fm_judge_open(&c->home, &c->problem, &c->judge) &&
           fm_dials_open(scope, &c->problem, c->judge.solver, &c->dials);
}

typedef struct {
    fm_candidate *candidate;
    fm_criterion criterion;
    bool with_edf;
} weighing;

static bool score_weights(fm_scope *scratch, void *context, const double *point, fm_score *out)
{
    const weighing *w = context;
    fm_candidate *c = w->candidate;
    const fm_weight *weights = fm_dials_weights(scratch, &c->problem, &c->dials, point);
    return weights &&
           fm_judge_score(scratch, &c->judge, w->criterion, weights, w->with_edf, out, NULL);
}

/* Estimating a task's few degrees of freedom costs a few times tasks / rows of the score.  A gain
 * of a percent or two of that is lost in the criterion's own noise. */
static double resolution(const fm_study *study)
{
    const double rows = (double)study->usables / (study->task ? (double)study->tasks.count : 1);
    return fmin(0.05 / rows, 2e-3);
}

bool fm_tune_weights(fm_scope *scope, fm_candidate *candidate, fm_criterion criterion,
                     bool with_edf, fm_search_trace *out)
{
    weighing w = {candidate, criterion, with_edf};
    return fm_search_within(scope, candidate->dials.axis, candidate->dials.count, score_weights, &w,
                            resolution(candidate->problem.study), out);
}

static bool score_nothing(fm_scope *scratch, void *context, const double *point, fm_score *out)
{
    (void)scratch, (void)context, (void)point;
    *out = (fm_score){NAN, 0};
    return true;
}

static bool has_choice(const tuner *t, const fm_candidate *c)
{
    return t->compared || t->rank == FM_AUTO_RANK || fm_dials_vary(&c->dials);
}

static bool search_weights(const tuner *t, fm_candidate *c, fm_search_trace *out)
{
    if (t->for_table || has_choice(t, c))
        return fm_tune_weights(t->scope, c, t->study->criterion, t->for_table, out);
    return fm_search(t->scope, c->dials.axis, c->dials.count, score_nothing, NULL, out);
}

static bool add_setting(fm_scope *scope, fm_dials *dials, const char *name, double value)
{
    fm_hyper axis = {.name = name};
    return fm_axis_fix(scope, &axis, value) && fm_dials_add(scope, dials, axis);
}

static bool huber_axis(const tuner *t, size_t r, fm_hyper *out)
{
    const fm_labels *responses = &t->study->formula->responses;
    return fm_axis_named(t->scope, &t->study->request->params, "c", responses->name[r],
                         responses->count > 1, out);
}

/* Names what the outer loops have chosen.  The rank comes last. */
static bool add_settings(const tuner *t, const double *shape, fm_dials *dials)
{
    for (size_t r = 0; r < t->study->response.cols; r++) {
        fm_hyper axis;
        if (t->loss[r].type == &fm_huber &&
            !(huber_axis(t, r, &axis) &&
              add_setting(t->scope, dials, axis.name, t->loss[r].parameter)))
            return false;
    }
    for (size_t s = 0; s < t->shapes.count; s++)
        if (!add_setting(t->scope, dials, t->shapes.axis[s].name, shape[s]))
            return false;
    return (t->combinations == 1 ||
            add_setting(t->scope, dials, "basis", (double)t->combination + 1)) &&
           (!t->rank || add_setting(t->scope, dials, "rank", 0));
}

static bool constrain(fm_scope *scope, fm_candidate *c, size_t rank)
{
    return fm_judge_constrain(&c->judge, rank) &&
           (!rank || fm_axis_fix(scope, &c->dials.axis[c->dials.count - 1], (double)rank));
}

static bool record(tuner *t, const fm_search_trace *part)
{
    if (t->trace.count)
        return fm_trace_merge(t->scope, &t->trace, part, NULL, 0);
    t->trace = *part;
    return true;
}

/* Searches the weights at one rank, and starts the next search from them. */
static bool try_rank(tuner *t, fm_candidate *c, size_t rank, fm_score *best)
{
    fm_search_trace part;
    if (!constrain(t->scope, c, rank) || !fm_tune_on_patch(t->scope, c, rank) ||
        !search_weights(t, c, &part))
        return false;
    const fm_score scored = fm_trace_best(&part);
    if (c->point && scored.score >= (1 - WORTHWHILE) * c->score)
        return scored.score < c->score || record(t, &part);
    *best = scored;
    c->rank = rank;
    c->score = scored.score;
    c->point = FM_COPY(t->scope, double, part.row, part.parameters);
    fm_dials_start_near(&c->dials, &part);
    return c->point && record(t, &part);
}

/* Each further rank brings less than the last, so the first that brings nothing ends the climb.
 * Many small ones may still add up, which the full rank shows. */
static bool search_ranks(tuner *t, fm_candidate *c, fm_score *out)
{
    const size_t full = fm_problem_full_rank(&c->problem);
    fm_hyper *afresh = FM_COPY(t->scope, fm_hyper, c->dials.axis, c->dials.count);
    if (!afresh)
        return false;
    for (size_t rank = 1; t->rank == FM_AUTO_RANK && rank < full && rank == c->rank + 1; rank++)
        if (!try_rank(t, c, rank, out))
            return false;
    memcpy(c->dials.axis, afresh, c->dials.count * sizeof *afresh);
    return try_rank(t, c, fm_min(t->rank, full), out);
}

static bool reshape(fm_scope *scope, const tuner *t, const double *shape, fm_basis **out)
{
    const size_t curves = t->study->formula->functions;
    if (!(*out = FM_NEW(scope, fm_basis, curves)))
        return false;
    for (size_t f = 0; f < curves; shape += t->bases[f++].shapes)
        if (!fm_basis_reshape(scope, &t->bases[f], shape, &(*out)[f]))
            return false;
    return true;
}

static bool check_names(const tuner *t)
{
    return fm_params_all_taken(
        t->scope, &t->study->request->params,
        "eta1, eta1.TASK, eta1.CURVE, eta2 (with -g), p1... (with -P), rank, "
        "basis, c (with huber), and a basis's own r, nu or rho");
}

/* Tunes one candidate, and keeps it if it is the best so far. */
static bool score_shapes(fm_scope *scratch, void *context, const double *shape, fm_score *out)
{
    tuner *t = context;
    fm_basis *bases;
    fm_candidate *c;
    if (!reshape(scratch, t, shape, &bases) ||
        !fm_tune_huber(scratch, t->study, bases, t->wanted, t->loss) ||
        !fm_candidate_open(t->scope, t->study, bases, t->loss, t->wanted, &c))
        return false;
    fm_adopt(&c->home, scratch);
    if (!add_settings(t, shape, &c->dials) || !check_names(t) || !search_ranks(t, c, out))
        return false;
    const bool wins = !t->best || c->score < t->best->score;
    if (t->best)
        release_candidate(wins ? t->best : c);
    t->best = wins ? c : t->best;
    return true;
}

static bool add_shapes(const tuner *t, size_t f, const fm_basis *basis, fm_dials *shapes)
{
    const fm_study *study = t->study;
    for (const fm_shape_parameter *s = basis->shape; s < basis->shape + basis->shapes; s++) {
        fm_hyper axis;
        if (!fm_axis_named(t->scope, &study->request->params, s->name, study->sample[f].name,
                           study->formula->functions > 1, &axis))
            return false;
        axis = (fm_hyper){axis.name, s->value, s->low, s->high, .given = axis.given};
        if ((!axis.given && s->fixed && !fm_axis_fix(t->scope, &axis, s->value)) ||
            !fm_dials_add(t->scope, shapes, axis))
            return false;
    }
    return true;
}

static bool search_shapes(tuner *t)
{
    FM_SCRATCH(scratch, t->scope);
    const fm_study *study = t->study;
    t->shapes = (fm_dials){0};
    for (size_t f = 0, rest = t->combination; f < study->formula->functions; f++) {
        t->bases[f] = study->choice[f].basis[rest % study->choice[f].count];
        rest /= study->choice[f].count;
        if (!add_shapes(t, f, &t->bases[f], &t->shapes))
            return false;
    }
    t->compared |= fm_dials_vary(&t->shapes);
    fm_search_trace outer;
    return fm_search_within(scratch, t->shapes.axis, t->shapes.count, score_shapes, t,
                            resolution(study), &outer);
}

/* Also marks every basis's shapes as known names. */
static bool count_combinations(tuner *t)
{
    fm_dials all = {0};
    t->combinations = 1;
    for (size_t f = 0; f < t->study->formula->functions; f++) {
        const fm_basis_choice *choice = &t->study->choice[f];
        if ((t->combinations *= choice->count) > MAX_COMBINATIONS)
            return fm_misuse(t->scope,
                             "-b: the bases make more than %d combinations; name the "
                             "function that each is for",
                             MAX_COMBINATIONS);
        for (size_t b = 0; b < choice->count; b++)
            if (!add_shapes(t, f, &choice->basis[b], &all))
                return false;
    }
    return true;
}

static bool read_rank(tuner *t)
{
    const fm_request *request = t->study->request;
    size_t given = 0;
    if (!request->manifold &&
        !fm_params_count(t->scope, &request->params, "rank", 1, FM_MAX_DIMENSION, &given))
        return false;
    t->rank = given ? given : request->rank;
    return !request->rank || t->rank <= request->rank ||
           fm_misuse(t->scope, "-p rank=%zu is above -r %zu", given, request->rank);
}

static bool read_huber(tuner *t)
{
    const size_t responses = t->study->response.cols;
    if (!(t->loss = FM_COPY(t->scope, fm_loss, t->study->loss, responses)))
        return false;
    for (size_t r = 0; r < responses; r++) {
        fm_hyper axis = {0};
        if (t->loss[r].type == &fm_huber && !huber_axis(t, r, &axis))
            return false;
        if (axis.given && (axis.given->kind != FM_FIXED || !(axis.given->value > 0)))
            return fm_misuse(t->scope, "-p %s takes a single positive number", axis.given->name);
        if (axis.given)
            t->loss[r].parameter = axis.given->value;
    }
    return true;
}

static bool search_bases(tuner *t)
{
    size_t only = 0;
    t->bases = FM_NEW(t->scope, fm_basis, t->study->formula->functions);
    if (!t->bases || !count_combinations(t) ||
        !fm_params_count(t->scope, &t->study->request->params, "basis", 1, t->combinations, &only))
        return false;
    t->compared = !only && t->combinations > 1;
    for (t->combination = 0; t->combination < t->combinations; t->combination++)
        if ((!only || only == t->combination + 1) && !search_shapes(t))
            return false;
    return true;
}

/* The table then has one row, as the shared search has no columns for the tasks. */
static bool refine_by_task(tuner *t)
{
    fm_candidate *c = t->best;
    if (!constrain(t->scope, c, c->rank) || !fm_tune_each(t->scope, c) ||
        !fm_tune_weights(t->scope, c, t->study->criterion, t->for_table, &t->trace))
        return false;
    c->point = t->trace.row;
    c->score = fm_trace_best(&t->trace).score;
    return true;
}

static bool fit_best(tuner *t)
{
    fm_candidate *c = t->best;
    const fm_criterion criterion = t->study->criterion;
    const fm_weight *weights = fm_dials_weights(t->scope, &c->problem, &c->dials, c->point);
    if (!weights || (c->rank && !fm_judge_constrain(&c->judge, c->rank)) ||
        !fm_multitask_solve(t->scope, c->judge.solver, weights, (fm_effort){FM_TIGHT, .edf = true},
                            &c->fit))
        return false;
    const bool lenient = t->wanted && c->fit.separated != FM_NONE;
    if (!lenient && !fm_multitask_accept(t->scope, c->judge.solver, &c->fit))
        return false;
    if (isinf(c->score) && has_choice(t, c))
        return fm_fail(t->scope,
                       "%s: %zu rows are too few to tune this model; use fewer terms, or fix the "
                       "parameters with -p",
                       t->study->records->origin->file, c->fit.rows);
    if (criterion != FM_CV)
        c->score = fm_gcv(&c->judge, criterion, &c->fit);
    else if (!t->for_table && !has_choice(t, c))
        c->score = NAN;
    return fm_problem_complete(t->scope, &c->problem, &c->fit);
}

bool fm_tune(fm_scope *scope, const fm_study *study, const bool *wanted, fm_search_trace *trace,
             fm_candidate **out)
{
    tuner t = {
        .scope = scope, .study = study, .wanted = wanted, .for_table = study->request->tabulated};
    if (!read_rank(&t) || !read_huber(&t) || !search_bases(&t) || !t.best ||
        (t.best->dials.each && !refine_by_task(&t)) || !fit_best(&t))
        return false;
    *trace = t.trace;
    *out = t.best;
    return true;
}
