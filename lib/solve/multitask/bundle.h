/* Sparse LDL' of FM_LANES matrices at once, which share a pattern and differ in their values. */
#ifndef FM_SOLVE_MULTITASK_BUNDLE_H
#define FM_SOLVE_MULTITASK_BUNDLE_H

#include "base/ldl.h"
#include "solve/multitask/lanes.h"

/* The pattern of L, by columns and by rows, in elimination order. */
typedef struct {
    const fm_sparse *pattern;
    fm_ldl_plan plan;
    uint32_t *row;
    size_t *row_start, *entry; /* row k is entries entry[row_start[k]...], by ascending column */
    uint32_t *column;          /* of each of those */
} fm_fill_in;

typedef struct {
    fm_lanes *value, *pivot;
} fm_bundle;

FM_MUST bool fm_fill_in_from(fm_scope *scope, const fm_sparse *pattern, fm_fill_in *out);

/* The lanes' values off the diagonal: the sum of weight times value over the summands. */
typedef struct {
    fm_lanes weight;
    const double *value; /* on the pattern */
} fm_summand;

/* Factors positive definite matrices, given by their summands and, in a column of `row_sum` for
 * each node, the sums of their rows.  The bundle has room for the result. */
FM_MUST bool fm_bundle_factor(fm_scope *scope, const fm_fill_in *fill, const fm_summand *summands,
                              size_t count, fm_matrix row_sum, fm_bundle bundle);

/* Row i of y is row i of x, times the inverse of lane i's matrix. */
FM_MUST bool fm_bundle_solve(fm_scope *scope, const fm_fill_in *fill, fm_bundle bundle, fm_matrix x,
                             fm_matrix y);

/* Row i of `out` is the diagonal of that inverse. */
FM_MUST bool fm_bundle_inverse_diagonal(fm_scope *scope, const fm_fill_in *fill, fm_bundle bundle,
                                        fm_matrix out);

#endif
