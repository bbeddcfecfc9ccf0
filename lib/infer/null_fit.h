/* The unpenalised fit of a scalar response under any loss, as the null model of a score test. */
#ifndef FM_INFER_NULL_FIT_H
#define FM_INFER_NULL_FIT_H

#include "base/matrix.h"
#include "solve/loss.h"

/* Rows in order of task.  Each matrix has a column for each. */
typedef struct {
    size_t tasks;
    const size_t *start; /* of each task's rows, and the end of the last */
    const double *y, *offset, *weight;
    fm_loss loss;
    double firth; /* the share of events that keeps a likelihood's fit finite */
} fm_task_rows;

/* Task m has its own coefficients for the first width[m] rows of `own`. */
typedef struct {
    fm_matrix own, shared;
    const size_t *width;
} fm_task_columns;

typedef struct {
    double *root;      /* of each row's working weight */
    fm_matrix basis;   /* orthonormal, of the columns times that: the own ones, then the shared */
    size_t own;        /* the first of those, which hold a basis for each task */
    fm_matrix pearson; /* one row: the loss's gradient over `root`, with a residual's sign */
    double deviance, df;
} fm_null_fit;

FM_MUST bool fm_null_fit_from(fm_scope *scope, const fm_task_rows *rows,
                              const fm_task_columns *columns, fm_null_fit *out);

/* Multiplies each row of c by the roots of the working weights, and takes out its fit. */
FM_MUST bool fm_null_fit_remove(fm_scope *scope, const fm_task_rows *rows, const fm_null_fit *fit,
                                fm_matrix c);

#endif
