/* Coefficient and predicted functions as arrays and meshes, for fmtr-coef and fmtr-predict. */
#ifndef CMD_EFFECTS_H
#define CMD_EFFECTS_H

#include "model/model.h"
#include "tool.h"

/* The header of an array of `rows` by points (by outputs), and the rows that `effects` hold. */
FM_MUST bool begin_array(fm_scope *scope, fm_sink *sink, size_t rows, const fm_effects *effects);
FM_MUST bool put_array(fm_scope *scope, fm_sink *sink, const fm_effects *effects);

/* The mesh that effects lie on. */
typedef struct {
    fm_mesh mesh;      /* no vertices if there is none */
    const char *name;  /* the function's, if its three outputs are vectors; otherwise NULL */
    bool is_shape;     /* the vectors are coordinates, and the mesh is the typical shape */
    fm_matrix normals; /* for vectors on a mesh with faces; otherwise empty */
} stage;

/* Takes the mesh from `path` or, if that is NULL, from the basis.  If `typical` is a predicted
 * shape, the mesh takes that shape. */
FM_MUST bool set_stage(fm_scope *scope, const fm_model *model, const char *path,
                       const fm_effects *typical, stage *out);

bool wants_mesh(const command *line);

/* PLY or VTK, with a layer for each estimate and bound.  Three outputs are a vector, with their
 * outward component if `outward`. */
FM_MUST bool put_mesh(fm_scope *scope, fm_sink *sink, const command *line, const stage *on,
                      const fm_effects *effects, bool outward);

#endif
