#include "solve/tasks/packed.h"

#include <math.h>
#include <string.h>

/* The share of a diagonal entry below which its pivot is rounding error. */
#define LEAST_PIVOT 1e-14

fm_simd *fm_new_simd(fm_scope *scope, size_t count)
{
    char *room = fm_alloc(scope, count + 1, 1, sizeof(fm_simd));
    return room ? (fm_simd *)(room + -(uintptr_t)room % sizeof(fm_simd)) : NULL;
}

void fm_pack(fm_matrix a, double *packed)
{
    for (size_t i = 0; i < a.rows; i++)
        memcpy(packed + fm_packed_row(i), fm_col(a, i), fm_simd_padded(i + 1) * sizeof(double));
}

void fm_unpack(const double *packed, fm_matrix a)
{
    for (size_t i = 0; i < a.rows; i++)
        for (size_t j = 0; j <= i; j++)
            FM_AT(a, i, j) = FM_AT(a, j, i) = packed[fm_packed_row(i) + j];
}

FM_VECTORISED void fm_packed_apply(size_t size, const double *packed, const double *x, double *y)
{
    _Static_assert(FM_SIMD_WIDTH == 4, "a band is written out as four rows");
    const fm_simd *a = (const fm_simd *)packed, *in = (const fm_simd *)x;
    fm_simd *out = (fm_simd *)y;
    for (size_t band = 0; band < size / FM_SIMD_WIDTH; band++, x += FM_SIMD_WIDTH) {
        const fm_simd *b = a + band + 1, *c = b + band + 1, *d = c + band + 1;
        fm_simd sa = {0}, sb = {0}, sc = {0}, sd = {0};
        for (size_t j = 0; j < band; j++) {
            sa += a[j] * in[j], sb += b[j] * in[j], sc += c[j] * in[j], sd += d[j] * in[j];
            out[j] += (a[j] * x[0] + b[j] * x[1]) + (c[j] * x[2] + d[j] * x[3]);
        }
        out[band] = (a[band] * x[0] + b[band] * x[1]) + (c[band] * x[2] + d[band] * x[3]) +
                    (fm_simd){sa[0] + sa[1] + sa[2] + sa[3], sb[0] + sb[1] + sb[2] + sb[3],
                              sc[0] + sc[1] + sc[2] + sc[3], sd[0] + sd[1] + sd[2] + sd[3]};
        a = d + band + 1;
    }
}

/* a = l l', with the reciprocals of l's diagonal. */
FM_VECTORISED static void factor(size_t size, fm_simd *a)
{
    for (size_t j = 0; j < size; j++) {
        fm_simd *top = a + fm_packed_row(j), pivot = top[j];
        for (size_t k = 0; k < j; k++)
            pivot -= top[k] * top[k];
        for (size_t lane = 0; lane < FM_SIMD_WIDTH; lane++) {
            const double least = LEAST_PIVOT * top[j][lane] + 1e-200;
            top[j][lane] = 1 / sqrt(fabs(pivot[lane]) > least ? fabs(pivot[lane]) : least);
        }
        for (size_t i = j + 1; i < size; i++) {
            fm_simd *row = a + fm_packed_row(i), sum = row[j];
            for (size_t k = 0; k < j; k++)
                sum -= row[k] * top[k];
            row[j] = sum * top[j];
        }
    }
}

/* Row by row, l becomes w = l^-1, and then w' w. */
FM_VECTORISED static void invert_factor(size_t size, fm_simd *a)
{
    for (size_t i = 0; i < size; i++) {
        fm_simd *row = a + fm_packed_row(i);
        for (size_t k = 0; k < i; k++) {
            const fm_simd *done = a + fm_packed_row(k), factor = -row[k] * row[i];
            for (size_t j = 0; j < k; j++)
                row[j] += factor * done[j];
            row[k] = factor * done[k];
        }
    }
    for (size_t k = 0; k < size; k++) {
        fm_simd *row = a + fm_packed_row(k);
        for (size_t i = 0; i < k; i++) {
            fm_simd *sum = a + fm_packed_row(i), factor = row[i];
            for (size_t j = 0; j <= i; j++)
                sum[j] += factor * row[j];
        }
        for (size_t j = 0; j <= k; j++)
            row[j] *= row[k];
    }
}

void fm_packed_invert(size_t size, fm_simd *a)
{
    factor(size, a);
    invert_factor(size, a);
    for (size_t i = 0; i < size; i++)
        for (size_t j = i + 1; j % FM_SIMD_WIDTH; j++)
            a[fm_packed_row(i) + j] = a[fm_packed_row(j) + i];
}

size_t fm_sweep(fm_matrix a, size_t count, double least, double *work)
{
    size_t lost = FM_NONE;
    for (size_t p = 0; p < count; p++)
        work[p] = least * FM_AT(a, p, p);
    for (size_t p = 0; p < count; p++) {
        double *column = fm_col(a, p);
        const bool sound = column[p] > work[p] && column[p] > 1e-200;
        const double inverse = sound ? 1 / column[p] : 0;
        lost = sound ? lost : fm_min(lost, p);
        for (size_t j = 0; j < a.cols; j++) {
            if (j == p)
                continue;
            const double factor = -FM_AT(a, p, j) * inverse;
            fm_axpy(a.rows, factor, column, fm_col(a, j));
            FM_AT(a, p, j) = factor;
        }
        fm_scale(fm_cols(a, p, 1), inverse);
        column[p] = inverse;
    }
    return lost;
}
