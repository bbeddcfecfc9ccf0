/* The coefficients' sampling error, with the unit as the only thing assumed independent. */
#ifndef FM_INFER_SANDWICH_H
#define FM_INFER_SANDWICH_H

#include "infer/oversmoothing.h"

/* There is a column for each unit.  Where those would take too much room, a column is the sum of
 * several, with random signs.  The errors have a last column more, for what smoothing removed. */
typedef struct {
    fm_matrix directions; /* the frame's */
    fm_matrix
        errors; /* stacked coefficients of those, end to end; errors errors' is their covariance */
    fm_usual_bias bias;
    fm_matrix levers; /* how a shift of the unit's curves would move each coefficient */

    /* Least squares' covariance for errors of one variance, and what HC3 makes of it on average:
     * more where leverage is high, and less where a unit alone determines a coefficient. */
    fm_matrix whole, expected;
} fm_sandwich;

/* `filled` is from the solution at lambda.  Columns of x that share a lambda have one `term`. */
FM_MUST bool fm_sandwich_from(fm_scope *scope, const fm_regression *regression,
                              const fm_filled *filled, const fm_partition *units,
                              const size_t *term, const double *lambda, fm_sandwich *out);

/* The degrees of freedom in the variance of x' coefficients, after Satterthwaite. */
double fm_sandwich_freedom(const fm_sandwich *sandwich, const double *x);

/* The number of independent sources of error. */
size_t fm_sandwich_sources(const fm_sandwich *sandwich);

/* The error of x' coefficients for one output: the basis's coefficients, in a column for each
 * independent source.  They are NaN if only units that leave no residual bear on x.  The
 * errors are those of the lighter fit, which is the estimate less `removed`. */
FM_MUST bool fm_sandwich_combine(fm_scope *scope, const fm_sandwich *sandwich, const double *x,
                                 size_t output, fm_matrix *out, fm_matrix *removed);

#endif
