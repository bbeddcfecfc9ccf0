/* With E the regression of the shared columns on the random ones, and V the covariance of beta,
 *
 *     cov(beta, v) = -V E,    var(v) = A^-1 + E' V E. */
#include "infer/glmm.h"

#include "base/blas.h"
#include "base/factor.h"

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
