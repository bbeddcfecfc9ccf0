/* A score for given weights: from the fit itself, or from fits without each fold. */
#include "model/scalar/judge.h"

#include <math.h>

#include "base/parallel.h"

/* Kim and Gu, "Smoothing Spline Gaussian Regression: More Scalable Computation via Efficient
 * Approximation": counting each degree of freedom as 1.4 stops GCV's occasional wild fits. */
static const double INFLATION = 1.4;
static const double LEAST_SLACK = 0.02; /* the share of rows that a fit must leave unspent */

typedef struct fm_fold {
    fm_scope home;
    fm_multitask problem;
    fm_solver *solver;
    fm_matrix sums; /* for each task, the held-out deviance and weight */
    bool settled;
} fold;

/* A degree of freedom saves as much as the variance of the task that spends it.  A constraint lets
 * the noisiest tasks spend them all, so there each counts as that variance over the mean one. */
static double weighted_edf(const fm_multitask *p, const fm_multitask_fit *fit, size_t first,
                           size_t end)
{
    double edf = 0, rows = 0, variance = 0, saving = 0, others = 0;
    for (size_t m = first; m < end; m++) {
        const double count = (double)fit->task_rows[m], own = fit->task_edf[m];
        if (!p->loss[m].type->quadratic || count == 0) {
            others += own;
            continue;
        }
        const double spread = fit->task_deviance[m] / fmax(count - own, count / 4);
        edf += own;
        rows += count;
        variance += count * spread;
        saving += own * spread;
    }
    return others + (variance > 0 ? fmax(saving * rows / variance, edf) : edf);
}

/* The score of tasks first to end - 1.
 *
 * GCV charges for a degree of freedom in proportion to the deviance, so it would favour a binomial
 * fit that all but separates the classes.  Where the model implies a dispersion, the score is
 * therefore at least Akaike's, inflated alike, in which a deviance below its own charge counts as
 * saturated. */
static double gcv_of(const fm_judge *judge, fm_criterion criterion, const fm_multitask_fit *fit,
                     size_t first, size_t end)
{
    const fm_problem *problem = judge->problem;
    const double inflation = criterion == FM_PLAIN ? 1 : INFLATION;
    double rows = 0, deviance = 0, edf = 0, known_deviance = 0, charge = 0;
    for (size_t m = first; m < end; m++) {
        const fm_loss_type *loss = problem->multitask.loss[m].type;
        rows += (double)fit->task_rows[m];
        deviance += fit->task_deviance[m];
        edf += fit->task_edf[m];
        if (loss->likelihood && !loss->quadratic) {
            known_deviance += fit->task_deviance[m];
            charge += 2 * inflation * problem->multitask.loss[m].dispersion * fit->task_edf[m];
        }
    }
    if (judge->manifold && criterion != FM_PLAIN)
        edf = weighted_edf(&problem->multitask, fit, first, end);
    const double slack = 1 - inflation * edf / rows;
    const double akaike = deviance + fmax(charge - known_deviance, 0) + charge;
    return slack > LEAST_SLACK ? fmax(deviance / (slack * slack), akaike) / rows : INFINITY;
}

double fm_gcv(const fm_judge *judge, fm_criterion criterion, const fm_multitask_fit *fit)
{
    return gcv_of(judge, criterion, fit, 0, judge->problem->multitask.tasks);
}

bool fm_judge_open(fm_scope *home, const fm_problem *problem, fm_judge *out)
{
    *out = (fm_judge){.home = home, .problem = problem};
    return fm_multitask_prepare(home, &problem->multitask, &out->solver);
}

bool fm_judge_constrain(fm_judge *judge, size_t rank)
{
    if (!fm_problem_constraint(judge->home, judge->problem, rank, &judge->manifold))
        return false;
    fm_multitask_constrain(judge->solver, judge->manifold);
    for (size_t k = 0; k < judge->folds; k++)
        if (judge->fold[k].solver)
            fm_multitask_constrain(judge->fold[k].solver, judge->manifold);
    return true;
}

static void release_fold(void *thing)
{
    fm_scope_release(&((fold *)thing)->home);
}

static bool make_folds(fm_judge *judge)
{
    fm_folds folds;
    if (!fm_problem_folds(judge->home, judge->problem, &folds) ||
        !(judge->fold = FM_NEW(judge->home, fold, folds.count)))
        return false;
    for (judge->fold_of = folds.fold; judge->folds < folds.count; judge->folds++)
        if (!fm_defer(judge->home, release_fold, &judge->fold[judge->folds]))
            return false;
    return true;
}

/* A fold has a scope of its own, so that any thread can prepare it. */
static bool prepare_fold(const fm_scope *thread, const fm_judge *judge, size_t k)
{
    const fm_problem *problem = judge->problem;
    fold *f = &judge->fold[k];
    f->home = fm_scope_within(thread);
    f->problem = problem->multitask;
    f->problem.lenient = true;
    f->problem.manifold = judge->manifold;
    if (!fm_clone(&f->home, problem->multitask.response, &f->problem.response) ||
        !fm_zeros(&f->home, 2, f->problem.tasks, &f->sums))
        return false;
    for (size_t j = 0; j < problem->rows; j++)
        if (judge->fold_of[j] == k)
            fm_fill(fm_rows(f->problem.response, problem->row[j], 1), NAN);
    return fm_multitask_prepare(&f->home, &f->problem, &f->solver);
}

/* Rows of a task that the fold leaves without neighbours cannot be predicted at any weights. */
static void sum_held_out(const fm_judge *judge, size_t k, const fm_multitask_fit *fit)
{
    const fm_problem *problem = judge->problem;
    const fm_multitask *p = &problem->multitask;
    const fm_matrix sums = judge->fold[k].sums;
    fm_fill(sums, 0);
    for (size_t j = 0; j < problem->rows; j++)
        for (size_t r = 0; judge->fold_of[j] == k && r < p->response.cols; r++) {
            const size_t i = problem->row[j], m = fm_problem_task(problem, i, r);
            const double y = FM_AT(p->response, i, r), w = fm_problem_weight(problem, i);
            const double u = isnan(y) ? NAN : fm_problem_predict(problem, fit, i, r);
            if (!isnan(u)) {
                FM_AT(sums, 0, m) += w * fm_loss_deviance(p->loss[m], y, u);
                FM_AT(sums, 1, m) += w;
            }
        }
}

typedef struct {
    const fm_judge *judge;
    const fm_weight *weights;
} fold_job;

/* Weights at which the arithmetic breaks down are ruled out, like those that do not converge. */
static bool try_fit(fm_scope *scope, fm_solver *solver, const fm_weight *weights, bool with_edf,
                    fm_multitask_fit *out)
{
    if (fm_multitask_solve(scope, solver, weights, (fm_effort){FM_LOOSE, .edf = with_edf}, out))
        return true;
    *out = (fm_multitask_fit){.edf = NAN, .separated = FM_NONE};
    return scope->error->status == FMTR_NO_FIT;
}

static bool run_folds(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const fold_job *job = context;
    const fm_judge *judge = job->judge;
    for (size_t k = begin; k < end; k++) {
        fold *f = &judge->fold[k];
        fm_multitask_fit fit;
        if ((!f->solver && !prepare_fold(scratch, judge, k)) ||
            !try_fit(scratch, f->solver, job->weights, false, &fit))
            return false;
        f->settled = fit.converged || fit.separated != FM_NONE;
        if (!f->settled)
            continue;
        if (!fm_problem_complete(scratch, judge->problem, &fit))
            return false;
        sum_held_out(judge, k, &fit);
    }
    return true;
}

static bool cross_validate(fm_scope *scope, fm_judge *judge, const fm_weight *weights,
                           double *score, double *task_score)
{
    const fm_multitask *p = &judge->problem->multitask;
    fold_job job = {judge, weights};
    if ((!judge->folds && !make_folds(judge)) ||
        !fm_parallel(scope, judge->folds, 1, run_folds, &job))
        return false;
    double deviance = 0, weight = 0;
    bool settled = true;
    for (size_t k = 0; k < judge->folds; k++)
        settled &= judge->fold[k].settled;
    for (size_t m = 0; m < p->tasks; m++) {
        double own = 0;
        for (size_t k = 0; k < judge->folds; k++) {
            own += FM_AT(judge->fold[k].sums, 0, m);
            weight += FM_AT(judge->fold[k].sums, 1, m);
        }
        deviance += own;
        if (task_score)
            task_score[m] = settled ? own : INFINITY;
    }
    *score = settled ? deviance / weight : INFINITY;
    return !settled || weight > 0 ||
           fm_fail(scope, "each fold holds whole tasks, which only a graph could "
                          "predict; choose other folds, or -c gcv");
}

bool fm_judge_score(fm_scope *scope, fm_judge *judge, fm_criterion criterion,
                    const fm_weight *weights, bool with_edf, fm_score *out, double *task_score)
{
    FM_SCRATCH(scratch, scope);
    const fm_problem *problem = judge->problem;
    fm_multitask_fit fit = {.edf = NAN};
    if ((criterion != FM_CV || with_edf) && !try_fit(scratch, judge->solver, weights, true, &fit))
        return false;
    out->edf = fit.edf;
    if (criterion == FM_CV)
        return cross_validate(scope, judge, weights, &out->score, task_score);

    const bool sound = fit.converged && fit.separated == FM_NONE;
    out->score = sound ? fm_gcv(judge, criterion, &fit) : INFINITY;
    for (size_t m = 0; task_score && m < problem->multitask.tasks; m++)
        task_score[m] = sound ? gcv_of(judge, criterion, &fit, m, m + 1) : INFINITY;
    return true;
}
