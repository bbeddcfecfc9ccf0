/* The named parameters of a problem, and the weights that they give its terms. */
#ifndef FM_MODEL_SCALAR_DIALS_H
#define FM_MODEL_SCALAR_DIALS_H

#include "model/scalar/problem.h"
#include "tune/search.h"

/* The axes are each curve's eta1, then eta2, p1, p2 and so on, and then whatever is added. */
typedef struct {
    fm_hyper *axis;
    size_t count, capacity;
    size_t *own; /* for each task, the axis of its own eta1 or FM_NONE; NULL if none has one */
    bool each;   /* the user asks for an eta1 for each task */
} fm_dials;

/* Reads the request's parameters, and takes the others' ranges from the solver. */
FM_MUST bool fm_dials_open(fm_scope *scope, const fm_problem *problem, const fm_solver *solver,
                           fm_dials *out);

/* An axis that stays at one value. */
FM_MUST bool fm_axis_fix(fm_scope *scope, fm_hyper *axis, double value);

FM_MUST bool fm_dials_add(fm_scope *scope, fm_dials *dials, fm_hyper axis);

/* Gives a task an eta1 of its own, which `given` sets. */
FM_MUST bool fm_dials_add_task(fm_scope *scope, const fm_problem *problem, fm_dials *dials,
                               size_t task, const fm_param *given);

/* Has the next search stay near the best point of one that was made on the same axes. */
void fm_dials_start_near(fm_dials *dials, const fm_search_trace *trace);

/* Whether the search has any choice to make. */
bool fm_dials_vary(const fm_dials *dials);

/* A weight for each term, at a value for each axis. */
FM_MUST fm_weight *fm_dials_weights(fm_scope *scope, const fm_problem *problem,
                                    const fm_dials *dials, const double *point);

/* The same, with each curve's roughness lightened by a degree of freedom. */
FM_MUST fm_weight *fm_dials_lighter(fm_scope *scope, const fm_problem *problem,
                                    const fm_solver *solver, const fm_dials *dials,
                                    const double *point);

/* The axis STEM, or STEM.PART if it is one of several.  The user may set it by either name. */
FM_MUST bool fm_axis_named(fm_scope *scope, const fm_params *params, const char *stem,
                           const char *part, bool several, fm_hyper *out);

#endif
