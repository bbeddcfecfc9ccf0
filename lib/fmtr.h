/* fmtr: regression with curves and surfaces.  The library's public interface.
 *
 * This header includes no other of the project's, so every layer may use its types.
 * SPDX-License-Identifier: GPL-3.0-or-later */
#ifndef FMTR_H
#define FMTR_H

#include <stddef.h>

#define FMTR_VERSION "0.1.0"

typedef enum fmtr_status {
    FMTR_OK,
    FMTR_BAD_DATA,  /* an input is malformed, or cannot identify the model */
    FMTR_BAD_USAGE, /* the request contradicts itself */
    FMTR_NO_MEMORY,
    FMTR_NO_FIT, /* a factorisation broke down, or an iteration did not converge */
    FMTR_SYSTEM  /* a read or a write failed */
} fmtr_status;

/* Why a call failed, as one line without its newline. */
typedef struct fmtr_error {
    fmtr_status status;
    char message[512];
} fmtr_error;

/* Matrices are stored column by column.  B has a row for each basis function and a column for each
 * task. */

/* A point of a manifold, or near one. */
typedef struct fmtr_point {
    size_t rows, tasks;
    double *value;
    /* NULL, and `value` is B itself, unless the manifold sets any_frame.  Then B = frame value,
     * where the frame has a row for each basis function and `rows` columns. */
    const double *frame;
} fmtr_point;

/* A smooth set of matrices to which B is confined.  A callback returns 0, or else ends the fit. */
typedef struct fmtr_manifold {
    /* Replaces v, which is shaped like the point, by its orthogonal projection on the tangent
     * space there.  The point is on the manifold, or within 1e-12 of it. */
    int (*project)(void *context, const fmtr_point *at, double *v);

    /* Moves a point to one nearby on the manifold.  It is given a point plus a tangent step, or a
     * fit without the constraint. */
    int (*retract)(void *context, fmtr_point *point);

    void *context;

    /* Set if the callbacks can work in coordinates that the solver chooses.  It chooses them to
     * make the objective round, and needs far fewer iterations. */
    int any_frame;
} fmtr_manifold;

/* A penalty, weight tr(B' left B right).  Both sides are symmetric and positive semi-definite. */
typedef struct fmtr_penalty {
    double weight;
    const double *left;  /* size by size */
    const double *right; /* tasks by tasks; NULL for the identity */
} fmtr_penalty;

/* Multi-task regression.  Row n has the linear predictor u = a_m + x_n' b_m, where m is its task,
 * and the fit minimises (tasks / rows) sum loss(y, u) plus the penalties. */
typedef struct fmtr_problem {
    size_t rows, size, tasks;
    const double *scores;   /* x: size by rows */
    const double *response; /* y: a NaN leaves its row out */
    const size_t *task;     /* each row's, from 0 */
    const char *loss; /* "gaussian" (or NULL), "binomial", "poisson", "quantile:0.9", "huber:1.5" */
    const fmtr_penalty *penalty;
    size_t penalties;
    const fmtr_manifold *manifold; /* NULL for none */
} fmtr_problem;

typedef struct fmtr_solution {
    double *intercepts; /* the caller's room for a: tasks */
    double *slopes;     /* and for B: size by tasks */
    double objective;
    double edf;      /* the trace of the hat matrix */
    double gradient; /* the Riemannian gradient's norm, relative to the objective's root */
} fmtr_solution;

/* Fits the problem on the calling thread.  Unless it returns FMTR_OK, `error` says why, and the
 * solution is untouched.  `error` may be NULL. */
fmtr_status fmtr_fit(const fmtr_problem *problem, fmtr_solution *solution, fmtr_error *error);

#endif
