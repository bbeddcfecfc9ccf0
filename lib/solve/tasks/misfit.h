/* The loss's part of the objective, and its quadratic model with the scalars profiled out.
 *
 * Here and in the solver, gradients and Hessians are those of half the objective. */
#ifndef FM_SOLVE_TASKS_MISFIT_H
#define FM_SOLVE_TASKS_MISFIT_H

#include "solve/tasks/panel.h"

/* The coefficients of a panel's scalars and leading scores, a column for each task. */
typedef struct {
    fm_matrix a, c;
} fm_point;

typedef struct {
    const fm_panel *panel;
    bool quadratic, likelihood; /* of all the losses */
    bool has_barrier;           /* of any */
    double barrier;             /* in units of each task's spread */

    /* The fit of the scalars alone. */
    fm_matrix start;
    double *spread;   /* each task's mean deviance */
    double saturated; /* the least that the misfit could be */
    double null;      /* how far above that it is */
    double stiffness; /* roughly, half the curvature of the loss */

    /* Where the misfit was last evaluated.  Squared loss does not keep u up to date. */
    double *value; /* for each task */
    double *u;     /* for each cell */

    /* The model, for a step dc with da = shift - tilt' dc.  Tasks may share a block. */
    size_t blocks, *block;
    fm_matrix gram;     /* for each block, packed */
    fm_matrix diagonal; /* of each block, which is slow to pick out of that */
    fm_matrix swept;    /* for each block, P + C by P: the scalars' inverse Gram matrix over tilt */
    fm_matrix pull;     /* the gradient in c */
    fm_matrix shift;
    double *gain;                  /* for each task, what the shift alone saves */
    double *anchor, *slope, *bend; /* for each cell: u, and the derivatives there */
    fm_matrix whole;               /* the Gram matrix of a shared design */
    fm_matrix null_pull;           /* squared loss: the gradient at c = 0 */
} fm_misfit;

/* Starts from the fit of the scalars alone, and refuses collinear ones. */
FM_MUST bool fm_misfit_from(fm_scope *scope, const fm_panel *panel, fm_misfit *out);

/* Part of the above, in start.c; to be done again if the responses change. */
FM_MUST bool fm_misfit_start(fm_scope *scope, fm_misfit *misfit);

/* To be called after each rotation of the panel. */
FM_MUST bool fm_misfit_reframe(fm_scope *scope, fm_misfit *misfit);

/* The misfit at a point.  For squared loss this also sets the best `a`, and moves the model. */
FM_MUST bool fm_misfit_evaluate(fm_scope *scope, fm_misfit *misfit, fm_point at, double *value);

/* Builds the model in `size` directions at the point last evaluated, which lies `length` of a
 * Newton step from the last model's point; 0 if the last model has no bearing. */
FM_MUST bool fm_misfit_expand(fm_scope *scope, fm_misfit *misfit, size_t size, double length);

/* Builds it from the cells' slopes and bends as they stand. */
FM_MUST bool fm_misfit_assemble(fm_scope *scope, fm_misfit *misfit, size_t size);

/* Rebuilds it for inference, giving each loss that is no likelihood its expected curvature. */
FM_MUST bool fm_misfit_smooth(fm_scope *scope, fm_misfit *misfit, size_t size);

/* Sets each cell's u, slope and bend, for squared loss too, and leaves the model alone. */
FM_MUST bool fm_misfit_differentiate(fm_scope *scope, fm_misfit *misfit, fm_point at);

/* At the point last evaluated: task m's deviance, whether it is separated, and the first task that
 * is or FM_NONE. */
double fm_misfit_deviance(const fm_misfit *misfit, size_t m);
bool fm_misfit_diverges(const fm_misfit *misfit, size_t m);
size_t fm_misfit_separated(const fm_misfit *misfit);

static inline const double *fm_gram_of(const fm_misfit *misfit, size_t task)
{
    return fm_col(misfit->gram, misfit->block[task]);
}

static inline fm_matrix fm_swept_of(const fm_misfit *misfit, size_t task)
{
    const size_t height = misfit->panel->design.rows;
    return fm_view(fm_col(misfit->swept, misfit->block[task]), height, misfit->panel->scalars);
}

#endif
