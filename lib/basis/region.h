/* The points of a domain that are neither masked nor loose, and their Laplacian's eigenpairs. */
#ifndef FM_BASIS_REGION_H
#define FM_BASIS_REGION_H

#include "domain/domain.h"
#include "domain/eigen.h"

/* Gives a mesh the Laplacian and masses of the faces whose corners all have `kept` above 0, so
 * that the mask's edge is a boundary like any other. */
FM_MUST bool fm_connect_masked(fm_scope *scope, fm_domain *domain, const double *kept);

/* The lowest eigenpairs among the points of positive `mass`, as functions that are 0 at the others:
 * `size` of them, or if that is 0 a number that suits the domain, but no more than there are.  The
 * first are the constants on its pieces, with the eigenvalue 0 exactly. */
FM_MUST bool fm_region_eigenpairs(fm_scope *scope, const fm_domain *domain, const double *mass,
                                  size_t size, fm_eigenpairs *out);

#endif
