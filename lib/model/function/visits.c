/* A group's level enters a sparse curve's scores through that curve's own points, and a fit that
 * ignores it passes it on to every other curve.  Either way it would look like noise, which random
 * effects on the scores cannot take out.  So the residuals are those of the mixed model of the
 * values, and a level is given the same imprint in every curve: that of a constant. */
#include "model/function/visits.h"

#include <math.h>

#include "base/blas.h"

/* The values less their generalised least squares on x (x) phi, as outputs by values. */
static bool find_residuals(fm_scope *scope, const fm_series *series, fm_matrix basis, fm_matrix x,
                           fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    fm_mixed mixed = series->mixed;
    fm_matrix phi, y;
    if (!fm_clone(scope, series->y, out) || !fm_clone(scratch, series->y, &y) ||
        !fm_product(scratch, "TN", series->functions, basis, &phi) ||
        !fm_khatri_rao(scratch, y.cols, x, series->subject, phi, series->point, &mixed.x))
        return false;
    const size_t *end = fm_runs_of_gaps(scratch, y);
    for (size_t l = 0; end && x.rows && l < y.rows; l = end[l]) {
        fm_gls fit;
        fm_matrix b;
        if (!fm_gls_fit(scratch, &mixed, fm_rows(y, l, end[l] - l), &fit) ||
            !fm_product(scratch, "NT", fit.projection, fit.solve, &b))
            return false;
        fm_gemm(scope, "NN", -1, b, mixed.x, 1, fm_rows(*out, l, b.rows));
    }
    return end != NULL;
}

bool fm_visit_scores(fm_scope *scope, const fm_series *series, const fm_curves *curves,
                     const fm_mixed *subjects, fm_matrix x, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_partition *groups = &subjects->term->groups;
    const fm_matrix basis = curves->values;
    size_t *group = FM_NEW(scratch, size_t, x.cols);
    fm_matrix e, constant;
    if (!group || !find_residuals(scratch, series, basis, x, &e) ||
        !fm_product(scratch, "NT", basis, curves->mass, &constant) ||
        !fm_zeros(scope, basis.rows * e.rows, x.cols, out))
        return false;
    for (size_t g = 0; g < groups->count; g++)
        for (size_t m = 0; m < fm_part_size(groups, g); m++)
            group[fm_part(groups, g)[m]] = g;

    for (size_t l = 0; l < e.rows; l++) {
        const fm_matrix scores = fm_rows(*out, l * basis.rows, basis.rows);
        double *level = FM_NEW(scratch, double, groups->count);
        double *count = FM_NEW(scratch, double, groups->count);
        if (!level || !count)
            return false;
        for (size_t r = 0; r < e.cols; r++) {
            const size_t g = group[series->subject[r]];
            if (!isnan(FM_AT(e, l, r)))
                level[g] += (FM_AT(e, l, r) - level[g]) / ++count[g];
        }
        for (size_t r = 0; r < e.cols; r++) {
            const size_t i = series->subject[r];
            const double seen = (double)fm_pattern_of(curves, i, l)->seen;
            if (!isnan(FM_AT(e, l, r)))
                fm_axpy(basis.rows, (FM_AT(e, l, r) - level[group[i]]) / seen,
                        fm_col(basis, series->point[r]), fm_col(scores, i));
        }
        for (size_t i = 0; i < x.cols; i++)
            fm_axpy(basis.rows, level[group[i]], fm_col(constant, l), fm_col(scores, i));
    }
    return true;
}
