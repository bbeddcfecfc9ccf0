/* What a model of functions keeps for its bands: at each cell, the unpenalised estimate of R's
 * coefficients, a root of their covariance, and their degrees of freedom.  Output l of point j is
 * cell j * outputs + l, and each matrix below has a column for each cell.
 *
 * A sandwich is a sum of one product for each unit, and with more entries than there are units it
 * could be solved for their covariates and residuals.  So a cell has covariances only within blocks
 * of coefficients, of few entries beside the units, and one correlation between blocks serves all
 * the cells: the covariance is root correlation root', with a block-diagonal root. */
#ifndef FM_INFER_UNCERTAINTY_H
#define FM_INFER_UNCERTAINTY_H

#include "term/design.h"

/* The rows of a scatter: the variance of one observation's own error at the mean weight, that of
 * the random effects which it shares, and their degrees of freedom. */
enum { FM_DISPERSION, FM_BETWEEN, FM_DF, FM_SCATTER_ROWS };

typedef struct {
    size_t outputs;
    size_t *block;         /* for each coefficient, the first of its block */
    fm_matrix shift;       /* the unpenalised estimate less the model's; NaN if there is no band */
    fm_matrix root;        /* the blocks' lower triangles, row by row */
    fm_matrix correlation; /* none if there is one block */
    fm_matrix df; /* R's coefficients', then the fitted columns'; one column if all are alike */
    fm_matrix scatter; /* NaN if there is no band */

    /* The fitted columns' covariance over s^2, if the rows are the units and have no gaps. */
    fm_matrix unscaled;

    /* A combination of the fitted columns is undetermined at a cell unless it is orthogonal to this
     * random mixture of the null vectors there.  None if all are determined everywhere. */
    fm_matrix null;

    /* The ascending draws of infer/maxima.h, for each output: of each term, or of all in one. */
    fm_matrix maxima;
    size_t dimensions;
} fm_uncertainty;

/* Chooses the blocks, and makes room for the rest. */
FM_MUST bool fm_uncertainty_create(fm_scope *scope, const fm_design *design, size_t units,
                                   size_t points, size_t outputs, fm_uncertainty *out);

/* Turns the blocks of a covariance, packed as `root` is, into their Cholesky factors. */
void fm_block_cholesky(const fm_uncertainty *uncertainty, double *packed);

/* Sets the correlation from a typical covariance, which is overwritten. */
FM_MUST bool fm_uncertainty_pool(fm_scope *scope, fm_matrix covariance, fm_uncertainty *out);

/* Drops the members that say nothing.  False if no cell has a band. */
bool fm_uncertainty_trim(fm_uncertainty *uncertainty);

/* Whether the data at a cell determine the combination x of the fitted columns. */
bool fm_determined(const fm_uncertainty *uncertainty, const double *x, size_t cell);

/* The band of the combination x for one output, in a column for each point: its shift from the
 * estimate, its standard error and its half-width, or NaN.  It holds at `together` points at once.
 */
FM_MUST bool fm_uncertainty_band(fm_scope *scope, const fm_uncertainty *uncertainty,
                                 const fm_design *design, const double *x, size_t output,
                                 double level, size_t together, fm_matrix *out);

void fm_uncertainty_store(fm_archive archive, const fm_uncertainty *uncertainty);
FM_MUST bool fm_uncertainty_fetch(fm_scope *scope, fm_archive archive, const fm_design *design,
                                  size_t points, size_t outputs, fm_uncertainty *out);

#endif
