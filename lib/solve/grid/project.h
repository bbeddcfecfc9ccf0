/* Curves into scores, a block at a time: the one step whose cost is points times basis size. */
#ifndef FM_SOLVE_GRID_PROJECT_H
#define FM_SOLVE_GRID_PROJECT_H

#include "base/matrix.h"

/* A large basis works in single precision, at twice the speed.  The curves are deviations from a
 * reference, so the rounding error is a millionth of their noise. */
typedef struct {
    fm_matrix values;
    float *single; /* the values again, or NULL */
} fm_projector;

/* Curves that wait to be projected. */
typedef struct {
    const fm_projector *projector;
    size_t count;
    double *factor; /* for each curve's scores */
    fm_matrix curves;
    float *single; /* in place of `curves` */
} fm_curve_buffer;

FM_MUST bool fm_projector_from(fm_scope *scope, fm_matrix values, fm_projector *out);

FM_MUST bool fm_curve_buffer_open(fm_scope *scope, const fm_projector *projector, size_t room,
                                  fm_curve_buffer *out);

/* Adds `factor` times the curve y[0], y[stride]..., none of whose values exceeds `size`. */
void fm_curve_buffer_add(fm_curve_buffer *buffer, double factor, const double *y, size_t stride,
                         double size);

/* Fills a column of `scores` for each curve, and empties the buffer. */
FM_MUST bool fm_curve_buffer_project(fm_scope *scope, fm_curve_buffer *buffer, fm_matrix scores);

#endif
