/* What is taken out of the curves before they are regressed, and given back to the mean function:
 * their level, and on a common grid the part of their mean that the basis cannot hold. */
#ifndef FM_SOLVE_GRID_MEAN_H
#define FM_SOLVE_GRID_MEAN_H

#include "solve/grid/regression.h"

typedef struct {
    double *intercept; /* intercept' x is 1 for every subject; all zero if nothing was taken out */
    double *level;     /* of each output */
    fm_matrix outside; /* outputs by points */
} fm_mean_function;

/* Sets an intercept contrast that is 0 at first, if the covariates span a constant. */
FM_MUST bool fm_find_intercept(fm_scope *scope, const fm_regression *regression, double *intercept,
                               bool *found);

/* Makes the mean function the reference of the regression's `curves`.  It is zero unless `wanted`,
 * and unless the covariates span a constant.  `filled` is what remains, filled from the pilot. */
FM_MUST bool fm_mean_take(fm_scope *scope, const fm_regression *regression, size_t units,
                          bool wanted, fm_curves *curves, fm_mean_function *out, fm_filled *filled);

#endif
