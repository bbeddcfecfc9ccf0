/* The rows that a prior is learnt from. */
#ifndef FM_MODEL_SCALAR_PRIOR_ROWS_H
#define FM_MODEL_SCALAR_PRIOR_ROWS_H

#include "model/scalar/problem.h"

typedef struct {
    const fm_problem *problem; /* perhaps condensed */
    size_t *together;          /* for each of its rows; rows of one number are left out together */

    /* The independent units, which are groups or else records: of each task, with 0 for one that is
     * not in the sample, and of all. */
    size_t *task_units, units;
    bool grouped;
} fm_prior_rows;

FM_MUST bool fm_prior_rows_from(fm_scope *scope, const fm_problem *problem, fm_prior_rows *out);

#endif
