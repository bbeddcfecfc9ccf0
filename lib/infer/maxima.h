/* The law of the largest t over a function's points, for simultaneous bands.
 *
 * Let e_j be the units' errors at point j, summed with random signs into a few dimensions, and z a
 * random direction there.  The cosine of z and e_j is a monotone function of a Student's t, and the
 * cosines have the errors' correlation from point to point: they are a t field (Hotelling, "Tubes
 * and Spheres in n-Spaces").  Only each draw's largest is kept, which tells nothing of any unit. */
#ifndef FM_INFER_MAXIMA_H
#define FM_INFER_MAXIMA_H

#include "base/matrix.h"

enum { FM_DRAWS = 1000, FM_MOST_DIMENSIONS = 40 };

/* A row for each draw, of length 1. */
FM_MUST bool fm_random_directions(fm_scope *scope, size_t dimensions, uint64_t seed,
                                  fm_matrix *out);

/* Raises the draws' largest cosines by some cells, whose errors are rows and are overwritten.  Row
 * c counts for column (first + c) modulo the columns of `largest`, unless it is 0. */
FM_MUST bool fm_raise_maxima(fm_scope *scope, fm_matrix directions, fm_matrix errors, size_t first,
                             fm_matrix largest);

/* The probability in each tail of a point's interval at which all hold together with probability
 * `level`.  It is 0 beyond the reach of the draws, which must ascend. */
double fm_simultaneous_tail(const double *largest, size_t dimensions, double level);

/* The multiple of a standard error with `df` degrees of freedom that covers `points` together,
 * given that tail.  It is never more than Bonferroni's. */
double fm_simultaneous_multiple(double level, size_t points, double tail, size_t dimensions,
                                double df);

#endif
