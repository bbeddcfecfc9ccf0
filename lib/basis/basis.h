/* A basis of functions on a domain, with its penalty. */
#ifndef FM_BASIS_BASIS_H
#define FM_BASIS_BASIS_H

#include "base/mesh.h"
#include "base/params.h"
#include "io/archive.h"

enum { FM_MAX_SHAPES = 2, FM_MAX_BASIS = 5000 };

/* A parameter that a fit may tune: Sobolev's r, Matern's nu and rho.  It is positive. */
typedef struct {
    const char *name;
    double value, low, high; /* a good start, and the range to search */
    bool fixed;              /* by the user */
    bool moves_span;         /* the functions change with it, and not only the penalty */
} fm_shape_parameter;

typedef struct {
    const struct fm_basis_type *type;
    size_t size; /* K */
    size_t dims; /* coordinates in a position; 0 if points have only numbers */

    /* The domain is an interval if `points` is 0. */
    double from, to;
    size_t pieces;  /* of the interval, on each of which the functions are smooth */
    double *breaks; /* the pieces' ends, as fractions of the interval: 0 to 1 */
    size_t points;
    fm_mesh mesh;     /* the points' coordinates and faces, where they are known */
    bool on_globe;    /* the coordinates are longitude and latitude, in degrees */
    double *mass;     /* quadrature weights of total 1, and 0 at a masked point */
    fm_matrix values; /* size by points, and 0 at a masked point */

    fm_matrix penalty; /* the roughness matrix, or diag(1 / tau) */
    double *tau;       /* NULL unless the penalty is diag(1 / tau) */

    /* What the penalty is multiplied by when the interval is rescaled to length 1. */
    double penalty_unit;

    size_t shapes;
    fm_shape_parameter shape[FM_MAX_SHAPES];
    size_t place; /* among the files that a user gives for one function, from 0 */
    void *detail; /* the type's own */
} fm_basis;

const char *fm_basis_name(const fm_basis *basis);

/* The default for data at `positions` (a column for each, distinct, ascending if of one
 * coordinate): B-splines over their range, or Matern functions on them.  A `size` of 0 asks for
 * the usual one, or as many as the positions support. */
FM_MUST bool fm_basis_default(fm_scope *scope, fm_matrix positions, size_t size, fm_basis *out);

/* The same basis at other values of its shape parameters, sharing what does not change.  Where the
 * span moves the size may change too, since a smooth kernel has a low numerical rank. */
FM_MUST bool fm_basis_reshape(fm_scope *scope, const fm_basis *basis, const double *values,
                              fm_basis *out);

/* The functions at positions (a column for each), as a new matrix of size by count.  A position
 * outside the domain is an error that names it. */
FM_MUST bool fm_basis_evaluate(fm_scope *scope, const fm_basis *basis, fm_matrix positions,
                               fm_matrix *out);

/* On an interval: the matrix w, of size by count, for which w x is the integral of x phi, where x
 * is linear between the ascending `grid` and constant beyond its ends. */
FM_MUST bool fm_basis_integrator(fm_scope *scope, const fm_basis *basis, const double *grid,
                                 size_t count, fm_matrix *out);

/* The integral of phi phi', as a new matrix: in the interval's own units, or under `mass`. */
FM_MUST bool fm_basis_gram(fm_scope *scope, const fm_basis *basis, fm_matrix *out);

/* A Sobolev basis's eigenvalues xi, ascending; NULL for any other type. */
const double *fm_basis_laplacian_spectrum(const fm_basis *basis);

/* Equal for bases that give equal fits. */
uint64_t fm_basis_checksum(const fm_basis *basis);

/* A basis file, and a basis within a model, have the same members. */
void fm_basis_store(fm_archive archive, const fm_basis *basis);
FM_MUST bool fm_basis_fetch(fm_scope *scope, fm_archive archive, fm_basis *out);

#endif
