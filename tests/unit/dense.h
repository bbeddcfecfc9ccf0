/* Multi-task problems for tests, and their objectives written out densely, in the problem's own
 * coordinates.  The unknowns are each task's (theta, b) in turn. */
#ifndef TESTS_DENSE_H
#define TESTS_DENSE_H

#include "solve/tasks/multitask.h"

enum { ROUGHNESS, COVARIANCE_GRAPH, ROUGHNESS_GRAPH, L2_GENERAL, SAMPLE_TERMS };

typedef struct {
    size_t tasks, rows, size; /* a task has from half to all of `rows` */
    const char *loss;
    bool shared;   /* one design */
    bool plain;    /* an intercept alone; no weights, offsets or missing responses */
    size_t hollow; /* if not 0, the tasks that this divides, from the second on, have no rows */
    uint64_t seed;
} sample_plan;

/* Random walks as scores, slopes that drift round a ring of tasks, and the four terms above. */
typedef struct {
    fm_multitask problem;
    fm_matrix l2;
    fm_sparse ring, general;
    fm_penalty_term term[SAMPLE_TERMS];
} sample;

sample *make_sample(fm_scope *scope, sample_plan plan);

fm_multitask_fit fit_of(fm_scope *scope, const fm_multitask *problem, const fm_weight *weights,
                        fm_solver **solver);

/* The objective at a fit, with the derivatives of half of it. */
typedef struct {
    double objective, deviance;
    fm_matrix unknowns, gradient, gram, penalty;
    fm_matrix design; /* a column for each response */
    double *residual, *weight, *slope;
    size_t *source;
} dense_model;

dense_model dense_at(fm_scope *scope, const fm_multitask *problem, const fm_weight *weights,
                     const fm_multitask_fit *fit);

/* A basis of the unknowns' tangent space: "free", "rank", "unit" or "orthonormal". */
fm_matrix dense_tangent(fm_scope *scope, const sample *data, const char *manifold, size_t rank,
                        const fm_multitask_fit *fit);

/* The inverse of gram + penalty within the basis's span. */
fm_matrix dense_inverse(fm_scope *scope, const dense_model *model, fm_matrix basis);

#endif
