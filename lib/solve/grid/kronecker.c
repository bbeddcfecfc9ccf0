#include "solve/grid/kronecker.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "solve/grid/curves.h"
#include "solve/pencil.h"

/* A direction this much rougher than the smoothest is lost in the pencil's rounding error. */
#define UNSEEN 1e13

bool fm_dr_from(fm_scope *scope, fm_matrix gram, fm_matrix penalty, bool relative, fm_dr_basis *out)
{
    fm_pencil pencil;
    if (!fm_pencil_from(scope, gram, penalty, &pencil))
        return false;
    *out = (fm_dr_basis){pencil.basis, pencil.penalty, pencil.free};

    /* If no penalised direction is seen, the first one's Gram value is itself rounding error. */
    const double largest = pencil.free < pencil.basis.cols ? pencil.gram[pencil.free] : 0;
    const double least = fmax(largest, fm_trace(gram) / fm_trace(penalty)) / UNSEEN;
    size_t k = pencil.free;
    for (; k < pencil.basis.cols && pencil.gram[k] > least; k++) {
        fm_scale(fm_cols(out->t, k, 1), 1 / sqrt(pencil.gram[k]));
        out->roughness[k] = (relative ? largest : 1) / pencil.gram[k];
    }
    out->t.cols = k;
    return k || fm_fail(scope, "the basis is zero wherever there are data");
}

double fm_dr_roughness(const fm_dr_basis *dr, double share)
{
    const size_t penalised = dr->t.cols - dr->free;
    return penalised ? dr->roughness[dr->free + (size_t)(share * (double)(penalised - 1))] : 1;
}

/* op(t) times each output of a stacked matrix. */
static bool transform(fm_scope *scope, const char *ops, fm_matrix t, fm_matrix stacked,
                      fm_matrix *out)
{
    const size_t from = ops[0] == 'T' ? t.rows : t.cols;
    if (!fm_product(scope, ops, t, fm_recut(stacked, from), out))
        return false;
    *out = fm_recut(*out, out->rows * (stacked.rows / from));
    return true;
}

bool fm_dr_enter(fm_scope *scope, const fm_dr_basis *dr, fm_matrix scores, fm_matrix *out)
{
    return transform(scope, "TN", dr->t, scores, out);
}

bool fm_dr_leave(fm_scope *scope, const fm_dr_basis *dr, fm_matrix coefficients, fm_matrix *out)
{
    return transform(scope, "NN", dr->t, coefficients, out);
}

bool fm_kronecker_from(fm_scope *scope, const fm_dr_basis *dr, fm_matrix moment, size_t outputs,
                       fm_kronecker *out)
{
    const size_t size = dr->t.cols, columns = moment.rows;
    *out = (fm_kronecker){.dr = dr, .mu = FM_NEW(scope, double, columns)};
    if (!out->mu || !fm_identity(scope, columns, &out->white) ||
        !fm_clone(scope, moment, &out->q) ||
        !fm_zeros(scope, size * outputs, columns, &out->work) ||
        !fm_zeros(scope, size, columns, &out->shrink) || !fm_cholesky(scope, out->q))
        return false;
    fm_solve_left(scope, FM_TRANSPOSED, out->q, out->white);
    return true;
}

static double weighted_dot(size_t count, const double *weight, const double *x, const double *y)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += weight[i] * x[i] * y[i];
    return sum;
}

/* Rotates two columns until they are orthogonal under lambda; false if they were. */
static bool rotate(fm_kronecker *system, const double *lambda, size_t a, size_t b)
{
    const size_t count = system->q.rows;
    double *x = fm_col(system->q, a), *y = fm_col(system->q, b), *mu = system->mu;
    const double overlap = weighted_dot(count, lambda, x, y);
    if (!(fabs(overlap) > 1e-14 * sqrt(mu[a]) * sqrt(mu[b]) + 1e-150))
        return false;
    const double cotangent = (mu[b] - mu[a]) / (2 * overlap);
    const double tangent =
        copysign(1, cotangent) / (fabs(cotangent) + sqrt(1 + cotangent * cotangent));
    const double cosine = 1 / sqrt(1 + tangent * tangent), sine = cosine * tangent;
    for (size_t i = 0; i < count; i++) {
        const double old = x[i];
        x[i] = cosine * old - sine * y[i];
        y[i] = sine * old + cosine * y[i];
    }
    mu[a] = weighted_dot(count, lambda, x, x);
    mu[b] = weighted_dot(count, lambda, y, y);
    return true;
}

FM_VECTORISED static void fill_shrinkage(size_t count, const double *roughness, double mu,
                                         double *shrink)
{
    for (size_t k = 0; k < count; k++)
        shrink[k] = 1 / (1 + roughness[k] * mu);
}

/* One-sided Jacobi rotations, because the lambdas may differ by twenty decades and the small mu
 * must still be right (Demmel and Veselic, "Jacobi's Method is More Accurate than QR"). */
void fm_kronecker_set(fm_kronecker *system, const double *lambda)
{
    enum { MAX_SWEEPS = 40 };
    const fm_matrix q = system->q;
    fm_assign(q, system->white);
    for (size_t a = 0; a < q.cols; a++)
        system->mu[a] = weighted_dot(q.rows, lambda, fm_col(q, a), fm_col(q, a));
    bool moved = true;
    for (int sweep = 0; moved && sweep < MAX_SWEEPS; sweep++) {
        moved = false;
        for (size_t a = 0; a < q.cols; a++)
            for (size_t b = a + 1; b < q.cols; b++)
                moved |= rotate(system, lambda, a, b);
    }
    for (size_t a = 0; a < q.cols; a++)
        fill_shrinkage(system->shrink.rows, system->dr->roughness, system->mu[a],
                       fm_col(system->shrink, a));
}

FM_VECTORISED static void multiply(size_t count, const double *factor, double *x)
{
    for (size_t k = 0; k < count; k++)
        x[k] *= factor[k];
}

void fm_kronecker_solve(fm_scope *scope, const fm_kronecker *system, fm_matrix c, fm_matrix b)
{
    const fm_matrix work = system->work, shrink = system->shrink;
    fm_gemm(scope, "NN", 1, c, system->q, 0, work);
    for (size_t a = 0; a < work.cols; a++)
        for (size_t first = 0; first < work.rows; first += shrink.rows)
            multiply(shrink.rows, fm_col(shrink, a), &FM_AT(work, first, a));
    fm_gemm(scope, "NT", 1, work, system->q, 0, b);
}
