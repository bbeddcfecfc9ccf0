/* Random terms.  The problem is that of one task, and its columns are the mixed model's shared
 * ones. The sites are the levels of the term that has a curve, or else of the first one under a
 * graph. They become tasks of the fitted model, after the shared part; other terms' effects are not
 * kept. */
#ifndef FM_MODEL_SCALAR_RANDOM_H
#define FM_MODEL_SCALAR_RANDOM_H

#include "model/scalar/problem.h"
#include "solve/glmm.h"
#include "tune/search.h"

#define FM_NEW_SITE "(new)"

/* A term's effects are its scalars, and then the leading directions of its curves. */
typedef struct {
    fm_design design;
    double *roughness; /* of each direction, for each unit of its scores' variance */
    bool on_graph;
    size_t hyper; /* the place of its first hyperparameter */
} fm_random_columns;

typedef struct {
    const fm_problem *problem;
    fm_glmm mixed;
    fm_random_columns *term;
    fm_matrix basis; /* Demmler and Reinsch's: the shared slope is basis times its part of beta */
    fm_matrix dual;  /* its left inverse */
    fm_matrix *penalty; /* each of the problem's, in that basis */

    const fm_random_effects *sites; /* or NULL */
    fm_labels tasks;                /* the response, the sites, and FM_NEW_SITE */
    fm_matrix map;                  /* from a site's effects to the shared columns */
    double dispersion;              /* of the final fit */
    double df;                      /* of what only a comparison of groups can show */
} fm_random_model;

/* The number of the term whose levels are the sites, if there are any. */
size_t fm_site_term(const fm_formula *formula);

/* The number of sites, if they are few enough for the prior to be learnt with a level for each, and
 * with independent rows; else 0.  Only then does the prior keep the size that it was learnt at. */
size_t fm_absorbed_sites(const fm_scalar_frame *frame);

/* Refuses variances that the rows cannot identify, and adds the others to the hyperparameters,
 * which already have the weights of the problem's penalties. */
FM_MUST bool fm_random_open(fm_scope *scope, const fm_problem *problem, const fm_weight *weights,
                            fm_hypers *hypers, fm_random_model **out);

/* Parts of that (random_check.c).  The first also lowers the model's `df` to the term's. */
FM_MUST bool fm_random_identify(fm_scope *scope, fm_random_model *model, size_t number);
FM_MUST bool fm_map_scalars(fm_scope *scope, fm_random_model *model, const fm_design *design,
                            const char *name);

/* Fits at the penalties' weights, and at the variances among the hyperparameters. */
FM_MUST bool fm_random_solve(fm_scope *scope, fm_random_model *model, const fm_weight *weights,
                             const fm_hypers *hypers, fm_glmm_fit *out);

#endif
