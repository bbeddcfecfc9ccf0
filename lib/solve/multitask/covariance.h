/* The stages of the covariance.  Until the last of them a task's coefficients are its scalars' at
 * c = 0 in the quadratic model, which the Bayesian covariance makes independent of c, and c. */
#ifndef FM_SOLVE_MULTITASK_COVARIANCE_H
#define FM_SOLVE_MULTITASK_COVARIANCE_H

#include "solve/multitask/solver.h"

typedef struct {
    fm_solver *solver;
    const double *variance; /* of each task's score, for each unit of its Gram block */
    const double *prior;    /* what stands for that in the bias, and in the noise from neighbours */
    const size_t *group;
    size_t groups;
    size_t lead;        /* of the result */
    fm_matrix inverses; /* the packed marginals, unless the dense inverse is used */
    double *inflation;  /* for each direction, of what the neighbours add to a task; or NULL */
    fm_covariance *out;
} fm_inference;

static inline size_t fm_triangle(size_t rows)
{
    return rows * (rows + 1) / 2;
}

static inline bool fm_needs_sandwich(const fm_inference *inference, size_t task)
{
    return inference->group || !inference->solver->problem.loss[task].type->likelihood;
}

/* `bread` is the inverse Hessian of `count` tasks from `first` on.  Gives each of them that needs
 * one a sandwich, in its diagonal block of `blocks`, which is shaped like the bread (sandwich.c).
 */
FM_MUST bool fm_task_sandwiches(fm_scope *scope, const fm_inference *inference, size_t first,
                                size_t count, fm_matrix bread, fm_matrix blocks);

/* Sets the inflation, for groups that span coupled tasks. */
FM_MUST bool fm_measure_inflation(fm_scope *scope, fm_inference *inference);

/* Carries the result's blocks, taken as independent, onto the tangent space (project.c). */
FM_MUST bool fm_project_blocks(fm_scope *scope, const fm_inference *inference);

#endif
