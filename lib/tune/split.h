/* Criteria for lambda on a common grid, or on a filled one.  The regression splits into a ridge
 * regression for each direction of the Demmler-Reinsch basis, and a score costs nothing that grows
 * with the data.
 */
#ifndef FM_TUNE_SPLIT_H
#define FM_TUNE_SPLIT_H

#include "solve/grid/regression.h"
#include "tune/search.h"

typedef struct fm_split fm_split;

/* `folds` may have no parts. */
FM_MUST fm_split *fm_split_from(fm_scope *scope, const fm_regression *regression,
                                const fm_filled *filled, const fm_partition *folds);

/* Cross-validation if there are folds.  Otherwise GCV, with the subject as the unit, or with every
 * value as one if `plain`. */
fm_score fm_split_score(fm_scope *scope, fm_split *split, const double *lambda, bool plain);

/* The loss over (1 - edf / count)^2, or infinity where the fit is saturated. */
double fm_generalised(double loss, double edf, double count);

#endif
