/* A response function's parameters: their names, and what -p says of them. */
#ifndef FM_MODEL_FUNCTION_KNOBS_H
#define FM_MODEL_FUNCTION_KNOBS_H

#include "model/function/cohort.h"
#include "tune/search.h"

/* With several response functions, each parameter's name ends in a dot and the function's. */
typedef struct {
    fm_hyper *lambda; /* without their ranges */
    size_t lambdas;
    size_t *lambda_of;                /* each column of the design */
    fm_hyper (*shape)[FM_MAX_SHAPES]; /* for each basis */
    const char *choice;               /* the name of the basis's number */
    size_t first, end;                /* the bases to try */
} fm_knobs;

/* For each response.  A parameter that none of them has is a usage error. */
FM_MUST fm_knobs *fm_knobs_read(fm_scope *scope, const fm_cohort *cohort);

#endif
