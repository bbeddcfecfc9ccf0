#include "support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int open_scope(void **state)
{
    static fmtr_error error;
    static fm_scope scope = {.error = &error};
    error = (fmtr_error){0};
    scope.threads = 2;
    scope.listener = NULL;
    *state = &scope;
    return 0;
}

int close_scope(void **state)
{
    fm_scope_release(*state);
    return 0;
}

void fail_at(const char *file, int line, const char *what, const char *why)
{
    print_error("%s: %s\n", what, why);
    _fail(file, line);
    abort();
}

void check_refusal(const fm_scope *scope, bool failed, const char *clue, const char *file, int line)
{
    if (!failed || !strstr(scope->error->message, clue))
        fail_at(file, line, clue, failed ? scope->error->message : "the call succeeded");
}

void check_near(double found, double expected, double tolerance, const char *what, const char *file,
                int line)
{
    char why[100];
    (void)snprintf(why, sizeof why, "%.12g is not within %g of %.12g", found, tolerance, expected);
    if (!(fabs(found - expected) <= tolerance))
        fail_at(file, line, what, why);
}

double matrix_distance(fm_matrix found, fm_matrix expected)
{
    if (found.rows != expected.rows || found.cols != expected.cols || !fm_finite(found) ||
        !fm_finite(expected))
        return INFINITY;
    double gap = 0, size = 0;
    for (size_t j = 0; j < found.cols; j++)
        for (size_t i = 0; i < found.rows; i++) {
            gap = fmax(gap, fabs(FM_AT(found, i, j) - FM_AT(expected, i, j)));
            size = fmax(size, fabs(FM_AT(expected, i, j)));
        }
    return size > 0 ? gap / size : gap;
}

fm_matrix zeros(fm_scope *scope, size_t rows, size_t cols)
{
    fm_matrix a;
    must(fm_zeros(scope, rows, cols, &a));
    return a;
}

fm_matrix normals(fm_scope *scope, fm_random *random, size_t rows, size_t cols)
{
    const fm_matrix a = zeros(scope, rows, cols);
    for (size_t i = 0; i < rows * cols; i++)
        a.v[i] = fm_normal(random);
    return a;
}
