/* A Laplacian's lowest eigenfunctions, with tau = min(1, (xi+ / xi)^r), where xi+ is the least
 * eigenvalue that is not 0. */
#include <math.h>

#include "basis/region.h"
#include "basis/type.h"

enum { R };

#define LEAST_TAU 1e-100

typedef struct {
    size_t dimension; /* 2 for a surface; elsewhere 1, the least that it could be */
    double *xi;
} sobolev;

const double *fm_basis_laplacian_spectrum(const fm_basis *basis)
{
    return basis->type == &fm_sobolev_type ? ((const sobolev *)basis->detail)->xi : NULL;
}

static bool check_order(fm_scope *scope, const fm_basis *basis)
{
    const double least = (double)((const sobolev *)basis->detail)->dimension / 2;
    return basis->shape[R].value > least ||
           fm_misuse(scope, "r must exceed %g, which is half the domain's dimension", least);
}

static bool reshape(fm_scope *scope, fm_basis *basis)
{
    const double *xi = ((const sobolev *)basis->detail)->xi;
    double *tau = FM_NEW(scope, double, basis->size), least = 0;
    if (!tau || !check_order(scope, basis))
        return false;
    for (size_t k = 0; k < basis->size; k++) {
        least = least > 0 ? least : xi[k];
        tau[k] = xi[k] > least ? fmax(pow(least / xi[k], basis->shape[R].value), LEAST_TAU) : 1;
    }
    return fm_basis_set_spectrum(scope, basis, tau);
}

static bool build(fm_scope *scope, fm_recipe *recipe, fm_basis *basis)
{
    fm_domain *domain = &recipe->domain;
    sobolev *s = basis->detail = FM_NEW(scope, sobolev, 1);
    if (!s || !fm_params_all_taken(scope, recipe->params, "r") ||
        !fm_recipe_points(scope, recipe, basis))
        return false;
    if (domain->mesh.faces && !(recipe->mask ? fm_connect_masked(scope, domain, basis->mass)
                                             : fm_domain_connect(scope, domain)))
        return false;
    for (size_t j = 0; domain->mass && j < basis->points; j++)
        basis->mass[j] *= domain->mass[j];
    s->dimension = domain->mass ? 2 : 1;
    fm_shape_parameter_suggest(&basis->shape[R], basis->dims == 1 ? 0.55 : 1.05, 2, 6);
    if (!check_order(scope, basis))
        return false;

    fm_eigenpairs pairs;
    if (!fm_region_eigenpairs(scope, domain, basis->mass, recipe->size, &pairs))
        return fm_blame(scope, domain->source);
    s->xi = pairs.values;
    basis->size = pairs.vectors.rows;
    basis->values = pairs.vectors;
    fm_scale(basis->values, sqrt(fm_basis_normalise_mass(basis)));
    return reshape(scope, basis);
}

static void store(fm_archive archive, const fm_basis *basis)
{
    const sobolev *s = basis->detail;
    fm_store_count(archive, "dimension", s->dimension);
    fm_store_numbers(archive, "xi", s->xi, basis->size);
}

static bool fetch(fm_scope *scope, fm_archive archive, fm_basis *basis)
{
    sobolev *s = basis->detail = FM_NEW(scope, sobolev, 1);
    if (!s || !fm_fetch_count(scope, archive, "dimension", FM_MAX_DIMENSION, &s->dimension) ||
        !fm_fetch_numbers(scope, archive, "xi", basis->size, &s->xi))
        return false;
    for (size_t k = 0; k < basis->size; k++)
        if (!(s->xi[k] >= 0 && isfinite(s->xi[k])))
            return fm_damaged(scope, archive, "xi");
    return true;
}

const fm_basis_type fm_sobolev_type = {
    .name = "sobolev",
    .shapes = 1,
    .shape = {{.name = "r"}},
    .build = build,
    .at = fm_basis_interpolate,
    .reshape = reshape,
    .store = store,
    .fetch = fetch,
};
