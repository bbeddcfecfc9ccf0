/* Preconditioned conjugate gradients, cut short at negative curvature. */
#include "solve/tasks/system.h"

#include <math.h>

/* Iterations before a stronger preconditioner is tried, or a costly one; and with the strongest. */
enum { PATIENCE = 30, LONG_PATIENCE = 500, MOST_ITERATIONS = 2000 };

typedef struct {
    size_t after;
    fm_preconditioner kind;
    bool riemannian;
} fallback;

/* `after` is 0 if there is none. */
static fallback stronger(const fm_system *system)
{
    const size_t unknowns = system->work.rows;
    if (system->kind == FM_BY_INVERSE)
        return (fallback){0};
    if (system->kind == FM_BY_DIAGONAL || system->kind == FM_BY_DIRECTION)
        return (fallback){PATIENCE, system->kind == FM_BY_DIRECTION ? FM_BY_BOTH : FM_BY_TASK,
                          false};
    if (unknowns <= FM_DENSE_UNKNOWNS)
        return (fallback){PATIENCE, FM_BY_INVERSE, false};
    if (system->tangent && !system->riemannian)
        return (fallback){PATIENCE, system->kind, true};
    return (fallback){unknowns <= FM_MOST_DENSE_UNKNOWNS ? LONG_PATIENCE : 0, FM_BY_INVERSE, false};
}

/* product = H direction, and direction' H direction without the manifold's curvature. */
static bool multiply(fm_scope *scope, const fm_system *system, bool curved, fm_matrix direction,
                     fm_matrix product, double *flat)
{
    const fm_tangent *tangent = system->tangent;
    if (!fm_hessian_apply(scope, &system->hessian, FM_WHOLE, direction, product))
        return false;
    *flat = fm_inner(direction, product);
    return !tangent || ((!curved || fm_tangent_curve(scope, tangent, direction, product)) &&
                        fm_tangent_gradient(scope, tangent, product));
}

FM_VECTORISED static void turn(size_t count, const double *downhill, double keep, double *direction)
{
    for (size_t i = 0; i < count; i++)
        direction[i] = downhill[i] + keep * direction[i];
}

/* Goes on from x and its residual, which is vector 0.  Leaves `reached` false if it runs out. */
static bool iterate(fm_scope *scope, fm_system *system, fm_goal goal, size_t limit, fm_matrix x,
                    fm_outcome *out)
{
    const fm_matrix residual = fm_system_vector(system, 0), downhill = fm_system_vector(system, 1);
    const fm_matrix direction = fm_system_vector(system, 2), product = fm_system_vector(system, 3);
    const size_t count = x.rows * x.cols;
    fm_fill(direction, 0);
    for (size_t done = 0; done < limit; done++, system->iterations++) {
        if (!fm_system_precondition(scope, system, residual, downhill))
            return false;
        const double last = out->error, error = out->error = fm_inner(residual, downhill);
        const double left = fmax(goal.objective - out->gain, goal.floor);
        out->reached = !(error > 0) || (out->gain > 0 && error <= fmax(goal.absolute * left,
                                                                       goal.relative * out->gain));
        /* Only rounding makes the error negative.  If that is large, it must not pass for a gain of
         * 0. */
        out->gain = fmax(out->gain, -error);
        if (out->reached)
            break;
        turn(count, downhill.v, done ? error / last : 0, direction.v);
        double flat;
        if (!multiply(scope, system, goal.curved, direction, product, &flat))
            return false;
        const double curvature = system->tangent ? fm_inner(direction, product) : flat;
        out->reached = !(curvature > 1e-6 * flat);
        const double length = !out->reached ? error / curvature : flat > 0 ? error / flat : 0;
        fm_axpy(count, length, direction.v, x.v);
        fm_axpy(count, -length, product.v, residual.v);
        out->gain += length * error;
        if (out->reached)
            break;
    }
    return true;
}

bool fm_system_solve(fm_scope *scope, fm_system *system, fm_matrix rhs, fm_goal goal, fm_matrix x,
                     fm_outcome *out)
{
    *out = (fm_outcome){0};
    fm_fill(x, 0);
    fm_assign(fm_system_vector(system, 0), rhs);
    for (;;) {
        const fallback next = stronger(system);
        if (!iterate(scope, system, goal, next.after ? next.after : MOST_ITERATIONS, x, out))
            return false;
        if (out->reached || !next.after)
            return true;
        system->riemannian = next.riemannian;
        if (!fm_system_prepare(scope, system, next.kind))
            return false;
    }
}
