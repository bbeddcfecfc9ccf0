/* The lowest eigenpairs of a Laplacian. */
#ifndef FM_DOMAIN_EIGEN_H
#define FM_DOMAIN_EIGEN_H

#include "base/sparse.h"

/* Makes eigenvectors (rows, with their `values` in order) independent of how they were computed.
 * Fixed probes of `samples`, which hold the vectors' entries at some points, choose each sign and
 * the rotation among those of a repeated eigenvalue.  `samples` may be the vectors themselves. */
FM_MUST bool fm_eigen_settle(fm_scope *scope, const double *values, fm_matrix samples,
                             fm_matrix vectors);

/* The end of the run of values, from `first`, that are one repeated eigenvalue. */
size_t fm_eigen_tie(const double *values, size_t count, size_t first);

#endif
