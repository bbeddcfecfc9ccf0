/* Positions along a curve, as the headers of a wide table give them. */
#ifndef FM_IO_POSITION_H
#define FM_IO_POSITION_H

#include "io/table.h"

/* Some of a list of names, in ascending order of the positions that they give. */
typedef struct {
    size_t count;
    size_t *index;
    double *position;
} fm_positions;

/* Picks the names of a function's values: cca_1, CCA.2 or cca3.5 for the function cca; failing
 * those, or if `function` is NULL, bare positions such as 850, X850, "850 nm", 2024-02-29 or 9:30.
 * The names come from `table`, and are usually its header.  NULL names are passed over.  None may
 * be found; a repeated position, mixed units and a name with two readings are errors. */
FM_MUST bool fm_positions_find(fm_scope *scope, const fm_table *table, const char *const *names,
                               size_t count, const char *function, fm_positions *out);

#endif
