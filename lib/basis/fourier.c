/* 1, sqrt(2) sin(2 pi s), sqrt(2) cos(2 pi s), sqrt(2) sin(4 pi s) and so on, where s is the
 * fraction of the interval, penalised by the integral of a derivative's square. */
#include <math.h>

#include "basis/interval.h"

enum { USUAL_SIZE = 31, USUAL_DERIVATIVE = 2, MAX_DERIVATIVE = 20 };

static bool along(fm_scope *scope, const fm_basis *basis, const double *fractions, size_t count,
                  fm_banded *out)
{
    out->first = NULL;
    if (!fm_zeros(scope, basis->size, count, &out->values))
        return false;
    for (size_t j = 0; j < count; j++) {
        const double c = cos(2 * M_PI * fractions[j]), s = sin(2 * M_PI * fractions[j]);
        double *phi = fm_col(out->values, j), cosine = M_SQRT2, sine = 0;
        phi[0] = 1;
        for (size_t k = 1; k < basis->size; k += 2) {
            phi[k] = sine * c + cosine * s;
            cosine = cosine * c - sine * s;
            sine = phi[k];
            if (k + 1 < basis->size)
                phi[k + 1] = cosine;
        }
    }
    return true;
}

/* Exact to rounding, since a piece is at most half of the shortest wave. */
static size_t gauss_points(const fm_basis *basis)
{
    (void)basis;
    return 16;
}

static bool set_functions(fm_scope *scope, fm_basis *basis, size_t derivative)
{
    basis->detail = FM_COPY(scope, size_t, &derivative, 1);
    if (!basis->detail || !fm_zeros(scope, basis->size, basis->size, &basis->penalty))
        return false;
    for (size_t k = 0; k < basis->size; k++) {
        const size_t waves = (k + 1) / 2;
        FM_AT(basis->penalty, k, k) = pow(2 * M_PI * (double)waves, 2 * (double)derivative);
    }
    return fm_interval_scale_roughness(scope, basis, derivative);
}

static bool build(fm_scope *scope, fm_recipe *recipe, fm_basis *basis)
{
    size_t derivative = USUAL_DERIVATIVE;
    fm_matrix positions;
    basis->size = recipe->size ? recipe->size : USUAL_SIZE;
    return fm_params_count(scope, recipe->params, "derivative", 0, MAX_DERIVATIVE, &derivative) &&
           fm_recipe_interval(scope, recipe, basis, &positions) &&
           fm_params_all_taken(scope, recipe->params, "from, to, derivative") &&
           fm_interval_cut(scope, basis, basis->size) && set_functions(scope, basis, derivative);
}

static void store(fm_archive archive, const fm_basis *basis)
{
    fm_store_count(archive, "derivative", *(const size_t *)basis->detail);
}

static bool fetch(fm_scope *scope, fm_archive archive, fm_basis *basis)
{
    size_t derivative;
    if (basis->points || basis->pieces != basis->size)
        return fm_damaged(scope, archive, "breaks");
    return fm_fetch_count(scope, archive, "derivative", MAX_DERIVATIVE, &derivative) &&
           set_functions(scope, basis, derivative);
}

const fm_basis_type fm_fourier_type = {
    .name = "fourier",
    .build = build,
    .along = along,
    .gauss_points = gauss_points,
    .store = store,
    .fetch = fetch,
};
