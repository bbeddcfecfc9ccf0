/* For one coordinate of variance v, let a = 1 / 4v, c = sqrt(a^2 + a) and A = a + c + 1/2.  The
 * eigenfunction of degree k, times the root of its eigenvalue, is
 *
 *     (2c / A)^(1/4) (1 / 2A)^(k/2) exp(-(c - a) z^2) H_k(sqrt(2c) z) / sqrt(2^k k!),
 *
 * with Hermite's H_k (Zhu, Williams, Rohwer and Morciniec, "Gaussian Regression and Optimal Finite
 * Dimensional Linear Models").  Those of several coordinates are products of these. */
#include "basis/hermite.h"

#include <math.h>

typedef struct {
    double c, envelope; /* c, and c - a */
    double ratio;       /* of one eigenvalue to the last: 1 / 2A */
} constants;

static constants constants_of(double variance)
{
    const double a = 0.25 / variance, c = a * sqrt(1 + 1 / a);
    return (constants){c, a / (c + a), 0.5 / (a + c + 0.5)};
}

/* A function's axes ascend from its first ancestor to itself, so each product arises once.  Each
 * function offers one child at a time, along its own axis first, and the greatest is taken. */
bool fm_hermite_choose(fm_scope *scope, const double *variance, size_t dims, size_t size,
                       fm_hermite *out)
{
    FM_SCRATCH(scratch, scope);
    *out = (fm_hermite){size, 1, FM_COPY(scope, double, variance, dims),
                        FM_NEW(scope, size_t, size), FM_NEW(scope, size_t, size)};
    double *eigenvalue = FM_NEW(scratch, double, size), *ratio = FM_NEW(scratch, double, dims + 1);
    size_t *offer = FM_NEW(scratch, size_t, size);
    if (!out->variance || !out->parent || !out->axis || !eigenvalue || !ratio || !offer)
        return false;
    for (size_t d = 0; d < dims; d++)
        ratio[d] = constants_of(variance[d]).ratio;
    eigenvalue[0] = 1;
    for (size_t m = 1; m < size; m++) {
        size_t best = m - 1;
        for (size_t k = 0; k < m; k++)
            if (eigenvalue[k] * ratio[offer[k]] > eigenvalue[best] * ratio[offer[best]])
                best = k;
        eigenvalue[m] = eigenvalue[best] * ratio[offer[best]];
        out->parent[m] = best;
        out->axis[m] = offer[m] = offer[best]++;
        out->dims = fm_max(out->dims, out->axis[m] + 1);
    }
    return true;
}

/* By the recurrence H_k(u) = 2u H_(k-1)(u) - 2(k - 1) H_(k-2)(u). */
bool fm_hermite_evaluate(fm_scope *scope, const fm_hermite *h, fm_matrix z, fm_matrix out)
{
    FM_SCRATCH(scratch, scope);
    constants *of = FM_NEW(scratch, constants, h->dims);
    double *degree = FM_NEW2(scratch, double, 3, h->size), height = 1;
    if (!of || !degree)
        return false;
    double *up = degree + h->size, *back = up + h->size;
    for (size_t d = 0; d < h->dims; d++) {
        of[d] = constants_of(h->variance[d]);
        height *= pow(4 * of[d].c * of[d].ratio, 0.25);
    }
    for (size_t m = 1; m < h->size; m++) {
        const constants *own = &of[h->axis[m]];
        const double k = degree[m] =
            1 + (h->axis[h->parent[m]] == h->axis[m] ? degree[h->parent[m]] : 0);
        up[m] = sqrt(4 * own->c * own->ratio / k);
        back[m] = own->ratio * sqrt((k - 1) / k);
    }
    for (size_t i = 0; i < z.cols; i++) {
        const double *x = fm_col(z, i);
        double *phi = fm_col(out, i), exponent = 0;
        for (size_t d = 0; d < h->dims; d++)
            exponent += of[d].envelope * x[d] * x[d];
        phi[0] = height * exp(-exponent);
        for (size_t m = 1; m < h->size; m++)
            phi[m] =
                up[m] * x[h->axis[m]] * phi[h->parent[m]] - back[m] * phi[h->parent[h->parent[m]]];
    }
    return true;
}

/* By central differences, at a step that is small beside a coordinate's spread. */
bool fm_hermite_gradient(fm_scope *scope, const fm_hermite *h, fm_matrix z, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix moved, phi;
    if (!fm_zeros(scope, h->dims, h->size, out) || !fm_clone(scratch, z, &moved) ||
        !fm_zeros(scratch, h->size, z.cols, &phi))
        return false;
    for (size_t d = 0; d < h->dims; d++) {
        for (int side = -1; side <= 1; side += 2) {
            const double step = side * 1e-3 * sqrt(h->variance[d]);
            for (size_t i = 0; i < z.cols; i++)
                FM_AT(moved, d, i) = FM_AT(z, d, i) + step;
            if (!fm_hermite_evaluate(scratch, h, moved, phi))
                return false;
            for (size_t i = 0; i < z.cols; i++)
                fm_add(fm_rows(*out, d, 1), 0.5 / step / (double)z.cols,
                       fm_view(fm_col(phi, i), 1, h->size));
        }
        fm_assign(fm_rows(moved, d, 1), fm_rows(z, d, 1));
    }
    return true;
}

void fm_hermite_store(fm_archive folder, const fm_hermite *h)
{
    fm_store_matrix(folder, "variances", fm_view(h->variance, 1, h->dims));
    fm_store_indices(folder, "parents", h->parent, h->size);
    fm_store_indices(folder, "along", h->axis, h->size);
}

bool fm_hermite_fetch(fm_scope *scope, fm_archive folder, fm_hermite *out)
{
    fm_matrix variance;
    if (!fm_fetch_finite(scope, folder, "variances", 1, FM_ANY, &variance))
        return false;
    *out = (fm_hermite){.size = FM_ANY, .dims = variance.cols, .variance = variance.v};
    return fm_fetch_indices(scope, folder, "along", out->dims, &out->size, &out->axis) &&
           (out->size || fm_damaged(scope, folder, "along")) &&
           fm_fetch_indices(scope, folder, "parents", out->size, &out->size, &out->parent);
}
