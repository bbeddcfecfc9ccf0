/* Bases built from text, as fmtr-basis would build them from files. */
#ifndef TESTS_RECIPES_H
#define TESTS_RECIPES_H

#include "basis/recipe.h"

typedef struct {
    const char *type;
    size_t size;
    const char *params;                  /* as for -p */
    const char *domain, *mask, *penalty; /* the files' contents */
    const char *axis;
} wish;

FM_MUST bool try_to_build(fm_scope *scope, const wish *asked, fm_basis *out);
fm_basis built(fm_scope *scope, const wish *asked);

/* A unit square of side by side vertices as OBJ; vertex j is in column j % side and row j / side.
 */
const char *square_mesh(fm_scope *scope, size_t side);

#endif
