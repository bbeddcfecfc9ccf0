/* One Newton step from a fit toward that under a share s of its penalty P.
 *
 * With G the loss's Hessian, the fit c moves by (G + s P)^-1 (1 - s) P c.  The loss is not visited
 * again: a fit so light would pass through a quantile's rows, or all but separate a binomial's, and
 * leave residuals that say little of the errors. */
#include "infer/tasks/covariance.h"

#include "base/blas.h"

/* Scales the penalty, and gives the tangent space the coordinates that are round under it. */
static bool relax(fm_scope *scope, fm_solver *solver, double share, fm_matrix gradient)
{
    const fm_penalty *penalty = &solver->penalty;
    for (const fm_penalty_part *part = penalty->part; part < penalty->part + penalty->parts; part++)
        fm_scale(part->left, share);
    solver->warm = false;
    size_t same;
    return fm_solver_choose_size(scope, solver, (fm_effort){.for_covariance = true}, &same) &&
           (!solver->system.tangent ||
            (fm_tangent_from(&solver->last, solver->problem.manifold,
                             fm_cols(solver->basis, 0, gradient.rows), solver->scale, gradient.cols,
                             &solver->tangent) &&
             fm_tangent_place(scope, &solver->tangent, solver->point.c, gradient)));
}

bool fm_multitask_undersmooth(fm_scope *scope, fm_solver *solver, double share, fm_noise noise,
                              fm_matrix *slopes, fm_covariance *out)
{
    fm_system *system = &solver->system;
    const fm_matrix downhill = fm_solver_vector(solver, solver->gradient);
    const fm_matrix step = fm_solver_vector(solver, solver->step);
    fm_outcome outcome;
    fm_solver_enter(solver, scope);
    *out = (fm_covariance){0};
    system->riemannian = false;
    if (!fm_working_expected(scope, &solver->working, step.rows) ||
        !fm_hessian_apply(scope, &system->hessian, FM_PENALTY, solver->point.c, downhill))
        return false;
    fm_scale(downhill, 1 - share);
    if (!relax(scope, solver, share, downhill) ||
        !fm_system_prepare(scope, system, fm_system_choose(system)) ||
        !fm_system_solve(scope, system, downhill, (fm_goal){.relative = 1e-6}, step, &outcome))
        return false;
    fm_add(step, 1, solver->point.c);
    return fm_product(scope, "NN", fm_cols(solver->basis, 0, step.rows), step, slopes) &&
           fm_infer(scope, (fm_inference){solver, noise, share, .out = out});
}
