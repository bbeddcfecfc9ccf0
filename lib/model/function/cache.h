/* A response function made ready to be fitted in one basis, whose shape can then be changed at no
 * more cost than the change needs. */
#ifndef FM_MODEL_FUNCTION_CACHE_H
#define FM_MODEL_FUNCTION_CACHE_H

#include "model/function/model_frame.h"
#include "solve/grid/mean.h"

typedef struct {
    const fm_function_frame *frame;
    fm_response *response;
    const fm_basis *given;

    /* Each scope owns the members that follow it. */
    fm_scope span_scope;
    fm_curves gathered, *curves; /* the response's own, while the span is theirs */
    fm_scope shape_scope;
    fm_basis basis;
    fm_regression regression;
    fm_scope kept_scope;
    fm_basis kept_basis; /* an earlier shape of this span; of size 0 if there is none */
    fm_dr_basis kept_dr;
    fm_scope fit_scope;
    fm_curves moved; /* the regression's, if there are random curves */
    fm_mean_function mean;
    fm_filled filled;  /* from the pilot's coefficients */
    size_t directions; /* in the Demmler-Reinsch basis that those two were found in; 0 if they are
                          yet to be */
    double piloted[FM_MAX_SHAPES]; /* and its shape */
} fm_grid_cache;

/* For the response's basis number `choice`.  The cache is released with the scope. */
FM_MUST fm_grid_cache *fm_cache_open(fm_scope *scope, const fm_function_frame *frame,
                                     fm_response *response, size_t choice);

/* Sets the basis's shape parameters, and finds the Demmler-Reinsch basis.  NULL leaves them as
 * given. */
FM_MUST bool fm_cache_shape(fm_grid_cache *cache, const double *values);

/* Keeps the present Demmler-Reinsch basis in place of any earlier one, so that coming back to it
 * costs nothing. */
void fm_cache_keep(fm_grid_cache *cache);

/* Sets the covariates, takes out the mean function if `centred`, and fills the gaps.  With the
 * whole design and random curves, the curves are first moved so that least squares gives what GLS
 * does.
 */
FM_MUST bool fm_cache_regress(fm_grid_cache *cache, fm_matrix x, bool centred);

/* Whether fm_cache_regress would give something near what it last gave, or `exactly` that. */
bool fm_cache_regressed(const fm_grid_cache *cache, bool exactly);

#endif
