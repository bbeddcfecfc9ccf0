#include "infer/sandwich.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"

/* A leverage above this is 1 but for rounding. */
#define WHOLE (1 - 1e-6)

static double adjustment(double leverage)
{
    return leverage > WHOLE ? 0 : 1 / sqrt(1 - leverage);
}

static void add_alone(fm_sandwich *sandwich, fm_matrix direction)
{
    if (sandwich->alone.cols < sandwich->alone.rows)
        fm_assign(fm_cols(sandwich->alone, sandwich->alone.cols++, 1), direction);
}

/* With u the unit's columns of q, u f(u'u) = f(u u') u, so the smaller of the two is decomposed. */
static bool adjust_group(fm_scope *scope, const size_t *member, size_t count, fm_sandwich *out)
{
    FM_SCRATCH(scratch, scope);
    const bool tall = count < out->fit->q.rows;
    double *leverage = FM_NEW(scratch, double, count);
    fm_matrix u, e, left, right;
    if (!leverage || !fm_pick_cols(scratch, out->fit->q, member, count, &u) ||
        !fm_product(scratch, tall ? "TN" : "NT", u, u, &e) || !fm_eigen(scope, e, leverage) ||
        !(tall ? fm_product(scratch, "NN", u, e, &left) && fm_transposed(scratch, e, &right)
               : fm_product(scratch, "TN", left = e, u, &right)))
        return false;
    for (size_t k = 0; k < e.cols; k++) {
        if (leverage[k] > WHOLE)
            add_alone(out, fm_cols(left, k, 1));
        fm_scale(fm_cols(left, k, 1), adjustment(leverage[k]));
    }
    fm_gemm(scope, "NN", 1, left, right, 0, u);
    for (size_t m = 0; m < count; m++)
        fm_assign(fm_cols(out->adjusted, member[m], 1), fm_cols(u, m, 1));
    return true;
}

/* The sum over the units of (1'r_g)^2 / m_g, whose mean is s^2 times that of 1 - |q_g 1|^2 / m_g.
 */
static bool square_totals(fm_scope *scope, fm_sandwich *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix q = out->fit->q, r = out->fit->residuals;
    fm_matrix total;
    if (!fm_zeros(scratch, r.rows + q.rows, 1, &total))
        return false;
    double *const fitted = total.v + r.rows;
    for (size_t g = 0; g < out->units->count; g++) {
        double seen = 0;
        fm_fill(total, 0);
        for (size_t m = 0; m < fm_part_size(out->units, g); m++) {
            const size_t i = fm_part(out->units, g)[m];
            seen += out->fit->seen[i];
            fm_axpy(r.rows, 1, fm_col(r, i), total.v);
            fm_axpy(q.rows, 1, fm_col(q, i), fitted);
        }
        for (size_t c = 0; seen > 0 && c < r.rows; c++)
            out->s2[c] += total.v[c] * total.v[c] / seen;
        out->s2_df += seen > 0 ? 1 - fm_dot(q.rows, fitted, fitted) / seen : 0;
    }
    return true;
}

bool fm_sandwich_from(fm_scope *scope, const fm_mixed *mixed, const fm_gls *fit, fm_sandwich *out)
{
    const fm_partition *units = &mixed->units;
    const size_t rank = fit->q.rows, responses = fit->residuals.rows;
    *out = (fm_sandwich){.fit = fit, .units = units, .s2 = FM_NEW(scope, double, responses)};
    if (!out->s2 || !fm_clone(scope, fit->q, &out->adjusted) ||
        !fm_zeros(scope, rank, rank, &out->alone))
        return false;
    out->alone.cols = 0;
    if (!(out->leverage = FM_NEW(scope, double, fit->q.cols)))
        return false;
    for (size_t i = 0; i < fit->q.cols; i++)
        out->leverage[i] = fm_dot(rank, fm_col(fit->q, i), fm_col(fit->q, i));
    for (size_t g = 0; g < units->count; g++) {
        const size_t *member = fm_part(units, g), count = fm_part_size(units, g);
        size_t seen = 0, last = 0;
        for (size_t m = 0; m < count; m++) {
            seen += fit->seen[member[m]];
            last = fit->seen[member[m]] ? member[m] : last;
        }
        out->seen += seen > 0;
        if (seen > 1 && !adjust_group(scope, member, count, out))
            return false;
        if (seen != 1)
            continue;
        const fm_matrix own = fm_cols(out->adjusted, last, 1);
        const double leverage = out->leverage[last];
        if (leverage > WHOLE)
            add_alone(out, own);
        fm_scale(own, adjustment(leverage));
    }

    if (!out->alone.cols)
        return true;
    if (mixed->own_level) {
        fm_axpy(responses, 1, fit->rss, out->s2);
        out->s2_df = (double)fit->df;
    } else if (!square_totals(scope, out)) {
        return false;
    }
    fm_scale(fm_view(out->s2, responses, 1), out->s2_df > 0.5 ? 1 / out->s2_df : NAN);
    return true;
}

/* f_g = q_g a_g. */
static void project_unit(const fm_sandwich *sandwich, fm_matrix influence, size_t g, fm_matrix f)
{
    fm_fill(f, 0);
    for (size_t m = 0; m < fm_part_size(sandwich->units, g); m++) {
        const size_t i = fm_part(sandwich->units, g)[m];
        fm_axpy(f.rows, FM_AT(influence, 0, i), fm_col(sandwich->fit->q, i), f.v);
    }
}

/* The first part of the variance is a quadratic form in normal errors whose matrix has the
 * eigenvalues of G = diag(a_g'a_g) - f'f, where a is the influence and f_g = q_g a_g.  So its
 * degrees of freedom are (tr G)^2 / tr G^2. */
bool fm_sandwich_df(fm_scope *scope, const fm_sandwich *sandwich, fm_matrix influence, double alone,
                    double *df)
{
    enum { FEW = 500, AFFORDABLE = 1 << 21 };
    FM_SCRATCH(scratch, scope);
    const fm_partition *units = sandwich->units;
    const fm_matrix q = sandwich->fit->q;
    double trace = alone, squares = alone > 0 ? alone * alone / sandwich->s2_df : 0;
    double second = 0, fourth = 0; /* the sums of |f_g|^2 and |f_g|^4 */
    fm_matrix f, gram;
    if (!fm_zeros(scratch, q.rows, 1, &f))
        return false;
    for (size_t g = 0; g < units->count; g++) {
        const size_t *member = fm_part(units, g), count = fm_part_size(units, g);
        double length = 0;
        for (size_t m = 0; m < count; m++)
            length += FM_AT(influence, 0, member[m]) * FM_AT(influence, 0, member[m]);
        if (count != 1)
            project_unit(sandwich, influence, g, f);
        const double fitted = count != 1 ? fm_inner(f, f) : length * sandwich->leverage[*member];
        trace += length - fitted;
        squares += (length - fitted) * (length - fitted);
        second += fitted;
        fourth += fitted * fitted;
    }

    /* What is off G's diagonal matters only for few units.  For many, tr (f f')^2 is taken at its
     * least, which is exact for a mean. */
    const size_t side = fm_min(q.rows, units->count);
    double whole = second * second / (double)side;
    if (trace * trace < FEW * squares && side * q.rows * units->count <= AFFORDABLE) {
        if (!fm_zeros(scratch, q.rows, units->count, &f))
            return false;
        for (size_t g = 0; g < f.cols; g++)
            project_unit(sandwich, influence, g, fm_cols(f, g, 1));
        if (!fm_product(scratch, f.rows < f.cols ? "NT" : "TN", f, f, &gram))
            return false;
        whole = fm_inner(gram, gram);
    }
    squares += fmax(whole - fourth, 0);
    *df = squares > 0 ? fmax(trace * trace / squares, 1) : 1;
    return true;
}
