/* The regression's system written out, for curves with gaps and many right-hand sides. */
#ifndef FM_SOLVE_GRID_GAPPY_H
#define FM_SOLVE_GRID_GAPPY_H

#include "solve/grid/regression.h"

/* Adds the penalty to one output's Gram matrix, in the frame's coordinates, and factors it. */
FM_MUST bool fm_gappy_factor(fm_scope *scope, const fm_regression *regression, const double *lambda,
                             fm_matrix gram);

/* About how many multiplications fm_gappy_solve takes for `count` columns. */
double fm_gappy_cost(const fm_regression *regression, size_t count);

/* Solves in place for each column of c: the stacked columns of a right-hand side, end to end, in
 * the frame's coordinates. */
FM_MUST bool fm_gappy_solve(fm_scope *scope, const fm_regression *regression, const double *lambda,
                            fm_matrix c);

#endif
