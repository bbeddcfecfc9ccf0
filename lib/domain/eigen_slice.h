/* One slice of a sparse symmetric matrix's spectrum. */
#ifndef FM_DOMAIN_EIGEN_SLICE_H
#define FM_DOMAIN_EIGEN_SLICE_H

#include "base/ldl.h"

/* The eigenpairs between `low` and `high`, of which there are known to be vectors.rows: ascending
 * values, and orthonormal rows of `vectors`.  Each has been checked against the matrix. */
FM_MUST bool fm_eigen_slice(fm_scope *scope, const fm_ldl_plan *plan, const fm_sparse *a,
                            double low, double high, double *values, fm_matrix vectors);

#endif
