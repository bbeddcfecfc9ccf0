/* How far a curve lies from the training curves: Hotelling's T^2 within their leading principal
 * components, and Q, the sum of squares outside them (Jackson and Mudholkar, "Control Procedures
 * for Residuals Associated with Principal Component Analysis").  A blank curve can lie close to
 * a wide span, so the logarithm of a curve's own standard deviation is a third measure.  Real
 * curves are far from normal, so the limits come from the training curves' own distances. */
#include <float.h>
#include <math.h>

#include "base/blas.h"
#include "base/sort.h"
#include "infer/outliers.h"
#include "model/scalar/curve.h"

/* Later components follow the training curves' own noise, and would flatter them. */
enum { CURVES_EACH = 8, CELLS_EACH = 4 };

static const double ROUNDING = 1e-9; /* a share of the curves' variance that tells nothing */

enum { HOTELLING, Q, SIZE, DISTANCES };

/* The log of the variance along a centred curve, once it has the mean back. */
static double log_variance(const fm_components *c, const double *x)
{
    const size_t cells = c->basis.cols;
    double mean = 0, squares = 0, floor = DBL_MIN;
    for (size_t cell = 0; cell < cells; cell++)
        mean += (x[cell] + FM_AT(c->basis, 0, cell)) / (double)cells;
    for (size_t cell = 0; cell < cells; cell++) {
        const double gap = x[cell] + FM_AT(c->basis, 0, cell) - mean;
        squares += gap * gap;
        floor += ROUNDING * x[cell] * x[cell];
    }
    return log(squares + floor);
}

/* The three measures for each column of x, which is centred. */
static bool find_distances(fm_scope *scope, const fm_components *c, fm_matrix x, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix loadings = fm_rows(c->basis, c->basis.rows - c->leading, c->leading);
    fm_matrix scores;
    if (!fm_product(scratch, "NN", loadings, x, &scores) ||
        !fm_zeros(scope, DISTANCES, x.cols, out))
        return false;
    for (size_t i = 0; i < x.cols; i++) {
        FM_AT(*out, Q, i) = fm_dot(x.rows, fm_col(x, i), fm_col(x, i));
        FM_AT(*out, SIZE, i) = log_variance(c, fm_col(x, i));
    }
    for (size_t k = 0; k < loadings.rows; k++) {
        const double variance = fm_inner(fm_rows(loadings, k, 1), fm_rows(loadings, k, 1));
        for (size_t i = 0; i < x.cols; i++) {
            const double along = FM_AT(scores, k, i) * FM_AT(scores, k, i) / variance;
            FM_AT(*out, HOTELLING, i) += along / variance;
            FM_AT(*out, Q, i) -= along;
        }
    }
    return true;
}

/* A curve of leverage h would have a T^2 of 1 / (1 - h) times its own if it were left out, and a Q
 * of the square of that.  No training curve can reach a T^2 of n, so the limit stays below it.
 * Within a factor of 2 of the median, no size is extreme. */
bool fm_novelty_learn(fm_scope *scope, fm_matrix x, fm_components *c)
{
    FM_SCRATCH(scratch, scope);
    const double n = (double)x.cols, least = ROUNDING * fm_inner(x, x) / n;
    const size_t most = fm_max(fm_min(x.cols / CURVES_EACH, x.rows / CELLS_EACH), 1);
    for (c->leading = 0; c->leading < fm_min(most, c->basis.rows - 1); c->leading++) {
        const fm_matrix next = fm_rows(c->basis, c->basis.rows - 1 - c->leading, 1);
        if (fm_inner(next, next) <= least)
            break;
    }
    fm_matrix d;
    if (!find_distances(scratch, c, x, &d) || !fm_median(scope, fm_rows(d, SIZE, 1), &c->size))
        return false;
    for (size_t i = 0; i < x.cols; i++) {
        const double spare = fmax(1 - 1 / n - FM_AT(d, HOTELLING, i) / (n - 1), 1 / n);
        FM_AT(d, HOTELLING, i) /= spare;
        FM_AT(d, Q, i) = fmax(FM_AT(d, Q, i), least) / (spare * spare);
        FM_AT(d, SIZE, i) = pow(FM_AT(d, SIZE, i) - c->size, 2);
    }
    for (size_t k = 0; k < DISTANCES; k++)
        if (!fm_outlier_limit(scope, fm_rows(d, k, 1), &c->limit[k]))
            return false;
    c->limit[HOTELLING] = fmin(c->limit[HOTELLING], 0.9 * n);
    c->limit[SIZE] = fmax(c->limit[SIZE], pow(log(4), 2));
    return true;
}

bool fm_add_novelty(fm_scope *scope, const fm_scoring *scoring, const double *mass, size_t first,
                    fm_matrix batch)
{
    FM_SCRATCH(scratch, scope);
    const fm_components *c = &scoring->curve->components;
    const size_t outputs = scoring->curve->outputs, count = batch.cols / outputs;
    if (!(c->limit[HOTELLING] > 0))
        return true;
    double *largest = scoring->errors->novelty + first;
    fm_matrix x, d;
    if (!fm_zeros(scratch, c->basis.cols, count, &x))
        return false;
    for (size_t column = 0; column < batch.cols; column++)
        for (size_t j = 0, cell = column % outputs; j < batch.rows; j++, cell += outputs)
            if (!mass || mass[j] > 0)
                FM_AT(x, cell, column / outputs) =
                    FM_AT(batch, j, column) / (mass ? mass[j] : 1) - FM_AT(c->basis, 0, cell);
    if (!find_distances(scratch, c, x, &d))
        return false;
    for (size_t i = 0; i < count; i++) {
        FM_AT(d, SIZE, i) = pow(FM_AT(d, SIZE, i) - c->size, 2);
        for (size_t k = 0; !isnan(scoring->cover[first + i]) && k < DISTANCES; k++)
            largest[i] = fmax(largest[i], sqrt(fmax(FM_AT(d, k, i), 0) / c->limit[k]));
    }
    return true;
}
