/* Outward normals.  Each patch of faces is wound one way, then turned so that it encloses a
 * positive volume; on an open patch, that makes the side that bulges the outside. */
#include "domain/domain.h"

#include "base/sort.h"
#include "base/vector3.h"

static const double FLAT = 1e-6; /* a patch's volume over its area to the power 3/2 */

/* Side s of the mesh runs from corner s to the next corner of face s / 3. */
static size_t side_end(const fm_mesh *mesh, size_t side)
{
    return mesh->corner[side - side % 3 + (side + 1) % 3];
}

static int compare_sides(const void *context, size_t a, size_t b)
{
    const fm_mesh *mesh = context;
    const size_t a0 = mesh->corner[a], a1 = side_end(mesh, a);
    const size_t b0 = mesh->corner[b], b1 = side_end(mesh, b);
    if (fm_min(a0, a1) != fm_min(b0, b1))
        return fm_min(a0, a1) < fm_min(b0, b1) ? -1 : 1;
    return (a0 + a1 > b0 + b1) - (a0 + a1 < b0 + b1);
}

/* For each side, the other on the same edge; FM_NONE unless exactly two faces meet there. */
static size_t *find_twins(fm_scope *scope, const fm_mesh *mesh)
{
    const size_t sides = 3 * mesh->faces;
    size_t *order = fm_order(scope, sides, compare_sides, mesh);
    size_t *twin = FM_NEW(scope, size_t, sides);
    if (!order || !twin)
        return NULL;
    for (size_t first = 0, end = 0; first < sides; first = end) {
        while (end < sides && compare_sides(mesh, order[first], order[end]) == 0)
            twin[order[end++]] = FM_NONE;
        if (end - first == 2) {
            twin[order[first]] = order[first + 1];
            twin[order[first + 1]] = order[first];
        }
    }
    return twin;
}

typedef struct {
    const fm_mesh *mesh;
    const size_t *twin;
    double *sign;        /* of each face: 1, -1 if it is to be reversed, 0 until it is reached */
    size_t *face, faces; /* the patch in hand */
} winding;

/* Faces that are wound alike run along their shared edge in opposite directions. */
static void grow_patch(winding *w, size_t seed)
{
    const size_t *corner = w->mesh->corner;
    w->sign[w->face[0] = seed] = 1;
    w->faces = 1;
    for (size_t done = 0; done < w->faces; done++)
        for (size_t f = w->face[done], side = 3 * f; side < 3 * f + 3; side++) {
            const size_t twin = w->twin[side];
            if (twin != FM_NONE && w->sign[twin / 3] == 0) {
                w->sign[twin / 3] = corner[twin] == corner[side] ? -w->sign[f] : w->sign[f];
                w->face[w->faces++] = twin / 3;
            }
        }
}

static fm_vector3 signed_area(const winding *w, size_t face)
{
    return fm_times3(w->sign[face], fm_area_vector(w->mesh->vertices, w->mesh->corner + 3 * face));
}

/* Positive if the patch, as it is wound, faces away from `middle`.  That is its own centre, unless
 * it is flat; a mesh that is flat as a whole faces along an axis. */
static double outwardness(const winding *w, fm_vector3 middle)
{
    fm_vector3 centre = {0}, facing = {0}; /* the centre is measured from the middle */
    double area = 0, flux = 0;
    for (size_t i = 0; i < w->faces; i++) {
        const fm_vector3 normal = signed_area(w, w->face[i]);
        const double size = fm_length3(normal);
        for (size_t side = 3 * w->face[i]; side < 3 * w->face[i] + 3; side++) {
            const fm_vector3 at =
                fm_minus3(fm_get3(w->mesh->vertices, w->mesh->corner[side]), middle);
            centre = fm_step3(centre, size / 3, at);
            flux += fm_dot3(at, normal) / 3;
        }
        facing = fm_step3(facing, 1, normal);
        area += size;
    }
    const double least = FLAT * area * sqrt(area), own = flux - fm_dot3(centre, facing) / area;
    if (fabs(own) > least)
        return own;
    if (fabs(flux) > least)
        return flux;
    if (fabs(facing.z) > FLAT * area)
        return facing.z;
    return fabs(facing.y) > FLAT * area ? facing.y : facing.x;
}

static void add_patch(const winding *w, double sign, fm_matrix normals)
{
    for (size_t i = 0; i < w->faces; i++) {
        const fm_vector3 normal = signed_area(w, w->face[i]);
        const size_t *corner = w->mesh->corner + 3 * w->face[i];
        for (size_t c = 0; c < 3; c++)
            fm_set3(normals, corner[c], fm_step3(fm_get3(normals, corner[c]), sign, normal));
    }
}

bool fm_mesh_normals(fm_scope *scope, const fm_mesh *mesh, fm_matrix *out)
{
    if (!mesh->faces)
        return fm_fail(scope, "points without faces have no outward direction");
    FM_SCRATCH(scratch, scope);
    winding w = {.mesh = mesh,
                 .twin = find_twins(scratch, mesh),
                 .sign = FM_NEW(scratch, double, mesh->faces),
                 .face = FM_NEW(scratch, size_t, mesh->faces)};
    if (!w.twin || !w.sign || !w.face || !fm_zeros(scope, 3, mesh->vertices.cols, out))
        return false;

    fm_vector3 middle = {0};
    for (size_t side = 0; side < 3 * mesh->faces; side++)
        middle = fm_step3(middle, 1 / (3 * (double)mesh->faces),
                          fm_get3(mesh->vertices, mesh->corner[side]));
    for (size_t f = 0; f < mesh->faces; f++)
        if (w.sign[f] == 0) {
            grow_patch(&w, f);
            add_patch(&w, outwardness(&w, middle) < 0 ? -1 : 1, *out);
        }
    for (size_t v = 0; v < out->cols; v++) {
        const double length = fm_length3(fm_get3(*out, v));
        if (length > 0)
            fm_set3(*out, v, fm_times3(1 / length, fm_get3(*out, v)));
    }
    return true;
}
