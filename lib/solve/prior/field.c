/* Beyond the joint modes the field is cut into bands: each doubling of the modes, and last what
 * lies outside them all.  At each point a band takes the same share of an estimate's variance as it
 * does of the residuals' squares. */
#include "solve/prior/field.h"

#include <math.h>

#include "base/blas.h"
#include "solve/prior/mixture.h"

bool fm_field_coordinates(fm_scope *scope, fm_matrix modes, const double *mass, fm_matrix field,
                          fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    if (!fm_clone(scratch, field, &field))
        return false;
    for (size_t j = 0; j < field.cols; j++)
        fm_scale(fm_cols(field, j, 1), mass[j]);
    return fm_product(scope, "NT", modes, field, out);
}

/* `band` has the estimates' rows, which are shrunk and added to the field, and then the sample's.
 * It has `density` dimensions for each point. */
static bool add_band(fm_scope *scope, const fm_pointwise_errors *errors, const fm_estimates *e,
                     size_t terms, fm_matrix band, double density, fm_matrix field,
                     fm_posterior *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix noise = fm_rows(band, field.rows, errors->sample.rows);
    double *part = FM_NEW2(scratch, double, 3, field.cols);
    if (!part)
        return false;
    double *const variance = part + field.cols, *const share = variance + field.cols;
    for (size_t j = 0; j < field.cols; j++) {
        const fm_matrix own = fm_cols(noise, j, 1), whole = fm_cols(errors->sample, j, 1);
        const double square = fm_inner(whole, whole);
        part[j] = square > 0 ? fmin(fm_inner(own, own) / square, 1) : 1;
    }
    for (size_t t = 0; t < terms; t++) {
        const size_t first = e->first[t] * e->outputs, count = e->first[t + 1] * e->outputs - first;
        for (size_t j = 0; j < field.cols; j++) {
            const double mean = fm_sum(count, &FM_AT(errors->variance, first, j)) / (double)count;
            variance[j] = errors->mass[j] == 0 ? INFINITY : isfinite(mean) ? mean * part[j] : 0;
        }
        const fm_matrix own = fm_rows(band, first, count);
        if (!fm_mixture_shrink(scratch, own, variance, fmin(errors->df, (double)noise.rows), share))
            return false;
        fm_add(fm_rows(field, first, count), 1, own);
        for (size_t j = 0; j < field.cols; j++)
            if (errors->mass[j] > 0) {
                out->kept[t] += (double)count * share[j] * variance[j] * errors->mass[j];
                out->edf[t] += (double)count * share[j] * density;
            }
    }
    return true;
}

bool fm_shrink_field(fm_scope *scope, const fm_heat *heat, const fm_pointwise_errors *errors,
                     fm_estimates estimates, fm_matrix field, fm_posterior *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix modes = errors->modes;
    const size_t joint = heat->spectra.rows;
    size_t points = 0;
    fm_matrix rest, band, c;
    for (size_t j = 0; j < field.cols; j++)
        points += errors->mass[j] > 0;
    if (!fm_zeros(scratch, field.rows + errors->sample.rows, field.cols, &rest) ||
        !fm_zeros(scratch, rest.rows, rest.cols, &band))
        return false;
    fm_assign(fm_rows(rest, 0, field.rows), field);
    fm_assign(fm_rows(rest, field.rows, errors->sample.rows), errors->sample);
    if (!fm_field_coordinates(scratch, modes, errors->mass, rest, &c) ||
        !fm_clone(scratch, fm_block(c, 0, 0, joint, field.rows), &estimates.estimate) ||
        !fm_learn_prior(scope, heat, &estimates, out))
        return false;
    fm_gemm(scope, "TN", 1, out->mean, fm_rows(modes, 0, joint), 0, field);

    fm_gemm(scope, "TN", -1, fm_rows(c, 0, joint), fm_rows(modes, 0, joint), 1, rest);
    for (size_t first = joint; first < modes.rows; first *= 2) {
        const size_t count = fm_min(first, modes.rows - first);
        fm_gemm(scope, "TN", 1, fm_rows(c, first, count), fm_rows(modes, first, count), 0, band);
        fm_add(rest, -1, band);
        if (!add_band(scope, errors, &estimates, estimates.terms, band,
                      (double)count / (double)points, field, out))
            return false;
    }
    return points <= modes.rows || add_band(scope, errors, &estimates, errors->detailed, rest,
                                            1 - (double)modes.rows / (double)points, field, out);
}
