/* The grid engine under the tuner: a response function's lambdas, one for each term. */
#ifndef FM_MODEL_FUNCTION_TUNE_H
#define FM_MODEL_FUNCTION_TUNE_H

#include "model/function/cache.h"
#include "tune/search.h"

typedef struct {
    fm_search_trace trace;
    fm_grid_cache *cache; /* at the best basis and shape */
    double *lambda;       /* the best, for each column of the design */
} fm_tuned;

/* A parameter that no response has is a usage error.  With several responses, each parameter's
 * name ends in a dot and the function's. */
FM_MUST bool fm_check_parameters(fm_scope *scope, const fm_function_frame *frame);

FM_MUST bool fm_tune_response(fm_scope *scope, const fm_function_frame *frame,
                              fm_response *response, fm_tuned *out);

#endif
