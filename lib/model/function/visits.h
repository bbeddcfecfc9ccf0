/* The scores on which sparse curves are tested, where a group has several of them. */
#ifndef FM_MODEL_FUNCTION_VISITS_H
#define FM_MODEL_FUNCTION_VISITS_H

#include "solve/grid/series.h"

/* The stacked scores of the residuals from the columns x, in the curves' basis.  `series` is that
 * of the whole model, and `subjects` has its random terms. */
FM_MUST bool fm_visit_scores(fm_scope *scope, const fm_series *series, const fm_curves *curves,
                             const fm_mixed *subjects, fm_matrix x, fm_matrix *out);

#endif
