/* Diagonalises a Gram matrix and a penalty together (Demmler and Reinsch's basis).  Either may be
 * singular, and the Gram matrix as ill-conditioned as it likes. */
#ifndef FM_SOLVE_PENCIL_H
#define FM_SOLVE_PENCIL_H

#include "base/matrix.h"

/* basis' Gram basis = diag(gram) and basis' Penalty basis = diag(penalty).  The first `free`
 * directions have gram 1 and penalty exactly 0.  The others have penalty 1 and a descending
 * gram >= 0.  Directions that neither matrix sees are left out, so basis.cols may be below
 * basis.rows. */
typedef struct {
    fm_matrix basis;
    double *gram, *penalty;
    size_t free;
} fm_pencil;

/* Both matrices are positive semi-definite, with both triangles, and are left as they are. */
FM_MUST bool fm_pencil_from(fm_scope *scope, fm_matrix gram, fm_matrix penalty, fm_pencil *out);

#endif
