/* The cotangent Laplacian (Pinkall and Polthier, "Computing discrete minimal surfaces and their
 * conjugates"): an edge weighs half the cotangent of each angle that faces it. */
#include "domain/laplacian.h"

#include "base/vector3.h"

static const double FLAT = 1e-6;    /* a face's height over its longest side */
static const double STRETCH = 1e-3; /* of a flat face's sides, in mean sides of the mesh */

/* Side i faces corner i. */
typedef struct {
    double side[3], area;
    double dot[3]; /* of the two sides at each corner: the cotangent times twice the area */
} triangle;

static triangle measure(fm_matrix vertices, const size_t corner[3])
{
    triangle t = {.area = fm_length3(fm_area_vector(vertices, corner))};
    for (size_t i = 0; i < 3; i++) {
        const fm_vector3 here = fm_get3(vertices, corner[i]);
        const fm_vector3 next = fm_get3(vertices, corner[(i + 1) % 3]);
        const fm_vector3 last = fm_get3(vertices, corner[(i + 2) % 3]);
        t.side[i] = fm_length3(fm_minus3(next, last));
        t.dot[i] = fm_dot3(fm_minus3(next, here), fm_minus3(last, here));
    }
    return t;
}

static bool is_flat(const triangle *t)
{
    const double longest = fmax(t->side[0], fmax(t->side[1], t->side[2]));
    return 2 * t->area <= FLAT * longest * longest;
}

/* Longer sides give a flat face a little area and finite weights, which still tie its corners
 * together: the mollification of Sharp and Crane, "A Laplacian for nonmanifold triangle meshes". */
static triangle stretched(triangle t, double extra)
{
    const double a = t.side[0] + extra, b = t.side[1] + extra, c = t.side[2] + extra;
    return (triangle){
        .side = {a, b, c},
        .area = sqrt((a + b + c) * (b + c - a) * (a + c - b) * (a + b - c)) / 4,
        .dot = {(b * b + c * c - a * a) / 2, (a * a + c * c - b * b) / 2,
                (a * a + b * b - c * c) / 2},
    };
}

static double mean_side(const fm_mesh *mesh)
{
    double sum = 0;
    for (size_t f = 0; f < mesh->faces; f++) {
        const triangle t = measure(mesh->vertices, mesh->corner + 3 * f);
        sum += t.side[0] + t.side[1] + t.side[2];
    }
    return sum / (3 * (double)mesh->faces);
}

static void report_flaws(fm_scope *scope, const char *name, size_t flat, const double *mass,
                         size_t vertices)
{
    size_t loose = 0, first = 0;
    for (size_t v = vertices; v--;)
        if (mass[v] == 0) {
            loose++;
            first = v;
        }
    if (flat && loose)
        fm_note(scope,
                "%s: faces without area, kept as slivers: %zu; "
                "vertices in no face, left unconnected: %zu (the first is number %zu)",
                name, flat, loose, first);
    else if (flat)
        fm_note(scope, "%s: faces without area, kept as slivers: %zu", name, flat);
    else if (loose)
        fm_note(scope, "%s: vertices in no face, left unconnected: %zu (the first is number %zu)",
                name, loose, first);
}

bool fm_cotangent(fm_scope *scope, const char *name, const fm_mesh *mesh, fm_sparse *out,
                  double **mass)
{
    FM_SCRATCH(scratch, scope);
    fm_entry *edges = FM_NEW2(scratch, fm_entry, 3, mesh->faces);
    *mass = FM_NEW(scope, double, mesh->vertices.cols);
    if (!edges || !*mass)
        return false;

    const double extra = STRETCH * mean_side(mesh);
    size_t count = 0, flat = 0;
    for (const size_t *corner = mesh->corner; corner < mesh->corner + 3 * mesh->faces;
         corner += 3) {
        triangle t = measure(mesh->vertices, corner);
        if (is_flat(&t)) {
            t = stretched(t, extra);
            flat++;
        }
        if (!isnormal(t.area))
            return fm_fail(scope, "%s: the faces are too small or too large to be measured", name);
        for (size_t i = 0; i < 3; i++) {
            edges[count++] =
                (fm_entry){corner[(i + 1) % 3], corner[(i + 2) % 3], t.dot[i] / (4 * t.area)};
            (*mass)[corner[i]] += t.area / 3;
        }
    }
    if (flat && flat == mesh->faces)
        return fm_fail(scope, "%s: no face has any area", name);
    report_flaws(scope, name, flat, *mass, mesh->vertices.cols);
    return fm_laplacian(scope, mesh->vertices.cols, edges, count, out) || fm_blame(scope, name);
}
