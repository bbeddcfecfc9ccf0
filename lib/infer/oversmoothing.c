#include "infer/oversmoothing.h"

#include <math.h>

#include "base/blas.h"

/* A band's penalty, as a share of the precision of the prior that its bias is reckoned by.  With
 * the whole of it, that allowance made the simultaneous bands of nil effects cover 98% or more. */
static const double SHARE = 1.0 / 3;

/* What a direction's squared t statistic must exceed, on average, for it to count.  Noise alone
 * gives 1; its standard deviation is sqrt(2) for one coefficient and less for several. */
static double threshold(double coefficients)
{
    return 1 + 1.25 * sqrt(2 / coefficients);
}

/* The sandwich variances of least squares. */
static bool find_variances(fm_scope *scope, const fm_regression *regression, fm_matrix gradients,
                           fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t columns = regression->x.rows;
    fm_matrix inverse, error;
    if (!fm_regression_precision(scratch, regression, &inverse) ||
        !fm_zeros(scope, gradients.rows / columns, columns, out) ||
        !fm_clone(scratch, *out, &error))
        return false;
    for (size_t unit = 0; unit < gradients.cols; unit++) {
        fm_gemm(scope, "NN", 1, fm_recut(fm_cols(gradients, unit, 1), error.rows), inverse, 0,
                error);
        for (size_t at = 0; at < gradients.rows; at++)
            out->v[at] += error.v[at] * error.v[at];
    }
    return true;
}

/* The lambda that halves the last direction of the run with the most evidence, or the one that a
 * map's smoothing halves if that comes later. */
static double greatest_lambda(const fm_regression *regression, fm_matrix estimate,
                              fm_matrix variance, const size_t *term, size_t which)
{
    const fm_frame *frame = &regression->frame;
    double columns = 0, moment = 0, evidence = 0, most = 0;
    double roughness = fm_frame_roughness(frame, FM_DETAIL);
    for (size_t p = 0; p < estimate.cols; p++) {
        columns += term[p] == which;
        moment += term[p] == which ? FM_AT(regression->moment, p, p) : 0;
    }
    for (size_t k = frame->free; k < frame->t.cols; k++) {
        double signal = 0, noise = 0;
        for (size_t p = 0; p < estimate.cols; p++)
            for (size_t row = k; term[p] == which && row < estimate.rows; row += frame->t.cols) {
                signal += FM_AT(estimate, row, p) * FM_AT(estimate, row, p);
                noise += FM_AT(variance, row, p);
            }
        evidence += (noise > 0 ? signal / noise : 0) -
                    threshold(columns * (double)regression->curves->outputs);
        if (evidence > most) {
            most = evidence;
            roughness = fmax(roughness, frame->roughness[k]);
        }
    }
    return moment / columns / roughness;
}

/* Along an axis shrunk by s, the bias has SHARE s (1 - s) times least squares' variance. */
static bool find_usual(fm_scope *scope, const fm_kronecker *system, fm_matrix variance,
                       fm_usual_bias *out)
{
    if (!fm_clone(scope, system->q, &out->axes) || !fm_clone(scope, variance, &out->spread))
        return false;
    const double unit = fm_inner(system->q, system->q); /* the trace of the moment's inverse */
    for (size_t row = 0; row < variance.rows; row++) {
        double noise = 0;
        for (size_t p = 0; p < variance.cols; p++)
            noise += FM_AT(variance, row, p) / unit;
        for (size_t a = 0; a < variance.cols; a++) {
            const double s = FM_AT(system->shrink, row % system->shrink.rows, a);
            FM_AT(out->spread, row, a) = sqrt(SHARE * noise * s * (1 - s));
        }
    }
    return true;
}

/* Adds `factor` times the fit at lambda.  Its scores enter the frame as its coefficients there. */
static bool add_fit(fm_scope *scope, const fm_regression *regression, const double *lambda,
                    double factor, fm_matrix sum)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix b, scores, c;
    if (!fm_regression_solve(scratch, regression, lambda, &b) ||
        !fm_product(scratch, "NN", regression->gram, fm_recut(b, regression->gram.rows), &scores) ||
        !fm_frame_enter(scratch, &regression->frame, fm_recut(scores, b.rows), &c))
        return false;
    fm_add(sum, factor, fm_recut(c, sum.rows));
    return true;
}

bool fm_find_oversmoothing(fm_scope *scope, const fm_regression *regression,
                           const fm_filled *filled, fm_matrix gradients, const size_t *term,
                           double *lambda, fm_matrix removed, fm_usual_bias *usual)
{
    FM_SCRATCH(scratch, scope);
    fm_kronecker system;
    fm_matrix estimate, variance;
    fm_fill(removed, 0);
    if (!add_fit(scope, regression, lambda, 1, removed) ||
        !fm_frame_enter(scratch, &regression->frame, filled->estimate, &estimate) ||
        !find_variances(scratch, regression, gradients, &variance) ||
        !fm_kronecker_from(scratch, &regression->frame, regression->moment,
                           regression->curves->outputs, &system))
        return false;
    for (size_t p = 0; p < estimate.cols; p++)
        lambda[p] =
            SHARE * fmin(lambda[p], greatest_lambda(regression, estimate, variance, term, term[p]));
    fm_kronecker_set(&system, lambda);
    return add_fit(scope, regression, lambda, -1, removed) &&
           find_usual(scope, &system, variance, usual);
}
