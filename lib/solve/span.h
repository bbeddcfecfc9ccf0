/* The span of a matrix of known low rank. */
#ifndef FM_SOLVE_SPAN_H
#define FM_SOLVE_SPAN_H

#include "base/matrix.h"

/* Fills the zeroed `span` with an orthonormal basis of the columns of `a`, which is used up.  It
 * loses columns if the rank of `a` is, within rounding, below their number. */
void fm_leading_span(fm_matrix a, fm_matrix *span);

#endif
