/* The parameters that a user fixes with -p. */
#ifndef FM_BASE_PARAMS_H
#define FM_BASE_PARAMS_H

#include "base/scope.h"

typedef enum {
    FM_FIXED, /* NAME=VALUE */
    FM_GRID,  /* NAME=VALUE:TO:STEPS, spaced logarithmically */
    FM_EACH   /* NAME=each */
} fm_param_kind;

typedef struct {
    const char *name;
    fm_param_kind kind;
    bool taken; /* something has asked for it */
    double value, to;
    size_t steps;
} fm_param;

typedef struct {
    fm_param *item;
    size_t count, capacity;
} fm_params;

/* The last setting of `name`, or NULL.  Asking marks the name as known. */
const fm_param *fm_params_take(const fm_params *params, const char *name);

/* Whether STEM or some STEM.PART is set.  This does not mark it as known. */
bool fm_params_have(const fm_params *params, const char *stem);

/* Leaves *value alone unless `name` is set; a grid or `each` is then a usage error. */
FM_MUST bool fm_params_number(fm_scope *scope, const fm_params *params, const char *name,
                              double *value);

/* The same for a number from `least` to `most`; `unit` is what a message calls it, or "". */
FM_MUST bool fm_params_within(fm_scope *scope, const fm_params *params, const char *name,
                              double least, double most, const char *unit, double *value);

/* The same for a whole number. */
FM_MUST bool fm_params_count(fm_scope *scope, const fm_params *params, const char *name,
                             size_t least, size_t most, size_t *value);

/* A usage error if some name was never asked for; `known` lists those that would have been. */
FM_MUST bool fm_params_all_taken(fm_scope *scope, const fm_params *params, const char *known);

#endif
