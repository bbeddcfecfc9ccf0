/* A kernel's leading eigenpairs under weights on many points, from its pivoted Cholesky factor and
 * without its whole matrix.  See Pazouki and Schaback, Bases for Kernel-Based Spaces. */
#ifndef FM_BASIS_NYSTROM_H
#define FM_BASIS_NYSTROM_H

#include "basis/kernel.h"

/* Function k is the sum over i of weights(k, i) times the kernel about row i of `centres`. */
typedef struct {
    const fm_kernel *kernel;
    fm_matrix centres, weights;
} fm_kernel_sum;

/* The numbers of at most `most` distinct points of positive mass, spread evenly: each is the
 * farthest from those before it.  The choice does not depend on the points' order, origin or units.
 */
FM_MUST size_t *fm_spread_points(fm_scope *scope, fm_matrix points, const double *mass, size_t most,
                                 size_t *count);

/* Those points themselves, as rows. */
FM_MUST bool fm_landmarks(fm_scope *scope, fm_matrix points, const double *mass, size_t most,
                          fm_matrix *out);

/* `wanted` eigenfunctions, or as many as rounding error leaves, and their eigenvalues.  The pivots
 * come from the landmarks, so the result is exact if those are all the points. */
FM_MUST bool fm_nystrom(fm_scope *scope, const fm_kernel *kernel, fm_matrix landmarks,
                        fm_matrix points, const double *mass, size_t wanted, fm_kernel_sum *out,
                        double **tau);

/* The functions at points, as a new matrix with a column for each point. */
FM_MUST bool fm_kernel_sum_at(fm_scope *scope, const fm_kernel_sum *functions, fm_matrix points,
                              fm_matrix *out);

#endif
