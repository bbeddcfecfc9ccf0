/* Solving with a sparse LDL' factor, for strips of right-hand sides that registers can hold. */
#include "base/ldl.h"

/* Four neighbouring numbers, anywhere in memory.  Left to themselves, compilers vectorise these
 * loops across the nodes instead, at a third of the speed. */
typedef double quad __attribute__((vector_size(32), aligned(8), may_alias));

#define INLINE static inline __attribute__((always_inline))

/* Column k of L. */
typedef struct {
    size_t count, own;
    const size_t *node;
    const double *value;
} column;

INLINE column column_of(const fm_ldl *factor, size_t k)
{
    const fm_ldl_plan *plan = factor->plan;
    return (column){plan->start[k + 1] - plan->start[k], plan->order[k],
                    plan->node + plan->first_row[k], factor->value + plan->start[k]};
}

INLINE quad *quads(fm_matrix x, size_t top, size_t node)
{
    return (quad *)&FM_AT(x, top, node);
}

/* x[node] -= value x[own], and x[own] /= pivot. */
INLINE void forward(column l, double pivot, fm_matrix x)
{
    size_t top = 0;
    for (; top + 8 <= x.rows; top += 8) {
        const quad upper = quads(x, top, l.own)[0], lower = quads(x, top, l.own)[1];
        for (size_t p = 0; p < l.count; p++) {
            const double value = l.value[p];
            quad *later = quads(x, top, l.node[p]);
            later[0] -= value * upper;
            later[1] -= value * lower;
        }
    }
    for (; top + 4 <= x.rows; top += 4) {
        const quad known = *quads(x, top, l.own);
        for (size_t p = 0; p < l.count; p++)
            *quads(x, top, l.node[p]) -= l.value[p] * known;
    }
    for (; top < x.rows; top++) {
        const double known = FM_AT(x, top, l.own);
        for (size_t p = 0; p < l.count; p++)
            FM_AT(x, top, l.node[p]) -= l.value[p] * known;
    }
    const double inverse = 1 / pivot;
    for (size_t i = 0; i < x.rows; i++)
        FM_AT(x, i, l.own) *= inverse;
}

/* x[own] -= the sum of value x[node].  The newest unknown comes last, so that sums can overlap. */
INLINE void backward(column l, fm_matrix x)
{
    size_t top = 0;
    for (; top + 8 <= x.rows; top += 8) {
        quad upper = quads(x, top, l.own)[0], lower = quads(x, top, l.own)[1];
        for (size_t p = l.count; p--;) {
            upper -= l.value[p] * quads(x, top, l.node[p])[0];
            lower -= l.value[p] * quads(x, top, l.node[p])[1];
        }
        quads(x, top, l.own)[0] = upper;
        quads(x, top, l.own)[1] = lower;
    }
    for (; top + 4 <= x.rows; top += 4) {
        quad sum = *quads(x, top, l.own);
        for (size_t p = l.count; p--;)
            sum -= l.value[p] * *quads(x, top, l.node[p]);
        *quads(x, top, l.own) = sum;
    }
    for (; top < x.rows; top++) {
        double sum = FM_AT(x, top, l.own);
        for (size_t p = l.count; p--;)
            sum -= l.value[p] * FM_AT(x, top, l.node[p]);
        FM_AT(x, top, l.own) = sum;
    }
}

FM_VECTORISED void fm_ldl_solve(const fm_ldl *factor, fm_matrix x)
{
    for (size_t k = 0; k < x.cols; k++)
        forward(column_of(factor, k), factor->pivot[k], x);
    for (size_t k = x.cols; k--;)
        backward(column_of(factor, k), x);
}
