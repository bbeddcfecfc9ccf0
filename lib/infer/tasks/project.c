/* The covariance on a tangent space too large for a dense inverse: that of Q e, where the tasks' e
 * are independent with the blocks of the free problem.  Projecting an estimate is no more precise
 * than confining it, so this errs on the wide side.  Each column of the blocks' Cholesky factors is
 * projected in turn, under signs that average away what joins two tasks. */
#include "infer/tasks/covariance.h"

#include <math.h>

/* In place, on a packed triangle that may be singular. */
static void cholesky(size_t size, double *a)
{
    for (size_t i = 0; i < size; i++) {
        double *row = a + fm_triangle(i);
        for (size_t j = 0; j < i; j++) {
            const double *above = a + fm_triangle(j);
            row[j] = above[j] > 0 ? (row[j] - fm_dot(j, row, above)) / above[j] : 0;
        }
        const double pivot = row[i] - fm_dot(i, row, row);
        row[i] = pivot > 1e-12 * row[i] ? sqrt(pivot) : 0;
    }
}

/* Column j of each task's factor, under the task's sign. */
static void draw(const fm_inference *inference, const fm_covariance *root, size_t j, size_t round,
                 fm_matrix e)
{
    const size_t dense = inference->out->scalars + inference->lead;
    fm_fill(e, 0);
    for (size_t m = 0; m < e.cols; m++) {
        fm_random random = fm_task_random(&inference->solver->system, round * e.rows + j, m);
        const double sign = fm_sign(&random);
        for (size_t i = j; i < dense; i++)
            FM_AT(e, i, m) = sign * FM_AT(root->dense, fm_triangle(i) + j, m);
        if (j >= dense)
            FM_AT(e, j, m) = sign * sqrt(FM_AT(root->tail, j - dense, m));
    }
}

void fm_add_squares(const fm_inference *inference, fm_matrix e, double share)
{
    const size_t dense = inference->out->scalars + inference->lead;
    const fm_covariance *out = inference->out;
    for (size_t m = 0; m < e.cols; m++) {
        const double *x = fm_col(e, m);
        for (size_t i = 0; i < dense; i++)
            fm_axpy(i + 1, share * x[i], x, fm_col(out->dense, m) + fm_triangle(i));
        for (size_t k = 0; k < out->tail.rows; k++)
            FM_AT(out->tail, k, m) += share * x[dense + k] * x[dense + k];
    }
}

bool fm_project_blocks(fm_scope *scope, const fm_inference *inference)
{
    FM_SCRATCH(scratch, scope);
    const fm_solver *solver = inference->solver;
    const fm_covariance *out = inference->out;
    const fm_matrix c = fm_solver_vector(solver, solver->step);
    const size_t scalars = out->scalars, rounds = fm_min(fm_max(2000 / c.cols, 1), 100);
    fm_covariance root;
    fm_matrix e;
    if (!fm_clone(scratch, out->dense, &root.dense) || !fm_clone(scratch, out->tail, &root.tail) ||
        !fm_zeros(scratch, scalars + c.rows, c.cols, &e))
        return false;
    for (size_t m = 0; m < c.cols; m++)
        cholesky(scalars + inference->lead, fm_col(root.dense, m));
    fm_fill(out->dense, 0);
    fm_fill(out->tail, 0);
    for (size_t round = 0; round < rounds; round++)
        for (size_t j = 0; j < scalars + out->basis.cols; j++) {
            draw(inference, &root, j, round, e);
            fm_assign(c, fm_rows(e, scalars, c.rows));
            if (!fm_tangent_step(scope, solver->system.tangent, c))
                return false;
            fm_assign(fm_rows(e, scalars, c.rows), c);
            fm_add_squares(inference, e, 1 / (double)rounds);
        }
    return true;
}
