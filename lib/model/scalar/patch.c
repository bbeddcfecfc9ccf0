/* Weights mean the same at any number of tasks.  So on a large graph the wide search is made on a
 * patch of it, and the whole has only to be searched nearby. */
#include "model/scalar/tune.h"

#include <math.h>

#include "base/spill.h"

enum { LEAST_PATCH = 400, LEAST_ROWS = 2000, PATCH_SHARE = 50, LEAST_SAVING = 4 };

/* The task of the most ordinary curve, which no order or naming of the input changes. */
static size_t choose_centre(const fm_problem *problem)
{
    const fm_multitask *p = &problem->multitask;
    size_t centre = 0;
    double least = INFINITY;
    for (const size_t *i = problem->row; i < problem->row + problem->rows; i++) {
        const double square = fm_dot(p->scores.rows, fm_col(p->scores, *i), fm_col(p->scores, *i));
        fm_passed(p->scores, *i);
        if (square < least) {
            least = square;
            centre = p->task[*i];
        }
    }
    return centre;
}

/* Numbers whole rings of nodes about the centre until there are enough; others get FM_NONE. */
static bool grow(fm_scope *scope, const fm_sparse *graph, size_t centre, size_t enough,
                 size_t *place, size_t *count)
{
    size_t *node = FM_NEW(scope, size_t, graph->size);
    if (!node)
        return false;
    for (size_t m = 0; m < graph->size; m++)
        place[m] = FM_NONE;
    place[node[0] = centre] = 0;
    *count = 1;
    for (size_t done = 0; done < *count && *count < enough;)
        for (const size_t ring = *count; done < ring; done++)
            for (size_t e = graph->start[node[done]]; e < graph->start[node[done] + 1]; e++)
                if (place[graph->row[e]] == FM_NONE) {
                    node[*count] = graph->row[e];
                    place[graph->row[e]] = (*count)++;
                }
    return true;
}

static size_t rows_within(const fm_problem *problem, const size_t *place)
{
    size_t rows = 0;
    for (size_t j = 0; j < problem->rows; j++)
        rows += place[problem->multitask.task[problem->row[j]]] != FM_NONE;
    return rows;
}

/* The Laplacian of the edges within the patch. */
static bool cut_graph(fm_scope *scope, const fm_sparse *graph, const size_t *place, size_t count,
                      fm_sparse *out)
{
    if (!fm_renumber_tasks(scope, graph, place, count, 1, out))
        return false;
    for (size_t m = 0; m < count; m++) {
        double sum = 0;
        for (size_t e = out->start[m]; e < out->start[m + 1]; e++)
            sum += out->value[e];
        out->value[fm_sparse_find(out, m, m)] -= sum;
    }
    return true;
}

/* Narrows a copy of a problem, whose tasks all have one loss, to the patch. */
static bool narrow(fm_scope *scope, const fm_sparse *graph, const size_t *place, size_t count,
                   fm_multitask *p)
{
    fm_sparse *within = FM_NEW(scope, fm_sparse, 1);
    size_t *task = FM_NEW(scope, size_t, p->response.rows);
    fm_penalty_term *term = FM_COPY(scope, fm_penalty_term, p->term, p->terms);
    if (!within || !task || !term || !cut_graph(scope, graph, place, count, within) ||
        !fm_clone(scope, p->response, &p->response))
        return false;
    for (size_t i = 0; i < p->response.rows; i++)
        if (place[p->task[i]] == FM_NONE)
            p->response.v[i] = NAN;
        else
            task[i] = place[p->task[i]];
    for (size_t j = 0; j < p->terms; j++)
        term[j].right = term[j].right ? within : NULL;
    p->tasks = count;
    p->task = task;
    p->task_name = NULL;
    p->term = term;
    p->lenient = true;
    return true;
}

/* A wide search by a criterion of single fits, with nothing but the graph to tell tasks apart. */
static bool suits(const fm_candidate *c, const fm_weight *weights)
{
    const fm_scalar_frame *frame = c->problem.frame;
    return fm_hypers_vary(&c->hypers) && !c->hypers.item->near && frame->criterion != FM_CV &&
           frame->graph && frame->task && frame->response.cols == 1 && !frame->request->penalties &&
           !frame->request->manifold && !weights->each;
}

bool fm_tune_on_patch(fm_scope *scope, fm_candidate *candidate, size_t rank)
{
    FM_SCRATCH(scratch, scope);
    const fm_scalar_frame *frame = candidate->problem.frame;
    const size_t tasks = frame->tasks.count, enough = LEAST_PATCH + tasks / PATCH_SHARE;
    const fm_weight *weights = fm_weights(scratch, candidate);
    if (!weights)
        return false;
    if (!suits(candidate, weights) || LEAST_SAVING * enough > tasks)
        return true;
    size_t count, *place = FM_NEW(scratch, size_t, tasks);
    if (!place ||
        !grow(scratch, frame->graph, choose_centre(&candidate->problem), enough, place, &count))
        return false;
    if (count < enough || LEAST_SAVING * count > tasks ||
        rows_within(&candidate->problem, place) < LEAST_ROWS)
        return true;

    fm_candidate *patch = FM_COPY(scratch, fm_candidate, candidate, 1);
    fm_search_trace trace;
    if (!patch)
        return false;
    patch->problem = *candidate->criteria.problem;
    if (!narrow(scratch, frame->graph, place, count, &patch->problem.multitask) ||
        !fm_criteria_open(scratch, &patch->problem, &patch->criteria) ||
        !fm_criteria_constrain(&patch->criteria, rank) ||
        !fm_tune_weights(scratch, patch, frame->criterion, false, &trace))
        return false;
    fm_hypers_start_near(&candidate->hypers, &trace);
    return true;
}
