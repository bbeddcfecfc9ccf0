/* Block (p, q) of the Gram matrix is the sum over the points of a_pq v v', where a is the weighted
 * moment of the covariates of those seen at the point. */
#include "solve/grid/gappy.h"

#include "base/blas.h"
#include "base/factor.h"

/* Keeps the matrix definite where no data determine an unpenalised direction. */
#define RIDGE 1e-12

bool fm_gappy_factor(fm_scope *scope, const fm_regression *regression, const double *lambda,
                     fm_matrix gram)
{
    const size_t size = regression->frame.t.cols;
    for (size_t at = 0; at < gram.rows; at++) {
        const size_t p = at / size;
        FM_AT(gram, at, at) += lambda[p] * regression->frame.roughness[at % size] +
                               RIDGE * FM_AT(regression->moment, p, p);
    }
    return fm_cholesky(scope, gram);
}

double fm_gappy_cost(const fm_regression *regression, size_t count)
{
    const fm_curves *curves = regression->curves;
    const double size = (double)(regression->frame.t.cols * regression->x.rows);
    return (double)curves->outputs * size * size *
           ((double)curves->values.cols / 2 + size / 6 + (double)count);
}

/* Fills the blocks (p, q) for p from q down.  `values` are in the frame's coordinates. */
static bool fill_blocks(fm_scope *scope, const fm_regression *regression, fm_matrix values,
                        size_t output, size_t q, fm_matrix gram)
{
    FM_SCRATCH(scratch, scope);
    const size_t size = values.rows, outputs = regression->curves->outputs;
    fm_matrix unit, moments, weighted;
    if (!fm_zeros(scratch, regression->x.rows * outputs, values.cols, &unit) ||
        !fm_clone(scratch, values, &weighted))
        return false;
    fm_fill(fm_rows(unit, q * outputs + output, 1), 1);
    if (!fm_curves_weigh(scratch, regression->curves, unit, regression->x, &moments))
        return false;
    for (size_t p = q; p < regression->x.rows; p++) {
        fm_assign(weighted, values);
        for (size_t j = 0; j < values.cols; j++)
            fm_scale(fm_cols(weighted, j, 1), FM_AT(moments, p * outputs + output, j));
        fm_gemm(scope, "NT", 1, weighted, values, 0,
                fm_block(gram, p * size, q * size, size, size));
    }
    return true;
}

bool fm_gappy_solve(fm_scope *scope, const fm_regression *regression, const double *lambda,
                    fm_matrix c)
{
    FM_SCRATCH(scratch, scope);
    const fm_curves *curves = regression->curves;
    const size_t size = regression->frame.t.cols, columns = regression->x.rows;
    fm_matrix values, gram, own;
    if (!fm_product(scratch, "TN", regression->frame.t, curves->values, &values) ||
        !fm_zeros(scratch, size * columns, size * columns, &gram) ||
        !fm_zeros(scratch, gram.rows, c.cols, &own))
        return false;
    for (size_t l = 0; l < curves->outputs; l++) {
        const fm_matrix part = fm_rows(fm_recut(c, size * curves->outputs), l * size, size);
        for (size_t q = 0; q < columns; q++)
            if (!fill_blocks(scope, regression, values, l, q, gram))
                return false;
        if (!fm_gappy_factor(scope, regression, lambda, gram))
            return false;
        fm_assign(fm_recut(own, size), part);
        fm_cholesky_solve(scope, gram, own);
        fm_assign(part, fm_recut(own, size));
    }
    return true;
}
