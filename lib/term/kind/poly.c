/* poly(x, 3): R's polynomials, orthonormal over the training rows and orthogonal to a constant.
 * They follow the three-term recurrence (Kennedy and Gentle, "Statistical Computing")
 *
 *     b_(j+1) p_(j+1)(x) = (x - a_j) p_j(x) - b_j p_(j-1)(x),    p_0 = 1 / b_0,
 *
 * which with a = 0 and b = 1, less its last term, gives the raw powers. */
#include <math.h>

#include "term/term.h"

enum { MAX_DEGREE = 20 };

/* A polynomial that is this much shorter than x p_j is rounding error. */
#define VANISHED 1e-7

typedef struct {
    size_t degree;
    double *a, *b; /* degree + 1 of each */
} recurrence;

static bool is_raw(const fm_call *call)
{
    return call->argument[2].constant != 0;
}

/* Stieltjes's procedure. */
static bool orthogonalise(fm_scope *scope, const fm_call *call, recurrence *r)
{
    FM_SCRATCH(scratch, scope);
    double *x = FM_NEW2(scratch, double, 3, call->rows);
    if (!x)
        return false;
    double *p = x + call->rows, *before = p + call->rows;
    size_t n = 0;
    for (size_t i = 0; i < call->rows; i++)
        if (call->training[i] && !isnan(x[n] = call->argument[0].column->number[i]))
            n++;
    const double mean = fm_sum(n, x) / (double)n;
    r->b[0] = sqrt((double)n);
    for (size_t i = 0; i < n; i++) {
        x[i] -= mean;
        p[i] = 1 / r->b[0];
    }
    for (size_t j = 0; j < r->degree; j++) {
        double a = 0, length = 0;
        for (size_t i = 0; i < n; i++) {
            a += x[i] * p[i] * p[i];
            length = hypot(length, x[i] * p[i]);
        }
        for (size_t i = 0; i < n; i++) {
            const double next = (x[i] - a) * p[i] - r->b[j] * before[i];
            before[i] = p[i];
            p[i] = next;
        }
        r->a[j] = mean + a;
        r->b[j + 1] = sqrt(fm_dot(n, p, p));
        if (!(r->b[j + 1] > VANISHED * length))
            return fm_fail(
                scope, "%s: %s needs more than %zu distinct values among the rows that are fitted",
                call->origin->file, call->label, r->degree);
        fm_scale(fm_view(p, n, 1), 1 / r->b[j + 1]);
    }
    return true;
}

static bool learn(fm_scope *scope, const fm_call *call, void **learnt)
{
    const double degree = call->argument[1].text ? call->argument[1].constant : 1;
    if (degree < 1 || degree > MAX_DEGREE || degree != floor(degree))
        return fm_misuse(scope, "formula: %s: the degree is a whole number from 1 to %d",
                         call->label, MAX_DEGREE);
    recurrence *r = *learnt = FM_NEW(scope, recurrence, 1);
    if (!r)
        return false;
    r->degree = (size_t)degree;
    if (!(r->a = FM_NEW(scope, double, r->degree + 1)) ||
        !(r->b = FM_NEW(scope, double, r->degree + 1)))
        return false;
    fm_fill(fm_view(r->b, r->degree + 1, 1), 1);
    return is_raw(call) || orthogonalise(scope, call, r);
}

static bool apply(fm_scope *scope, const fm_call *call, const void *learnt, fm_value *out)
{
    const recurrence *r = learnt;
    if (!fm_new_columns(scope, call, r->degree, out))
        return false;
    for (size_t i = 0; i < call->rows; i++) {
        const double x = call->argument[0].column->number[i];
        double p = 1 / r->b[0], before = 0;
        for (size_t j = 0; j < r->degree; j++) {
            const double next = ((x - r->a[j]) * p - r->b[j] * before) / r->b[j + 1];
            before = is_raw(call) ? 0 : p;
            out->column[j].number[i] = p = next;
        }
    }
    return true;
}

static void store(fm_archive folder, const void *learnt)
{
    const recurrence *r = learnt;
    fm_store_count(folder, "degree", r->degree);
    fm_store_numbers(folder, "a", r->a, r->degree + 1);
    fm_store_numbers(folder, "b", r->b, r->degree + 1);
}

static bool fetch(fm_scope *scope, fm_archive folder, void **learnt)
{
    recurrence *r = *learnt = FM_NEW(scope, recurrence, 1);
    return r && fm_fetch_count(scope, folder, "degree", MAX_DEGREE, &r->degree) &&
           fm_fetch_numbers(scope, folder, "a", r->degree + 1, &r->a) &&
           fm_fetch_numbers(scope, folder, "b", r->degree + 1, &r->b);
}

const fm_term_kind fm_poly_terms[] = {{.name = "poly",
                                       .usage = "a number and a degree, and perhaps raw = TRUE",
                                       .parameter = {{"x", FM_OF_NUMBERS, false},
                                                     {"degree", FM_OF_CONSTANT, true},
                                                     {"raw", FM_OF_CONSTANT, true}},
                                       .gives = FM_OF_COLUMNS,
                                       .apply = apply,
                                       .learn = learn,
                                       .store = store,
                                       .fetch = fetch},
                                      {0}};
