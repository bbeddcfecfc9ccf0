/* A score for other weights is cheap, but one for another shape takes a factorisation or a pass
 * over the data.  So shapes are tried only on a coarse lattice, which is as fine as data can tell
 * them apart. */
#include "tune/tuner.h"

#include <math.h>

enum { MAX_COMBINATIONS = 1000 };

/* The search under one basis for each function. */
typedef struct {
    const fm_tuner *tuner;
    size_t *choice;
    fm_hypers shapes;
    double *step; /* each shape's factor on the lattice; 0 if it is not free */
    bool compared;
    fm_scope *scope; /* of the trace */
    fm_search_trace trace;
} shape_search;

static bool name_shape(fm_scope *scope, const fm_tuner *t, size_t f, const fm_shape_parameter *s,
                       fm_hyper *out)
{
    if (!fm_hyper_named(scope, t->params, s->name, t->bases[f].function, t->several, out))
        return false;
    *out = (fm_hyper){out->name, s->value, s->low, s->high, .given = out->given};
    return true;
}

/* The parameter `basis` counts the combinations of the user's files from 1, the first function's
 * varying fastest.  *only is its value, or 0. */
static bool name_choice(fm_scope *scope, const fm_tuner *t, const char **name, size_t *combinations,
                        size_t *only)
{
    fm_hyper choice;
    *combinations = 1;
    *only = 0;
    for (size_t f = 0; f < t->functions; f++)
        if ((*combinations *= t->bases[f].count) > MAX_COMBINATIONS)
            return fm_misuse(
                scope,
                "-b: the bases make more than %d combinations; name the function that each is for",
                MAX_COMBINATIONS);
    if (!fm_hyper_named(scope, t->params, "basis", t->functions ? t->bases->function : "",
                        t->several && t->functions == 1, &choice))
        return false;
    *name = *combinations > 1 ? choice.name : NULL;
    return !choice.given ||
           fm_params_count(scope, t->params, choice.given->name, 1, *combinations, only);
}

bool fm_tuner_declare(fm_scope *scope, const fm_tuner *t)
{
    FM_SCRATCH(scratch, scope);
    for (size_t f = 0; f < t->functions; f++)
        for (const fm_basis *b = t->bases[f].basis; b < t->bases[f].basis + t->bases[f].count; b++)
            for (size_t s = 0; s < b->shapes; s++)
                if (!name_shape(scratch, t, f, &b->shape[s], &(fm_hyper){0}))
                    return false;
    return name_choice(scratch, t, &(const char *){0}, &(size_t){0}, &(size_t){0});
}

/* The best score at a shape, whose weights are searched unless they have been. */
static bool score_shape(fm_scope *scope, shape_search *s, const double *shape, fm_score *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t shapes = s->shapes.count;
    for (size_t i = 0; i < s->trace.count; i++) {
        const double *row = fm_trace_row(&s->trace, i) + s->trace.parameters - shapes;
        size_t same = 0;
        while (same < shapes && fabs(row[same] - shape[same]) <= 1e-12 * shape[same])
            same++;
        if (same == shapes) {
            *out = (fm_score){row[shapes], row[shapes + 1]};
            return true;
        }
    }
    fm_search_trace part;
    if (!s->tuner->prepare(s->tuner->engine, s->choice, shape, false) ||
        !s->tuner->search(scratch, s->tuner->engine, s->compared, &part))
        return false;
    *out = fm_trace_best(&part);
    for (size_t k = 0; k < shapes; k++) {
        fm_search_trace wider = {0};
        if (!fm_trace_merge(scratch, &wider, &part, s->shapes.item[k].name, shape[k]))
            return false;
        part = wider;
    }
    return fm_trace_merge(s->scope, &s->trace, &part, NULL, 0);
}

/* Any gain will do for a smoother shape, but a rougher one must gain a good part of what a degree
 * of freedom costs.  The score sees only the data's points, so it is nearly flat over kernels so
 * narrow that the fit is spikes between them. */
static bool worth_a_step(const fm_tuner *t, bool smoother, fm_score next, fm_score best)
{
    const double rows_by_edf = (double)t->rows * fmax(best.edf, 1);
    return next.score < best.score * (1 - (smoother ? 1e-8 : fmax(0.2 / rows_by_edf, 1e-6)));
}

/* Scores a point of the user's grids by the best shape that it leads to.  Each free parameter in
 * turn steps up, or else down, for as long as that gains, until none moves. */
static bool descend(fm_scope *scratch, void *context, fm_score *best)
{
    shape_search *s = context;
    const fm_hypers *start = &s->shapes;
    double *shape = FM_NEW(scratch, double, start->count);
    for (size_t k = 0; shape && k < start->count; k++)
        shape[k] = start->item[k].value;
    if (!shape || !score_shape(scratch, s, shape, best))
        return false;
    for (bool moved = true; moved;) {
        moved = false;
        for (size_t k = start->count; k--;) {
            const double from = shape[k];
            for (int up = 1; s->step[k] > 0 && up >= 0 && shape[k] == from; up--)
                for (bool gains = true; gains;) {
                    const double last = shape[k];
                    fm_score next = {NAN, INFINITY};
                    shape[k] = up ? last * s->step[k] : last / s->step[k];
                    if (shape[k] >= start->item[k].low && shape[k] <= start->item[k].high &&
                        !score_shape(scratch, s, shape, &next))
                        return false;
                    gains = worth_a_step(s->tuner, up, next, *best);
                    *best = gains ? next : *best;
                    shape[k] = gains ? shape[k] : last;
                }
            moved |= shape[k] != from;
        }
    }
    return true;
}

static bool search_shapes(shape_search *s)
{
    const fm_tuner *t = s->tuner;
    if (!(s->step = FM_NEW2(s->scope, double, t->functions, FM_MAX_SHAPES)))
        return false;
    for (size_t f = 0; f < t->functions; f++) {
        const fm_basis *basis = &t->bases[f].basis[s->choice[f]];
        for (const fm_shape_parameter *p = basis->shape; p < basis->shape + basis->shapes; p++) {
            fm_hyper shape;
            if (!name_shape(s->scope, t, f, p, &shape))
                return false;
            const bool walks = !shape.given && !p->fixed;
            s->step[s->shapes.count] = !walks ? 0 : p->moves_span ? 2 : 1.5;
            s->compared |= walks;
            shape.fixed = !shape.given; /* as far as the search of the grids goes */
            if (!fm_hypers_put(s->scope, &s->shapes, shape))
                return false;
        }
    }
    s->compared |= fm_hypers_vary(&s->shapes);
    fm_search_trace reached;
    if (!fm_search(s->scope, &s->shapes, descend, s, FM_FINEST, &reached))
        return false;

    /* The first row is the choice, so the steps that gained too little to be taken must go. */
    for (; fm_trace_best(&s->trace).score < fm_trace_best(&reached).score; s->trace.count--)
        s->trace.row = fm_trace_row(&s->trace, 1);
    return true;
}

bool fm_tuner_run(fm_scope *scope, const fm_tuner *t, fm_search_trace *out)
{
    const char *name;
    size_t combinations, only;
    shape_search best = {0};
    *out = (fm_search_trace){0};
    if (!name_choice(scope, t, &name, &combinations, &only))
        return false;
    for (size_t c = 0; c < combinations; c++) {
        shape_search s = {t, FM_NEW(scope, size_t, t->functions),
                          .compared = !only && combinations > 1, .scope = scope};
        if (!s.choice)
            return false;
        size_t number = 1;
        for (size_t f = 0, stride = 1; f < t->functions; stride *= t->bases[f++].count) {
            s.choice[f] = c / stride % t->bases[f].count;
            number += stride * t->bases[f].basis[s.choice[f]].place;
        }
        if (only && only != number)
            continue;
        if (!search_shapes(&s))
            return false;
        if (!out->count || fm_trace_best(&s.trace).score < fm_trace_best(out).score)
            best = s;
        if (!fm_trace_merge(scope, out, &s.trace, name, (double)number))
            return false;
    }
    return best.choice &&
           t->prepare(t->engine, best.choice,
                      best.trace.row + best.trace.parameters - best.shapes.count, true);
}
