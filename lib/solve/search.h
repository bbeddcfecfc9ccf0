/* The search for the parameters of least score, which serves both models. */
#ifndef FM_SOLVE_SEARCH_H
#define FM_SOLVE_SEARCH_H

#include "base/params.h"

/* A positive parameter, searched on a logarithmic scale. */
typedef struct {
    const char *name;
    double start, low, high;
    const fm_param *given; /* the user's value or grid, or NULL */
} fm_axis;

typedef struct {
    double edf, score; /* an infinite score rules the point out */
} fm_verdict;

typedef bool fm_scorer(fm_scope *scratch, void *context, const double *point, fm_verdict *out);

/* The points that were tried: fmtr-gcv's table. */
typedef struct {
    size_t parameters;
    const char **name;
    size_t count, capacity;
    double *row; /* for each point, its parameters, then edf and score; the best comes first */
} fm_trials;

/* Finds the best point.  Successive points lie close, so a scorer gains from warm starts. */
FM_MUST bool fm_search(fm_scope *scope, const fm_axis *axes, size_t count, fm_scorer *scorer,
                       void *context, fm_trials *out);

#endif
