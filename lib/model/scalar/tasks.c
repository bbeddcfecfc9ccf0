/* The tasks, the matrices over them, and what a task without rows takes from its neighbours. */
#include "model/scalar/model_frame.h"

#include <math.h>
#include <string.h>

#include "base/ldl.h"
#include "base/sort.h"
#include "model/model.h"

void fm_report_stranger(fm_scope *scope, const char *task, const fm_labels *known,
                        const char *where)
{
    const char *similar = fm_labels_lookalike(known, task);
    if (similar)
        fm_report(scope, FMTR_BAD_DATA, "task \"%s\" is not in %s, which has \"%s\"", task, where,
                  similar);
    else
        fm_report(scope, FMTR_BAD_DATA, "task \"%s\" is not in %s", task, where);
}

static double diagonal_of(const fm_sparse *a, size_t j)
{
    return a->value[fm_sparse_find(a, j, j)];
}

static bool rows_sum_to_zero(const fm_sparse *a)
{
    for (size_t j = 0; j < a->size; j++) {
        double sum = 0;
        for (size_t e = a->start[j]; e < a->start[j + 1]; e++)
            sum += a->value[e];
        if (fabs(sum) > FM_PRINTED * diagonal_of(a, j))
            return false;
    }
    return true;
}

static bool diagonally_dominant(const fm_sparse *a)
{
    for (size_t j = 0; j < a->size; j++) {
        double sum = 0;
        for (size_t e = a->start[j]; e < a->start[j + 1]; e++)
            sum += fabs(a->value[e]);
        if (sum > (2 + FM_PRINTED) * diagonal_of(a, j))
            return false;
    }
    return true;
}

static double mean_diagonal(const fm_sparse *a)
{
    double sum = 0;
    for (size_t j = 0; j < a->size; j++)
        sum += diagonal_of(a, j);
    return sum / (double)a->size;
}

static bool check_semidefinite(fm_scope *scope, const fm_task_matrix *given)
{
    FM_SCRATCH(scratch, scope);
    const fm_sparse *a = &given->matrix;
    const double shift = FM_PRINTED * mean_diagonal(a);
    if (diagonally_dominant(a))
        return shift > 0 || fm_fail(scope, "%s: the matrix is all zeros", given->source);
    if (shift > 0) {
        fm_ldl_plan plan;
        fm_ldl factor = {0};
        if (!fm_ldl_analyse(scratch, a, &plan) ||
            !fm_ldl_factor(scratch, &plan, a, -shift, &factor))
            return fm_blame(scope, given->source);
        if (!fm_ldl_negatives(&factor))
            return true;
    }
    return fm_fail(scope,
                   "%s: the matrix is not positive semi-definite; fmtr-laplacian makes a "
                   "penalty of an adjacency matrix",
                   given->source);
}

bool fm_renumber_tasks(fm_scope *scope, const fm_sparse *a, const size_t *place, size_t size,
                       double scale, fm_sparse *out)
{
    FM_SCRATCH(scratch, scope);
    fm_entry *entries = FM_NEW(scratch, fm_entry, a->start[a->size]);
    size_t count = 0;
    if (!entries)
        return false;
    for (size_t j = 0; j < a->size; j++)
        for (size_t e = a->start[j]; e < a->start[j + 1] && a->row[e] <= j; e++)
            if (place[j] != FM_NONE && place[a->row[e]] != FM_NONE)
                entries[count++] = (fm_entry){place[a->row[e]], place[j], scale * a->value[e]};
    return fm_sparse_from(scope, size, entries, count, out);
}

/* The matrix in the tasks' order.  Its scale is arbitrary, so its diagonal is given mean 1. */
static bool align(fm_scope *scope, const fm_scalar_frame *frame, const fm_labels *tasks,
                  size_t size, const fm_task_matrix *given, const fm_sparse **out)
{
    FM_SCRATCH(scratch, scope);
    fm_sparse *aligned = FM_NEW(scope, fm_sparse, 1);
    size_t *place = FM_NEW(scratch, size_t, given->names.count);
    if (!aligned || !place || !check_semidefinite(scope, given))
        return false;
    for (size_t m = 0; m < tasks->count; m++)
        if (fm_labels_find(&given->names, tasks->name[m]) == FM_NONE) {
            fm_report_stranger(scope, tasks->name[m], &given->names, given->source);
            return false;
        }
    for (size_t j = 0; j < given->names.count; j++)
        if ((place[j] = fm_labels_find(tasks, given->names.name[j])) == FM_NONE)
            return fm_fail(scope, "%s: \"%s\" is not one of the tasks", given->source,
                           given->names.name[j]);
    const double scale = frame->request->as_written ? 1 : 1 / mean_diagonal(&given->matrix);
    *out = aligned;
    return fm_renumber_tasks(scope, &given->matrix, place, size, scale, aligned);
}

/* The graph, or else the first Laplacian among the further penalties. */
static const fm_task_matrix *find_graph(const fm_request *request)
{
    if (request->graph.source)
        return &request->graph;
    for (size_t j = 0; j < request->penalties; j++) {
        const fm_task_matrix *right = &request->penalty[j].right;
        if (right->source && rows_sum_to_zero(&right->matrix))
            return right;
    }
    return NULL;
}

static int by_name(const void *context, size_t a, size_t b)
{
    const fm_labels *labels = context;
    return strcmp(labels->name[a], labels->name[b]);
}

static bool add_sorted(fm_scope *scope, fm_labels *to, const fm_labels *from)
{
    FM_SCRATCH(scratch, scope);
    const size_t *order = fm_order(scratch, from->count, by_name, from);
    for (size_t j = 0; order && j < from->count; j++)
        if (!fm_labels_add(scope, to, from->name[order[j]], NULL))
            return false;
    return order;
}

static bool name_by_responses(fm_scope *scope, fm_scalar_frame *frame, const fm_task_matrix *graph)
{
    const fm_labels *responses = &frame->formula->responses;
    if (!fm_labels_add_all(scope, &frame->tasks, responses->name, responses->count))
        return false;
    return !graph || add_sorted(scope, &frame->tasks, &graph->names);
}

static bool name_by_column(fm_scope *scope, fm_scalar_frame *frame, const fm_task_matrix *graph)
{
    FM_SCRATCH(scratch, scope);
    const fm_records *records = frame->records;
    const fm_column *column = &records->task;
    size_t *task_of = FM_NEW(scratch, size_t, column->levels.count);
    bool *seen = FM_NEW(scratch, bool, column->levels.count);
    if (!task_of || !seen || (graph && !add_sorted(scope, &frame->tasks, &graph->names)))
        return false;
    for (size_t i = 0; i < records->count; i++) {
        if (!frame->usable[i] || seen[column->level[i]])
            continue;
        seen[column->level[i]] = true;
        if (graph && fm_labels_find(&graph->names, fm_label_of(column, i)) == FM_NONE) {
            fm_report_stranger(scope, fm_label_of(column, i), &graph->names, graph->source);
            return fm_fail(scope, "%s:%zu: %s", records->origin[i].file, records->origin[i].line,
                           scope->error->message);
        }
    }
    for (size_t l = 0; l < column->levels.count; l++)
        if (seen[l] && !fm_labels_add(scope, &frame->tasks, column->levels.name[l], &task_of[l]))
            return false;
    bool same = frame->usables == records->count; /* then the levels serve as they are */
    for (size_t l = 0; l < column->levels.count; l++)
        same &= task_of[l] == l;
    frame->task = same ? column->level : FM_NEW(scope, size_t, records->count);
    for (size_t i = 0; !same && frame->task && i < records->count; i++)
        frame->task[i] = frame->usable[i] ? task_of[column->level[i]] : 0;
    return frame->task;
}

bool fm_graph_of_sites(fm_scope *scope, const fm_scalar_frame *frame, fm_labels *names,
                       const fm_sparse **out)
{
    const fm_task_matrix *graph = &frame->request->graph;
    return add_sorted(scope, names, &graph->names) &&
           align(scope, frame, names, names->count + 1, graph, out);
}

/* Replaces a matrix over labels by its Kronecker product with the identity over the responses. */
static bool repeat_matrix(fm_scope *scope, size_t responses, const fm_sparse **matrix)
{
    FM_SCRATCH(scratch, scope);
    const fm_sparse *a = *matrix;
    fm_sparse *repeated = FM_NEW(scope, fm_sparse, 1);
    fm_entry *entries = FM_NEW2(scratch, fm_entry, responses, a->start[a->size]);
    size_t count = 0;
    if (!repeated || !entries)
        return false;
    for (size_t j = 0; j < a->size; j++)
        for (size_t e = a->start[j]; e < a->start[j + 1] && a->row[e] <= j; e++)
            for (size_t r = 0; r < responses; r++)
                entries[count++] =
                    (fm_entry){a->row[e] * responses + r, j * responses + r, a->value[e]};
    *matrix = repeated;
    return fm_sparse_from(scope, a->size * responses, entries, count, repeated);
}

/* Each label has a task for each response, RESPONSE:LABEL, and a graph joins those of one response.
 */
static bool repeat_for_responses(fm_scope *scope, fm_scalar_frame *frame)
{
    const fm_labels labels = frame->tasks, *responses = &frame->formula->responses;
    const fm_sparse *neighbours = frame->neighbours;
    frame->tasks = (fm_labels){0};
    for (size_t m = 0; m < labels.count * responses->count; m++) {
        const char *name = fm_task_label(scope, frame->formula, m % responses->count,
                                         labels.name[m / responses->count]);
        if (!name || !fm_labels_add(scope, &frame->tasks, name, NULL))
            return false;
        if (frame->tasks.count <= m)
            return fm_fail(scope, "two tasks would be named \"%s\"; rename a response", name);
    }
    if (neighbours && !repeat_matrix(scope, responses->count, &frame->neighbours))
        return false;
    frame->graph = frame->graph ? frame->neighbours : NULL;
    for (size_t j = 0; j < frame->request->penalties; j++)
        if (frame->right[j] == neighbours)
            frame->right[j] = frame->neighbours;
        else if (frame->right[j] && !repeat_matrix(scope, responses->count, &frame->right[j]))
            return false;
    return true;
}

bool fm_find_tasks(fm_scope *scope, fm_scalar_frame *frame)
{
    const fm_request *request = frame->request;
    const fm_task_matrix *graph = frame->formula->randoms ? NULL : find_graph(request);
    frame->right = FM_NEW(scope, const fm_sparse *, request->penalties);
    if (!frame->right ||
        !(frame->formula->task ? name_by_column : name_by_responses)(scope, frame, graph) ||
        (graph &&
         !align(scope, frame, &frame->tasks, frame->tasks.count, graph, &frame->neighbours)))
        return false;
    frame->graph = graph == &request->graph ? frame->neighbours : NULL;
    for (size_t j = 0; j < request->penalties; j++) {
        const fm_task_matrix *right = &request->penalty[j].right;
        if (right->source && graph && graph->source && strcmp(right->source, graph->source) == 0)
            frame->right[j] = frame->neighbours;
        else if (right->source &&
                 !align(scope, frame, &frame->tasks, frame->tasks.count, right, &frame->right[j]))
            return false;
    }
    if (frame->task && frame->response.cols > 1 && !repeat_for_responses(scope, frame))
        return false;
    const fm_param *eta2 = frame->graph ? fm_params_take(&request->params, "eta2") : NULL;
    if (eta2 && eta2->kind == FM_FIXED && eta2->value == 0 && !request->penalties)
        frame->neighbours = NULL; /* nothing gives a node without rows a slope */
    return true;
}

/* Numbers the tasks that have no rows but a path to some; the others get FM_NONE. */
static bool find_borrowers(fm_scope *scope, const fm_sparse *laplacian, const size_t *task_rows,
                           size_t *place, size_t *count)
{
    size_t *component, components;
    if (!fm_sparse_components(scope, laplacian, &component, &components))
        return false;
    bool *observed = FM_NEW(scope, bool, components);
    if (!observed)
        return false;
    for (size_t m = 0; m < laplacian->size; m++)
        observed[component[m]] |= task_rows[m] > 0;
    for (size_t m = 0; m < laplacian->size; m++)
        place[m] = !task_rows[m] && observed[component[m]] ? (*count)++ : FM_NONE;
    return true;
}

/* v_U L_UU = -v_O L_OU, for the unobserved nodes U and the observed ones O. */
static bool borrow(fm_scope *scope, const fm_sparse *laplacian, const size_t *task_rows,
                   fm_matrix values)
{
    size_t count = 0, *place = FM_NEW(scope, size_t, values.cols);
    if (!place || !find_borrowers(scope, laplacian, task_rows, place, &count))
        return false;
    if (!count)
        return true;
    fm_sparse inner;
    fm_ldl_plan plan;
    fm_ldl factor = {0};
    fm_matrix right_side;
    if (!fm_renumber_tasks(scope, laplacian, place, count, 1, &inner) ||
        !fm_ldl_analyse(scope, &inner, &plan) || !fm_ldl_factor(scope, &plan, &inner, 0, &factor) ||
        !fm_zeros(scope, values.rows, count, &right_side))
        return false;
    for (size_t m = 0; m < values.cols; m++)
        for (size_t e = laplacian->start[m]; place[m] != FM_NONE && e < laplacian->start[m + 1];
             e++)
            if (task_rows[laplacian->row[e]])
                fm_axpy(values.rows, -laplacian->value[e], fm_col(values, laplacian->row[e]),
                        fm_col(right_side, place[m]));
    fm_ldl_solve(&factor, right_side);
    for (size_t m = 0; m < values.cols; m++)
        if (place[m] != FM_NONE)
            fm_assign(fm_cols(values, m, 1), fm_cols(right_side, place[m], 1));
    return true;
}

bool fm_extend_harmonically(fm_scope *scope, const fm_sparse *laplacian, const size_t *task_rows,
                            fm_matrix values)
{
    FM_SCRATCH(scratch, scope);
    bool lacking = false;
    for (size_t m = 0; m < values.cols; m++)
        if (!task_rows[m]) {
            fm_fill(fm_cols(values, m, 1), NAN);
            lacking = true;
        }
    return !lacking || !laplacian || borrow(scratch, laplacian, task_rows, values);
}
