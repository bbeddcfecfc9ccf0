/* The functions on which a response's prior is learned. */
#ifndef FM_MODEL_FUNCTION_MODES_H
#define FM_MODEL_FUNCTION_MODES_H

#include "model/function/cohort.h"
#include "solve/prior/heat.h"

typedef struct {
    fm_curves curves;         /* the response's, with this basis's values but no scores */
    fm_regression regression; /* of those curves; the modes' coefficients are its frame's */
    double *mass;             /* of each point: the share of the subjects that are seen there */
    fm_matrix values;         /* the modes at the points, the smoothest first */
} fm_sample_modes;

/* The basis's Demmler-Reinsch functions, which are orthonormal under the mass.  *out must not be
 * moved. */
FM_MUST bool fm_find_modes(fm_scope *scope, const fm_cohort *cohort, const fm_response *response,
                           const fm_basis *basis, fm_sample_modes *out);

/* The heat kernels on the first `count` of them. */
FM_MUST bool fm_modes_heat(fm_scope *scope, const fm_sample *sample, const fm_basis *basis,
                           const fm_sample_modes *modes, size_t count, fm_heat *out);

#endif
