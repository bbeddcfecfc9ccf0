/* MacKay's fixed point ("Bayesian Interpolation") multiplies a prior variance by the square of the
 * posterior mean over its expectation.  Here both are first summed over a window. */
#include "tune/scale.h"

#include "base/blas.h"

/* The domain holds about this many windows.  Each starts with this many degrees of freedom at a
 * scale of 1, so that no place is ruled out for good. */
enum { WINDOWS = 24 };
static const double PRIOR_DF = 0.1;

/* The diagonal of v' a v, as a new row. */
static bool quadratic_forms(fm_scope *scope, fm_matrix a, fm_matrix v, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix av;
    if (!fm_product(scratch, "NN", a, v, &av) || !fm_zeros(scope, 1, v.cols, out))
        return false;
    for (size_t j = 0; j < v.cols; j++)
        out->v[j] = fmax(fm_dot(v.rows, fm_col(v, j), fm_col(av, j)), 0);
    return true;
}

/* Multiplication by a function f >= 0, in the coordinates v: v diag(f) v'. */
static bool multiplier(fm_scope *scope, fm_matrix v, const double *f, fm_matrix out)
{
    FM_SCRATCH(scratch, scope);
    if (!fm_clone(scratch, v, &v))
        return false;
    fm_weigh_cols(v, f);
    fm_syrk(scope, FM_AS_IS, 1, v, 0, out);
    return true;
}

/* Unit vectors psi, one for each node, whose (psi(u)' psi(v))^2 is a window about u on any domain:
 * the square of the heat kernel's correlation. */
static bool make_window(fm_scope *scope, const fm_modes *modes, fm_matrix *psi)
{
    if (!fm_clone(scope, fm_rows(modes->values, 0, fm_min(WINDOWS, modes->values.rows)), psi))
        return false;
    for (size_t k = 0; k < psi->rows; k++)
        fm_scale(fm_rows(*psi, k, 1), exp(-pow(1.5 * modes->frequency[k] / (double)WINDOWS, 2)));
    for (size_t j = 0; j < psi->cols; j++) {
        const double squares = fm_dot(psi->rows, fm_col(*psi, j), fm_col(*psi, j));
        fm_scale(fm_cols(*psi, j, 1), squares > 0 ? 1 / sqrt(squares) : 0);
    }
    return true;
}

/* A moment of g = sum of root c phi at each node.  `moment` is that of c, and is overwritten. */
static bool at_nodes(fm_scope *scope, fm_matrix moment, const double *root, fm_matrix v,
                     fm_matrix *out)
{
    for (size_t j = 0; j < moment.cols; j++)
        for (size_t k = 0; k < moment.rows; k++)
            FM_AT(moment, k, j) *= root[j] * root[k];
    return quadratic_forms(scope, moment, v, out);
}

/* Replaces each node's value by the sum over the window about it. */
static bool sum_in_windows(fm_scope *scope, fm_matrix psi, fm_matrix *values)
{
    fm_matrix moment;
    return fm_zeros(scope, psi.rows, psi.rows, &moment) &&
           multiplier(scope, psi, values->v, moment) && quadratic_forms(scope, moment, psi, values);
}

bool fm_scale_step(fm_scope *scope, const fm_modes *modes, const double *root, fm_matrix found,
                   fm_matrix expected, double *scale, fm_matrix factor)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix v = modes->values;
    const double edf = fm_trace(expected);
    fm_matrix psi;
    if (!make_window(scratch, modes, &psi) || !at_nodes(scratch, found, root, v, &found) ||
        !at_nodes(scratch, expected, root, v, &expected))
        return false;
    const double prior = PRIOR_DF * fm_sum(v.cols, expected.v) / edf;
    if (!sum_in_windows(scratch, psi, &found) || !sum_in_windows(scratch, psi, &expected))
        return false;
    for (size_t j = 0; prior > 0 && j < v.cols; j++) {
        scale[j] = sqrt((scale[j] * scale[j] * found.v[j] + prior) / (expected.v[j] + prior));
    }
    if (!multiplier(scope, v, scale, factor))
        return false;
    for (size_t k = 0; k < v.rows; k++)
        fm_scale(fm_cols(factor, k, 1), root[k]);
    return true;
}
