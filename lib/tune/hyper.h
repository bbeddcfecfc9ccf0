/* Hyperparameters: the weights of penalties, and the shapes of bases.  Each has the name that -p
 * and fmtr-gcv's table know it by. */
#ifndef FM_TUNE_HYPER_H
#define FM_TUNE_HYPER_H

#include "base/labels.h"
#include "base/params.h"

/* It is searched on a logarithmic scale from `low` to `high`.  The user may also fix it at 0. */
typedef struct {
    const char *name;
    double value; /* where a search starts, and then where it is */
    double low, high;
    const fm_param *given; /* the user's value or grid, or NULL */
    bool fixed;            /* at `value`, by the program */
    bool near;             /* a like search ended at `value`, so the range needs no scan */
} fm_hyper;

/* Zeroed, it is empty.  Every addition must use the same scope. */
typedef struct {
    fm_hyper *item;
    size_t count, capacity;
    fm_labels names;
} fm_hypers;

/* What the user gave for STEM.PART, or else for STEM.  It is named by the longer form only if it is
 * one of `several`. */
FM_MUST bool fm_hyper_named(fm_scope *scope, const fm_params *params, const char *stem,
                            const char *part, bool several, fm_hyper *out);

/* Adds a hyperparameter, in place of any of the same name. */
FM_MUST bool fm_hypers_put(fm_scope *scope, fm_hypers *list, fm_hyper hyper);
FM_MUST bool fm_hypers_fix(fm_scope *scope, fm_hypers *list, const char *name, double value);

/* NULL if there is none of that name. */
fm_hyper *fm_hypers_find(const fm_hypers *list, const char *name);

/* Whether a search would have any choice to make. */
bool fm_hypers_vary(const fm_hypers *list);

#endif
