/* The solver's basis, and the natural sizes of the weights, both from the pencil of the scores'
 * covariance and a penalty: He, Ye and He's Proposition 2. */
#include "solve/tasks/solver.h"

#include <math.h>

#include "base/blas.h"
#include "solve/pencil.h"

static double mean_of(const double *values, size_t count)
{
    return fm_sum(count, values) / (double)count;
}

/* The shares of the terms on single tasks, or of all terms if those have no weight. */
static void blend_terms(const fm_solver *solver, const fm_weight *weights, double *blend)
{
    const fm_multitask *problem = &solver->problem;
    double total = 0;
    for (int all = 0; all < 2 && total == 0; all++)
        for (size_t j = 0; j < problem->terms; j++) {
            const double weight =
                weights[j].each ? mean_of(weights[j].each, problem->tasks) : weights[j].value;
            total += blend[j] = all || !problem->term[j].right ? weight : 0;
        }
    for (size_t j = 0; total > 0 && j < problem->terms; j++)
        blend[j] /= total;
}

/* Curves may well be built to lack a direction, as centred spectra lack the constant.  But a
 * direction that is lacking only for want of rows leaves the model unidentified. */
static bool enough_rows(fm_scope *scope, const fm_solver *solver, const fm_pencil *pencil)
{
    const fm_designs *designs = &solver->designs;
    const size_t unpenalised = pencil->free + pencil->basis.rows - pencil->basis.cols;
    size_t spare = 0, first = 0;
    for (size_t d = 0; d < designs->count; d++)
        spare +=
            fm_max(designs->first[d + 1] - designs->first[d], designs->scalars) - designs->scalars;
    while (!designs->task_rows[first])
        first++;
    if (solver->problem.lenient)
        return true;
    if (!spare || (pencil->basis.cols < pencil->basis.rows && spare <= unpenalised))
        return fm_fail(scope, "too few rows to identify a slope: task %s has %zu",
                       fm_task_name(scope, &solver->problem, first), designs->task_rows[first]);
    return fm_trace(designs->covariance) > 0 ||
           fm_fail(scope, "the curves do not vary within any task, except with its scalar "
                          "covariates, so no slope can be identified");
}

/* The last fit stays as it is, in the new coordinates. */
static bool carry_point(fm_scope *scope, fm_solver *solver, fm_matrix slopes)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix inverse;
    if (!fm_left_inverse(scratch, solver->basis, &inverse))
        return false;
    solver->point.c = fm_view(solver->point.c.v, inverse.rows, slopes.cols);
    fm_gemm(scope, "NN", 1, inverse, slopes, 0, solver->point.c);
    return true;
}

static bool renew_basis(fm_scope *scope, fm_solver *solver, const double *blend)
{
    FM_SCRATCH(scratch, scope);
    const fm_multitask *problem = &solver->problem;
    const fm_matrix basis = solver->basis,
                    c = fm_cols(solver->point.c, 0, solver->warm ? problem->tasks : 0);
    fm_matrix penalty, slopes;
    fm_pencil pencil;
    if (!fm_zeros(scratch, basis.rows, basis.rows, &penalty) ||
        !fm_product(scratch, "NN", fm_cols(basis, 0, c.rows), c, &slopes))
        return false;
    for (size_t j = 0; j < problem->terms; j++)
        fm_add(penalty, blend[j], problem->term[j].left);
    if (!fm_pencil_from(scratch, solver->designs.covariance, penalty, &pencil) ||
        !enough_rows(scope, solver, &pencil))
        return false;

    solver->has_basis = true;
    solver->directions = pencil.basis.cols;
    fm_fill(basis, 0);
    fm_assign(fm_cols(basis, 0, solver->directions), pencil.basis);
    for (size_t k = 0; k < basis.cols; k++)
        solver->variance[k] = k < solver->directions ? pencil.gram[k] : 0;
    for (size_t j = 0; j < problem->terms; j++)
        solver->blend[j] = blend[j];
    solver->designs.basis = basis;
    fm_multitask_rest(solver);
    return (problem->task || fm_designs_hold(&solver->own, &solver->designs)) &&
           fm_working_rotated(scope, &solver->working) &&
           fm_penalty_rotate(scope, &solver->penalty, problem, basis, solver->directions) &&
           (!solver->warm || carry_point(scope, solver, slopes));
}

static bool valid(fm_scope *scope, const fm_multitask *problem, size_t j, fm_weight weight,
                  bool *positive)
{
    *positive = true;
    for (size_t m = 0; m < (weight.each ? problem->tasks : 1); m++) {
        const double value = weight.each ? weight.each[m] : weight.value;
        if (!(value >= 0 && value <= 1e100))
            return fm_misuse(scope, "a penalty's weight must be from 0 to 1e100, not %g", value);
        *positive &= value > 0;
    }
    return !weight.each || !problem->term[j].right ||
           fm_misuse(scope, "only a penalty on single tasks can have a weight for each");
}

bool fm_solver_weigh(fm_scope *scope, fm_solver *solver, const fm_weight *weights)
{
    FM_SCRATCH(scratch, scope);
    const size_t terms = solver->problem.terms;
    double *blend = FM_NEW(scratch, double, terms);
    bool *active = FM_NEW(scratch, bool, terms);
    if (!blend || !active)
        return false;
    bool same_basis = solver->has_basis, same_terms = solver->identified;
    blend_terms(solver, weights, blend);
    for (size_t j = 0; j < terms; j++) {
        if (!valid(scope, &solver->problem, j, weights[j], &active[j]))
            return false;
        same_basis &= fabs(blend[j] - solver->blend[j]) <= 1e-12 * blend[j];
        same_terms &= active[j] == solver->active[j] && (active[j] || !weights[j].each);
    }
    if ((!same_basis && !renew_basis(scope, solver, blend)) ||
        (!solver->working.quadratic && !fm_designs_hold(&solver->own, &solver->designs)))
        return false;
    fm_penalty_weigh(&solver->penalty, weights);
    for (size_t j = 0; j < terms; j++)
        solver->active[j] = active[j];
    solver->identified = (same_basis && same_terms) || fm_solver_identify(scope, solver);
    fm_penalty_add_ridge(&solver->penalty);
    return solver->identified;
}

/* A direction is shrunk by half where the weight equals the pencil's eigenvalue.  A graph's term
 * needs far more, as its smoothest mode pools all M tasks and has a small eigenvalue of its own. */
bool fm_multitask_range(fm_scope *scope, const fm_solver *solver, size_t term, fm_range *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_penalty *penalty = &solver->penalty;
    const fm_right right = penalty->right[term];
    fm_pencil pencil;
    if (!fm_pencil_from(scratch, solver->designs.covariance, solver->problem.term[term].left,
                        &pencil))
        return false;
    const double *value = pencil.gram + pencil.free, tasks = (double)penalty->tasks;
    const double degree = mean_of(right.diagonal, penalty->tasks);
    size_t count = 0;
    while (pencil.free + count < pencil.basis.cols && value[count] > 1e-13 * value[0])
        count++;
    if (!count || degree <= 0) {
        *out = (fm_range){1, 1, 1};
        return true;
    }
    const double unit = solver->working.curvature / degree;
    const double first = unit * value[0], last = unit * value[count - 1];
    const double middle = unit * value[fm_min(count / 2, 3)];
    if (right.value)
        *out = (fm_range){1e-3 * last, 3 * middle, 1e2 * first * tasks * sqrt(tasks)};
    else
        *out = (fm_range){fmax(1e-2 * last / tasks, 1e-14 * first), middle, 1e3 * first};
    return true;
}

static double edf_at(const fm_pencil *pencil, double weight)
{
    double sum = 0;
    for (size_t k = pencil->free; k < pencil->basis.cols; k++)
        sum += pencil->gram[k] / (pencil->gram[k] + weight);
    return sum;
}

/* By bisection of the logarithm. */
static double lighter(const fm_pencil *pencil, double weight)
{
    if (weight == 0 || pencil->free == pencil->basis.cols || !(pencil->gram[pencil->free] > 0))
        return weight;
    double low = fmin(1e-13 * pencil->gram[pencil->free], weight), high = weight;
    const double now = edf_at(pencil, high);
    const double wanted = fmin(now + 1, (now + edf_at(pencil, low)) / 2);
    for (int step = 0; step < 48; step++) {
        const double middle = sqrt(low) * sqrt(high);
        *(edf_at(pencil, middle) > wanted ? &low : &high) = middle;
    }
    return high;
}

bool fm_multitask_lighten(fm_scope *scope, const fm_solver *solver, size_t term, fm_weight *weight)
{
    FM_SCRATCH(scratch, scope);
    const size_t tasks = weight->each ? solver->designs.tasks : 0;
    const double unit = solver->working.curvature;
    double *each = FM_NEW(scope, double, tasks);
    fm_pencil pencil;
    if (!each || !fm_pencil_from(scratch, solver->designs.covariance,
                                 solver->problem.term[term].left, &pencil))
        return false;
    for (size_t m = 0; m < tasks; m++)
        each[m] = unit * lighter(&pencil, weight->each[m] / unit);
    *weight = (fm_weight){unit * lighter(&pencil, weight->value / unit), tasks ? each : NULL};
    return true;
}
