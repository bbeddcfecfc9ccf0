/* Functions that are known only at their points, between those points: linear on the nearest face
 * of a mesh, and elsewhere a mean of the nearest points with the weights of Franke and Nielson,
 * Smooth Interpolation of Large Sets of Scattered Data. */
#include <math.h>

#include "base/vector3.h"
#include "basis/type.h"
#include "domain/kdtree.h"

enum { NEIGHBOURS = 8 };

/* The sites are the centres of the faces, or the points, that are not masked.  The tree holds them
 * and then the positions asked for, which are one group, so that they do not find each other. */
typedef struct {
    const fm_basis *basis;
    size_t sites, *source; /* each site's face or point */
    double radius;         /* within which every face lies from its centre */
    double reach;          /* beyond which a position is refused */
    fm_kdtree tree;
} finder;

/* A position's functions are a weighted mean of those at some points. */
typedef struct {
    const finder *finder;
    double distance;
    size_t count, point[NEIGHBOURS];
    double weight[NEIGHBOURS];
} stencil;

/* Keeps this mean of a face's corners if it is the nearest so far. */
static void consider(stencil *s, fm_vector3 target, const size_t corner[3], const double weight[3])
{
    for (size_t i = 0; i < 3; i++)
        target = fm_step3(target, -weight[i], fm_get3(s->finder->basis->mesh.vertices, corner[i]));
    if (!(fm_length3(target) < s->distance))
        return;
    s->distance = fm_length3(target);
    for (s->count = 0; s->count < 3; s->count++) {
        s->point[s->count] = corner[s->count];
        s->weight[s->count] = weight[s->count];
    }
}

/* The nearest point of a face is on one of its sides, or is the foot of the perpendicular. */
static void visit_face(fm_probe *probe, size_t site, double square)
{
    (void)square;
    stencil *s = probe->context;
    const finder *f = s->finder;
    const fm_matrix vertices = f->basis->mesh.vertices;
    const size_t *corner = f->basis->mesh.corner + 3 * f->source[f->tree.number[site]];
    const fm_vector3 target = fm_get3(f->tree.points, probe->from);
    const fm_vector3 normal = fm_area_vector(vertices, corner);
    double foot[3];
    for (size_t i = 0; i < 3; i++) {
        const size_t next = (i + 1) % 3;
        const fm_vector3 start = fm_get3(vertices, corner[i]), offset = fm_minus3(target, start);
        const fm_vector3 side = fm_minus3(fm_get3(vertices, corner[next]), start);
        double on_side[3] = {0};
        on_side[next] = fm_clamp(fm_dot3(offset, side) / fm_dot3(side, side), 0, 1);
        on_side[i] = 1 - on_side[next];
        consider(s, target, corner, on_side);
        foot[(i + 2) % 3] = fm_dot3(fm_cross3(side, offset), normal);
    }
    const double total = foot[0] + foot[1] + foot[2];
    if (foot[0] > 0 && foot[1] > 0 && foot[2] > 0)
        consider(s, target, corner, (double[]){foot[0] / total, foot[1] / total, foot[2] / total});
    probe->limit = fmin(probe->limit, pow(s->distance + f->radius, 2));
}

/* Keeps the nearest points in order, with their distances in place of weights. */
static void visit_point(fm_probe *probe, size_t site, double square)
{
    stencil *s = probe->context;
    const double distance = sqrt(square);
    size_t i = s->count < NEIGHBOURS ? s->count++ : NEIGHBOURS - 1;
    for (; i && s->weight[i - 1] > distance; i--) {
        s->weight[i] = s->weight[i - 1];
        s->point[i] = s->point[i - 1];
    }
    s->weight[i] = distance;
    s->point[i] = s->finder->source[s->finder->tree.number[site]];
    s->distance = s->weight[0];
    if (s->count == NEIGHBOURS)
        probe->limit = pow(s->weight[NEIGHBOURS - 1], 2);
}

/* (1 / d - 1 / r)^2, with r just beyond the last neighbour, whose choice then hardly matters. */
static void weigh_points(stencil *s)
{
    const double r = s->weight[s->count - 1] * (1 + 1e-6);
    double total = 0;
    for (size_t i = 0; i < s->count; i++) {
        const double d = s->weight[i];
        total += s->weight[i] =
            s->distance > 0 ? pow(s->distance / d - s->distance / r, 2) : d == 0;
    }
    for (size_t i = 0; i < s->count; i++)
        s->weight[i] /= total;
}

static void add_face(finder *f, size_t face, fm_matrix sites)
{
    const fm_matrix vertices = f->basis->mesh.vertices;
    const size_t *corner = f->basis->mesh.corner + 3 * face;
    fm_vector3 centre = {0};
    for (size_t i = 0; i < 3; i++) {
        if (f->basis->mass[corner[i]] == 0)
            return;
        centre = fm_step3(centre, 1.0 / 3, fm_get3(vertices, corner[i]));
    }
    for (size_t i = 0; i < 3; i++)
        f->radius = fmax(f->radius, fm_length3(fm_minus3(fm_get3(vertices, corner[i]), centre)));
    fm_set3(sites, f->sites, centre);
    f->source[f->sites++] = face;
}

/* A twentieth of the way across, or more where the sites are few. */
static double reach_of(fm_matrix sites, double dimension)
{
    double diagonal = 0;
    for (size_t axis = 0; axis < sites.rows; axis++) {
        double low = INFINITY, high = -INFINITY;
        for (size_t j = 0; j < sites.cols; j++) {
            low = fmin(low, FM_AT(sites, axis, j));
            high = fmax(high, FM_AT(sites, axis, j));
        }
        diagonal = hypot(diagonal, high - low);
    }
    return diagonal * fmax(0.05, 2 * pow((double)sites.cols, -1 / dimension));
}

static bool open_finder(fm_scope *scope, const fm_basis *basis, fm_matrix positions, finder *f)
{
    const size_t faces = basis->mesh.faces, most = faces ? faces : basis->points;
    *f = (finder){.basis = basis, .source = FM_NEW(scope, size_t, most)};
    fm_matrix points, targets, all;
    if (!f->source || !fm_basis_embed(scope, basis, basis->mesh.vertices, &points) ||
        !fm_basis_embed(scope, basis, positions, &targets) ||
        !fm_zeros(scope, points.rows, most + targets.cols, &all))
        return false;
    for (size_t i = 0; i < most; i++)
        if (faces) {
            add_face(f, i, all);
        } else if (basis->mass[i] > 0) {
            fm_assign(fm_cols(all, f->sites, 1), fm_cols(points, i, 1));
            f->source[f->sites++] = i;
        }
    if (!f->sites)
        return fm_fail(scope, "the basis has no whole face to interpolate on");
    f->reach = reach_of(fm_cols(all, 0, f->sites), faces ? 2 : (double)basis->dims) + f->radius;
    fm_assign(fm_cols(all, f->sites, targets.cols), targets);
    if (!fm_kdtree_build(scope, fm_cols(all, 0, f->sites + targets.cols), &f->tree))
        return false;
    for (size_t i = 0; i < f->tree.points.cols; i++)
        f->tree.group[i] = f->tree.number[i] >= f->sites;
    fm_kdtree_regroup(&f->tree);
    return true;
}

bool fm_basis_interpolate(fm_scope *scope, const fm_basis *basis, fm_matrix positions,
                          fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    finder f;
    if (!open_finder(scratch, basis, positions, &f) ||
        !fm_zeros(scope, basis->size, positions.cols, out))
        return false;
    for (size_t i = 0; i < f.tree.points.cols; i++) {
        if (f.tree.number[i] < f.sites)
            continue;
        const size_t j = f.tree.number[i] - f.sites;
        stencil s = {.finder = &f, .distance = INFINITY};
        fm_kdtree_search(&f.tree, &(fm_probe){.from = i,
                                              .limit = INFINITY,
                                              .visit = basis->mesh.faces ? visit_face : visit_point,
                                              .context = &s});
        if (!s.count || !(s.distance <= f.reach))
            return fm_basis_refuse_position(scope, fm_cols(positions, j, 1));
        if (!basis->mesh.faces)
            weigh_points(&s);
        for (size_t n = 0; n < s.count; n++)
            fm_axpy(basis->size, s.weight[n], fm_col(basis->values, s.point[n]), fm_col(*out, j));
    }
    return true;
}
