/* Every sum of squares is that of least squares plus a quadratic form in the departure d of the
 * penalised coefficients from least squares. */
#include "tune/split.h"

#include <math.h>

#include "base/blas.h"
#include "base/parallel.h"

/* A fit to some subjects, and its test on others.  All is in Demmler-Reinsch coordinates. */
typedef struct {
    fm_kronecker system;
    fm_matrix target;
    fm_matrix moment, cross; /* the sums of w x x' and w residual x' over those tested */
    fm_matrix departure;
    double rise; /* in their loss, over least squares */
} trial;

struct fm_split {
    const fm_curves *curves;
    fm_matrix estimate;
    const double *lambda;
    double *rss, outside;
    trial whole, *fold;
    size_t folds;
};

double fm_generalised(double loss, double edf, double count)
{
    const double spare = 1 - edf / count;
    return spare > 1e-6 ? loss / (spare * spare) : INFINITY;
}

static bool prepare_fold(fm_scope *scope, const fm_regression *regression, const fm_filled *filled,
                         const size_t *member, size_t count, fm_matrix estimate, trial *out)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix x, residuals, cross, rest;
    if (!fm_pick_cols(scratch, regression->rooted, member, count, &x) ||
        !fm_pick_cols(scratch, filled->residuals, member, count, &residuals) ||
        !fm_product(scope, "NT", x, x, &out->moment) ||
        !fm_product(scratch, "NT", residuals, x, &cross) ||
        !fm_dr_enter(scope, &regression->dr, cross, &out->cross) ||
        !fm_clone(scope, estimate, &out->departure) ||
        !fm_clone(scratch, regression->moment, &rest))
        return false;
    double share = 1;
    for (size_t i = 0; i < count; i++)
        share -= regression->curves->weight[member[i]];

    fm_add(rest, -1, out->moment);
    if (!fm_product(scope, "NN", estimate, rest, &out->target))
        return false;
    fm_add(out->target, -1, out->cross);

    /* A trace of the fold's covariates, but not of its curves, is a ridge for a level that is
     * nowhere else. */
    fm_add(rest, 1e-6, out->moment);
    fm_scale(out->target, 1 / share);
    fm_scale(rest, 1 / share);
    return fm_kronecker_from(scope, &regression->dr, rest, regression->curves->outputs,
                             &out->system);
}

fm_split *fm_split_from(fm_scope *scope, const fm_regression *regression, const fm_filled *filled,
                        const fm_partition *folds)
{
    const fm_dr_basis *dr = &regression->dr;
    fm_split *s = FM_NEW(scope, fm_split, 1);
    if (!s)
        return NULL;
    *s = (fm_split){.curves = regression->curves,
                    .rss = FM_NEW(scope, double, dr->t.cols),
                    .whole.moment = regression->moment,
                    .fold = FM_NEW(scope, trial, folds->count),
                    .folds = folds->count};
    bool ok =
        s->rss && s->fold && fm_filled_outside(scope, regression, filled, s->rss, &s->outside) &&
        fm_dr_enter(scope, dr, filled->estimate, &s->estimate) &&
        fm_clone(scope, s->estimate, &s->whole.departure) &&
        fm_product(scope, "NN", s->estimate, regression->moment, &s->whole.target) &&
        fm_kronecker_from(scope, dr, regression->moment, s->curves->outputs, &s->whole.system);
    for (size_t f = 0; ok && f < folds->count; f++)
        ok = prepare_fold(scope, regression, filled, fm_part(folds, f), fm_part_size(folds, f),
                          s->estimate, &s->fold[f]);
    return ok ? s : NULL;
}

/* Leaves d times the tested moment in the system's `work`. */
static void depart(fm_scope *scope, const fm_split *s, trial *fit)
{
    fm_kronecker_solve(scope, &fit->system, fit->target, fit->departure);
    fm_add(fit->departure, -1, s->estimate);
    fm_gemm(scope, "NN", 1, fit->departure, fit->moment, 0, fit->system.work);
    fit->rise = fm_inner(fit->departure, fit->system.work);
}

static double least_loss(const fm_split *s)
{
    double loss = s->outside;
    for (size_t k = 0; k < s->whole.system.shrink.rows; k++)
        loss += s->rss[k];
    return loss;
}

static bool try_folds(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const fm_split *s = context;
    for (trial *fold = s->fold + begin; fold < s->fold + end; fold++) {
        fm_kronecker_set(&fold->system, s->lambda);
        depart(scratch, s, fold);
        fold->rise -= 2 * fm_inner(fold->departure, fold->cross);
    }
    return true;
}

static double cross_validate(fm_scope *scope, fm_split *s, const double *lambda)
{
    const size_t cost = s->estimate.rows * s->estimate.cols * s->estimate.cols;
    s->lambda = lambda;
    const bool never_false =
        fm_parallel(scope, s->folds, fm_share(scope, s->folds, 1 + 500000 / cost), try_folds, s);
    (void)never_false;
    double loss = least_loss(s);
    for (size_t f = 0; f < s->folds; f++)
        loss += s->fold[f].rise;
    return loss;
}

/* The sum of RSS_k / (1 - edf_k / n)^2.  Outside the basis only a mean is fitted.  The filled
 * scores of sparse curves can hold more than the loss, and that excess is no residual. */
static double by_subject(const fm_split *s)
{
    const fm_matrix shrink = s->whole.system.shrink, work = s->whole.system.work;
    const double subjects = (double)s->curves->count;
    double score = s->outside > 0 ? fm_generalised(s->outside, 1, subjects) : s->outside;
    for (size_t k = 0; k < shrink.rows; k++) {
        double rss = s->rss[k], edf = 0;
        for (size_t p = 0; p < shrink.cols; p++) {
            edf += FM_AT(shrink, k, p);
            for (size_t row = k; row < work.rows; row += shrink.rows)
                rss += FM_AT(s->whole.departure, row, p) * FM_AT(work, row, p);
        }
        score += fm_generalised(rss, edf, subjects);
    }
    return score;
}

fm_score fm_split_score(fm_scope *scope, fm_split *split, const double *lambda, bool plain)
{
    const fm_matrix shrink = split->whole.system.shrink;
    double edf = 0;
    fm_kronecker_set(&split->whole.system, lambda);
    for (size_t at = 0; at < shrink.rows * shrink.cols; at++)
        edf += shrink.v[at];
    edf *= (double)split->curves->outputs;
    if (split->folds)
        return (fm_score){edf, cross_validate(scope, split, lambda)};
    depart(scope, split, &split->whole);
    if (!plain)
        return (fm_score){edf, by_subject(split)};
    const double loss = least_loss(split) + split->whole.rise;
    return (fm_score){edf, fm_generalised(loss, edf, split->curves->cells)};
}
