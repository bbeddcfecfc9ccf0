/* From the sandwich of some cells that have the same gaps to their columns of an fm_uncertainty. */
#ifndef FM_INFER_CELL_ERRORS_H
#define FM_INFER_CELL_ERRORS_H

#include "infer/sandwich.h"
#include "infer/uncertainty.h"

/* A part along a null vector that is below this share of the whole is none. */
#define FM_NEGLIGIBLE 1e-4

/* One thread's part of the work. */
typedef struct {
    const fm_design *design;
    const fm_uncertainty *uncertainty;
    double lost;          /* a variance that the residuals do not show */
    bool by_term;         /* the terms' errors may differ in their correlation along the curve */
    fm_matrix directions; /* of infer/maxima.h */

    fm_matrix largest; /* as the uncertainty's maxima, but unsorted */
    fm_matrix pooled;  /* the sum of some cells' covariances over their s^2; none for one block */
    bool *seen;        /* on a grid, the rows of the last cells; NULL for a series */
    const double *df;  /* those cells' degrees of freedom, or NULL */
} fm_error_sums;

/* The sandwich's responses are the cells from `first`, at which each coefficient is its series
 * times `phi`; on a grid that is the number 1.  They get no band unless two units are seen and
 * leave a residual. */
FM_MUST bool fm_cell_errors(fm_scope *scope, const fm_sandwich *sandwich, fm_matrix phi,
                            size_t first, fm_error_sums *sum);

#endif
