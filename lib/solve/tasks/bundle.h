/* Sparse LDL' of FM_LANES matrices at once, which share a pattern and differ in their values. */
#ifndef FM_SOLVE_TASKS_BUNDLE_H
#define FM_SOLVE_TASKS_BUNDLE_H

#include "base/ldl.h"
#include "solve/tasks/lanes.h"

/* Where things lie in L.  Any number of bundles may share it. */
typedef struct {
    fm_ldl_plan plan;
    uint32_t *row;  /* of each entry of L */
    size_t entries; /* of the matrix, below its diagonal */
    size_t *source; /* where each of those is on the matrix's pattern, */
    size_t *slot;   /* and where in L */

    /* For each pair of rows below a panel, the later one's place in the earlier one's column.  The
     * list starts with 0, 1, 2 and so on, which serves the rows within any panel. */
    uint32_t *meeting;
    size_t *first_meeting; /* by the panel's last column */
} fm_fill_in;

typedef struct {
    fm_lanes *value, *pivot;
    fm_lanes *inverse; /* room for the inverse on the pattern of L */
} fm_bundle;

FM_MUST bool fm_fill_in_from(fm_scope *scope, const fm_sparse *pattern, fm_fill_in *out);
FM_MUST bool fm_bundle_room(fm_scope *scope, const fm_fill_in *fill, fm_bundle *out);

/* The lanes' values off the diagonal are the sum of weight times value over the summands. */
typedef struct {
    fm_lanes weight;
    const double *value; /* on the pattern */
} fm_summand;

/* Factors positive definite matrices, given by their summands and, in a column of `row_sum` for
 * each node, the sums of their rows. */
void fm_bundle_factor(const fm_fill_in *fill, const fm_summand *summands, size_t count,
                      fm_matrix row_sum, fm_bundle bundle);

/* Row i of y is row i of x times the inverse of lane i's matrix or, with `last_lane`, of the last
 * lane's, and then times scale[i]. */
FM_MUST bool fm_bundle_solve(fm_scope *scope, const fm_fill_in *fill, fm_bundle bundle,
                             bool last_lane, const double *scale, fm_matrix x, fm_matrix y);

/* Row i of `out` is the diagonal of the inverse of lane i's matrix. */
FM_MUST bool fm_bundle_inverse_diagonal(fm_scope *scope, const fm_fill_in *fill, fm_bundle bundle,
                                        fm_matrix out);

#endif
