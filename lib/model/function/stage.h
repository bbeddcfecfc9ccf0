/* A response function made ready to be fitted in one basis, whose shape can then be changed at no
 * more cost than the change needs. */
#ifndef FM_MODEL_FUNCTION_STAGE_H
#define FM_MODEL_FUNCTION_STAGE_H

#include "model/function/cohort.h"
#include "solve/grid/template.h"

typedef struct {
    const fm_cohort *cohort;
    fm_response *response;
    const fm_basis *offer;

    /* Each scope owns the members that follow it. */
    fm_scope span_scope;
    fm_curves gathered, *curves; /* the response's own, while the span is theirs */
    fm_scope shape_scope;
    fm_basis basis;
    fm_regression regression;
    fm_scope kept_scope;
    fm_basis kept_basis; /* an earlier shape of this span; of size 0 if there is none */
    fm_frame kept_frame;
    fm_scope fit_scope;
    fm_curves moved; /* the regression's, if there are random curves */
    fm_template template;
    fm_filled filled;  /* from the pilot's coefficients */
    size_t directions; /* in the frame that those two were found in; 0 if they are yet to be */
    double piloted[FM_MAX_SHAPES]; /* and its shape */
} fm_stage;

/* For the response's basis number `choice`.  The stage is released with the scope. */
FM_MUST fm_stage *fm_stage_open(fm_scope *scope, const fm_cohort *cohort, fm_response *response,
                                size_t choice);

/* Sets the basis's shape parameters, and finds the frame.  NULL leaves them as offered. */
FM_MUST bool fm_stage_shape(fm_stage *stage, const double *values);

/* Keeps the present frame in place of any earlier one, so that coming back to it costs nothing. */
void fm_stage_keep(fm_stage *stage);

/* Sets the covariates, takes out the template if `centred`, and fills the gaps.  With the whole
 * design and random curves, the curves are first moved so that least squares gives what GLS does.
 */
FM_MUST bool fm_stage_regress(fm_stage *stage, fm_matrix x, bool centred);

/* Whether fm_stage_regress would give something near what it last gave, or `exactly` that. */
bool fm_stage_regressed(const fm_stage *stage, bool exactly);

#endif
