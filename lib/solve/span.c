/* Gram-Schmidt with pivoting, which stops at the rank. */
#include "solve/span.h"

#include <math.h>

void fm_leading_span(fm_matrix a, fm_matrix *span)
{
    double first = 0;
    for (size_t found = 0; found < span->cols; found++) {
        size_t best = 0;
        double most = 0;
        for (size_t j = 0; j < a.cols; j++) {
            double *column = fm_col(a, j);
            if (found) {
                const double *last = fm_col(*span, found - 1);
                fm_axpy(a.rows, -fm_dot(a.rows, last, column), last, column);
            }
            const double square = fm_dot(a.rows, column, column);
            if (square > most)
                most = square, best = j;
        }
        first = fmax(first, most);
        if (most <= 1e-26 * first) {
            span->cols = found;
            return;
        }
        double *next = fm_col(*span, found);
        fm_axpy(a.rows, 1 / sqrt(most), fm_col(a, best), next);
        for (size_t k = 0; k < found; k++)
            fm_axpy(a.rows, -fm_dot(a.rows, fm_col(*span, k), next), fm_col(*span, k), next);
        fm_scale(fm_cols(*span, found, 1), 1 / sqrt(fm_dot(a.rows, next, next)));
    }
}
