/* The search for a response function's basis, shape and lambdas. */
#ifndef FM_MODEL_FUNCTION_TUNE_H
#define FM_MODEL_FUNCTION_TUNE_H

#include "model/function/knobs.h"
#include "model/function/stage.h"

typedef struct {
    fm_search_trace trace;
    fm_stage *stage;    /* at the best basis and shape */
    const size_t *term; /* which of the lambdas each column has */
    double *lambda;     /* the best, for each column of the design */
} fm_tuned;

FM_MUST bool fm_tune_response(fm_scope *scope, const fm_cohort *cohort, fm_response *response,
                              const fm_knobs *knobs, fm_tuned *out);

#endif
