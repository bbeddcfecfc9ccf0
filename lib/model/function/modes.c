#include "model/function/modes.h"

#include "base/blas.h"
#include "basis/nystrom.h"
#include "domain/eigen.h"
#include "model/function/gather.h"

/* Each value has its subject's weight, however many values that subject has. */
static bool find_mass(fm_scope *scope, const fm_curves *curves, double **out)
{
    FM_SCRATCH(scratch, scope);
    const size_t points = curves->values.cols;
    double *mass = *out = FM_NEW(scope, double, points);
    double *weight = FM_NEW(scratch, double, curves->patterns);
    size_t *seen = FM_NEW(scratch, size_t, points);
    if (!mass || !weight || !seen)
        return false;
    for (size_t curve = 0; curve < curves->count * curves->outputs; curve++)
        weight[curves->pattern_of[curve]] += curves->weight[curve / curves->outputs];
    for (size_t p = 0; p < curves->patterns; p++) {
        fm_pattern_expand(&curves->pattern[p], seen);
        for (size_t e = 0; e < curves->pattern[p].seen; e++)
            mass[seen[e]] += weight[p] / (double)(points * curves->outputs);
    }
    return true;
}

bool fm_find_modes(fm_scope *scope, const fm_cohort *cohort, const fm_response *response,
                   const fm_basis *basis, fm_sample_modes *out)
{
    FM_SCRATCH(scratch, scope);
    fm_regression *regression = &out->regression;
    fm_frame *frame = &regression->frame;
    size_t *site;
    fm_matrix rows;
    *out = (fm_sample_modes){.curves = response->curves, .regression.curves = &out->curves};
    out->curves.scores = (fm_matrix){0};
    if (!fm_basis_at_sample(scope, basis, response->sample, &site, &out->curves.values) ||
        !find_mass(scope, &out->curves, &out->mass))
        return false;
    const fm_curves one = {.outputs = 1,
                           .values = out->curves.values,
                           .mass = fm_view(out->mass, 1, out->curves.values.cols)};
    /* The modes of a repeated eigenvalue are turned in a way that rounding cannot change. */
    if (!fm_regression_on(scope, regression, cohort->x) ||
        !fm_curves_mean_gram(scope, &one, &regression->gram) ||
        !fm_frame_from(scope, regression->gram, basis->penalty, true, frame) ||
        !fm_transposed(scratch, frame->t, &rows) ||
        !fm_eigen_orient(scope, frame->roughness, rows, rows))
        return false;
    fm_transpose(frame->t, rows);
    return fm_product(scope, "NN", rows, out->curves.values, &out->values);
}

/* Coordinates for the sample's points.  A graph has none, and its first modes stand in. */
static bool find_coordinates(fm_scope *scope, const fm_sample *sample, const fm_basis *basis,
                             fm_matrix modes, fm_matrix *out)
{
    size_t *site;
    *out = basis->dims ? sample->positions : fm_rows(modes, 0, fm_min(modes.rows, 8));
    return !basis->dims ||
           (fm_sample_place(scope, sample, basis, &site) &&
            (!site || fm_pick_cols(scope, basis->mesh.vertices, site, sample->points, out)));
}

bool fm_modes_heat(fm_scope *scope, const fm_sample *sample, const fm_basis *basis,
                   const fm_sample_modes *modes, size_t count, fm_heat *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t dimension = basis->dims == 1 ? 1 : 2;
    size_t *centre = NULL, centres = 0;
    fm_matrix points, values;
    if (!find_coordinates(scratch, sample, basis, modes->values, &points))
        return false;
    if (dimension == 1) {
        centre = fm_order_numbers(scratch, points.v, points.cols);
        for (size_t j = 0; centre && j < points.cols; j++)
            if (modes->mass[centre[j]] > 0)
                centre[centres++] = centre[j];
    } else {
        centre = fm_spread_points(scratch, points, modes->mass, fm_heat_centres(count), &centres);
    }
    return centre &&
           fm_pick_cols(scratch, fm_rows(modes->values, 0, count), centre, centres, &values) &&
           fm_heat_kernels(scope, values, dimension, out);
}
