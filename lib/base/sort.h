/* Orderings, as lists of indices, and quantiles. */
#ifndef FM_BASE_SORT_H
#define FM_BASE_SORT_H

#include "base/matrix.h"

/* Negative, zero or positive as item a comes before, with or after item b. */
typedef int fm_comparison(const void *context, size_t a, size_t b);

/* 0 to count - 1 in the comparison's order; ties keep theirs. */
FM_MUST size_t *fm_order(fm_scope *scope, size_t count, fm_comparison *compare,
                         const void *context);

/* The same for ascending numbers, none of them NaN. */
FM_MUST size_t *fm_order_numbers(fm_scope *scope, const double *numbers, size_t count);

/* Points, which are columns, go by their first coordinate that differs. */
int fm_compare_points(size_t dims, const double *a, const double *b);
FM_MUST size_t *fm_order_points(fm_scope *scope, fm_matrix points);

/* The quantiles at `shares` (0 to 1) of the entries that are not NaN, linear between them, as R's
 * default is.  They are NaN if there are no such entries. */
FM_MUST bool fm_quantiles(fm_scope *scope, fm_matrix values, const double *shares, size_t count,
                          double *out);

FM_MUST static inline bool fm_median(fm_scope *scope, fm_matrix values, double *out)
{
    return fm_quantiles(scope, values, &(const double){0.5}, 1, out);
}

/* The k-th of `count` points that are spread evenly among `all`. */
static inline size_t fm_even_index(size_t k, size_t count, size_t all)
{
    return (2 * k + 1) * all / (2 * count);
}

/* Items by key: those with key k are item[start[k]] to item[start[k + 1] - 1], ascending. */
typedef struct {
    size_t *start, *item;
} fm_buckets;

/* Items whose key is FM_NONE are left out. */
FM_MUST bool fm_bucket(fm_scope *scope, const size_t *key, size_t count, size_t keys,
                       fm_buckets *out);

#endif
