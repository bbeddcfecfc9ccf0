/* The leading eigenfunctions of the kernel exp(-|z - z'|^2 / 2), for z normal with independent
 * coordinates.  Each is scaled by the root of its eigenvalue, so a ridge penalty on their
 * coefficients is that of the kernel, as far as they reach: their squares sum to nearly 1. */
#ifndef FM_BASIS_HERMITE_H
#define FM_BASIS_HERMITE_H

#include "io/archive.h"

/* Function m > 0 is function parent[m], with one more degree along axis[m]. */
typedef struct {
    size_t size, dims;
    double *variance; /* of each coordinate */
    size_t *parent, *axis;
} fm_hermite;

/* The variances are positive, and descend.  The functions use only the first out->dims of them. */
FM_MUST bool fm_hermite_choose(fm_scope *scope, const double *variance, size_t dims, size_t size,
                               fm_hermite *out);

/* Fills a column of `out` for each column of z. */
FM_MUST bool fm_hermite_evaluate(fm_scope *scope, const fm_hermite *hermite, fm_matrix z,
                                 fm_matrix out);

/* The functions' gradients, averaged over the columns of z, as a new matrix with a column for each
 * function. */
FM_MUST bool fm_hermite_gradient(fm_scope *scope, const fm_hermite *hermite, fm_matrix z,
                                 fm_matrix *out);

void fm_hermite_store(fm_archive folder, const fm_hermite *hermite);
FM_MUST bool fm_hermite_fetch(fm_scope *scope, fm_archive folder, fm_hermite *out);

#endif
