/* Chooses bases, shapes, rank and weights, and makes the final fit. */
#ifndef FM_MODEL_SCALAR_TUNE_H
#define FM_MODEL_SCALAR_TUNE_H

#include "model/scalar/dials.h"
#include "model/scalar/judge.h"

/* One problem, and the best that was found for it. */
typedef struct {
    fm_scope home; /* owns the problem and the judge */
    fm_problem problem;
    fm_judge judge;
    fm_dials dials;
    size_t rank; /* 0 for no bound */
    double *point, score;
    fm_multitask_fit fit; /* only of the one that wins */
} fm_candidate;

/* `wanted` picks the records, as for fm_problem_build.  With nothing to choose and no
 * table to show, cross-validation is skipped and the score is NaN. */
FM_MUST bool fm_tune(fm_scope *scope, const fm_study *study, const bool *wanted,
                     fm_search_trace *trace, fm_candidate **out);

/* Searches the candidate's dials under a criterion, at its present constraint. */
FM_MUST bool fm_tune_weights(fm_scope *scope, fm_candidate *candidate, fm_criterion criterion,
                             bool with_edf, fm_search_trace *out);

/* Fixes the dials at the candidate's point, and adds the best eta1 for each task that has none. */
FM_MUST bool fm_tune_each(fm_scope *scope, fm_candidate *candidate);

/* Sets each Huber constant that is NaN in `loss` from the residuals of a pilot fit. */
FM_MUST bool fm_tune_huber(fm_scope *scope, const fm_study *study, const fm_basis *bases,
                           const bool *wanted, fm_loss *loss);

/* Builds the problem in a scope of its own, and the judge and dials for it. */
FM_MUST bool fm_candidate_open(fm_scope *scope, const fm_study *study, const fm_basis *bases,
                               const fm_loss *loss, const bool *wanted, fm_candidate **out);

/* Where a graph is large enough for that to pay, starts the dials near their best for a patch. */
FM_MUST bool fm_tune_on_patch(fm_scope *scope, fm_candidate *candidate, size_t rank);

#endif
