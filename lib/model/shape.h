/* Function responses on a mesh, as geometry. */
#ifndef FM_MODEL_SHAPE_H
#define FM_MODEL_SHAPE_H

#include "model/effects.h"

/* The three effects at `xyz` as vectors, a column for each point. */
FM_MUST bool fm_shape_vectors(fm_scope *scope, const fm_effect *xyz, fm_matrix *out);

/* Whether `xyz` are the coordinates of a shape like the pattern, in whatever frame and units, and
 * not something else, such as displacements. */
FM_MUST bool fm_shape_resembles(fm_scope *scope, const fm_mesh *pattern, const fm_effect *xyz,
                                bool *out);

/* The shape `xyz` with the pattern's faces.  Masked points have no place: they lose their faces,
 * and lie at the centre. */
FM_MUST bool fm_shape_mesh(fm_scope *scope, const fm_mesh *pattern, const fm_effect *xyz,
                           fm_mesh *out);

/* The component of `xyz` along the normals, as an effect of the task NAME_outward. */
FM_MUST bool fm_shape_outward(fm_scope *scope, const char *name, fm_matrix normals,
                              const fm_effect *xyz, fm_effect *out);

#endif
