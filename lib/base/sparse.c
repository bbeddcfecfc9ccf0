#include "base/sparse.h"

/* Appends to column `col`, which fills from next[col], merging with an equal row before it. */
static void append(fm_sparse *a, size_t *next, size_t row, size_t col, double value)
{
    if (next[col] == a->start[col] || a->row[next[col] - 1] != row)
        a->row[next[col]++] = row;
    a->value[next[col] - 1] += value;
}

/* An empty matrix with room in each column for its diagonal and entries. */
static bool make_room(fm_scope *scope, size_t size, const fm_entry *entries, size_t count,
                      fm_sparse *a)
{
    *a = (fm_sparse){.size = size, .start = FM_NEW(scope, size_t, size + 1)};
    if (!a->start)
        return false;
    for (size_t e = 0; e < count; e++) {
        a->start[entries[e].col + 1]++;
        a->start[entries[e].row + 1] += entries[e].row != entries[e].col;
    }
    for (size_t j = 0; j < size; j++)
        a->start[j + 1] += a->start[j] + 1;
    a->row = FM_NEW(scope, size_t, a->start[size]);
    a->value = FM_NEW(scope, double, a->start[size]);
    return a->row && a->value;
}

bool fm_sparse_from(fm_scope *scope, size_t size, const fm_entry *entries, size_t count,
                    fm_sparse *out)
{
    FM_SCRATCH(scratch, scope);
    fm_sparse unsorted;
    if (!make_room(scratch, size, entries, count, &unsorted) ||
        !make_room(scope, size, entries, count, out))
        return false;
    size_t *filled = FM_COPY(scratch, size_t, out->start, size);
    size_t *next = FM_COPY(scratch, size_t, out->start, size);
    if (!filled || !next)
        return false;

    for (size_t j = 0; j < size; j++)
        append(&unsorted, filled, j, j, 0);
    for (const fm_entry *e = entries; e && e < entries + count; e++) {
        append(&unsorted, filled, e->row, e->col, e->value);
        if (e->row != e->col)
            append(&unsorted, filled, e->col, e->row, e->value);
    }
    /* Transposing sorts the rows, which brings repeats together. */
    for (size_t j = 0; j < size; j++)
        for (size_t p = unsorted.start[j]; p < filled[j]; p++)
            append(out, next, j, unsorted.row[p], unsorted.value[p]);

    size_t kept = 0;
    for (size_t j = 0; j < size; j++) {
        const size_t first = out->start[j];
        out->start[j] = kept;
        for (size_t p = first; p < next[j]; p++, kept++) {
            out->row[kept] = out->row[p];
            out->value[kept] = out->value[p];
        }
    }
    out->start[size] = kept;
    return true;
}

size_t fm_sparse_find(const fm_sparse *a, size_t row, size_t col)
{
    size_t low = a->start[col], high = a->start[col + 1];
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (a->row[middle] == row)
            return middle;
        if (a->row[middle] < row)
            low = middle + 1;
        else
            high = middle;
    }
    return FM_NONE;
}

FM_VECTORISED void fm_sparse_apply(const fm_sparse *a, fm_matrix x, fm_matrix y)
{
    for (size_t j = 0; j < a->size; j++) {
        double *restrict sum = fm_col(y, j);
        for (size_t i = 0; i < x.rows; i++)
            sum[i] = 0;
        for (size_t p = a->start[j]; p < a->start[j + 1]; p++) {
            const double *neighbour = fm_col(x, a->row[p]), weight = a->value[p];
            for (size_t i = 0; i < x.rows; i++)
                sum[i] += weight * neighbour[i];
        }
    }
}

bool fm_sparse_components(fm_scope *scope, const fm_sparse *a, size_t **component, size_t *count)
{
    FM_SCRATCH(scratch, scope);
    size_t *of = *component = FM_NEW(scope, size_t, a->size);
    size_t *stack = FM_NEW(scratch, size_t, a->size);
    if (!of || !stack)
        return false;
    for (size_t j = 0; j < a->size; j++)
        of[j] = FM_NONE;

    *count = 0;
    for (size_t seed = 0; seed < a->size; seed++) {
        if (of[seed] != FM_NONE)
            continue;
        size_t waiting = 0;
        of[stack[waiting++] = seed] = *count;
        while (waiting) {
            const size_t j = stack[--waiting];
            for (size_t p = a->start[j]; p < a->start[j + 1]; p++)
                if (a->value[p] != 0 && of[a->row[p]] == FM_NONE)
                    of[stack[waiting++] = a->row[p]] = *count;
        }
        ++*count;
    }
    return true;
}
