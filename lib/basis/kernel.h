/* The Matern correlation 2^(1 - nu) / Gamma(nu) r^nu K_nu(r), r = sqrt(2 nu) d / rho, for any nu,
 * to rounding error and in a few nanoseconds an entry. */
#ifndef FM_BASIS_KERNEL_H
#define FM_BASIS_KERNEL_H

#include "base/matrix.h"

typedef struct fm_kernel fm_kernel;

FM_MUST const fm_kernel *fm_kernel_make(fm_scope *scope, double nu, double rho);

/* out(i, j) is the correlation between row i of `centres` and column j of `points`. */
void fm_kernel_fill(const fm_kernel *kernel, fm_matrix centres, fm_matrix points, fm_matrix out);

#endif
