/* Permutation and sign-flip tests of a term, on the residual scores of the model without it. */
#ifndef FM_INFER_RESAMPLE_H
#define FM_INFER_RESAMPLE_H

#include "solve/grid/regression.h"

/* What is looked at in one response function.  Each column of `views` turns scores into a number,
 * for each output.  A feature is a run of views, and has one studentised statistic. */
typedef struct {
    fm_matrix residuals; /* stacked, and times sqrt(w_i) */
    fm_matrix views;
    size_t features;
    const size_t *start;  /* of each feature, and the end of the last; NULL if each view is one */
    const double *weight; /* of each feature in a sum; NULL to take the maximum instead */
    double *statistic;    /* out: each feature's, NaN where the residuals are all zero */
    double *p;            /* out, for a maximum: each feature's, corrected family-wise */
} fm_evidence;

typedef struct {
    const fm_regression *null; /* only its covariates are used */
    fm_matrix term;            /* the tested columns of x, times sqrt(w_i) */
    const fm_partition *units;
    const char *name; /* for progress */
    size_t draws;
    uint64_t seed;
} fm_hypothesis;

/* The sum or maximum over all the evidence, which is of one kind, and its p-value. */
FM_MUST bool fm_resample(fm_scope *scope, const fm_hypothesis *hypothesis, fm_evidence *evidence,
                         size_t count, double *statistic, double *p);

#endif
