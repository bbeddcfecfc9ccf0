/* Least squares' coefficient functions at the points, shrunk under their learned priors. */
#ifndef FM_SOLVE_PRIOR_FIELD_H
#define FM_SOLVE_PRIOR_FIELD_H

#include "solve/prior/prior.h"

/* The modes that are fitted jointly, at a cost of their cube.  Detail beyond them is shrunk point
 * by point. */
enum { FM_JOINT_MODES = 256 };

/* A field has a column for each point, and output l of the design's column p in row p * outputs +
 * l. */
typedef struct {
    fm_matrix modes;    /* a row for each, the smoothest first */
    const double *mass; /* of the points, under which the modes are orthonormal */
    fm_matrix variance; /* of the estimates: a field, INFINITY where it is not known */
    fm_matrix sample;   /* some residual curves, a row for each, with 0 in the gaps */
    size_t detailed;    /* the first terms, which may have detail outside all the modes */
    double df;          /* of the residuals */
} fm_pointwise_errors;

/* The coordinates of a field's rows, a column for each. */
FM_MUST bool fm_field_coordinates(fm_scope *scope, fm_matrix modes, const double *mass,
                                  fm_matrix field, fm_matrix *out);

/* Replaces a field of estimates by their posterior mean.  The `estimates` are complete but for
 * their coordinates, and the `heat` kernels are on the joint modes. */
FM_MUST bool fm_shrink_field(fm_scope *scope, const fm_heat *heat,
                             const fm_pointwise_errors *errors, fm_estimates estimates,
                             fm_matrix field, fm_posterior *out);

#endif
