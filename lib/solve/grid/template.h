/* What is taken out of the curves before they are regressed, and given back to the mean function:
 * their level, and on a common grid the detail of their mean that the basis cannot hold. */
#ifndef FM_SOLVE_GRID_TEMPLATE_H
#define FM_SOLVE_GRID_TEMPLATE_H

#include "solve/grid/regression.h"

typedef struct {
    double *carrier;  /* carrier' x is 1 for every subject; all zero if nothing was taken out */
    double *level;    /* of each output */
    fm_matrix detail; /* outputs by points */
} fm_template;

/* Sets a carrier that is 0 at first, if the covariates span a constant. */
FM_MUST bool fm_find_carrier(fm_scope *scope, const fm_regression *regression, double *carrier,
                             bool *found);

/* Makes the template the reference of the regression's `curves`.  It is zero unless `wanted`, and
 * unless the covariates span a constant.  `filled` is what remains, filled from the pilot. */
FM_MUST bool fm_template_take(fm_scope *scope, const fm_regression *regression, size_t units,
                              bool wanted, fm_curves *curves, fm_template *out, fm_filled *filled);

#endif
