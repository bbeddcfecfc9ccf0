/* One truncated Newton method for every loss and constraint.  With squared loss and no manifold it
 * is a single linear solve; with a likelihood it is iteratively reweighted least squares; with a
 * barrier it is an interior point method, since the barrier falls as the steps allow. */
#include "solve/tasks/solver.h"

#include <math.h>

enum { MOST_STEPS = 500, MOST_TRIALS = 40 };

typedef struct {
    fm_solver *solver;
    double tolerance;
    double value;     /* the objective at the point */
    double decrement; /* the fall that the last Newton step promised */
    double length;    /* how much of that step was taken */
} descent;

static bool is_linear(const fm_solver *solver)
{
    return solver->working.quadratic && !solver->system.tangent;
}

/* What errors are measured against: the penalised deviance, unless that has all but vanished. */
static double least_scale(const descent *state)
{
    return 1e-8 * state->solver->working.null;
}

static double scale_of(const descent *state)
{
    return fmax(state->value - state->solver->working.saturated, least_scale(state));
}

/* The least change in the objective that is not lost in rounding. */
static double noise_of(const descent *state)
{
    const fm_working *working = &state->solver->working;
    return 1e-14 * (fabs(state->value) + fabs(working->saturated) + working->null);
}

static bool evaluate(fm_scope *scope, fm_solver *solver, fm_point at, double *value)
{
    const fm_matrix penalised = fm_solver_vector(solver, solver->penalised);
    if (!fm_working_evaluate(scope, &solver->working, at, value) ||
        !fm_hessian_apply(scope, &solver->system.hessian, FM_PENALTY, at.c, penalised))
        return false;
    *value += fm_inner(at.c, penalised);
    return true;
}

/* How much of its Newton step's gain a solve may leave undone. */
static double forcing(const descent *state)
{
    if (is_linear(state->solver))
        return 0;
    if (state->solver->working.has_barrier)
        return 1e-3;
    return fmax(fmin(1e-2, state->decrement / scale_of(state)), 1e-8);
}

static bool find_step(fm_scope *scope, descent *state, bool first, fm_outcome *outcome)
{
    fm_solver *solver = state->solver;
    fm_working *working = &solver->working;
    fm_system *system = &solver->system;
    const fm_matrix downhill = fm_solver_vector(solver, solver->gradient);
    if (!fm_working_expand(scope, working, downhill.rows, state->length))
        return false;
    fm_assign(downhill, fm_solver_vector(solver, solver->penalised));
    fm_add(downhill, 1, fm_rows(working->score, 0, downhill.rows));
    if (system->tangent && !fm_tangent_place(scope, system->tangent, solver->point.c, downhill))
        return false;
    fm_scale(downhill, -1);

    system->riemannian &= !first;
    const bool stale =
        first || !working->quadratic || system->riemannian || system->kind == FM_BY_INVERSE;
    const fm_goal goal = {.objective = scale_of(state),
                          .floor = least_scale(state),
                          .absolute =
                              working->has_barrier ? 0 : state->tolerance * state->tolerance,
                          .relative = forcing(state),
                          .curved = true};
    if ((stale &&
         !fm_system_prepare(scope, system, first ? fm_system_choose(system) : system->kind)) ||
        !fm_system_solve(scope, system, downhill, goal, fm_solver_vector(solver, solver->step),
                         outcome))
        return false;
    state->decrement = outcome->gain;
    for (size_t m = 0; m < downhill.cols; m++)
        state->decrement += working->gain[m];
    return true;
}

/* The trial point `length` along the step.  The scalars follow the slopes as the model says. */
static bool advance(fm_scope *scope, fm_solver *solver, double length, fm_point trial)
{
    const fm_point point = solver->point;
    const size_t size = point.c.rows, scalars = point.a.rows;
    fm_assign(trial.c, point.c);
    fm_add(trial.c, length, fm_solver_vector(solver, solver->step));
    if (solver->system.tangent && !fm_tangent_retract(scope, solver->system.tangent, trial.c))
        return false;
    for (size_t m = 0; !solver->working.quadratic && m < point.c.cols; m++)
        for (size_t p = 0; p < scalars; p++) {
            const double *tilt = fm_col(fm_swept_of(&solver->working, m), p) + scalars;
            FM_AT(trial.a, p, m) =
                FM_AT(point.a, p, m) + length * FM_AT(solver->working.shift, p, m) -
                (fm_dot(size, tilt, fm_col(trial.c, m)) - fm_dot(size, tilt, fm_col(point.c, m)));
        }
    return true;
}

/* Backtracks to Armijo's condition.  The length is left 0 if no step helps. */
static bool search_line(fm_scope *scope, descent *state)
{
    fm_solver *solver = state->solver;
    const fm_point trial = {solver->trial.a, fm_solver_vector(solver, solver->trial.c)};
    double length = 1, value;
    for (size_t tries = 0; tries < MOST_TRIALS; tries++) {
        if (!advance(scope, solver, length, trial) || !evaluate(scope, solver, trial, &value))
            return false;
        const double promised = 2 * length * state->decrement, fall = state->value - value;
        if (is_linear(solver) || fall >= 1e-4 * promised - noise_of(state)) {
            solver->trial = solver->point;
            solver->point = trial;
            state->value = value;
            state->length = length;
            return true;
        }
        length *= fm_clamp(promised / (2 * (promised - fall)), 0.1, 0.5);
    }
    state->length = 0;
    return evaluate(scope, solver, solver->point, &state->value);
}

/* The barrier adds at most about `barrier` times the null working to the objective.  On a manifold
 * the path must be kept close, or the steps curve into the loss's corners. */
static bool follow_path(fm_scope *scope, descent *state, bool *done)
{
    fm_working *working = &state->solver->working;
    const double null = working->null, gap = working->barrier * null;
    const double end = 10 * state->tolerance * fm_clamp(scale_of(state) / null, 1e-3, 1);
    const bool arrived = working->barrier <= 1.5 * end;
    *done = arrived && state->decrement <= fmax(1e-2 * gap, 100 * noise_of(state));
    if (arrived || state->decrement > (state->solver->system.tangent ? 0.01 : 0.5) * gap)
        return true;
    working->barrier = fmax(0.2 * working->barrier, end);
    return evaluate(scope, state->solver, state->solver->point, &state->value);
}

/* In a likelihood, a step leaves a tenth of its own size at most.  Where rounding hides the
 * objective's fall, steps that no longer shrink fast are the end too.  So are steps that gain
 * nothing and still go far: they must be seen before the curvature along them is lost in rounding.
 * Until they gain nothing, such steps may just be a nearly separated task on its way. */
static bool settled(const descent *state, double before)
{
    const double size = sqrt(state->decrement / scale_of(state));
    const fm_working *working = &state->solver->working;
    const double enough = (working->likelihood ? 10 : 1) * state->tolerance;
    return size <= (fm_working_separated(working) != FM_NONE ? 3e-6 : enough) ||
           (state->decrement <= 10 * noise_of(state) && state->decrement > before / 4);
}

/* The objective without the barrier. */
static bool true_value(fm_scope *scope, descent *state)
{
    fm_working *working = &state->solver->working;
    const double barrier = working->barrier;
    working->barrier = 0;
    const bool done = evaluate(scope, state->solver, state->solver->point, &state->value);
    working->barrier = barrier;
    return done;
}

/* A last fit that is worse under the new weights than no slopes at all is no start. */
static bool begin(fm_scope *scope, descent *state)
{
    fm_solver *solver = state->solver;
    fm_working *working = &solver->working;
    working->barrier = !working->has_barrier ? 0 : solver->warm ? 0.03 : 0.3;
    if (!evaluate(scope, solver, solver->point, &state->value))
        return false;
    if (solver->system.tangent || scale_of(state) <= 2 * working->null || !solver->warm)
        return isfinite(state->value) || fm_no_fit(scope, "the loss overflows at the first guess");
    solver->warm = false;
    fm_assign(solver->point.a, working->start);
    fm_fill(solver->point.c, 0);
    return begin(scope, state);
}

bool fm_solver_descend(fm_scope *scope, fm_solver *solver, double tolerance, fm_descent *out)
{
    descent state = {.solver = solver, .tolerance = tolerance, .decrement = INFINITY};
    const bool interior = solver->working.has_barrier;
    fm_outcome outcome;
    *out = (fm_descent){0};
    if (!begin(scope, &state))
        return false;
    while (!out->converged && out->steps < MOST_STEPS) {
        const double before = state.decrement;
        if (!find_step(scope, &state, out->steps++ == 0, &outcome) || !search_line(scope, &state))
            return false;
        const double error = is_linear(solver) ? fmax(outcome.error, 0) : state.decrement;
        out->gradient = sqrt(error / scale_of(&state));
        if (state.length == 0) {
            out->converged = out->gradient <= fmax(10 * tolerance, 1e-5) && !interior;
            break;
        }
        if (interior && !follow_path(scope, &state, &out->converged))
            return false;
        if (!interior)
            out->converged = is_linear(solver) ? outcome.reached : settled(&state, before);
        if (is_linear(solver) && out->steps > 2)
            break;
    }
    if (interior && !true_value(scope, &state))
        return false;
    out->objective = state.value;
    out->converged &= isfinite(state.value) && isfinite(state.decrement);
    return true;
}
