#include "basis/region.h"

#include <math.h>

#include "basis/basis.h"
#include "domain/laplacian.h"

/* The points that are left in, with their own numbers from 0. */
typedef struct {
    size_t count;
    size_t *point, *place; /* each one's number in the basis, and the inverse, or FM_NONE */
    double *mass;
    fm_sparse laplacian;
} region;

/* The masked vertices become loose, which is no news to the user. */
bool fm_connect_masked(fm_scope *scope, fm_domain *domain, const double *kept)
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

/* Makes the constant on piece k the k-th of the vectors, which must span it.  Rounding mixes the
 * eigenvectors of tiny eigenvalues, so they are first reflected to bring the constant there. */
static bool set_constant(fm_scope *scope, const region *r, const size_t *piece, size_t k,
                         fm_matrix vectors)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix rest = fm_rows(vectors, k, vectors.rows - k);
    double *mirror = FM_NEW(scratch, double, rest.rows), area = 0;
    if (!mirror)
        return false;
    for (size_t j = 0; j < r->count; j++)
        if (piece[j] == k) {
            area += r->mass[j];
            fm_axpy(rest.rows, r->mass[j], fm_col(rest, j), mirror);
        }
    mirror[0] += copysign(sqrt(area), mirror[0]);
    const double scale = -2 / fm_dot(rest.rows, mirror, mirror);
    for (size_t j = 0; j < r->count; j++) {
        double *v = fm_col(rest, j);
        fm_axpy(rest.rows, scale * fm_dot(rest.rows, mirror, v), mirror, v);
        v[0] = piece[j] == k ? 1 / sqrt(area) : 0;
    }
    return true;
}

/* A link too weak to measure counts as none, and adds to the eigenvalues that are 0. */
static bool set_null_space(fm_scope *scope, const region *r, const size_t *piece, size_t pieces,
                           fm_eigenpairs pairs)
{
    const size_t count = pairs.vectors.rows;
    const double ordinary = fabs(pairs.values[fm_min(pieces + 100, count - 1)]);
    size_t tiny = fm_min(pieces + 1, count);
    while (tiny < count && pairs.values[tiny] < 1e-4 * ordinary)
        tiny++;
    for (size_t k = 0; k < tiny; k++) {
        if (k < pieces && !set_constant(scope, r, piece, k, fm_rows(pairs.vectors, 0, tiny)))
            return false;
        if (k < pieces || pairs.values[k] < 1e-10 * ordinary)
            pairs.values[k] = 0;
    }
    return true;
}

/* Gives the vectors a column for each of the domain's points. */
static bool restore_masked(fm_scope *scope, const region *r, size_t points, fm_matrix *vectors)
{
    const fm_matrix narrow = *vectors;
    if (r->count == points)
        return true;
    if (!fm_zeros(scope, narrow.rows, points, vectors))
        return false;
    for (size_t j = 0; j < r->count; j++)
        fm_assign(fm_cols(*vectors, r->point[j], 1), fm_cols(narrow, j, 1));
    fm_free(scope, narrow.v);
    return true;
}

/* A finer mesh is usually of a more intricate surface, but cost sets a limit. */
static size_t usual_size(size_t points, size_t pieces)
{
    return fm_min(fm_max((size_t)(5 * sqrt((double)points)), 300), 500) + pieces - 1;
}

bool fm_region_eigenpairs(fm_scope *scope, const fm_domain *domain, const double *mass, size_t size,
                          fm_eigenpairs *out)
{
    FM_SCRATCH(scratch, scope);
    region r;
    size_t *piece, pieces;
    if (!find_region(scratch, mass, domain->size, &r) ||
        !(domain->laplacian.size ? keep_edges(scratch, &domain->laplacian, &r)
                                 : link_neighbours(scratch, domain, &r)) ||
        !fm_sparse_components(scratch, &r.laplacian, &piece, &pieces))
        return false;
    const size_t count = fm_min(size ? size : usual_size(r.count, pieces), r.count);
    if (count < pieces || count > FM_MAX_BASIS)
        return fm_fail(scope,
                       "the domain is in %zu pieces, and each needs a function of its own; "
                       "raise -k, or mask the small ones with -X",
                       pieces);
    if (pieces > 1)
        fm_note(scope, "%s: the domain is in %zu pieces, which are smoothed apart", domain->source,
                pieces);
    return fm_eigen_lowest(scope, &r.laplacian, r.mass, count, out) &&
           set_null_space(scope, &r, piece, pieces, *out) &&
           restore_masked(scope, &r, domain->size, &out->vectors);
}
