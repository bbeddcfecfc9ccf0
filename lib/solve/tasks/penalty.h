/* The penalty at given weights, in the solver's basis: a sum of parts, left c right. */
#ifndef FM_SOLVE_TASKS_PENALTY_H
#define FM_SOLVE_TASKS_PENALTY_H

#include "solve/tasks/multitask.h"

/* An M by M matrix.  What lies off its diagonal is on the penalty's pattern. */
typedef struct {
    double *diagonal;
    double *row_sum; /* exactly 0 for a Laplacian */
    double *bound;   /* a diagonal D with right <= 2 D, by Gershgorin */
    double *value;   /* NULL if it is diagonal; 0 on the diagonal */
} fm_right;

typedef struct {
    fm_matrix left; /* the weighted sum of its terms' */
    fm_right right;
} fm_penalty_part;

typedef struct {
    size_t tasks, terms;
    fm_sparse pattern; /* of all the right sides together */
    fm_right identity, *right;
    fm_matrix *left; /* each term's, in the basis */

    /* The first part's right side is the identity, and the last part is the ridge.  Parts of
     * weight 0 are left out. */
    size_t parts;
    fm_penalty_part *part;
    bool by_task; /* some term has a weight for each */
    bool coupled; /* some part joins two tasks */

    fm_matrix store;   /* room for the parts' left sides */
    fm_matrix each;    /* and for each term's weights by task */
    size_t directions; /* those of the basis that are not padding */

    /* Pins down the first `unpenalised` directions of tasks whose rows cannot. */
    double *ridge;
    size_t unpenalised;
} fm_penalty;

FM_MUST bool fm_penalty_from(fm_scope *scope, const fm_multitask *problem, size_t size,
                             fm_penalty *out);

/* Takes the terms into a basis whose first `directions` columns are not 0. */
FM_MUST bool fm_penalty_rotate(fm_scope *scope, fm_penalty *penalty, const fm_multitask *problem,
                               fm_matrix basis, size_t directions);

/* Gathers the terms into parts, without the ridge; the second call adds that, if it is not 0. */
void fm_penalty_weigh(fm_penalty *penalty, const fm_weight *weights);
void fm_penalty_add_ridge(fm_penalty *penalty);

/* Adds columns `begin` on of the penalty's Hessian times x to y, which has only those columns.
 * With `remainder`, the matrix is instead the one on the bounds less the Hessian. */
FM_MUST bool fm_penalty_apply(fm_scope *scope, const fm_penalty *penalty, bool remainder,
                              fm_matrix x, size_t begin, fm_matrix y);

/* An entry on the diagonal of the matrix on the bounds. */
static inline double fm_penalty_bound(const fm_penalty *penalty, size_t direction, size_t task)
{
    double sum = 0;
    for (const fm_penalty_part *part = penalty->part; part < penalty->part + penalty->parts; part++)
        sum += FM_AT(part->left, direction, direction) * part->right.bound[task];
    return sum;
}

/* What the diagonal parts alone put on a direction of a task. */
double fm_penalty_alone(const fm_penalty *penalty, size_t direction, size_t task);

#endif
