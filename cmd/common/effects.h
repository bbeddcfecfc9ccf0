/* Coefficient and predicted functions as arrays and maps, for fmtr-coef and fmtr-predict. */
#ifndef CMD_EFFECTS_H
#define CMD_EFFECTS_H

#include "maps.h"
#include "model/effects.h"

/* The header of an array of `rows` by points (by outputs), and the rows that `effects` hold. */
FM_MUST bool begin_array(fm_scope *scope, fm_sink *sink, size_t rows, const fm_effects *effects);
FM_MUST bool put_array(fm_scope *scope, fm_sink *sink, const fm_effects *effects);

/* The mesh that effects lie on. */
typedef struct {
    fm_mesh mesh;      /* no vertices if there is none */
    const char *name;  /* the function's, if its three outputs are vectors; otherwise NULL */
    bool is_shape;     /* the vectors are coordinates, and the mesh is the typical shape */
    fm_matrix normals; /* for vectors on a mesh with faces; otherwise empty */
    bool own;          /* each function lies on the mesh of its own basis instead */
} geometry;

/* Takes the mesh from `path` or, if that is NULL, from the basis.  If `typical` is a predicted
 * shape, the mesh takes that shape.  Functions that are written `apart` make no vector. */
FM_MUST bool find_geometry(fm_scope *scope, const fm_model *model, const char *path,
                           const fm_effects *typical, bool apart, geometry *out);

/* A map for each estimate and bound, named after `prefix` or, if that is NULL, its term.  Three
 * outputs are a vector, after their outward component if `outward`. */
FM_MUST bool add_effects(fm_scope *scope, map_writer *to, const geometry *on,
                         const fm_effects *effects, const char *prefix, bool outward);

#endif
