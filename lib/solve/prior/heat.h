/* Heat kernels at every scale and place of a domain, in the coordinates of its orthonormal modes:
 * the parts from which a prior is made.  See Hammond, Vandergheynst and Gribonval, "Wavelets on
 * Graphs via Spectral Graph Theory". */
#ifndef FM_SOLVE_PRIOR_HEAT_H
#define FM_SOLVE_PRIOR_HEAT_H

#include "base/matrix.h"

typedef struct {
    fm_matrix spectra; /* modes by scales, the finest first; each sums to 1 */
    fm_matrix kernels; /* a column of length 1 for each: the root of a spectrum, about a point */
    size_t *first;     /* scale s has kernels first[s] to first[s + 1] - 1 */
    fm_matrix overlap; /* the size of the inner product of each two kernels */
} fm_heat;

/* How many points the kernels of the finest scale would like. */
size_t fm_heat_centres(size_t modes);

/* `modes` has a row for each, the smoothest first, and a column for each centre.  On a line
 * (`dimension` 1) the centres are in order; on a surface (2) any first few are spread evenly. */
FM_MUST bool fm_heat_kernels(fm_scope *scope, fm_matrix modes, size_t dimension, fm_heat *out);

#endif
