/* s(nir()): a curve enters the model by features, the leading eigenfunctions of a Gaussian kernel
 * on its scores.  They depend on the training curves only through their mean and covariance. */
#ifndef FM_MODEL_SCALAR_NONLINEAR_H
#define FM_MODEL_SCALAR_NONLINEAR_H

#include "basis/hermite.h"
#include "model/scalar/problem.h"

typedef struct fm_nonlinear {
    fm_curve linear; /* which gives the scores */
    fm_matrix axes;  /* the kernel's coordinates are axes' (scores - centre) */
    double *centre;
    fm_hermite hermite;
    fm_matrix gradient; /* of each feature in the scores, averaged over the fitted rows */
    double edf;         /* of the features, when the kernel was chosen */
} fm_nonlinear;

/* Chooses the kernel from the problem's rows, scalars and responses.  `scores` are the curve's, and
 * have a column for each record.  The curve then stands for the features, which take their place.
 */
FM_MUST bool fm_nonlinear_learn(fm_scope *scope, const fm_problem *problem, fm_curve *curve,
                                fm_matrix *scores);

/* fm_curve_apply for such a curve.  It adds to the errors what the features cannot express. */
FM_MUST bool fm_nonlinear_apply(fm_scope *scope, const fm_curve *curve, const fm_sample *sample,
                                const fm_records *records, fm_matrix scores,
                                const fm_gap_errors *errors);

/* To fetch, `curve` is the linear one, and becomes that of the features. */
void fm_nonlinear_store(fm_archive folder, const fm_nonlinear *self);
FM_MUST bool fm_nonlinear_fetch(fm_scope *scope, fm_archive folder, fm_curve *curve);

#endif
