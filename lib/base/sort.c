#include "base/sort.h"

#include <math.h>
#include <string.h>

/* A merge sort, since qsort is not stable and takes no context. */
static void merge_sort(size_t *items, size_t *spare, size_t count, fm_comparison *compare,
                       const void *context)
{
    if (count < 2)
        return;
    const size_t half = count / 2;
    merge_sort(items, spare, half, compare, context);
    merge_sort(items + half, spare, count - half, compare, context);
    if (compare(context, items[half - 1], items[half]) <= 0)
        return;
    memcpy(spare, items, half * sizeof *items);
    for (size_t left = 0, right = half; left < half;) {
        const bool from_right = right < count && compare(context, items[right], spare[left]) < 0;
        size_t *to = &items[left + right - half];
        *to = from_right ? items[right++] : spare[left++];
    }
}

size_t *fm_order(fm_scope *scope, size_t count, fm_comparison *compare, const void *context)
{
    FM_SCRATCH(scratch, scope);
    size_t *items = FM_NEW(scope, size_t, count), *spare = FM_NEW(scratch, size_t, count / 2);
    if (!items || !spare)
        return NULL;
    for (size_t i = 0; i < count; i++)
        items[i] = i;
    merge_sort(items, spare, count, compare, context);
    return items;
}

static int by_number(const void *context, size_t a, size_t b)
{
    const double *numbers = context;
    return (numbers[a] > numbers[b]) - (numbers[a] < numbers[b]);
}

size_t *fm_order_numbers(fm_scope *scope, const double *numbers, size_t count)
{
    return fm_order(scope, count, by_number, numbers);
}

int fm_compare_points(size_t dims, const double *a, const double *b)
{
    for (size_t d = 0; d < dims; d++)
        if (a[d] != b[d])
            return a[d] < b[d] ? -1 : 1;
    return 0;
}

static int by_point(const void *context, size_t a, size_t b)
{
    const fm_matrix *points = context;
    return fm_compare_points(points->rows, fm_col(*points, a), fm_col(*points, b));
}

size_t *fm_order_points(fm_scope *scope, fm_matrix points)
{
    return fm_order(scope, points.cols, by_point, &points);
}

bool fm_quantiles(fm_scope *scope, fm_matrix values, const double *shares, size_t count,
                  double *out)
{
    FM_SCRATCH(scratch, scope);
    double *known = FM_NEW2(scratch, double, values.rows, values.cols);
    if (!known)
        return false;
    size_t size = 0;
    for (size_t j = 0; j < values.cols; j++)
        for (size_t i = 0; i < values.rows; i++)
            if (!isnan(FM_AT(values, i, j)))
                known[size++] = FM_AT(values, i, j);
    const size_t *order = fm_order_numbers(scratch, known, size);
    for (size_t q = 0; order && q < count; q++) {
        const double rank = shares[q] * ((double)size - 1), part = rank - floor(rank);
        out[q] =
            size ? (1 - part) * known[order[(size_t)rank]] + part * known[order[(size_t)ceil(rank)]]
                 : NAN;
    }
    return order != NULL;
}

bool fm_bucket(fm_scope *scope, const size_t *key, size_t count, size_t keys, fm_buckets *out)
{
    *out = (fm_buckets){FM_NEW(scope, size_t, keys + 2), FM_NEW(scope, size_t, count)};
    if (!out->start || !out->item)
        return false;
    for (size_t i = 0; i < count; i++)
        if (key[i] != FM_NONE)
            out->start[key[i] + 2]++;
    for (size_t k = 0; k < keys; k++)
        out->start[k + 2] += out->start[k + 1];
    for (size_t i = 0; i < count; i++)
        if (key[i] != FM_NONE)
            out->item[out->start[key[i] + 1]++] = i;
    return true;
}
