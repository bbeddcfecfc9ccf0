/* New positions at which to evaluate a model's functions. */
#ifndef FM_DATA_POSITIONS_H
#define FM_DATA_POSITIONS_H

#include "base/matrix.h"
#include "data/formula.h"

/* `text` is a list 1,2,5, a range FROM:TO:COUNT, or a file: a mesh, a table of points or a column
 * of numbers.  A table's columns are matched by name to those of the formula's long data.  The
 * result has a column for each position. */
FM_MUST bool fm_new_positions_read(fm_scope *scope, const char *text, const fm_formula *formula,
                                   fm_matrix *out);

#endif
