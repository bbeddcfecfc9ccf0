/* B-splines, penalised by the integral of a derivative's square. */
#ifndef FM_BASIS_BSPLINE_H
#define FM_BASIS_BSPLINE_H

#include "basis/basis.h"

/* `size` of them on equally spaced knots; derivative < order <= size. */
FM_MUST bool fm_bspline(fm_scope *scope, double from, double to, size_t size, size_t order,
                        size_t derivative, fm_basis *out);

/* The default for data at ascending positions, a column for each. */
FM_MUST bool fm_bspline_default(fm_scope *scope, fm_matrix positions, size_t size, fm_basis *out);

/* One for each of the ascending positions, up to `most`, with knots that follow them and the first
 * derivative as the penalty. */
FM_MUST bool fm_bspline_resolving(fm_scope *scope, fm_matrix positions, size_t most, fm_basis *out);

#endif
