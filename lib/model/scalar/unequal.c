/* Scalar coefficients where the errors' variance differs from row to row.
 *
 * Let V be the model's covariance of a task's coefficients, and g_i the influence of row i on its
 * scalar coefficients, in coordinates where their own covariance is I.  White's sandwich, in
 * MacKinnon and White's form HC2, adds to that I
 *
 *     D = sum_i g_i g_i' (r_i - 1),   r_i = e_i^2 / (1 - g_i' g_i) / s^2,
 *
 * with e_i Pearson's residual.  A sandwich of few rows is often too small by chance, so only the
 * positive part of D is taken, which gives every combination at least the larger of the two
 * variances (Angrist and Pischke, "Mostly Harmless Econometrics", 8.1).  The slopes follow by their
 * regression M on the scalar coefficients, and V gains M D+ M'. */
#include "model/scalar/unequal.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "base/sort.h"
#include "base/spill.h"

enum { BATCH = 128 };

/* M, in the covariance's dense coordinates (a, c), and the `influence` that takes a row (z, x) to
 * g. */
static bool regress_on_scalars(fm_scope *scope, const fm_covariance *v, size_t task, fm_matrix *m,
                               fm_matrix *influence)
{
    const size_t scalars = v->scalars, lead = v->basis.cols - v->tail.rows, side = scalars + lead;
    const fm_matrix centre = fm_view(fm_col(v->centre, task), scalars, lead);
    const double *packed = fm_col(v->dense, task);
    fm_matrix dense, own;
    if (!fm_zeros(scope, side, side, &dense) ||
        !fm_zeros(scope, scalars + v->basis.rows, scalars, influence))
        return false;
    for (size_t i = 0; i < side; i++)
        for (size_t j = 0; j <= i; j++)
            FM_AT(dense, i, j) = FM_AT(dense, j, i) = *packed++;

    /* theta = a - centre c */
    *m = fm_cols(dense, 0, scalars);
    fm_gemm(scope, "NT", -1, fm_cols(dense, scalars, lead), centre, 1, *m);
    const fm_matrix of_a = fm_rows(*m, 0, scalars), of_c = fm_rows(*m, scalars, lead);
    if (!fm_clone(scope, of_a, &own))
        return false;
    fm_gemm(scope, "NN", -1, centre, of_c, 1, own);
    if (!fm_cholesky_semidefinite(scope, own))
        return false;
    fm_solve_right(scope, FM_TRANSPOSED, own, *m);

    /* The regression of theta on itself is that root. */
    fm_assign(fm_rows(*influence, 0, scalars), own);
    fm_gemm(scope, "NN", 1, fm_cols(v->basis, 0, lead), of_c, 0,
            fm_rows(*influence, scalars, v->basis.rows));
    return true;
}

/* D, from the `count` of the problem's rows in `own`. */
static bool find_excess(fm_scope *scope, const fm_problem *problem, const fm_multitask_fit *fit,
                        size_t task, const size_t *own, size_t count, double dispersion,
                        fm_matrix influence, fm_matrix excess)
{
    const fm_multitask *p = &problem->multitask;
    const fm_loss_type *loss = p->loss[task].type;
    const size_t scalars = p->scalars.rows, r = fm_response_of(problem->frame, task);
    double square[BATCH], squares = 0, spare = 0;
    fm_matrix rows, influences, expected;
    if (!fm_zeros(scope, influence.rows, fm_min(count, BATCH), &rows) ||
        !fm_zeros(scope, scalars, rows.cols, &influences) || !fm_clone(scope, excess, &expected))
        return false;
    for (size_t first = 0; first < count; first += BATCH) {
        const size_t batch = fm_min(count - first, BATCH);
        size_t filled = 0;
        for (const size_t *j = own + first; j < own + first + batch; j++) {
            const size_t i = problem->row[*j];
            const double y = FM_AT(p->response, i, r), w = fm_problem_weight(problem, i);
            if (isnan(y))
                continue;
            const fm_expansion at =
                loss->expand((fm_loss_point){y, fm_problem_predict(problem, fit, i, r), 0, 0, NAN});
            const fm_matrix row = fm_cols(rows, filled, 1);
            fm_assign(fm_rows(row, 0, scalars), fm_cols(p->scalars, i, 1));
            fm_assign(fm_rows(row, scalars, p->scores.rows), fm_cols(p->scores, i, 1));
            fm_scale(row, sqrt(w * (loss->quadratic ? 1 : at.curvature) / dispersion));
            square[filled++] = w * at.slope * at.slope / fmax(at.curvature, 1e-100);
            fm_passed(p->scores, i);
        }
        const fm_matrix g = fm_cols(influences, 0, filled);
        fm_gemm(scope, "TN", 1, influence, fm_cols(rows, 0, filled), 0, g);
        for (size_t k = 0; k < filled; k++) {
            const double left = 1 - fm_dot(scalars, fm_col(g, k), fm_col(g, k));
            if (left < 0.01) { /* the row alone determines a coefficient, and shows no error */
                fm_fill(fm_cols(g, k, 1), 0);
                continue;
            }
            squares += square[k];
            spare += left;
            square[k] /= left;
        }
        fm_syrk(scope, FM_AS_IS, 1, g, 1, expected);
        fm_weigh_cols(g, square);
        fm_syrk(scope, FM_AS_IS, 1, g, 1, excess);
    }
    fm_scale(excess, squares > 0 ? spare / squares : 0);
    fm_add(excess, -1, expected);
    return true;
}

/* V += M D+ M' */
static bool add_positive_part(fm_scope *scope, fm_matrix m, fm_matrix excess, double *packed)
{
    double *value = FM_NEW(scope, double, excess.cols);
    fm_matrix root, more;
    if (!value || !fm_eigen(scope, excess, value))
        return false;
    for (size_t k = 0; k < excess.cols; k++)
        value[k] = fmax(value[k], 0);
    fm_weigh_cols(excess, value);
    if (!fm_product(scope, "NN", m, excess, &root) || !fm_product(scope, "NT", root, root, &more))
        return false;
    for (size_t i = 0; i < more.rows; i++)
        for (size_t j = 0; j <= i; j++)
            *packed++ += FM_AT(more, j, i);
    return true;
}

bool fm_allow_unequal_variances(fm_scope *scope, const fm_problem *problem,
                                const fm_multitask_fit *fit, fm_fitted *fitted)
{
    FM_SCRATCH(scratch, scope);
    const fm_multitask *p = &problem->multitask;
    const fm_covariance *v = &fitted->errors.covariance;
    const size_t responses = p->response.cols;
    if (v->scalars <= problem->frame->formula->intercept)
        return true;
    size_t *label = FM_NEW(scratch, size_t, problem->rows);
    fm_buckets by_label;
    for (size_t j = 0; label && p->task && j < problem->rows; j++)
        label[j] = p->task[problem->row[j]];
    if (!label || !fm_bucket(scratch, label, problem->rows, p->tasks / responses, &by_label))
        return false;
    for (size_t task = 0; task < p->tasks; task++) {
        FM_SCRATCH(inner, scope);
        const size_t *start = by_label.start + task / responses;
        fm_matrix m, influence, excess;
        if (!p->loss[task].type->likelihood || isinf(fitted->errors.df[task]) ||
            !(fitted->dispersion[task] > 0) || !fm_finite(fm_cols(v->dense, task, 1)))
            continue;
        if (!regress_on_scalars(inner, v, task, &m, &influence) ||
            !fm_zeros(inner, v->scalars, v->scalars, &excess) ||
            !find_excess(inner, problem, fit, task, by_label.item + start[0], start[1] - start[0],
                         fitted->dispersion[task], influence, excess) ||
            !add_positive_part(inner, m, excess, fm_col(v->dense, task)))
            return false;
    }
    return true;
}
