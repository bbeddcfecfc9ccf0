/* The search for the hyperparameters of least score, and the trace that it leaves. */
#ifndef FM_TUNE_SEARCH_H
#define FM_TUNE_SEARCH_H

#include "tune/hyper.h"

typedef struct {
    double edf, score; /* an infinite score rules the point out */
} fm_score;

/* The criterion at the hyperparameters' present values.  `scratch` is released after each call. */
typedef bool fm_scorer(fm_scope *scratch, void *context, fm_score *out);

/* The points that were tried: fmtr-gcv's table.  Zeroed, it is empty. */
typedef struct {
    size_t parameters;
    const char **name;
    size_t count, capacity;
    double *row; /* for each point, its parameters, then edf and score; the best comes first */
} fm_search_trace;

/* A relative gain in a cheap score that is not worth having. */
#define FM_FINEST 2e-6

/* Moves the hyperparameters to the best point: at each point of the user's grids, over those that
 * are free, until the gains fall below `resolution` of the score.  Successive points lie close, so
 * a scorer gains from warm starts. */
FM_MUST bool fm_search(fm_scope *scope, fm_hypers *hypers, fm_scorer *scorer, void *context,
                       double resolution, fm_search_trace *out);

/* Has the next search stay near where the one of this trace ended, if it found any fit. */
void fm_hypers_start_near(fm_hypers *hypers, const fm_search_trace *trace);

static inline double *fm_trace_row(const fm_search_trace *trace, size_t i)
{
    return trace->row + i * (trace->parameters + 2);
}

/* Puts the rows in order of score. */
FM_MUST bool fm_trace_sort(fm_scope *scope, fm_search_trace *trace);

/* The best point's score, which is infinite if every point was ruled out; and its value of a
 * parameter, or NaN. */
fm_score fm_trace_best(const fm_search_trace *trace);
double fm_trace_value(const fm_search_trace *trace, const char *name);

/* Adds the search that was made under one discrete choice, such as a rank or a basis, to `all`.
 * The choice gets the column `name`, unless that is NULL.  Columns are matched by name, and hold
 * NaN where a search had no such parameter. */
FM_MUST bool fm_trace_merge(fm_scope *scope, fm_search_trace *all, const fm_search_trace *part,
                            const char *name, double choice);

#endif
