#include "base/sort.h"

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
