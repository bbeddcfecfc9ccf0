#include "domain/laplacian.h"

bool fm_laplacian(fm_scope *scope, size_t size, const fm_entry *edges, size_t count, fm_sparse *out)
{
    if (!fm_sparse_from(scope, size, edges, count, out))
        return false;
    for (size_t j = 0; j < size; j++) {
        double degree = 0;
        for (size_t p = out->start[j]; p < out->start[j + 1]; p++) {
            degree += out->row[p] == j ? 0 : out->value[p];
            out->value[p] = -out->value[p];
        }
        out->value[fm_sparse_find(out, j, j)] = degree;
    }
    return fm_finite(fm_view(out->value, out->start[size], 1)) ||
           fm_fail(scope, "the weights are too large to be held; use other units");
}
