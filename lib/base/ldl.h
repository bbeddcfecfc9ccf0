/* Sparse LDL' without pivoting, in AMD's fill-reducing order. */
#ifndef FM_BASE_LDL_H
#define FM_BASE_LDL_H

#include "base/sparse.h"

/* What depends on the pattern alone.  Any number of factors may share it. */
typedef struct {
    size_t size;
    size_t *order, *place; /* order[k] is the k-th node eliminated; place is its inverse */
    size_t *parent;        /* the elimination tree */
    size_t *start;         /* of each column of L, below its unit diagonal */

    /* A panel is a run of columns of one pattern, and `end` is that of a column's panel.  Column
     * k's rows are row[first_row[k]] onward: in elimination order, ascending, and also as nodes. */
    size_t *end, *first_row, *row, *node;
} fm_ldl_plan;

typedef struct {
    const fm_ldl_plan *plan;
    double *value, *pivot;
} fm_ldl;

FM_MUST bool fm_ldl_analyse(fm_scope *scope, const fm_sparse *pattern, fm_ldl_plan *out);

/* Factors a - shift I, where a has the plan's pattern.  `factor` is zeroed at first, and a later
 * call reuses its memory.  A zero pivot is an FMTR_NO_FIT error; negative ones are allowed. */
FM_MUST bool fm_ldl_factor(fm_scope *scope, const fm_ldl_plan *plan, const fm_sparse *a,
                           double shift, fm_ldl *factor);

/* x = x a^-1, for all rows of x at once.  A multiple of 8 rows is fastest. */
void fm_ldl_solve(const fm_ldl *factor, fm_matrix x);

/* The number of negative eigenvalues of what was factored, by Sylvester's law of inertia. */
size_t fm_ldl_negatives(const fm_ldl *factor);

#endif
