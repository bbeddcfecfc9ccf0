/* Confidence bands for a function whose error is Gaussian. */
#ifndef FM_INFER_BAND_H
#define FM_INFER_BAND_H

#include "base/matrix.h"

/* A function's error at the points: values' errors times independent standard normals, and a
 * further independent error of the given variance at each point. */
typedef struct {
    fm_matrix values, errors;
    const double *variance; /* NULL for none */
    double df;              /* in the estimate of all that; may be infinite */
    size_t units;           /* the leading columns of `errors` that are each a unit's residuals */
} fm_error_field;

/* The multiple of a standard error that gives one interval this level. */
double fm_interval_multiple(double level, double df);

/* The draws for simultaneous bands: a row of standard normals for each. */
FM_MUST bool fm_band_draws(fm_scope *scope, size_t columns, uint64_t seed, fm_matrix *out);

/* Standard errors, and the multiple of them that covers with probability `level`: at all points
 * together, or at each if there are no draws. */
FM_MUST bool fm_band(fm_scope *scope, const fm_error_field *field, double level, fm_matrix draws,
                     double *se, double *multiple);

#endif
