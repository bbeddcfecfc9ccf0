/* Squared loss sees a task's rows (z, x, y) only through their Gram matrix R'R, so the rows of the
 * triangle R can stand for them.  R is updated a batch at a time, in one pass over the records
 * (Demmel, Grigori, Hoemmen and Langou, "Communication-Optimal Parallel and Sequential QR and LU
 * Factorizations").  Each fold of a task has its own, so that it can still be left out. */
#include "model/scalar/problem.h"

#include <math.h>

#include "base/factor.h"
#include "base/parallel.h"
#include "base/spill.h"

/* A task is condensed if it has so many rows, and if that shrinks it so many times. */
enum { LEAST_ROWS = 4000, LEAST_SAVING = 4, BATCH = 64 };

/* The rows of one task in one fold. */
typedef struct {
    fm_matrix r, batch;
    size_t rows;
    double weight; /* their total */
} cell;

typedef struct {
    const fm_problem *problem;
    const fm_folds *folds;
    size_t *first; /* each task's first cell, or FM_NONE */
    cell *cell;
    size_t cells, width, threads;
} condenser;

static size_t task_of(const fm_multitask *p, size_t i)
{
    return p->task ? p->task[i] : 0;
}

static bool has_all_responses(const fm_multitask *p, size_t i)
{
    return fm_finite(fm_rows(p->response, i, 1));
}

static double response_of(const fm_multitask *p, size_t i, size_t r)
{
    return FM_AT(p->response, i, r) - (p->offset.v ? FM_AT(p->offset, i, r) : 0);
}

/* Folds that are not given follow a row's later digits, and so neither its place nor its units. */
static size_t fold_of(const condenser *c, size_t j)
{
    const fm_multitask *p = &c->problem->multitask;
    const size_t i = c->problem->row[j];
    if (c->folds->fold || c->folds->count == 1)
        return c->folds->fold ? c->folds->fold[j] : 0;
    const double *x = fm_col(p->scores, i);
    const double size = log1p(fm_dot(p->scores.rows, x, x)) + log1p(fabs(FM_AT(p->response, i, 0)));
    return (size_t)(1e4 * size) % c->folds->count;
}

/* Each thread passes over all the rows, and takes those of its own cells. */
static bool take_rows(fm_scope *scratch, void *context, size_t thread, size_t end)
{
    (void)end;
    const condenser *c = context;
    const fm_multitask *p = &c->problem->multitask;
    for (size_t j = 0; j < c->problem->rows; j++) {
        const size_t i = c->problem->row[j], first = c->first[task_of(p, i)];
        fm_passed(p->scores, i);
        if (first == FM_NONE || !has_all_responses(p, i))
            continue;
        const size_t number = first + fold_of(c, j);
        if (number % c->threads != thread)
            continue;
        cell *own = &c->cell[number];
        const double weight = fm_problem_weight(c->problem, i), root = sqrt(weight);
        size_t row = own->rows++ % BATCH, k = 0;
        own->weight += weight;
        for (size_t e = 0; e < p->scalars.rows; e++)
            FM_AT(own->batch, row, k++) = root * FM_AT(p->scalars, e, i);
        for (size_t e = 0; e < p->scores.rows; e++)
            FM_AT(own->batch, row, k++) = root * FM_AT(p->scores, e, i);
        for (size_t r = 0; r < p->response.cols; r++)
            FM_AT(own->batch, row, k++) = root * response_of(p, i, r);
        if (row + 1 == BATCH && !fm_qr_update(scratch, own->r, own->batch))
            return false;
    }
    for (const cell *own = c->cell + thread; own < c->cell + c->cells; own += c->threads)
        if (!fm_qr_update(scratch, own->r, fm_rows(own->batch, 0, own->rows % BATCH)))
            return false;
    return true;
}

/* The problem with the triangles' rows, and then the `others`, which stay as they are. */
static bool assemble(fm_scope *scope, const condenser *c, const bool *wanted, size_t others,
                     fm_problem *out)
{
    const fm_multitask *p = &c->problem->multitask;
    const size_t rows = c->cells * c->width + others, scalars = p->scalars.rows;
    const size_t size = p->scores.rows, responses = p->response.cols;
    *out = *c->problem;
    fm_multitask *q = &out->multitask;
    size_t *task = FM_NEW(scope, size_t, rows), *count = FM_NEW(scope, size_t, rows), at = 0;
    double *weight = FM_NEW(scope, double, rows);
    out->row = FM_NEW(scope, size_t, out->rows = rows);
    out->known = FM_NEW(scope, bool, rows);
    out->folds = (fm_folds){rows, out->row, c->folds->count, FM_NEW(scope, size_t, rows)};
    if (!task || !count || !weight || !out->row || !out->known || !out->folds.fold ||
        !fm_zeros(scope, scalars, rows, &q->scalars) ||
        !fm_spill_zeros(scope, size, rows, &q->scores) ||
        !fm_zeros(scope, rows, responses, &q->response))
        return false;
    q->task = p->task ? task : NULL;
    q->count = count;
    q->weight = weight;
    q->offset.v = NULL;
    for (size_t i = 0; i < rows; i++)
        out->known[out->row[i] = i] = true;

    for (size_t m = 0; m < p->tasks / responses; m++)
        for (size_t k = 0; c->first[m] != FM_NONE && k < c->folds->count; k++) {
            const cell *own = &c->cell[c->first[m] + k];
            const double mean = own->rows ? own->weight / (double)own->rows : 1;
            fm_scale(own->r, 1 / sqrt(mean));
            fm_transpose(fm_cols(q->scalars, at, c->width), fm_cols(own->r, 0, scalars));
            fm_transpose(fm_cols(q->scores, at, c->width), fm_cols(own->r, scalars, size));
            fm_assign(fm_rows(q->response, at, c->width),
                      fm_cols(own->r, scalars + size, responses));
            count[at] = own->rows;
            for (const size_t end = at + c->width; at < end; at++)
                task[at] = m, weight[at] = mean, out->folds.fold[at] = k;
        }
    for (size_t j = 0; at < rows; j++) {
        const size_t i = c->problem->row[j], m = task_of(p, i);
        if ((wanted && !wanted[m]) || (c->first[m] != FM_NONE && has_all_responses(p, i)))
            continue;
        fm_assign(fm_cols(q->scalars, at, 1), fm_cols(p->scalars, i, 1));
        fm_assign(fm_cols(q->scores, at, 1), fm_cols(p->scores, i, 1));
        for (size_t r = 0; r < responses; r++)
            FM_AT(q->response, at, r) = response_of(p, i, r);
        task[at] = m, weight[at] = fm_problem_weight(c->problem, i), count[at] = 1;
        out->folds.fold[at] = c->folds->fold ? c->folds->fold[j] : FM_NONE;
        fm_passed(p->scores, i);
        fm_passed(q->scores, at++);
    }
    return true;
}

bool fm_problem_condensable(const fm_problem *problem)
{
    const fm_multitask *p = &problem->multitask;
    bool can = problem->rows >= LEAST_ROWS && !p->count && !problem->frame->formula->randoms;
    for (size_t r = 0; r < p->response.cols; r++)
        can &= p->loss[r].type->quadratic;
    return can;
}

bool fm_problem_condense(fm_scope *scope, const fm_problem *problem, const fm_folds *folds,
                         const bool *wanted, const fm_problem **out)
{
    FM_SCRATCH(scratch, scope);
    const fm_multitask *p = &problem->multitask;
    const size_t tasks = p->tasks / p->response.cols;
    condenser c = {problem, folds, FM_NEW(scratch, size_t, tasks),
                   .width = p->scalars.rows + p->scores.rows + p->response.cols};
    size_t *complete = FM_NEW(scratch, size_t, tasks), others = 0;
    *out = problem;
    if (!c.first || !complete)
        return false;
    if (!fm_problem_condensable(problem))
        return true;
    for (const size_t *i = problem->row; i < problem->row + problem->rows; i++)
        if (!wanted || wanted[task_of(p, *i)]) {
            complete[task_of(p, *i)] += has_all_responses(p, *i);
            others++;
        }
    for (size_t m = 0; m < tasks; m++) {
        const bool large = complete[m] >= fm_max(LEAST_ROWS, LEAST_SAVING * folds->count * c.width);
        c.first[m] = large ? c.cells : FM_NONE;
        c.cells += large ? folds->count : 0;
        others -= large ? complete[m] : 0;
    }
    if (!c.cells)
        return true;

    fm_problem *condensed = FM_NEW(scope, fm_problem, 1);
    fm_matrix room;
    if (!condensed || !(c.cell = FM_NEW(scratch, cell, c.cells)) ||
        !fm_zeros(scratch, c.width + BATCH, c.width * c.cells, &room))
        return false;
    for (size_t e = 0; e < c.cells; e++) {
        c.cell[e].r = fm_block(room, 0, e * c.width, c.width, c.width);
        c.cell[e].batch = fm_block(room, c.width, e * c.width, BATCH, c.width);
    }
    c.threads = fm_min(scope->threads, c.cells);
    *out = condensed;
    return fm_parallel(scope, c.threads, 1, take_rows, &c) &&
           assemble(scope, &c, wanted, others, condensed);
}
