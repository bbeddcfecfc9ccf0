/* Building a basis from a user's files and parameters. */
#ifndef FM_BASIS_RECIPE_H
#define FM_BASIS_RECIPE_H

#include "basis/basis.h"
#include "domain/domain.h"

typedef struct {
    const char *type; /* NULL to go by the domain */
    size_t size;      /* 0 for the default */
    const fm_params *params;
    fm_source *source; /* the domain, or a basis file; NULL if `from` and `to` are parameters */
    fm_labels axes;    /* the source's columns of coordinates, if the user named them */
    fm_source **mask;  /* each has a 0 or 1 for each point; NULL if there is none */
    size_t masks;
    fm_source *penalty; /* for the user's own functions, or NULL */
    fm_domain domain;   /* zeroed at first, and filled when the source is read */
} fm_recipe;

FM_MUST bool fm_basis_build(fm_scope *scope, fm_recipe *recipe, fm_basis *out);

/* For the types' own use. */

/* Sets the interval from the parameters `from` and `to`, or else from the source, whose distinct
 * positions are then given too, ascending.  With both parameters there are no positions. */
FM_MUST bool fm_recipe_interval(fm_scope *scope, const fm_recipe *recipe, fm_basis *basis,
                                fm_matrix *positions);

/* Reads recipe->domain, and gives the basis its points, of mass 1 or, where masked, 0. */
FM_MUST bool fm_recipe_points(fm_scope *scope, fm_recipe *recipe, fm_basis *basis);

/* The last step alone, for a basis that knows how many points it has. */
FM_MUST bool fm_recipe_mask(fm_scope *scope, const fm_recipe *recipe, fm_basis *basis);

/* True if the user gave either end of an interval. */
bool fm_recipe_has_interval(const fm_recipe *recipe);

#endif
