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
} fm_hyper;

typedef struct {
    double edf, score; /* an infinite score rules the point out */
} fm_score;

/* `scratch` is released after each call. */
typedef bool fm_scorer(fm_scope *scratch, void *context, const double *point, fm_score *out);

/* The points that were tried: fmtr-gcv's table.  Zeroed, it is empty. */
typedef struct {
    size_t parameters;
    const char **name;
    size_t count, capacity;
    double *row; /* for each point, its parameters, then edf and score; the best comes first */
} fm_search_trace;

static inline double *fm_trace_row(const fm_search_trace *trace, size_t i)
{
    return trace->row + i * (trace->parameters + 2);
}

/* Puts the rows in order of score. */
FM_MUST bool fm_trace_sort(fm_scope *scope, fm_search_trace *trace);

/* The best point's; its score is infinite if every point was ruled out. */
fm_score fm_trace_best(const fm_search_trace *trace);

/* Finds the best point: at each point of the user's grids, over the axes that are free.  Successive
 * points lie close, so a scorer gains from warm starts.  The names are not copied. */
FM_MUST bool fm_search(fm_scope *scope, const fm_hyper *axes, size_t count, fm_scorer *scorer,
                       void *context, fm_search_trace *out);

/* The same where scores are dear, and gains below `resolution` of the score are not worth having.
 */
FM_MUST bool fm_search_within(fm_scope *scope, const fm_hyper *axes, size_t count,
                              fm_scorer *scorer, void *context, double resolution,
                              fm_search_trace *out);

/* Adds the search that was made under one discrete choice, such as a rank or a basis, to `all`.
 * The choice gets the column `name`, unless that is NULL.  Columns are matched by name, and hold
 * NaN where a search had no such parameter. */
FM_MUST bool fm_trace_merge(fm_scope *scope, fm_search_trace *all, const fm_search_trace *part,
                            const char *name, double choice);

#endif
