/* The system G B A + S B diag(lambda) = C of a regression on a common grid, where G is the basis's
 * Gram matrix, S its penalty and A the covariates' second moment.  Both sides are diagonalised. */
#ifndef FM_SOLVE_GRID_KRONECKER_H
#define FM_SOLVE_GRID_KRONECKER_H

#include "base/matrix.h"

/* The basis's side, which is Demmler and Reinsch's basis: t' G t = I and t' S t = diag(roughness),
 * which ascends.  Directions that the data cannot see are left out, as their coefficients are zero.
 */
typedef struct {
    fm_matrix t;
    double *roughness;
    size_t free; /* the directions of roughness 0 */
} fm_dr_basis;

/* With `relative`, the least positive roughness is made 1, so that lambda has no units. */
FM_MUST bool fm_dr_from(fm_scope *scope, fm_matrix gram, fm_matrix penalty, bool relative,
                        fm_dr_basis *out);

/* The roughness `share` of the way through the penalised directions, or 1 if there are none. */
double fm_dr_roughness(const fm_dr_basis *dr, double share);

/* Stacked scores in Demmler-Reinsch coordinates, and stacked coefficients in the basis's. */
FM_MUST bool fm_dr_enter(fm_scope *scope, const fm_dr_basis *dr, fm_matrix scores, fm_matrix *out);
FM_MUST bool fm_dr_leave(fm_scope *scope, const fm_dr_basis *dr, fm_matrix coefficients,
                         fm_matrix *out);

/* The covariates' side: q' A q = I and q' diag(lambda) q = diag(mu). */
typedef struct {
    const fm_dr_basis *dr;
    fm_matrix white; /* white' A white = I */
    fm_matrix q, work;
    double *mu;
    fm_matrix shrink; /* 1 / (1 + roughness mu'); a row's sum is that direction's edf */
} fm_kronecker;

FM_MUST bool fm_kronecker_from(fm_scope *scope, const fm_dr_basis *dr, fm_matrix moment,
                               size_t outputs, fm_kronecker *out);

void fm_kronecker_set(fm_kronecker *system, const double *lambda);

/* Solves for a stacked c in Demmler-Reinsch coordinates; b may be c. */
void fm_kronecker_solve(fm_scope *scope, const fm_kronecker *system, fm_matrix c, fm_matrix b);

#endif
