/* Stacking: the weighted mean of several fits that best predicts held-out rows (Breiman, "Stacked
 * Regressions"). */
#ifndef FM_TUNE_STACK_H
#define FM_TUNE_STACK_H

#include "base/matrix.h"

/* The weights, none negative and of sum 1, that minimise w' products w.  `products` holds the inner
 * products of the fits' held-out residuals. */
void fm_stack(fm_matrix products, double *weight);

#endif
