/* The Matern kernel's leading eigenfunctions. */
#ifndef FM_BASIS_MATERN_H
#define FM_BASIS_MATERN_H

#include "basis/basis.h"

/* On points of equal weight, a column for each, with nu and rho left for the fit to tune. */
FM_MUST bool fm_matern_default(fm_scope *scope, fm_matrix positions, size_t size, fm_basis *out);

#endif
