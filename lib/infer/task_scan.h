/* The sign-flip test of whether some columns add to the null model of a scalar response. */
#ifndef FM_INFER_TASK_SCAN_H
#define FM_INFER_TASK_SCAN_H

#include "infer/flips.h"
#include "infer/null_fit.h"

/* The statistic of each draw, which is the log of a likelihood ratio; NaN if there is no test.  A
 * task's rows are in order of `unit`.  Overwrites `tested`, which has a column for each row. */
FM_MUST bool fm_task_scan(fm_scope *scope, const fm_draws *draws, const fm_task_rows *rows,
                          const size_t *unit, size_t units, const fm_null_fit *null,
                          fm_matrix tested, double *statistic);

#endif
