/* What a type of basis supplies, and what the types share.  A new type is a file that defines one
 * fm_basis_type, and a line in basis.c's table. */
#ifndef FM_BASIS_TYPE_H
#define FM_BASIS_TYPE_H

#include "basis/recipe.h"

/* Values at some positions: column j holds those of functions first[j] onward, and the other
 * functions are 0 there.  `first` is NULL if the columns are whole. */
typedef struct {
    fm_matrix values;
    size_t *first;
} fm_banded;

typedef struct fm_basis_type {
    const char *name;
    size_t shapes;
    fm_shape_parameter shape[FM_MAX_SHAPES]; /* only the names and moves_span */

    /* Fills a blank basis whose shapes are fixed as the user asked. */
    bool (*build)(fm_scope *scope, fm_recipe *recipe, fm_basis *basis);

    /* On an interval: the functions at fractions of it, and the number of Gauss points that
     * integrate the product of two over a piece.  Elsewhere: the functions at coordinates. */
    bool (*along)(fm_scope *scope, const fm_basis *basis, const double *fractions, size_t count,
                  fm_banded *out);
    size_t (*gauss_points)(const fm_basis *basis);
    bool (*at)(fm_scope *scope, const fm_basis *basis, fm_matrix positions, fm_matrix *out);

    /* Replaces what depends on the shape parameters, without writing to shared memory. */
    bool (*reshape)(fm_scope *scope, fm_basis *basis);

    /* The members of an archive beyond those that all bases have. */
    void (*store)(fm_archive archive, const fm_basis *basis);
    bool (*fetch)(fm_scope *scope, fm_archive archive, fm_basis *basis);
} fm_basis_type;

extern const fm_basis_type fm_bspline_type, fm_fourier_type, fm_matern_type, fm_sobolev_type,
    fm_matrix_type;

/* The type of this name; or NULL, and an error of the given status. */
FM_MUST const fm_basis_type *fm_basis_type_named(fm_scope *scope, fmtr_status status,
                                                 const char *name);

/* A basis of this type with no domain or functions yet. */
fm_basis fm_basis_blank(const fm_basis_type *type);

/* Sets tau, and the penalty diag(1 / tau). */
FM_MUST bool fm_basis_set_spectrum(fm_scope *scope, fm_basis *basis, double *tau);

/* Divides the points' masses by their total, and returns that. */
double fm_basis_normalise_mass(const fm_basis *basis);

/* An `at` for functions that are known only at the points. */
FM_MUST bool fm_basis_interpolate(fm_scope *scope, const fm_basis *basis, fm_matrix positions,
                                  fm_matrix *out);

/* A usage error unless the value is positive. */
FM_MUST bool fm_shape_parameter_check(fm_scope *scope, const fm_shape_parameter *shape);

/* Sets the range to search, and the start unless the user has fixed the value. */
void fm_shape_parameter_suggest(fm_shape_parameter *shape, double low, double start, double high);

/* Positions in a space where straight lines measure distance: themselves, unless on the globe. */
FM_MUST bool fm_basis_embed(fm_scope *scope, const fm_basis *basis, fm_matrix positions,
                            fm_matrix *out);

/* False, with the message for a position (one column) that is far from the domain. */
FM_MUST bool fm_basis_refuse_position(fm_scope *scope, fm_matrix position);

#endif
