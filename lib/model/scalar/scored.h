/* A covariate in summaries: each curve's scores, and the values of only those curves that have gaps
 * to fill, or from which filling is learnt. */
#ifndef FM_MODEL_SCALAR_SCORED_H
#define FM_MODEL_SCALAR_SCORED_H

#include "data/sample.h"

typedef struct fm_scored {
    fm_matrix scores;   /* void for a curve with gaps */
    const size_t *turn; /* once summaries are joined, each record's column of them */

    fm_matrix values; /* of the curves that are kept, */
    size_t *record;   /* which are these, in order */
    bool *picked;     /* to learn from */
} fm_scored;

/* Reads a sample that is not long.  Its records are those from `first` on of `whole`. */
FM_MUST bool fm_score_shard(fm_scope *scope, const fm_basis *basis, const fm_sample *sample,
                            size_t first, size_t whole, fm_scored *out);

#endif
