#include "solve/grid/series.h"

#include <math.h>

#include "base/blas.h"

enum {
    SMOOTHEST = 3,     /* the functions of which a random curve is made */
    ENOUGH_UNITS = 400 /* to find its variances from, at the least */
};

static bool list_rows(fm_scope *scope, const fm_curves *curves, const fm_values *values,
                      const size_t *records, const bool *skipped, fm_series *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t points = curves->values.cols, outputs = curves->outputs;
    size_t *seen = FM_NEW(scratch, size_t, points), *taken_by = FM_NEW(scratch, size_t, points);
    size_t rows = 0;
    out->subject = FM_NEW(scope, size_t, (size_t)curves->cells);
    out->point = FM_NEW(scope, size_t, (size_t)curves->cells);
    if (!seen || !taken_by || !out->subject || !out->point)
        return false;
    for (size_t curve = 0; curve < curves->count * outputs; curve++) {
        const size_t i = curve / outputs;
        const fm_pattern *pattern = fm_pattern_of(curves, i, curve % outputs);
        fm_pattern_expand(pattern, seen);
        for (size_t e = 0; !skipped[i] && e < pattern->seen; e++)
            if (taken_by[seen[e]] != i + 1) {
                taken_by[seen[e]] = i + 1;
                out->subject[rows] = i;
                out->point[rows++] = seen[e];
            }
    }
    bool ok = fm_zeros(scope, outputs, rows, &out->y);
    for (size_t r = 0; ok && r < rows; r++)
        ok = fm_values_read(scope, values, out->point[r] * outputs, &records[out->subject[r]],
                            fm_cols(out->y, r, 1));
    return ok;
}

/* The rows' own sets, given those of their subjects, or the subjects themselves for NULL. */
static bool inherit(fm_scope *scope, const fm_series *series, const fm_partition *sets,
                    size_t subjects, fm_partition *out)
{
    FM_SCRATCH(scratch, scope);
    size_t *of_subject = FM_NEW(scratch, size_t, subjects);
    size_t *of_row = FM_NEW(scratch, size_t, series->y.cols);
    if (!of_subject || !of_row)
        return false;
    for (size_t s = 0; sets && s < sets->count; s++)
        for (size_t m = 0; m < fm_part_size(sets, s); m++)
            of_subject[fm_part(sets, s)[m]] = s;
    for (size_t r = 0; r < series->y.cols; r++)
        of_row[r] = sets ? of_subject[series->subject[r]] : series->subject[r];
    out->count = sets ? sets->count : subjects;
    return fm_bucket(scope, of_row, series->y.cols, out->count, &out->members);
}

bool fm_khatri_rao(fm_scope *scope, size_t count, fm_matrix outer, const size_t *outer_of,
                   fm_matrix inner, const size_t *inner_of, fm_matrix *out)
{
    if (!fm_zeros(scope, outer.rows * inner.rows, count, out))
        return false;
    for (size_t r = 0; r < count; r++)
        for (size_t a = 0; a < outer.rows; a++)
            fm_axpy(inner.rows, FM_AT(outer, a, outer_of[r]), fm_col(inner, inner_of[r]),
                    &FM_AT(*out, a * inner.rows, r));
    return true;
}

/* A function's variance falls with its roughness, as it does under the penalty. */
static bool add_random_terms(fm_scope *scope, const fm_dr_basis *dr, const fm_mixed *subjects,
                             fm_matrix smooth, fm_series *out)
{
    const size_t rows = out->y.cols, count = subjects->x.cols;
    fm_random_effect *term = out->mixed.term =
        FM_NEW(scope, fm_random_effect, 2 * subjects->terms + 1);
    double total = 0;
    if (!term || !fm_clone(scope, smooth, &smooth))
        return false;
    for (size_t k = 0; k < smooth.rows; k++) {
        const double share = 1 / (1 + dr->roughness[k] / fm_dr_roughness(dr, 0));
        fm_scale(fm_rows(smooth, k, 1), sqrt(share));
        total += share;
    }
    fm_scale(smooth, 1 / sqrt(total));

    if (subjects->term->groups.count < count) {
        if (!inherit(scope, out, NULL, count, &term->groups) ||
            !fm_zeros(scope, 1, rows, &term->z) || !fm_zeros(scope, 1, 1, &term->root))
            return false;
        fm_fill(term++->z, 1);
    }
    for (const fm_random_effect *from = subjects->term; from < subjects->term + subjects->terms;
         from++, term += 2) {
        if (!inherit(scope, out, &from->groups, count, &term->groups) ||
            !fm_pick_cols(scope, from->z, out->subject, rows, &term[0].z) ||
            !fm_khatri_rao(scope, rows, smooth, out->point, from->z, out->subject, &term[1].z) ||
            !fm_zeros(scope, from->z.rows, from->z.rows, &term[0].root) ||
            !fm_clone(scope, term[0].root, &term[1].root))
            return false;
        term[1].groups = term[0].groups;
    }
    out->mixed.terms = (size_t)(term - out->mixed.term);
    return true;
}

/* The b_pk, in a column for each output. */
static bool solve(fm_scope *scope, const fm_series *series, const fm_mixed *mixed, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t *end = fm_runs_of_gaps(scratch, series->y);
    fm_matrix y;
    if (!end || !fm_clone(scratch, series->y, &y) || !fm_zeros(scope, mixed->x.rows, y.rows, out))
        return false;
    for (size_t l = 0; l < y.rows; l = end[l]) {
        FM_SCRATCH(inner, scope);
        fm_gls fit;
        if (!fm_gls_fit(inner, mixed, fm_rows(y, l, end[l] - l), &fit))
            return false;
        fm_gemm(scope, "NT", 1, fit.solve, fit.projection, 0, fm_cols(*out, l, end[l] - l));
    }
    return true;
}

/* The random curves are smooth, so of the fixed part only the smoothest functions bear on their
 * likelihood, which is then cheap.  The rest is taken out beforehand: first by least squares, and
 * then again under the covariance that this gave. */
static bool find_covariances(fm_scope *scope, fm_matrix x, fm_matrix smooth, fm_series *out)
{
    FM_SCRATCH(scratch, scope);
    fm_mixed small = out->mixed;
    fm_matrix b, y;
    if (!fm_khatri_rao(scratch, out->y.cols, x, out->subject, smooth, out->point, &small.x))
        return false;
    for (int round = 0; round < 2; round++) {
        if (!solve(scratch, out, &out->mixed, &b) || !fm_clone(scratch, out->y, &y))
            return false;
        fm_gemm(scope, "TN", -1, b, out->mixed.x, 1, y);
        if (!fm_reml(scope, &small, y, &out->variance))
            return false;
    }
    out->variance *= ((double)y.cols - (double)small.x.rows) / ((double)y.cols - (double)b.rows);
    return true;
}

/* The series of every `stride`-th unit, with random effects of no variance. */
static bool build(fm_scope *scope, const fm_regression *regression, const fm_mixed *subjects,
                  const fm_values *values, const size_t *records, fm_matrix phi, size_t stride,
                  fm_series *out)
{
    bool *skipped = FM_NEW(scope, bool, subjects->x.cols);
    for (size_t g = 0; skipped && g < subjects->units.count; g++)
        for (size_t m = 0; m < fm_part_size(&subjects->units, g); m++)
            skipped[fm_part(&subjects->units, g)[m]] = g % stride;
    *out = (fm_series){.functions = fm_cols(regression->dr.t, 0, phi.rows),
                       .mixed.own_level = subjects->own_level};
    if (!skipped || !list_rows(scope, regression->curves, values, records, skipped, out))
        return false;
    const size_t rows = out->y.cols;
    double *weight = FM_NEW(scope, double, rows);
    for (size_t r = 0; weight && r < rows; r++)
        weight[r] = subjects->weight[out->subject[r]];
    return (out->mixed.weight = weight) &&
           fm_khatri_rao(scope, rows, subjects->x, out->subject, phi, out->point, &out->mixed.x) &&
           inherit(scope, out, &subjects->units, subjects->x.cols, &out->mixed.units) &&
           (!subjects->terms ||
            add_random_terms(scope, &regression->dr, subjects,
                             fm_rows(phi, 0, fm_min(phi.rows, SMOOTHEST)), out));
}

bool fm_series_from(fm_scope *scope, const fm_regression *regression, const fm_mixed *subjects,
                    const fm_values *values, const size_t *records, size_t size, fm_series *out)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix phi;
    if (!fm_product(scratch, "TN", fm_cols(regression->dr.t, 0, size), regression->curves->values,
                    &phi) ||
        !build(scope, regression, subjects, values, records, phi, 1, out))
        return false;
    if (!subjects->terms)
        return true;

    /* A share of many units will do, if it still has five rows for a coefficient. */
    const size_t stride =
        fm_min(subjects->units.count / ENOUGH_UNITS, out->y.cols / out->mixed.x.rows / 5);
    fm_series share = *out;
    if ((stride > 1 &&
         !build(scratch, regression, subjects, values, records, phi, stride, &share)) ||
        !find_covariances(scope, subjects->x, fm_rows(phi, 0, fm_min(size, SMOOTHEST)), &share))
        return false;
    for (size_t t = 0; stride > 1 && t < share.mixed.terms; t++)
        fm_assign(out->mixed.term[t].root, share.mixed.term[t].root);
    out->variance = share.variance;
    return true;
}

bool fm_series_solve(fm_scope *scope, const fm_series *series, const fm_mixed *mixed,
                     fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix t = series->functions;
    fm_matrix b;
    if (!solve(scratch, series, mixed, &b) ||
        !fm_zeros(scope, t.rows * b.cols, b.rows / t.cols, out))
        return false;
    for (size_t l = 0; l < b.cols; l++)
        fm_gemm(scope, "NN", 1, t, fm_recut(fm_cols(b, l, 1), t.cols), 0,
                fm_rows(*out, l * t.rows, t.rows));
    return true;
}
