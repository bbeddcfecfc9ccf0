/* The lowest eigenpairs of a Laplacian. */
#ifndef FM_DOMAIN_EIGEN_H
#define FM_DOMAIN_EIGEN_H

#include "base/sparse.h"

typedef struct {
    double *values;    /* ascending */
    fm_matrix vectors; /* a row for each */
} fm_eigenpairs;

/* The `count` lowest solutions of stiffness v = value diag(mass) v, with v' diag(mass) v = 1, for a
 * positive semi-definite stiffness and positive masses.  None is missed, however often repeated,
 * and they are oriented as below. */
FM_MUST bool fm_eigen_lowest(fm_scope *scope, const fm_sparse *stiffness, const double *mass,
                             size_t count, fm_eigenpairs *out);

/* Makes eigenvectors (rows, with their `values` in order) independent of how they were computed.
 * Fixed probes of `samples`, which hold the vectors' entries at some points, choose each sign and
 * the rotation among those of a repeated eigenvalue.  `samples` may be the vectors themselves. */
FM_MUST bool fm_eigen_orient(fm_scope *scope, const double *values, fm_matrix samples,
                             fm_matrix vectors);

/* The end of the run of values, from `first`, that are one repeated eigenvalue. */
size_t fm_eigen_tie_end(const double *values, size_t count, size_t first);

#endif
