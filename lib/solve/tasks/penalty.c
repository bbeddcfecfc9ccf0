#include "solve/tasks/penalty.h"

#include <math.h>

#include "base/blas.h"
#include "solve/tasks/packed.h"

/* The first term with the same right side as term j. */
static size_t twin(const fm_multitask *problem, size_t j)
{
    size_t first = 0;
    while (problem->term[first].right != problem->term[j].right)
        first++;
    return first;
}

static bool unite_patterns(fm_scope *scope, const fm_multitask *problem, fm_sparse *out)
{
    FM_SCRATCH(scratch, scope);
    fm_entry *entry = NULL;
    size_t count = 0, capacity = 0;
    for (size_t j = 0; j < problem->terms; j++) {
        const fm_sparse *a = problem->term[j].right;
        if (!a || twin(problem, j) < j)
            continue;
        if (!FM_GROW(scratch, entry, capacity, count + a->start[a->size]))
            return false;
        for (size_t m = 0; m < a->size; m++)
            for (size_t p = a->start[m]; p < a->start[m + 1]; p++)
                if (a->row[p] > m && a->value[p] != 0)
                    entry[count++] = (fm_entry){a->row[p], m, 0};
    }
    return fm_sparse_from(scope, problem->tasks, entry, count, out);
}

static bool right_from(fm_scope *scope, const fm_sparse *pattern, const fm_sparse *a, fm_right *out)
{
    const size_t tasks = pattern->size;
    double *room = FM_NEW2(scope, double, 3, tasks);
    double *value = FM_NEW(scope, double, a ? pattern->start[tasks] : 0);
    if (!room || !value)
        return false;
    *out = (fm_right){room, room + tasks, room + 2 * tasks, NULL};
    fm_fill(fm_view(room, tasks, 3), 1);
    for (size_t m = 0; a && m < tasks; m++) {
        double diagonal = 0, sum = 0, gross = 0;
        for (size_t p = a->start[m]; p < a->start[m + 1]; p++) {
            sum += a->value[p];
            gross += fabs(a->value[p]);
            const size_t at = fm_sparse_find(pattern, a->row[p], m);
            if (a->row[p] == m)
                diagonal = a->value[p];
            else if (at != FM_NONE)
                (out->value = value)[at] = a->value[p];
        }
        out->diagonal[m] = diagonal;
        out->row_sum[m] = fabs(sum) > 1e-13 * gross ? sum : 0;
        out->bound[m] = fmax(diagonal, gross / 2);
    }
    return true;
}

bool fm_penalty_from(fm_scope *scope, const fm_multitask *problem, size_t size, fm_penalty *out)
{
    const size_t terms = problem->terms;
    *out = (fm_penalty){.tasks = problem->tasks,
                        .terms = terms,
                        .right = FM_NEW(scope, fm_right, terms),
                        .left = FM_NEW(scope, fm_matrix, terms),
                        .part = FM_NEW(scope, fm_penalty_part, terms + 2),
                        .ridge = FM_NEW(scope, double, problem->tasks)};
    if (!out->right || !out->left || !out->part || !out->ridge ||
        !fm_zeros(scope, size, size * (terms + 2), &out->store) ||
        !fm_zeros(scope, problem->tasks, terms, &out->each) ||
        !unite_patterns(scope, problem, &out->pattern) ||
        !right_from(scope, &out->pattern, NULL, &out->identity))
        return false;
    for (size_t j = 0; j < terms; j++) {
        const fm_sparse *right = problem->term[j].right;
        out->right[j] = right ? out->right[twin(problem, j)] : out->identity;
        if (!fm_zeros(scope, size, size, &out->left[j]) ||
            (right && twin(problem, j) == j &&
             !right_from(scope, &out->pattern, right, &out->right[j])))
            return false;
    }
    return true;
}

/* A direction that a term touches only by rounding is freed of it, or a heavy weight would weight
 * the term's null space. */
FM_VECTORISED static void clear_rounding(fm_matrix original, fm_matrix basis, fm_matrix rotated)
{
    for (size_t k = 0; k < basis.cols; k++) {
        const double *v = fm_col(basis, k);
        double gross = 0;
        for (size_t j = 0; j < original.cols; j++)
#pragma omp simd reduction(+ : gross)
            for (size_t i = 0; i < original.rows; i++)
                gross += fabs(v[i] * FM_AT(original, i, j) * v[j]);
        if (FM_AT(rotated, k, k) <= 4e-15 * gross) {
            fm_fill(fm_rows(rotated, k, 1), 0);
            fm_fill(fm_cols(rotated, k, 1), 0);
        }
    }
}

bool fm_penalty_rotate(fm_scope *scope, fm_penalty *penalty, const fm_multitask *problem,
                       fm_matrix basis, size_t directions)
{
    FM_SCRATCH(scratch, scope);
    penalty->directions = directions;
    for (size_t j = 0; j < penalty->terms; j++) {
        fm_matrix rotated;
        if (!fm_congruence(scratch, basis, problem->term[j].left, &rotated))
            return false;
        clear_rounding(problem->term[j].left, basis, rotated);
        fm_assign(penalty->left[j], rotated);
    }
    return true;
}

static fm_matrix new_part(fm_penalty *penalty, fm_right right)
{
    const size_t size = penalty->store.rows;
    const fm_matrix left = fm_cols(penalty->store, size * penalty->parts, size);
    fm_fill(left, 0);
    penalty->part[penalty->parts++] = (fm_penalty_part){left, right};
    penalty->coupled |= right.value != NULL;
    return left;
}

static fm_matrix left_of(fm_penalty *penalty, fm_right right)
{
    for (size_t p = 0; p < penalty->parts; p++)
        if (penalty->part[p].right.diagonal == right.diagonal)
            return penalty->part[p].left;
    return new_part(penalty, right);
}

static fm_right diagonal_right(double *diagonal)
{
    return (fm_right){diagonal, diagonal, diagonal, NULL};
}

void fm_penalty_weigh(fm_penalty *penalty, const fm_weight *weights)
{
    penalty->parts = 0;
    penalty->coupled = penalty->by_task = false;
    const fm_matrix plain = new_part(penalty, penalty->identity);
    for (size_t k = penalty->directions; k < plain.rows; k++)
        FM_AT(plain, k, k) = 1;
    for (size_t j = 0; j < penalty->terms; j++) {
        if (weights[j].each) {
            double *each = fm_col(penalty->each, j);
            penalty->by_task = true;
            for (size_t m = 0; m < penalty->tasks; m++)
                each[m] = weights[j].each[m];
            fm_assign(new_part(penalty, diagonal_right(each)), penalty->left[j]);
        } else if (weights[j].value > 0) {
            fm_add(left_of(penalty, penalty->right[j]), weights[j].value, penalty->left[j]);
        }
    }
}

void fm_penalty_add_ridge(fm_penalty *penalty)
{
    if (fm_dot(penalty->tasks, penalty->ridge, penalty->ridge) == 0)
        return;
    const fm_matrix left = new_part(penalty, diagonal_right(penalty->ridge));
    for (size_t k = 0; k < penalty->unpenalised; k++)
        FM_AT(left, k, k) = 1;
}

/* y = x right, summed over differences so that a Laplacian gives exactly 0 on a constant. */
FM_VECTORISED static void apply_right(const fm_sparse *pattern, fm_right right, bool remainder,
                                      fm_matrix x, size_t begin, fm_matrix y)
{
    for (size_t m = begin; m < begin + y.cols; m++) {
        const double own = right.row_sum[m] - (remainder ? right.bound[m] : 0);
        const size_t first = pattern->start[m], end = right.value ? pattern->start[m + 1] : first;
        for (size_t k = 0; k < x.rows; k += FM_SIMD_WIDTH) {
            const fm_simd here = *(const fm_simd *)&FM_AT(x, k, m);
            fm_simd sum = own * here;
            for (size_t p = first; p < end; p++)
                sum += right.value[p] * (*(const fm_simd *)&FM_AT(x, k, pattern->row[p]) - here);
            *(fm_simd *)&FM_AT(y, k, m - begin) = sum;
        }
    }
}

bool fm_penalty_apply(fm_scope *scope, const fm_penalty *penalty, bool remainder, fm_matrix x,
                      size_t begin, fm_matrix y)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix mixed;
    if (!fm_zeros(scratch, y.rows, y.cols, &mixed))
        return false;
    for (size_t p = 0; p < penalty->parts; p++) {
        const fm_penalty_part *part = &penalty->part[p];
        if (remainder && !part->right.value)
            continue;
        if (p)
            apply_right(&penalty->pattern, part->right, remainder, x, begin, mixed);
        fm_gemm(scope, "NN", remainder ? -1 : 1, fm_block(part->left, 0, 0, x.rows, x.rows),
                p ? mixed : fm_cols(x, begin, y.cols), 1, y);
    }
    return true;
}

double fm_penalty_alone(const fm_penalty *penalty, size_t direction, size_t task)
{
    double sum = 0;
    for (const fm_penalty_part *part = penalty->part; part < penalty->part + penalty->parts; part++)
        if (!part->right.value)
            sum += FM_AT(part->left, direction, direction) * part->right.diagonal[task];
    return sum;
}
