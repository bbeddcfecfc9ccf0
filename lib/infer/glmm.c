/* With E the regression of the shared columns on the random ones, and V the covariance of beta,
 *
 *     cov(beta, v) = -V E,    var(v) = A^-1 + E' V E. */
#include "infer/glmm.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "base/sort.h"

/* A^-1 on the pattern of A, from Z = D^-1 L^-1 + (I - L') Z: Erisman and Tinney, "On Computing
 * Certain Elements of the Inverse of a Sparse Matrix". */
static bool sparse_inverse(fm_scope *scope, const fm_glmm *model, fm_sparse *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_ldl_plan *plan = &model->plan;
    double *below = FM_NEW(scratch, double, plan->start[plan->size]),
           *diagonal = FM_NEW(scratch, double, plan->size);
    *out = model->a;
    if (!below || !diagonal || !(out->value = FM_NEW(scope, double, out->start[out->size])))
        return false;
    for (size_t j = plan->size; j--;) {
        const size_t count = plan->start[j + 1] - plan->start[j],
                     *row = plan->row + plan->first_row[j];
        const double *l = model->factor.value + plan->start[j];
        double *z = below + plan->start[j];
        for (size_t a = 0; a < count; a++) {
            const size_t *later = plan->row + plan->first_row[row[a]];
            const double *known = below + plan->start[row[a]];
            z[a] -= diagonal[row[a]] * l[a];
            for (size_t b = a + 1, p = 0; b < count; b++) {
                while (later[p] != row[b])
                    p++;
                z[a] -= known[p] * l[b];
                z[b] -= known[p] * l[a];
            }
        }
        const size_t node = plan->order[j];
        diagonal[j] = out->value[fm_sparse_find(out, node, node)] =
            1 / model->factor.pivot[j] - fm_dot(count, l, z);
        for (size_t a = 0; a < count; a++) {
            const size_t other = plan->order[row[a]], at = fm_sparse_find(out, other, node);
            if (at != FM_NONE)
                out->value[at] = out->value[fm_sparse_find(out, node, other)] = z[a];
        }
    }
    return true;
}

/* The unknowns, less tr(V (P + E Q E')) + tr(A^-1 Q). */
bool fm_glmm_edf(fm_scope *scope, const fm_glmm *model, double *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix e = fm_rows(model->regression, 0, model->x.rows);
    fm_sparse inverse;
    fm_matrix eq, prior;
    if (!sparse_inverse(scratch, model, &inverse) || !fm_zeros(scratch, e.rows, e.cols, &eq) ||
        !fm_clone(scratch, model->penalty, &prior))
        return false;
    fm_sparse_apply(&model->q, e, eq);
    fm_gemm(scope, "NT", 1, eq, e, 1, prior);
    fm_cholesky_solve(scope, model->schur, prior);
    *out = (double)(e.rows + e.cols) - fm_trace(prior) -
           fm_dot(inverse.start[inverse.size], inverse.value, model->q.value);
    return true;
}

void fm_glmm_coefficients(fm_scope *scope, const fm_glmm *model, const fm_random_effects *sites,
                          fm_matrix map, fm_matrix out)
{
    for (size_t m = 0; m < out.cols; m++)
        fm_assign(fm_cols(out, m, 1), model->beta);
    if (sites)
        fm_gemm(scope, "NN", 1, map, fm_view(model->v.v + sites->first, map.cols, sites->levels), 1,
                fm_cols(out, 1, sites->levels));
}

bool fm_glmm_covariance(fm_scope *scope, const fm_glmm *model, const fm_random_effects *sites,
                        fm_matrix map, double share, const fm_covariance *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t shared = model->x.rows, kept = out->scalars + out->basis.cols,
                 skip = shared - kept;
    fm_matrix v, bias, across;
    fm_sparse inverse;
    if (!fm_clone(scratch, model->schur, &v) || !fm_cholesky_invert(scope, v) ||
        !fm_congruence(scratch, v, model->penalty, &bias) ||
        (sites &&
         !(sparse_inverse(scratch, model, &inverse) && fm_transposed(scratch, map, &across))))
        return false;
    fm_add(v, share - 1, bias);
    fm_covariance_put(out, 0, fm_block(v, skip, skip, kept, kept));
    for (size_t m = 0; sites && m < sites->levels; m++) {
        FM_SCRATCH(site, scope);
        const size_t size = sites->z.rows, first = sites->first + m * size;
        const fm_matrix e = fm_block(model->regression, 0, first, shared, size);
        fm_matrix own, ve, block;
        if (!fm_product(site, "NN", v, e, &ve) || !fm_product(site, "TN", e, ve, &own))
            return false;
        for (size_t k = 0; k < size; k++)
            fm_axpy(size, 1, inverse.value + fm_sparse_find(&inverse, first, first + k),
                    fm_col(own, k));
        if (!fm_congruence(site, across, own, &block))
            return false;
        fm_add(block, 1, v);
        fm_gemm(scope, "NT", -1, ve, map, 1, block);
        fm_gemm(scope, "NT", -1, map, ve, 1, block);
        fm_covariance_put(out, 1 + m, fm_block(block, skip, skip, kept, kept));
    }
    return true;
}

bool fm_glmm_nested(fm_scope *scope, const fm_glmm *model, const fm_random_effects *groups,
                    bool *out)
{
    *out = true;
    for (const fm_random_effects *t = model->random; t < model->random + model->randoms; t++) {
        FM_SCRATCH(scratch, scope);
        size_t *within = FM_NEW(scratch, size_t, t->levels);
        if (!within)
            return false;
        for (size_t i = 0; i < model->x.cols; i++)
            within[t->level[i]] = groups->level[i];
        for (size_t i = 0; i < model->x.cols; i++)
            *out &= !t->graph && within[t->level[i]] == groups->level[i];
    }
    return true;
}

/* Without group g, beta moves by (S - S_g)^-1 s_g, where S_g and s_g are the group's parts of the
 * Schur complement and of the score.  Among very many groups S_g does not matter. */
bool fm_glmm_jackknife(fm_scope *scope, const fm_glmm *model, const fm_random_effects *groups,
                       double dispersion, double share, const fm_covariance *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t shared = model->x.rows, kept = out->scalars + out->basis.cols;
    const bool exact = (double)groups->levels * pow((double)shared, 3) < 4e9;
    bool *seen = FM_NEW(scratch, bool, model->v.rows);
    fm_matrix v, whole, rest, moves, sum;
    fm_buckets rows;
    if (!seen || !fm_bucket(scratch, groups->level, model->x.cols, groups->levels, &rows) ||
        !fm_clone(scratch, model->schur, &v) || !fm_cholesky_invert(scope, v) ||
        !fm_clone(scratch, model->penalty, &whole) || !fm_clone(scratch, v, &rest) ||
        !fm_zeros(scratch, shared, groups->levels, &moves) ||
        !fm_congruence(scratch, v, model->penalty, &sum))
        return false;
    const fm_matrix e = fm_rows(model->regression, 0, shared), xz = fm_rows(model->xz, 0, shared);
    fm_add(whole, 1, fm_block(model->xx, 0, 0, shared, shared));
    fm_gemm(scope, "NT", -1, e, xz, 1, whole);
    fm_scale(whole, 1 + 1e-7); /* for what one group alone determines */
    for (size_t g = 0; g < groups->levels; g++) {
        FM_SCRATCH(own, scope);
        const size_t *row = rows.item + rows.start[g], count = rows.start[g + 1] - rows.start[g];
        const fm_matrix move = fm_cols(moves, g, 1);
        fm_matrix x;
        if (!fm_pick_cols(own, model->x, row, count, &x))
            return false;
        fm_assign(rest, whole);
        for (size_t j = 0; j < count; j++) {
            const size_t i = row[j];
            double weight, residual = fm_glmm_working(model, i, &weight) -
                                      fm_dot(shared, fm_col(x, j), model->beta.v);
            for (const fm_random_effects *t = model->random; t < model->random + model->randoms;
                 t++) {
                const size_t size = t->z.rows, first = t->first + t->level[i] * size;
                residual -= fm_dot(size, fm_col(t->z, i), model->v.v + first);
                if (exact && !seen[first])
                    fm_gemm(scope, "NT", 1, fm_cols(e, first, size), fm_cols(xz, first, size), 1,
                            rest);
                seen[first] = true;
            }
            fm_add(move, weight * residual, fm_cols(x, j, 1));
            fm_scale(fm_cols(x, j, 1), sqrt(weight));
        }
        if (exact)
            fm_syrk(scope, FM_AS_IS, -1, x, 1, rest);
        fm_cholesky_solve(scope, exact && fm_cholesky(scope, rest) ? rest : model->schur, move);
    }
    fm_syrk(scope, FM_AS_IS, 1 / dispersion, moves, share, sum);
    fm_covariance_put(out, 0, fm_block(sum, shared - kept, shared - kept, kept, kept));
    return true;
}
