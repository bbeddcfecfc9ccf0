/* Building a basis from a user's files and parameters. */
#ifndef FM_BASIS_RECIPE_H
#define FM_BASIS_RECIPE_H

#include "basis/basis.h"
#include "domain/domain.h"

typedef struct {
    const char *type; /* NULL to go by the domain */
    size_t size;      /* 0 for the default */
    const fm_params *params;
    fm_source *source;  /* the domain's file; NULL where `from` and `to` give an interval */
    fm_labels axes;     /* its columns of coordinates, if the user named them */
    fm_source *mask;    /* a 0 or 1 for each point, or NULL */
    fm_source *penalty; /* for the user's own functions, or NULL */
    fm_domain domain;   /* zeroed; what the source held, once it is read */
} fm_recipe;

FM_MUST bool fm_basis_build(fm_scope *scope, fm_recipe *recipe, fm_basis *out);

/* A Sobolev basis's Laplacian eigenvalues; NULL for any other. */
const double *fm_basis_frequencies(const fm_basis *basis);

#endif
