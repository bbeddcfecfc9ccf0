/* What the built-in manifolds share.  Each works in any frame. */
#ifndef FM_SOLVE_MANIFOLD_BUILTIN_H
#define FM_SOLVE_MANIFOLD_BUILTIN_H

#include "base/matrix.h"

/* What a manifold is told, in the coordinates of the point. */
typedef struct {
    fm_matrix point;
    fm_matrix gram; /* of the slopes' inner product; not there for a rank bound */
    size_t rank;
} fm_geometry;

typedef struct {
    const char *name;
    bool independent; /* the slopes must be linearly independent */
    bool (*project)(fm_scope *scratch, fm_geometry at, fm_matrix v);
    bool (*retract)(fm_scope *scratch, fm_geometry at);
} fm_manifold_type;

extern const fm_manifold_type fm_fixed_rank, fm_unit, fm_orthonormal;

#endif
