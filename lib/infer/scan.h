/* The sign-flip test of whether a hypothesis fails anywhere on a set of functions. */
#ifndef FM_INFER_SCAN_H
#define FM_INFER_SCAN_H

#include "infer/resample.h"

/* One function, seen at its points and in a basis of K functions that grow ever rougher. */
typedef struct {
    fm_hypothesis hypothesis;
    fm_field field;          /* at points spread over the domain, which need not be all */
    fm_matrix scores;        /* a column for each row: the K numbers of each output in turn */
    fm_matrix basis;         /* K by points */
    const double *roughness; /* of each of the K */

    /* With gaps, in place of `scores`: the field and the basis at all the points. */
    const fm_field *gappy;
    fm_matrix whole_basis;
} fm_scanned;

/* The statistic of each draw, which is a soft maximum of ratios like F; NaN if there is no test. */
FM_MUST bool fm_scan(fm_scope *scope, const fm_draws *draws, const fm_scanned *functions,
                     size_t count, double *statistic);

#endif
