/* A Laplacian's lowest eigenfunctions, with tau = min(1, (xi+ / xi)^r), where xi+ is the least
 * eigenvalue that is not 0. */
#include <math.h>

#include "basis/type.h"
#include "domain/eigen.h"
#include "domain/laplacian.h"

enum { R, USUAL_SIZE = 300 };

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

/* The points that are left in, with their own numbers from 0. */
typedef struct {
    size_t count;
    size_t *point, *place; /* each one's number in the basis, and the inverse, or FM_NONE */
    double *mass;
    fm_sparse laplacian;
} region;

/* The cotangent Laplacian of the faces that the mask leaves whole, so that the mask's edge is a
 * boundary like any other.  Masked vertices are then loose, which is no news to the user. */
static bool connect_masked(fm_scope *scope, fm_domain *domain, const double *kept)
{
    FM_SCRATCH(quiet, scope);
    quiet->listener = NULL;
    const fm_mesh *whole = &domain->mesh;
    fm_mesh part = {whole->vertices, 0, FM_NEW2(quiet, size_t, 3, whole->faces)};
    if (!part.corner)
        return false;
    for (const size_t *c = whole->corner; c < whole->corner + 3 * whole->faces; c += 3) {
        for (size_t i = 0; i < 3; i++)
            part.corner[3 * part.faces + i] = c[i];
        part.faces += kept[c[0]] > 0 && kept[c[1]] > 0 && kept[c[2]] > 0;
    }
    if (!part.faces)
        return fm_fail(scope, "%s: the mask leaves no face whole", domain->source);
    if (!fm_cotangent(quiet, domain->source, &part, &domain->laplacian, &domain->mass))
        return false;
    fm_adopt(scope, quiet);
    size_t stranded = 0;
    for (size_t j = 0; j < domain->size; j++)
        stranded += kept[j] > 0 && domain->mass[j] == 0;
    if (stranded)
        fm_note(scope, "%s: vertices that the mask keeps but leaves in no face, left out: %zu",
                domain->source, stranded);
    return true;
}

static bool find_region(fm_scope *scope, const double *mass, size_t points, region *out)
{
    *out = (region){.point = FM_NEW(scope, size_t, points),
                    .place = FM_NEW(scope, size_t, points),
                    .mass = FM_NEW(scope, double, points)};
    if (!out->point || !out->place || !out->mass)
        return false;
    for (size_t j = 0; j < points; j++) {
        out->place[j] = mass[j] > 0 ? out->count : FM_NONE;
        if (mass[j] > 0) {
            out->mass[out->count] = mass[j];
            out->point[out->count++] = j;
        }
    }
    return out->count >= 2 || fm_fail(scope, "fewer than two points have any mass");
}

static bool keep_edges(fm_scope *scope, const fm_sparse *whole, region *r)
{
    FM_SCRATCH(scratch, scope);
    fm_entry *edges = FM_NEW(scratch, fm_entry, whole->start[whole->size] / 2);
    size_t count = 0;
    for (size_t j = 0; edges && j < r->count; j++)
        for (size_t p = whole->start[r->point[j]]; p < whole->start[r->point[j] + 1]; p++)
            if (r->place[whole->row[p]] < j)
                edges[count++] = (fm_entry){r->place[whole->row[p]], j, -whole->value[p]};
    return edges && fm_laplacian(scope, r->count, edges, count, &r->laplacian);
}

static bool link_neighbours(fm_scope *scope, const fm_domain *domain, region *r)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix all, points;
    return fm_domain_embed(scratch, domain, &all) &&
           fm_pick_cols(scratch, all, r->point, r->count, &points) &&
           fm_neighbour_graph(scope, points, 0, &r->laplacian);
}

/* The null space is known exactly: a constant on each component, in order of their first points. */
static void set_constants(const region *r, const size_t *component, size_t components, double *area,
                          fm_eigenpairs pairs)
{
    for (size_t j = 0; j < r->count; j++)
        area[component[j]] += r->mass[j];
    fm_fill(fm_rows(pairs.vectors, 0, components), 0);
    for (size_t j = 0; j < r->count; j++)
        FM_AT(pairs.vectors, component[j], j) = 1 / sqrt(area[component[j]]);

    /* A link too weak to measure is no link. */
    const double noise = 1e-10 * pairs.values[fm_min(components + 100, pairs.vectors.rows - 1)];
    for (size_t k = 0; k < pairs.vectors.rows; k++)
        if (k < components || pairs.values[k] < noise)
            pairs.values[k] = 0;
}

static bool solve(fm_scope *scope, const region *r, size_t wanted, fm_eigenpairs *out)
{
    FM_SCRATCH(scratch, scope);
    size_t *component, components;
    if (!fm_sparse_components(scratch, &r->laplacian, &component, &components))
        return false;
    const size_t size = fm_min(wanted ? wanted : USUAL_SIZE + components - 1, r->count);
    if (size < components || size > FM_MAX_BASIS)
        return fm_fail(scope,
                       "the domain is in %zu pieces, and each needs a function of its own; "
                       "raise -k, or mask the small ones with -X",
                       components);
    if (components > 1)
        fm_note(scope, "the domain is in %zu pieces, which are smoothed apart", components);
    double *area = FM_NEW(scratch, double, components);
    if (!area || !fm_eigen_lowest(scope, &r->laplacian, r->mass, size, out))
        return false;
    set_constants(r, component, components, area, *out);
    return true;
}

/* Takes the eigenvectors to all the points, and to a total mass of 1. */
static bool spread(fm_scope *scope, const region *r, fm_matrix vectors, fm_basis *basis)
{
    basis->size = vectors.rows;
    basis->values = vectors;
    fm_scale(vectors, sqrt(fm_basis_normalise_mass(basis)));
    if (r->count == basis->points)
        return true;
    if (!fm_zeros(scope, basis->size, basis->points, &basis->values))
        return false;
    for (size_t j = 0; j < r->count; j++)
        fm_assign(fm_cols(basis->values, r->point[j], 1), fm_cols(vectors, j, 1));
    fm_free(scope, vectors.v);
    return true;
}

static bool build(fm_scope *scope, fm_recipe *recipe, fm_basis *basis)
{
    FM_SCRATCH(scratch, scope);
    fm_domain *domain = &recipe->domain;
    sobolev *s = basis->detail = FM_NEW(scope, sobolev, 1);
    if (!s || !fm_params_all_taken(scope, recipe->params, "r") ||
        !fm_recipe_points(scope, recipe, basis))
        return false;
    if (domain->mesh.faces && !(recipe->mask ? connect_masked(scope, domain, basis->mass)
                                             : fm_domain_connect(scope, domain)))
        return false;
    for (size_t j = 0; domain->mass && j < basis->points; j++)
        basis->mass[j] *= domain->mass[j];
    s->dimension = domain->mass ? 2 : 1;
    fm_shape_suggest(&basis->shape[R], basis->dims == 1 ? 0.55 : 1.05, 2, 6);
    if (!check_order(scope, basis))
        return false;

    region r;
    fm_eigenpairs pairs;
    if (!find_region(scratch, basis->mass, basis->points, &r) ||
        !(domain->laplacian.size ? keep_edges(scratch, &domain->laplacian, &r)
                                 : link_neighbours(scratch, domain, &r)) ||
        !solve(scope, &r, recipe->size, &pairs))
        return fm_blame(scope, domain->source);
    s->xi = pairs.values;
    return spread(scope, &r, pairs.vectors, basis) && reshape(scope, basis);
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
