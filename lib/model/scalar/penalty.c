/* The problem's penalties and its constraint, on the scaled coefficients. */
#include "model/scalar/problem.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "model/scalar/random.h"
#include "solve/manifold.h"

static bool new_square(fm_scope *scope, const fm_problem *problem, fm_matrix *out)
{
    return fm_zeros(scope, problem->gram.rows, problem->gram.rows, out);
}

static void add_roughness(fm_matrix to, const fm_problem *problem, size_t f)
{
    const fm_basis *basis = &problem->curve[f].basis;
    fm_curve_add_blocks(to, &problem->curve[f],
                        problem->study->request->as_written ? 1 : basis->penalty_unit,
                        basis->penalty);
}

static void add_l2(fm_matrix to, const fm_problem *problem, size_t f)
{
    const fm_curve *curve = &problem->curve[f];
    const size_t first = curve->first, size = curve->basis.size;
    fm_curve_add_blocks(to, curve,
                        problem->study->request->as_written ? 1 : 1 / fm_curve_length(curve),
                        fm_block(problem->gram, first, first, size, size));
}

static bool check_left(fm_scope *scope, const fm_penalty_offer *offer, size_t size)
{
    const fm_matrix a = offer->left;
    if (a.rows != size || a.cols != size)
        return fm_fail(scope, "%s: the matrix is %zu by %zu, but the basis has %zu functions",
                       offer->source, a.cols, a.rows, size);
    if (!fm_finite(a))
        return fm_fail(scope, "%s: the matrix has a missing value", offer->source);
    return fm_check_penalty(scope, a, FM_PRINTED) || fm_blame(scope, offer->source);
}

/* The user's matrix, rid of the negative eigenvalues that printing leaves.  It is meant for
 * coefficients in the user's units, so several curves keep their relative scales. */
static bool add_own(fm_scope *scope, fm_matrix to, const fm_problem *problem,
                    const fm_penalty_offer *offer)
{
    FM_SCRATCH(scratch, scope);
    const size_t size = to.rows;
    double *value = FM_NEW(scratch, double, size);
    fm_matrix root;
    if (!value || !check_left(scope, offer, size) || !fm_clone(scratch, offer->left, &root) ||
        !fm_eigen(scope, root, value))
        return false;
    if (!(value[size - 1] > 0))
        return fm_fail(scope, "%s: the matrix is all zeros", offer->source);
    for (size_t j = 0; j < size; j++)
        for (size_t k = 0; k < size; k++)
            FM_AT(root, k, j) *=
                sqrt(fmax(value[j], 0)) * problem->score_unit[0] / problem->score_unit[k];
    fm_syrk(scope, FM_AS_IS, 1, root, 1, to);
    return true;
}

static bool left_side(fm_scope *scope, const fm_problem *problem, const fm_penalty_offer *offer,
                      fm_matrix *out)
{
    if (offer->kind == FM_COVARIANCE) {
        *out = problem->covariance;
        return true;
    }
    if (!new_square(scope, problem, out))
        return false;
    if (offer->kind == FM_OWN_MATRIX && !add_own(scope, *out, problem, offer))
        return false;
    for (size_t f = 0; offer->kind != FM_OWN_MATRIX && f < problem->curves; f++)
        (offer->kind == FM_L2 ? add_l2 : add_roughness)(*out, problem, f);
    return !problem->directions.v ||
           fm_congruence(scope, fm_cols(problem->directions, 0, problem->covariance.rows), *out,
                         out);
}

static fm_weighting weighed_by(const fm_params *params, const char *name, const char *times)
{
    return (fm_weighting){{name, .given = fm_params_take(params, name)}, times, false};
}

/* A learned prior has its own size, unless that was learnt for another objective than this one. */
static fm_weighting weighed_by_ridge(const fm_study *study)
{
    fm_weighting ridge = weighed_by(&study->request->params, "ridge", NULL);
    ridge.by.value = 1;
    ridge.by.fixed = !ridge.by.given && (!study->formula->randoms || fm_absorbed_sites(study)) &&
                     (study->formula->randoms || !fm_study_joins(study)) &&
                     !study->request->penalties;
    for (size_t r = 0; r < study->response.cols; r++)
        ridge.by.fixed &= study->loss[r].type->quadratic ||
                          (study->loss[r].type->likelihood && !study->records->group.name);
    ridge.by_task = true;
    return ridge;
}

/* eta1 Gamma (x) I for each curve, or one ridge for all; with a graph, eta2 (Sigma + those) (x)
 * Omega; and the user's own. */
bool fm_problem_penalise(fm_scope *scope, fm_problem *problem)
{
    const fm_study *study = problem->study;
    const fm_request *request = study->request;
    const size_t curves = study->learns ? 1 : problem->curves;
    const size_t most = 2 * curves + 1 + request->penalties;
    fm_penalty_term *term = FM_NEW(scope, fm_penalty_term, most);
    fm_weighting *weight = problem->weighting = FM_NEW(scope, fm_weighting, most);
    size_t count = 0;
    if (!term || !weight)
        return false;
    if (study->learns) {
        weight[count] = weighed_by_ridge(study);
        if (!fm_identity(scope, problem->covariance.rows, &term[count++].left))
            return false;
    }
    for (; count < curves; count++) {
        if (!new_square(scope, problem, &term[count].left) ||
            !fm_hyper_named(scope, &request->params, "eta1", problem->curve[count].name, curves > 1,
                            &weight[count].by))
            return false;
        add_roughness(term[count].left, problem, count);
        weight[count].by_task = true;
    }
    if (study->graph) {
        weight[count] = weighed_by(&request->params, "eta2", NULL);
        term[count++] = (fm_penalty_term){problem->covariance, study->graph};
        for (size_t f = 0; f < curves; f++) {
            weight[count] = weighed_by(&request->params, "eta2", weight[f].by.name);
            term[count++] = (fm_penalty_term){term[f].left, study->graph};
        }
    }
    for (size_t j = 0; j < request->penalties; j++, count++) {
        const char *name = fm_format(scope, "p%zu", j + 1);
        if (!name || !left_side(scope, problem, &request->penalty[j], &term[count].left))
            return false;
        weight[count] = weighed_by(&request->params, name, NULL);
        term[count].right = study->right[j];
    }
    problem->multitask.term = term;
    problem->multitask.terms = count;
    return true;
}

size_t fm_problem_full_rank(const fm_problem *problem)
{
    return fm_min(problem->multitask.scores.rows, problem->multitask.tasks);
}

/* The inner product of two slopes in the user's units. */
static bool user_gram(fm_scope *scope, const fm_problem *problem, fm_matrix *out)
{
    if (!fm_clone(scope, problem->gram, out))
        return false;
    for (size_t j = 0; j < out->cols; j++) {
        const double unit = problem->response_unit[0] / problem->score_unit[j];
        fm_scale(fm_cols(*out, j, 1), unit * unit);
    }
    return true;
}

bool fm_problem_constraint(fm_scope *scope, const fm_problem *problem, size_t rank,
                           const fmtr_manifold **out)
{
    const char *name = problem->study->request->manifold;
    *out = NULL;
    if (!name && (!rank || rank >= fm_problem_full_rank(problem)))
        return true;
    fmtr_manifold *manifold = FM_NEW(scope, fmtr_manifold, 1);
    fm_matrix gram;
    *out = manifold;
    if (!manifold)
        return false;
    if (!name)
        return fm_manifold_rank(scope, rank, manifold);
    return user_gram(scope, problem, &gram) &&
           fm_manifold_named(scope, name, gram, problem->multitask.tasks, manifold);
}
