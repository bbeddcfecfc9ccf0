/* The spectra of stationary priors, and the eigenfunctions of a basis that they weigh. */
#ifndef FM_BASIS_SPECTRUM_H
#define FM_BASIS_SPECTRUM_H

#include <math.h>

#include "basis/basis.h"

/* A prior variance that goes as frequency^rise below the knee, and as frequency^(rise - 2 order)
 * above it.  With a rise of 0 it is Matern's. */
static inline double fm_spectrum(double frequency, double knee, double rise, double order)
{
    return pow(frequency, rise) / pow(1 + frequency * frequency / (knee * knee), order);
}

/* The eigenfunctions of a basis's penalty, the smoothest first, orthonormal on a domain of measure
 * 1 (Demmler and Reinsch, "Oscillation Matrices with Spline Smoothing"). */
typedef struct {
    fm_matrix coefficients; /* in the basis, a column for each */
    double *frequency;      /* k + 1/2 for the k-th from 0; equal eigenvalues share their mean */
    fm_matrix values;       /* size by quadrature nodes, times the roots of the nodes' weights */
} fm_modes;

FM_MUST bool fm_basis_modes(fm_scope *scope, const fm_basis *basis, fm_modes *out);

#endif
