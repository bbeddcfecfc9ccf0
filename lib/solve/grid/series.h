/* Sparse curves as one mixed model.  It has a row for each subject at each point where it is seen,
 * and coefficient p of x is the series sum_k b_pk phi_k in a few smooth functions, so the row's
 * covariates are x_i (x) phi(u). */
#ifndef FM_SOLVE_GRID_SERIES_H
#define FM_SOLVE_GRID_SERIES_H

#include "solve/grid/mixed.h"
#include "solve/grid/values.h"

typedef struct {
    fm_matrix functions; /* the phi, in the basis */
    size_t *subject, *point;
    fm_matrix y; /* outputs by rows */

    /* Each random term of the subjects gives two: one is flat along the curve, and the other a sum
     * of the smoothest phi, of mean square 1.  If the innermost groups have several curves, a level
     * for each curve comes before those. */
    fm_mixed mixed;
    double variance; /* s^2 */
} fm_series;

/* Takes the first `size` functions of the regression's Demmler-Reinsch basis, and finds the random
 * effects' covariances.  `subjects` is the model at one point, and `records` are its rows. */
FM_MUST bool fm_series_from(fm_scope *scope, const fm_regression *regression,
                            const fm_mixed *subjects, const fm_values *values,
                            const size_t *records, size_t size, fm_series *out);

/* Column r is outer's column outer_of[r] (x) inner's column inner_of[r]. */
FM_MUST bool fm_khatri_rao(fm_scope *scope, size_t count, fm_matrix outer, const size_t *outer_of,
                           fm_matrix inner, const size_t *inner_of, fm_matrix *out);

/* The stacked coefficients, in the basis, under the series' own covariance or another's. */
FM_MUST bool fm_series_solve(fm_scope *scope, const fm_series *series, const fm_mixed *mixed,
                             fm_matrix *out);

#endif
