/* A search that needs few scores and no derivatives.
 *
 * Each axis is first scanned in strides of up to two decades, since a score can have several
 * minima and is flat towards the ends of its range.  Rounds of parabolic steps along the axes and
 * along the round's net move then follow the valley (Hooke and Jeeves, "Direct Search Solution of
 * Numerical and Statistical Problems").  Gains at the level of rounding are ignored, so the path
 * is the same for the same data in other units or another order. */
#include "tune/search.h"

#include <math.h>

enum { MAX_ROUNDS = 12, FEW_AXES = 3, MAX_GRID = 100000 };
static const double LONGEST_STRIDE = 4.6; /* two decades */
static const double PRECISION = 0.04;     /* of the answer, in strides */
static const double NOISE = 1e-9;         /* relative, in a score */
static const double UPHILL = 0.05; /* relative; a scan that climbs twice to this height ends */

/* A free axis, in logarithms. */
typedef struct {
    fm_hyper *hyper;
    double low, high, stride;
    double at, before; /* the best point so far, and when the round began */
    double step;       /* for the next parabola */
    double direction;
    bool near;
} coordinate;

typedef struct {
    fm_scope *scope;
    fm_scorer *scorer;
    void *context;
    double resolution;
    fm_search_trace *trace;
    const fm_hypers *hypers;
    coordinate *free;
    size_t frees;
    double least; /* the score where the coordinates are at */
} searcher;

/* A score at a distance along the direction. */
typedef struct {
    double t, score;
} probe;

static bool gains(double score, double on, double share)
{
    return isinf(on) ? score < on : score < on - share * fabs(on);
}

static bool score_point(searcher *s, double *score)
{
    fm_search_trace *trace = s->trace;
    const fm_hyper *hyper = s->hypers->item;
    const size_t count = s->hypers->count;
    for (size_t i = trace->count; i-- > 0;) {
        const double *row = fm_trace_row(trace, i);
        size_t same = 0;
        while (same < count && fabs(row[same] - hyper[same].value) <= 1e-12 * row[same])
            same++;
        if (same == count) {
            *score = row[count + 1];
            return true;
        }
    }
    FM_SCRATCH(scratch, s->scope);
    fm_score scored = {0};
    if (!s->scorer(scratch, s->context, &scored) ||
        !FM_GROW(s->scope, trace->row, trace->capacity, (trace->count + 1) * (count + 2)))
        return false;
    double *row = fm_trace_row(trace, trace->count++);
    for (size_t i = 0; i < count; i++)
        row[i] = hyper[i].value;
    row[count] = scored.edf;
    row[count + 1] = *score = isnan(scored.score) ? INFINITY : scored.score;
    fm_progress(s->scope, "tuning", trace->count, 0);
    return true;
}

static double along(const coordinate *c, double t)
{
    return fm_clamp(c->at + t * c->direction, c->low, c->high);
}

static bool try_at(searcher *s, double t, probe *out)
{
    for (const coordinate *c = s->free; c < s->free + s->frees; c++)
        c->hyper->value = exp(along(c, t));
    out->t = t;
    return score_point(s, &out->score);
}

static void move_to(searcher *s, probe best)
{
    for (coordinate *c = s->free; c < s->free + s->frees; c++)
        c->at = along(c, best.t);
    s->least = best.score;
}

/* How far the direction can be followed, forward or backward, before it has nothing to change. */
static double reach(const searcher *s, double sign)
{
    double t = 0;
    for (const coordinate *c = s->free; c < s->free + s->frees; c++)
        if (c->direction != 0)
            t = fmax(t,
                     fabs(((sign * c->direction > 0 ? c->high : c->low) - c->at) / c->direction));
    return t;
}

/* Tries the vertex of the parabola through a bracket, and moves to the best point. */
static bool settle(searcher *s, probe a, probe best, probe b, double precision)
{
    const double u = a.t - best.t, v = b.t - best.t;
    const double rise_a = a.score - best.score, rise_b = b.score - best.score;
    probe vertex = best;
    if (u * v < 0 && isfinite(best.score) && gains(best.score, fmax(a.score, b.score), NOISE)) {
        const double shift =
            isinf(rise_a)   ? u / 3
            : isinf(rise_b) ? v / 3
                            : (rise_a * v * v - rise_b * u * u) / (2 * (rise_a * v - rise_b * u));
        const double curvature = (rise_a / u - rise_b / v) / (u - v);
        const bool pays =
            gains(best.score - curvature * shift * shift, best.score, s->resolution / 8);
        if (fabs(shift) > precision / 4 && pays &&
            !try_at(s, best.t + fm_clamp(shift, fmin(u, v) / 2, fmax(u, v) / 2), &vertex))
            return false;
    }
    move_to(s, gains(vertex.score, best.score, NOISE) ? vertex : best);
    return true;
}

/* Walks downhill in doubling steps until the minimum is bracketed. */
static bool descend(searcher *s, double step, double precision)
{
    probe best = {0, s->least}, behind, ahead;
    double sign = 1;
    if (!try_at(s, fmin(step, reach(s, 1)), &ahead))
        return false;
    if (gains(ahead.score, best.score, NOISE))
        behind = best;
    else {
        behind = ahead;
        sign = -1;
        if (!try_at(s, -fmin(step, reach(s, -1)), &ahead))
            return false;
    }
    while (gains(ahead.score, best.score, NOISE)) {
        behind = best;
        best = ahead;
        if (!try_at(s, sign * fmin(2 * fabs(best.t), reach(s, sign)), &ahead))
            return false;
    }
    return settle(s, behind, best, ahead, precision);
}

/* Strides to both ends of an axis, unless the score is clearly climbing before that. */
static bool scan(searcher *s, const coordinate *c)
{
    probe best = {0, s->least}, a, b;
    for (int sign = 1; sign >= -1; sign -= 2) {
        const double end = reach(s, sign);
        size_t climbs = 0;
        for (probe next = {0, s->least}; fabs(next.t) < end;) {
            const double t = fabs(next.t) + c->stride, last = next.score;
            if (!try_at(s, sign * (t < end - c->stride / 4 ? t : end), &next))
                return false;
            if (gains(next.score, best.score, NOISE))
                best = next;
            climbs = gains(last, next.score, NOISE) ? climbs + 1 : 0;
            if (climbs && gains(best.score, next.score, climbs > 1 ? UPHILL : 5 * UPHILL))
                break;
        }
    }
    const double up = reach(s, 1), down = reach(s, -1), near = 1.25 * c->stride;
    if (best.t >= up || best.t <= -down) {
        move_to(s, best);
        return true;
    }
    return try_at(s, up - best.t <= near ? up : best.t + c->stride, &b) &&
           try_at(s, down + best.t <= near ? -down : best.t - c->stride, &a) &&
           settle(s, a, best, b, PRECISION * c->stride);
}

static void aim_along(searcher *s, const coordinate *c)
{
    for (coordinate *other = s->free; other < s->free + s->frees; other++)
        other->direction = other == c;
}

static bool near_end(const coordinate *c)
{
    return fmin(c->at - c->low, c->high - c->at) < c->stride / 2;
}

static bool scan_axis(searcher *s, coordinate *c)
{
    aim_along(s, c);
    c->step = c->stride / 4;
    return scan(s, c);
}

static bool step_axis(searcher *s, coordinate *c)
{
    const double from = c->at, precision = PRECISION * c->stride;
    aim_along(s, c);
    if (!descend(s, c->step, precision))
        return false;
    c->step = fm_clamp(fabs(c->at - from), fmax(c->step / 3, precision), c->stride / 2);
    return true;
}

/* Down to the floor of the valley that the coordinates are in. */
static bool follow_valley(searcher *s)
{
    for (size_t round = 0; round < MAX_ROUNDS; round++) {
        const double before = s->least;
        for (coordinate *c = s->free; c < s->free + s->frees; c++) {
            c->before = c->at;
            if (!step_axis(s, c))
                return false;
        }
        size_t moved = 0;
        for (coordinate *c = s->free; c < s->free + s->frees; c++) {
            c->direction = c->at - c->before;
            moved += fabs(c->direction) > PRECISION * c->stride;
        }
        if (!moved || !gains(s->least, before, s->resolution))
            break;
        if (moved > 1 && !descend(s, 0.5, 0.5))
            return false;
    }
    return true;
}

/* A scan holds only for where the other axes were, and once those have settled another valley may
 * be the deeper.  So an axis that was left near an end is scanned again, and of a few axes all but
 * the last. */
static bool minimise(searcher *s)
{
    probe start;
    if (!try_at(s, 0, &start))
        return false;
    s->least = start.score;
    for (coordinate *c = s->free; c < s->free + s->frees; c++) {
        c->step = c->stride / 8;
        if ((!c->near || near_end(c)) && !scan_axis(s, c))
            return false;
    }
    if (!follow_valley(s))
        return false;
    const double first = s->least;
    for (size_t i = 0; s->frees > 1 && i < s->frees; i++) {
        coordinate *c = &s->free[i];
        const bool stale = !c->near && i + 1 < s->frees && s->frees <= FEW_AXES;
        if ((stale || near_end(c)) && !scan_axis(s, c))
            return false;
    }
    return !gains(s->least, first, s->resolution / 8) || follow_valley(s);
}

static const fm_param *given(const fm_hyper *h)
{
    return h->fixed ? NULL : h->given;
}

static size_t grid_steps(const fm_hyper *h)
{
    return given(h) && h->given->kind == FM_GRID ? fm_max(h->given->steps, 1) : 1;
}

static double grid_value(const fm_hyper *h, size_t step)
{
    const fm_param *grid = h->given;
    const size_t last = grid_steps(h) - 1;
    if (step == 0 || step == last)
        return step ? grid->to : grid->value;
    const double from = log10(grid->value), to = log10(grid->to);
    return pow(10, from + (to - from) * (double)step / (double)last);
}

bool fm_search(fm_scope *scope, fm_hypers *hypers, fm_scorer *scorer, void *context,
               double resolution, fm_search_trace *out)
{
    FM_SCRATCH(scratch, scope);
    fm_hyper *const first = hypers->item, *const end =
                                              hypers->count ? first + hypers->count : first;
    *out = (fm_search_trace){hypers->count, .name = FM_NEW(scope, const char *, hypers->count)};
    searcher s = {scope,
                  scorer,
                  context,
                  resolution,
                  out,
                  hypers,
                  .free = FM_NEW(scratch, coordinate, hypers->count)};
    if (!out->name || !s.free)
        return false;

    size_t points = 1; /* of the grids */
    for (fm_hyper *h = first; h < end; h++) {
        const fm_param *set = given(h);
        const double low = log(h->low), high = log(h->high);
        out->name[h - first] = h->name;
        if (!set && !h->fixed)
            s.free[s.frees++] = (coordinate){h,
                                             low,
                                             high,
                                             fmin(LONGEST_STRIDE, (high - low) / 3),
                                             fm_clamp(log(h->value), low, high),
                                             .near = h->near};
        if (set && (set->kind == FM_EACH || !(set->value >= 0) ||
                    (set->kind == FM_GRID && !(set->value > 0 && set->to > 0))))
            return fm_misuse(scope, "-p %s takes a number from 0 up, or a grid of positive ones",
                             set->name);
        if (grid_steps(h) > MAX_GRID / points)
            return fm_misuse(scope, "-p: the grids have more than %d points", MAX_GRID);
        points *= grid_steps(h);
    }

    for (size_t point = 0; point < points; point++) {
        size_t rest = point;
        for (fm_hyper *h = first; h < end; rest /= grid_steps(h++))
            if (given(h))
                h->value = grid_value(h, rest % grid_steps(h));
        if (!minimise(&s))
            return false;
    }
    fm_progress(scope, "tuning", out->count, out->count);
    if (!fm_trace_sort(scope, out))
        return false;
    for (fm_hyper *h = first; h < end; h++) {
        h->value = out->row[h - first];
        if (grid_steps(h) > 1 && (h->value == h->given->value || h->value == h->given->to))
            fm_note(scope, "the best %s, %g, lies on the edge of its grid; widen the grid", h->name,
                    h->value);
    }
    return true;
}

void fm_hypers_start_near(fm_hypers *hypers, const fm_search_trace *trace)
{
    for (size_t i = 0; i < hypers->count; i++)
        hypers->item[i].near = isfinite(fm_trace_best(trace).score);
}
