/* The exact effect of leaving out each set of subjects, from the dense system.  This is for sparse
 * curves, whose own Gram matrices are far from the mean one. */
#ifndef FM_SOLVE_GRID_JACKKNIFE_H
#define FM_SOLVE_GRID_JACKKNIFE_H

#include "solve/grid/regression.h"

typedef struct fm_jackknife fm_jackknife;

typedef struct {
    double edf, loss;
    double held_out; /* the loss of each set under the fit to the others */
} fm_left_out;

/* About how many multiplications fm_jackknife_run takes. */
double fm_jackknife_cost(const fm_regression *regression, const fm_partition *sets);

FM_MUST fm_jackknife *fm_jackknife_from(fm_scope *scope, const fm_regression *regression,
                                        const fm_partition *sets);

FM_MUST bool fm_jackknife_run(fm_scope *scope, const fm_jackknife *jackknife, const double *lambda,
                              fm_left_out *out);

#endif
