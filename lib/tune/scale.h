/* The local scale s of a prior s(u) g(u), in which g is stationary. */
#ifndef FM_TUNE_SCALE_H
#define FM_TUNE_SCALE_H

#include "basis/spectrum.h"

/* Improves `scale`, which is s at the modes' nodes, and fills the prior's square `factor`.  g has
 * the coefficients root c, and `found` and `expected` are fm_ridge_moments of c under the old
 * scale. They are overwritten. */
FM_MUST bool fm_scale_step(fm_scope *scope, const fm_modes *modes, const double *root,
                           fm_matrix found, fm_matrix expected, double *scale, fm_matrix factor);

#endif
