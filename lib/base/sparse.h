/* Sparse symmetric matrices, compressed by column, with both triangles. */
#ifndef FM_BASE_SPARSE_H
#define FM_BASE_SPARSE_H

#include "base/matrix.h"

/* Column j is entries start[j] to start[j + 1] - 1.  Rows ascend, and the diagonal is always
 * there, even where it is zero. */
typedef struct {
    size_t size;
    size_t *start, *row;
    double *value;
} fm_sparse;

typedef struct {
    size_t row, col;
    double value;
} fm_entry;

/* An entry off the diagonal stands for itself and its mirror image.  Repeats add up. */
FM_MUST bool fm_sparse_from(fm_scope *scope, size_t size, const fm_entry *entries, size_t count,
                            fm_sparse *out);

/* Where entry (row, col) is stored, or FM_NONE. */
size_t fm_sparse_find(const fm_sparse *a, size_t row, size_t col);

/* y = x a.  A node is a column of x, so the work runs along memory. */
void fm_sparse_apply(const fm_sparse *a, fm_matrix x, fm_matrix y);

/* Numbers the connected components from 0, in order of their first nodes. */
FM_MUST bool fm_sparse_components(fm_scope *scope, const fm_sparse *a, size_t **component,
                                  size_t *count);

/* The root of a node's tree in a forest of disjoint sets, with path halving. */
static inline size_t fm_find_root(size_t *parent, size_t node)
{
    while (parent[node] != node)
        node = parent[node] = parent[parent[node]];
    return node;
}

#endif
