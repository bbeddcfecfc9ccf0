/* What a prior is learned from: least squares at every point, and the residual curves. */
#ifndef FM_MODEL_FUNCTION_ESTIMATES_H
#define FM_MODEL_FUNCTION_ESTIMATES_H

#include "infer/uncertainty.h"
#include "model/function/modes.h"
#include "solve/prior/prior.h"

typedef struct {
    const fm_function_frame *frame;
    const fm_response *response;
    fm_matrix estimate, variance; /* fields; the estimate is of the curves less their reference */
    fm_matrix sample;             /* some residual curves, a row for each, with 0 in the gaps */
} fm_point_estimates;

/* field += factor times the intercept contrast times a curve for each output. */
void fm_add_to_intercept(const double *intercept, double factor, fm_matrix curves, fm_matrix field);

/* Fills `out`, whose frame and response are set, in `scratch`.  The curves' reference is 0 unless
 * the design has a `intercept`.  The same pass finds the `uncertainty`, in `scope`, unless that is
 * NULL. */
FM_MUST bool fm_estimate_points(fm_scope *scope, fm_scope *scratch, const double *intercept,
                                fm_uncertainty *uncertainty, fm_point_estimates *out);

/* For each row and output, the sums of the residuals times each of the first `joint` modes, over
 * the number of points.  If the curves were `gathered` in the modes' basis, that takes no pass. */
FM_MUST bool fm_score_residuals(fm_scope *scope, const fm_point_estimates *at,
                                const fm_sample_modes *modes, size_t joint, bool gathered,
                                fm_matrix *out);

/* Where few rows are seen, their residuals show too little of the noise, and a lone row's none.
 * Adds a stratum that stands in for the degrees of freedom that a point lacks, at the pooled
 * variance. */
FM_MUST bool fm_allow_for_gaps(fm_scope *scope, const fm_point_estimates *at,
                               const fm_sample_modes *modes, fm_estimates *estimates);

#endif
