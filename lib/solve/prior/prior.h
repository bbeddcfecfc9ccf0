/* The posterior mean of coefficient functions, under priors that are learned from their estimates.
 * Everything is in the coordinates of the domain's orthonormal modes. */
#ifndef FM_SOLVE_PRIOR_PRIOR_H
#define FM_SOLVE_PRIOR_PRIOR_H

#include "solve/prior/heat.h"

/* One source of error in the estimates.  Within an output it adds columns(p, q) times `modes` to
 * the covariance of the estimates for columns p and q.  The outputs are independent.  If
 * `columns` is empty there is one output, and `modes` is the covariance of the estimates end to
 * end. */
typedef struct {
    fm_matrix columns, modes;
    bool of_gaps; /* it comes from the design, and says nothing of how curves vary */
} fm_stratum;

typedef struct {
    fm_matrix estimate; /* unbiased; output l of the design's column p is column p * outputs + l */
    size_t outputs;
    const fm_stratum *stratum;
    size_t strata;
    const size_t *first; /* term t has columns first[t] to first[t + 1] - 1, which share a prior */
    size_t terms;
} fm_estimates;

typedef struct {
    fm_matrix mean;   /* laid out like the estimate */
    fm_matrix *prior; /* each term's covariance */
    double *edf;      /* of each term */
    double *kept;     /* of each term: the covariance of its mean with its estimate, summed */
} fm_posterior;

FM_MUST bool fm_learn_prior(fm_scope *scope, const fm_heat *heat, const fm_estimates *given,
                            fm_posterior *out);

#endif
