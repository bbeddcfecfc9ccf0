/* Rows that are unlike the rest. */
#ifndef FM_INFER_OUTLIERS_H
#define FM_INFER_OUTLIERS_H

#include "base/matrix.h"

#define FM_RARE 1e-3 /* the chance at which an ordinary row is called extreme */

/* The bound that a squared distance passes with that chance, under the lognormal distribution that
 * has the median and the upper decile of these.  So a few wild ones do not move it.  NaN distances
 * are skipped, and 0 comes back if there are no others. */
FM_MUST bool fm_outlier_limit(fm_scope *scope, fm_matrix distances, double *out);

typedef struct {
    size_t row;         /* FM_NONE if none dominates */
    double share, cook; /* of the residuals' sum of squares; Cook's distance */
} fm_dominant;

/* A row dominates if its deleted residual fails Bonferroni's outlier test, and it also has a
 * quarter of the sum of squares, or a Cook's distance above 1 (Cook and Weisberg, "Residuals and
 * Influence in Regression").  A curve is tested as if it were one number, which is the cautious
 * end.  The leverages sum to `columns`, and are NULL if they are all alike. */
fm_dominant fm_find_dominant(size_t rows, const double *squares, const double *leverage,
                             double columns);

#endif
