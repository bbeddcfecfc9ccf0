/* The Matern kernel's leading eigenfunctions, on points, a mesh's vertices or an interval. */
#include "basis/matern.h"

#include <math.h>

#include "basis/interval.h"
#include "basis/nystrom.h"

enum { NU, RHO, USUAL_SIZE = 100 };

typedef struct {
    size_t wanted;       /* the size, unless the kernel's numerical rank is less */
    fm_matrix sites;     /* the points in space, or the Gauss points' distances from `from` */
    const double *mass;  /* of the sites */
    fm_matrix landmarks; /* the sites that may be pivots, as rows */
    fm_kernel_sum functions;
} matern;

static bool find_sites(fm_scope *scope, const fm_basis *basis, matern *m)
{
    if (basis->points) {
        m->mass = basis->mass;
        return fm_basis_embed(scope, basis, basis->mesh.vertices, &m->sites);
    }
    fm_rule rule;
    if (!fm_interval_rule(scope, basis, &rule))
        return false;
    m->mass = rule.weight;
    m->sites = fm_view(rule.node, 1, rule.count);
    fm_scale(m->sites, basis->to - basis->from);
    return true;
}

static const fm_kernel *kernel_of(fm_scope *scope, const fm_basis *basis)
{
    return fm_kernel_make(scope, basis->shape[NU].value, basis->shape[RHO].value);
}

static bool reshape(fm_scope *scope, fm_basis *basis)
{
    matern *m = basis->detail = FM_COPY(scope, matern, basis->detail, 1);
    const fm_kernel *kernel = kernel_of(scope, basis);
    double *tau;
    if (!m || !kernel ||
        !fm_nystrom(scope, kernel, m->landmarks, m->sites, m->mass, m->wanted, &m->functions, &tau))
        return false;
    basis->size = m->functions.weights.rows;
    if (basis->points && !fm_kernel_sum_at(scope, &m->functions, m->sites, &basis->values))
        return false;
    for (size_t j = 0; j < basis->points; j++)
        if (basis->mass[j] == 0)
            fm_fill(fm_cols(basis->values, j, 1), 0);
    return fm_basis_set_spectrum(scope, basis, tau);
}

/* The first two landmarks are about as far apart as any two sites. */
static double diameter(const matern *m)
{
    double length = 0;
    for (size_t axis = 0; axis < m->landmarks.cols; axis++)
        length = hypot(length, FM_AT(m->landmarks, 0, axis) - FM_AT(m->landmarks, 1, axis));
    return length;
}

/* Puts functions on a domain that is already set.  A basis that is computed only once can afford
 * more pivots than one that is being tuned. */
static bool set_functions(fm_scope *scope, fm_basis *basis, size_t wanted)
{
    const bool once = basis->shape[NU].fixed && basis->shape[RHO].fixed;
    const size_t most = once ? fm_max(4 * wanted, 1000) : fm_max(3 * wanted, 200);
    matern *m = basis->detail = FM_NEW(scope, matern, 1);
    if (!m || !find_sites(scope, basis, m) ||
        !fm_landmarks(scope, m->sites, m->mass, most, &m->landmarks))
        return false;
    m->wanted = wanted;
    const double length = diameter(m);
    fm_shape_parameter_suggest(&basis->shape[NU], 0.5, 2.5, 10);
    fm_shape_parameter_suggest(&basis->shape[RHO], length / 50, length / 3, 4 * length);
    return reshape(scope, basis);
}

bool fm_matern_default(fm_scope *scope, fm_matrix positions, size_t size, fm_basis *out)
{
    *out = fm_basis_blank(&fm_matern_type);
    out->dims = positions.rows;
    out->points = positions.cols;
    out->mass = FM_NEW(scope, double, out->points);
    if (!out->mass || !fm_clone(scope, positions, &out->mesh.vertices))
        return false;
    fm_fill(fm_view(out->mass, 1, out->points), 1 / (double)out->points);
    return set_functions(scope, out, size ? size : USUAL_SIZE);
}

static bool build_on_points(fm_scope *scope, fm_recipe *recipe, size_t size, fm_basis *basis)
{
    fm_domain *domain = &recipe->domain;
    if (!fm_recipe_points(scope, recipe, basis) ||
        (domain->mesh.faces && !fm_domain_connect(scope, domain)))
        return false;
    if (!basis->dims)
        return fm_fail(scope, "%s: holds a graph, but the type matern needs coordinates",
                       domain->source);
    for (size_t j = 0; domain->mass && j < basis->points; j++)
        basis->mass[j] *= domain->mass[j];
    fm_basis_normalise_mass(basis);
    return set_functions(scope, basis, size) || fm_blame(scope, domain->source);
}

static bool build(fm_scope *scope, fm_recipe *recipe, fm_basis *basis)
{
    const char *known = "nu, rho, from, to";
    const size_t size = recipe->size ? recipe->size : USUAL_SIZE;
    if (!fm_recipe_has_interval(recipe))
        return fm_params_all_taken(scope, recipe->params, known) &&
               build_on_points(scope, recipe, size, basis);
    fm_matrix positions;
    return fm_recipe_interval(scope, recipe, basis, &positions) &&
           fm_params_all_taken(scope, recipe->params, known) &&
           fm_interval_cut(scope, basis, fm_max(size, USUAL_SIZE)) &&
           set_functions(scope, basis, size);
}

static bool along(fm_scope *scope, const fm_basis *basis, const double *fractions, size_t count,
                  fm_banded *out)
{
    const matern *m = basis->detail;
    const fm_matrix distances = fm_view(FM_COPY(scope, double, fractions, count), 1, count);
    if (!distances.v)
        return false;
    fm_scale(distances, basis->to - basis->from);
    out->first = NULL;
    return fm_kernel_sum_at(scope, &m->functions, distances, &out->values);
}

static size_t gauss_points(const fm_basis *basis)
{
    (void)basis;
    return 4;
}

/* The first point that is well outside the landmarks' bounding box, or FM_NONE.  The functions
 * exist out there, but fade to 0 whatever the data. */
static size_t first_outside(const matern *m, fm_matrix points)
{
    const double margin = diameter(m) / 4;
    for (size_t axis = 0; axis < points.rows; axis++) {
        double low = INFINITY, high = -INFINITY;
        for (size_t i = 0; i < m->landmarks.rows; i++) {
            low = fmin(low, FM_AT(m->landmarks, i, axis));
            high = fmax(high, FM_AT(m->landmarks, i, axis));
        }
        for (size_t j = 0; j < points.cols; j++)
            if (FM_AT(points, axis, j) < low - margin || FM_AT(points, axis, j) > high + margin)
                return j;
    }
    return FM_NONE;
}

static bool at(fm_scope *scope, const fm_basis *basis, fm_matrix positions, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const matern *m = basis->detail;
    fm_matrix points;
    if (!fm_basis_embed(scratch, basis, positions, &points))
        return false;
    const size_t far = first_outside(m, points);
    return far == FM_NONE ? fm_kernel_sum_at(scope, &m->functions, points, out)
                          : fm_basis_refuse_position(scope, fm_cols(positions, far, 1));
}

static void store(fm_archive archive, const fm_basis *basis)
{
    const matern *m = basis->detail;
    fm_store_count(archive, "wanted", m->wanted);
    fm_store_matrix(archive, "landmarks", m->landmarks);
    fm_store_matrix(archive, "centres", m->functions.centres);
    fm_store_matrix(archive, "weights", m->functions.weights);
}

static bool fetch(fm_scope *scope, fm_archive archive, fm_basis *basis)
{
    if (!basis->dims)
        return fm_damaged(scope, archive, "vertices");
    matern *m = basis->detail = FM_NEW(scope, matern, 1);
    if (!m || !find_sites(scope, basis, m))
        return false;
    fm_kernel_sum *e = &m->functions;
    e->kernel = kernel_of(scope, basis);
    return e->kernel && fm_fetch_count(scope, archive, "wanted", FM_MAX_BASIS, &m->wanted) &&
           fm_fetch_finite(scope, archive, "landmarks", FM_ANY, m->sites.rows, &m->landmarks) &&
           fm_fetch_finite(scope, archive, "centres", FM_ANY, m->sites.rows, &e->centres) &&
           fm_fetch_finite(scope, archive, "weights", basis->size, e->centres.rows, &e->weights) &&
           ((m->wanted >= basis->size && m->landmarks.rows >= 2 &&
             m->landmarks.rows <= m->sites.cols) ||
            fm_damaged(scope, archive, "landmarks"));
}

const fm_basis_type fm_matern_type = {
    .name = "matern",
    .shapes = 2,
    .shape = {{.name = "nu", .moves_span = true}, {.name = "rho", .moves_span = true}},
    .build = build,
    .along = along,
    .gauss_points = gauss_points,
    .at = at,
    .reshape = reshape,
    .store = store,
    .fetch = fetch,
};
