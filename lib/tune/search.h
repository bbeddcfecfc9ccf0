/* The search for the parameters of least score, which serves both models. */
#ifndef FM_TUNE_SEARCH_H
#define FM_TUNE_SEARCH_H

#include "base/params.h"

/* A positive parameter, searched on a logarithmic scale.  The user may also fix it at 0. */
typedef struct {
    const char *name;
    double start, low, high;
    const fm_param *given; /* the user's value or grid, or NULL */
    bool near;             /* a like search ended at `start`, so the range needs no scan */
} fm_axis;

typedef struct {
    double edf, score; /* an infinite score rules the point out */
} fm_verdict;

/* `scratch` is released after each call. */
typedef bool fm_scorer(fm_scope *scratch, void *context, const double *point, fm_verdict *out);

/* The points that were tried: fmtr-gcv's table.  Zeroed, it is empty. */
typedef struct {
    size_t parameters;
    const char **name;
    size_t count, capacity;
    double *row; /* for each point, its parameters, then edf and score; the best comes first */
} fm_trials;

static inline double *fm_trial(const fm_trials *trials, size_t i)
{
    return trials->row + i * (trials->parameters + 2);
}

/* Puts the rows in order of score. */
FM_MUST bool fm_trials_sort(fm_scope *scope, fm_trials *trials);

/* The best point's; its score is infinite if every point was ruled out. */
fm_verdict fm_best_verdict(const fm_trials *trials);

/* Finds the best point: at each point of the user's grids, over the axes that are free.  Successive
 * points lie close, so a scorer gains from warm starts.  The names are not copied. */
FM_MUST bool fm_search(fm_scope *scope, const fm_axis *axes, size_t count, fm_scorer *scorer,
                       void *context, fm_trials *out);

/* The same where scores are dear, and gains below `resolution` of the score are not worth having.
 */
FM_MUST bool fm_search_within(fm_scope *scope, const fm_axis *axes, size_t count, fm_scorer *scorer,
                              void *context, double resolution, fm_trials *out);

/* Adds the search that was made under one discrete choice, such as a rank or a basis, to `all`.
 * The choice gets the column `name`, unless that is NULL.  Columns are matched by name, and hold
 * NaN where a search had no such parameter. */
FM_MUST bool fm_trials_merge(fm_scope *scope, fm_trials *all, const fm_trials *part,
                             const char *name, double choice);

#endif
