/* How far a curve lies from the training curves: Hotelling's T^2 within their leading principal
 * components, and Q, the sum of squares outside them (Jackson and Mudholkar, "Control Procedures
 * for Residuals Associated with Principal Component Analysis").  Real curves are far from normal,
 * so the limits come from the training curves' own distances. */
#include <math.h>

#include "base/blas.h"
#include "infer/outliers.h"
#include "model/scalar/gaps.h"

/* Later components follow the training curves' own noise, and would flatter them. */
enum { CURVES_EACH = 8, CELLS_EACH = 4 };

static const double ROUNDING = 1e-9; /* a share of the curves' variance that tells nothing */

/* T^2 and Q for each column of x, which is centred. */
static bool find_distances(fm_scope *scope, const fm_components *c, fm_matrix x, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix loadings = fm_rows(c->basis, c->basis.rows - c->leading, c->leading);
    fm_matrix scores;
    if (!fm_product(scratch, "NN", loadings, x, &scores) || !fm_zeros(scope, 2, x.cols, out))
        return false;
    for (size_t i = 0; i < x.cols; i++)
        FM_AT(*out, 1, i) = fm_dot(x.rows, fm_col(x, i), fm_col(x, i));
    for (size_t k = 0; k < loadings.rows; k++) {
        const double variance = fm_inner(fm_rows(loadings, k, 1), fm_rows(loadings, k, 1));
        for (size_t i = 0; i < x.cols; i++) {
            const double along = FM_AT(scores, k, i) * FM_AT(scores, k, i) / variance;
            FM_AT(*out, 0, i) += along / variance;
            FM_AT(*out, 1, i) -= along;
        }
    }
    return true;
}

/* A curve of leverage h would have a T^2 of 1 / (1 - h) times its own if it were left out, and a Q
 * of the square of that.  No training curve can reach a T^2 of n, so the limit stays below it. */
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
    if (!find_distances(scratch, c, x, &d))
        return false;
    for (size_t i = 0; i < x.cols; i++) {
        const double spare = fmax(1 - 1 / n - FM_AT(d, 0, i) / (n - 1), 1 / n);
        FM_AT(d, 0, i) /= spare;
        FM_AT(d, 1, i) = fmax(FM_AT(d, 1, i), least) / (spare * spare);
    }
    if (!fm_outlier_limit(scope, fm_rows(d, 0, 1), &c->limit[0]) ||
        !fm_outlier_limit(scope, fm_rows(d, 1, 1), &c->limit[1]))
        return false;
    c->limit[0] = fmin(c->limit[0], 0.9 * n);
    return true;
}

bool fm_novelty(fm_scope *scope, const fm_components *c, fm_matrix x, double *out)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix d;
    if (!find_distances(scratch, c, x, &d))
        return false;
    for (size_t i = 0; i < x.cols; i++)
        out[i] = sqrt(fmax(FM_AT(d, 0, i) / c->limit[0], FM_AT(d, 1, i) / c->limit[1]));
    return true;
}
