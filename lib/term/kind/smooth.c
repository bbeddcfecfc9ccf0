/* s(age): a natural cubic spline, penalised by the integral of its second derivative's square.  Its
 * coefficients are its values at the knots (Wood, "Generalized Additive Models", the cubic
 * regression spline), less that at the middle one, which has no column.
 *
 * With steps h between the knots, the values f and second derivatives c obey B c = D f, where
 *
 *     (B c)_j = h_(j-1) c_(j-1) / 6 + (h_(j-1) + h_j) c_j / 3 + h_j c_(j+1) / 6,
 *     (D f)_j = (f_(j+1) - f_j) / h_j - (f_j - f_(j-1)) / h_(j-1),
 *
 * and c is 0 at the ends, beyond which the spline is straight.  The penalty is f' D' B^-1 D f. */
#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "base/sort.h"
#include "term/term.h"

enum { USUAL_KNOTS = 10, FEWEST_KNOTS = 3, MOST_KNOTS = 100 };

/* The knots, as one row. */
typedef fm_matrix spline;

static size_t knot_of_column(const spline *s, size_t j)
{
    return j + (j >= s->cols / 2);
}

/* The distinct training values, ascending. */
static double *distinct_values(fm_scope *scope, const fm_call *call, size_t *count)
{
    double *x = FM_NEW2(scope, double, 2, call->rows);
    size_t n = 0;
    for (size_t i = 0; x && i < call->rows; i++)
        if (call->training[i] && !isnan(x[n] = call->argument[0].column->number[i]))
            n++;
    const size_t *order = x ? fm_order_numbers(scope, x, n) : NULL;
    if (!order)
        return NULL;
    double *distinct = x + call->rows;
    *count = 0;
    for (size_t i = 0; i < n; i++)
        if (!i || x[order[i]] > x[order[i - 1]])
            distinct[(*count)++] = x[order[i]];
    return distinct;
}

/* The knots are quantiles of the distinct values.  Each is rounded by up to a quarter of the way to
 * its neighbour, so that it makes a short name. */
static bool learn(fm_scope *scope, const fm_call *call, void **learnt)
{
    FM_SCRATCH(scratch, scope);
    const double asked = call->argument[1].text ? call->argument[1].constant : USUAL_KNOTS;
    if (asked < FEWEST_KNOTS || asked > MOST_KNOTS || asked != floor(asked))
        return fm_misuse(scope, "formula: %s: k is a whole number from %d to %d", call->label,
                         FEWEST_KNOTS, MOST_KNOTS);
    size_t count;
    const double *x = distinct_values(scratch, call, &count);
    if (!x)
        return false;
    const size_t usual = fm_max(fm_min(USUAL_KNOTS, call->rows / 4), FEWEST_KNOTS);
    const size_t knots =
        call->argument[1].text ? (size_t)asked : fm_max(fm_min(usual, count), FEWEST_KNOTS);
    if (count < knots)
        return fm_fail(scope, "%s: %s needs %zu distinct values among the rows that are fitted",
                       call->origin->file, call->label, knots);

    double quantile[MOST_KNOTS];
    for (size_t j = 0; j < knots; j++) {
        const double rank = (double)(j * (count - 1)) / (double)(knots - 1);
        const double low = x[(size_t)floor(rank)], high = x[(size_t)ceil(rank)];
        quantile[j] = low + (rank - floor(rank)) * (high - low);
    }
    spline *s = *learnt = FM_NEW(scope, spline, 1);
    if (!s || !fm_zeros(scope, 1, knots, s))
        return false;
    for (size_t j = 0; j < knots; j++) {
        const double gap = fmin(j ? quantile[j] - quantile[j - 1] : INFINITY,
                                j + 1 < knots ? quantile[j + 1] - quantile[j] : INFINITY);
        const double digits = floor(log10(gap / 2)), unit = pow(10, fabs(digits));
        s->v[j] =
            (digits < 0 ? round(quantile[j] * unit) / unit : round(quantile[j] / unit) * unit) +
            0.0;
    }
    return true;
}

/* D and B^-1 D for the spline's columns, with a row of zeros for each end. */
static bool curvatures(fm_scope *scope, const spline *s, fm_matrix *d, fm_matrix *c)
{
    const size_t knots = s->cols, inner = knots - 2;
    fm_matrix b;
    if (!fm_zeros(scope, inner, inner, &b) || !fm_zeros(scope, knots, knots - 1, d))
        return false;
    for (size_t k = 1; k <= inner; k++) {
        const double before = s->v[k] - s->v[k - 1], after = s->v[k + 1] - s->v[k];
        FM_AT(b, k - 1, k - 1) = (before + after) / 3;
        if (k < inner)
            FM_AT(b, k, k - 1) = after / 6;
        for (size_t j = 0; j < d->cols; j++) {
            const size_t own = knot_of_column(s, j);
            FM_AT(*d, k, j) =
                ((own == k + 1) - (own == k)) / after - ((own == k) - (own == k - 1)) / before;
        }
    }
    if (!fm_cholesky(scope, b) || !fm_clone(scope, *d, c))
        return false;
    fm_cholesky_solve(scope, b, fm_rows(*c, 1, inner));
    return true;
}

/* At a share t of the way from knot k to the next, with u = 1 - t,
 *
 *     f = u f_k + t f_(k+1) + h^2 ((u^3 - u) c_k + (t^3 - t) c_(k+1)) / 6,
 *
 * and beyond an end the cubes give way to their tangents. */
static bool apply(fm_scope *scope, const fm_call *call, const void *learnt, fm_value *out)
{
    FM_SCRATCH(scratch, scope);
    const spline *s = learnt;
    fm_matrix d, c;
    if (!curvatures(scratch, s, &d, &c) || !fm_new_columns(scope, call, c.cols, out))
        return false;
    for (size_t j = 0; j < c.cols; j++)
        if (!(out->column[j].name =
                  fm_format(scope, "%s%.15g", call->label, s->v[knot_of_column(s, j)])))
            return false;
    for (size_t i = 0; i < call->rows; i++) {
        const double x = call->argument[0].column->number[i];
        size_t k = 0;
        while (k + 2 < s->cols && x >= s->v[k + 1])
            k++;
        const double h = s->v[k + 1] - s->v[k], t = (x - s->v[k]) / h, u = 1 - t;
        const double left = (u < 0 ? 0 : u * u * u) - u, right = (t < 0 ? 0 : t * t * t) - t;
        for (size_t j = 0; j < c.cols; j++) {
            const size_t own = knot_of_column(s, j);
            out->column[j].number[i] =
                u * (own == k) + t * (own == k + 1) +
                h * h * (left * FM_AT(c, k, j) + right * FM_AT(c, k + 1, j)) / 6;
        }
    }
    return true;
}

static bool penalty(fm_scope *scope, const void *learnt, fm_matrix *out, size_t *unpenalised)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix d, c;
    *unpenalised = 1; /* the straight line */
    return curvatures(scratch, learnt, &d, &c) && fm_product(scope, "TN", d, c, out);
}

static void range(const void *learnt, double *from, double *to)
{
    const spline *s = learnt;
    *from = s->v[0];
    *to = s->v[s->cols - 1];
}

static void store(fm_archive folder, const void *learnt)
{
    fm_store_matrix(folder, "knots", *(const spline *)learnt);
}

static bool fetch(fm_scope *scope, fm_archive folder, void **learnt)
{
    spline *s = *learnt = FM_NEW(scope, spline, 1);
    if (!s || !fm_fetch_finite(scope, folder, "knots", 1, FM_ANY, s))
        return false;
    bool sound = s->cols >= FEWEST_KNOTS && s->cols <= MOST_KNOTS;
    for (size_t k = 1; k < s->cols; k++)
        sound &= s->v[k] > s->v[k - 1];
    return sound || fm_damaged(scope, folder, "knots");
}

const fm_term_kind fm_smooth_terms[] = {
    {.name = "s",
     .usage = "one number, and perhaps k = KNOTS",
     .parameter = {{"x", FM_OF_NUMBERS, false}, {"k", FM_OF_CONSTANT, true}},
     .gives = FM_OF_COLUMNS,
     .apply = apply,
     .learn = learn,
     .store = store,
     .fetch = fetch,
     .penalty = penalty,
     .range = range},
    {0}};
