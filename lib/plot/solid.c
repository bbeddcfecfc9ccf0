/* Domains in space, in parallel projection under one light.
 *
 * An open surface, such as a face, is seen from the side that it bulges towards.  Anything else is
 * seen along its thinnest direction, and from behind.  Directions that lie near the file's own axes
 * are moved onto them, so an object that was saved upright stays so. */
#include "plot/scene.h"

#include "base/factor.h"

#define OPEN 0.2  /* the least length of the mean normal of an open surface */
#define NEAR 0.85 /* the cosine of the widest angle at which a direction moves onto an axis */
#define AMBIENT 0.42

typedef struct {
    double v[3];
} vector;

typedef struct {
    vector right, up, front; /* `front` points at the viewer */
} pose;

static double along(vector a, const double *b)
{
    return fm_dot(3, a.v, b);
}

static vector mixed(double s, vector a, double t, vector b)
{
    return (vector){{s * a.v[0] + t * b.v[0], s * a.v[1] + t * b.v[1], s * a.v[2] + t * b.v[2]}};
}

static vector cross(vector a, vector b)
{
    return (vector){{a.v[1] * b.v[2] - a.v[2] * b.v[1], a.v[2] * b.v[0] - a.v[0] * b.v[2],
                     a.v[0] * b.v[1] - a.v[1] * b.v[0]}};
}

static vector column(fm_matrix a, size_t j)
{
    return (vector){{FM_AT(a, 0, j), FM_AT(a, 1, j), FM_AT(a, 2, j)}};
}

static vector unit(vector a)
{
    return mixed(1 / sqrt(along(a, a.v)), a, 0, a);
}

static size_t largest(vector a)
{
    const size_t i = fabs(a.v[1]) > fabs(a.v[0]);
    return fabs(a.v[2]) > fabs(a.v[i]) ? 2 : i;
}

static vector snapped(vector a)
{
    vector axis = {{0}};
    axis.v[largest(a)] = copysign(1, a.v[largest(a)]);
    return along(axis, a.v) > NEAR ? axis : a;
}

/* An eigenvector's sign is arbitrary. */
static vector positive(vector a)
{
    return mixed(copysign(1, a.v[largest(a)]), a, 0, a);
}

/* The directions of the points' spread, as columns, the thinnest first. */
static bool principal_axes(fm_scope *scope, fm_matrix points, fm_matrix axes)
{
    vector mean = {{0}};
    double spread[3];
    for (size_t i = 0; i < points.cols; i++)
        mean = mixed(1, mean, 1 / (double)points.cols, column(points, i));
    for (size_t i = 0; i < points.cols; i++) {
        const vector offset = mixed(1, column(points, i), -1, mean);
        for (size_t j = 0; j < 3; j++)
            fm_axpy(3, offset.v[j], offset.v, fm_col(axes, j));
    }
    return fm_eigen(scope, axes, spread);
}

/* Over the area, and so zero for a closed surface. */
static vector mean_normal(const fm_mesh *mesh, fm_matrix normals)
{
    vector sum = {{0}};
    double area = 0;
    for (const size_t *c = mesh->corner; c < mesh->corner + 3 * mesh->faces; c += 3) {
        const vector a = column(mesh->vertices, c[0]);
        const vector face = cross(mixed(1, column(mesh->vertices, c[1]), -1, a),
                                  mixed(1, column(mesh->vertices, c[2]), -1, a));
        sum = mixed(1, sum, copysign(1, along(face, fm_col(normals, c[0]))), face);
        area += sqrt(along(face, face.v));
    }
    return mixed(area > 0 ? 1 / area : 0, sum, 0, sum);
}

static pose facing(vector front, vector up)
{
    const vector right = unit(cross(up, front));
    return (pose){right, cross(front, right), front};
}

static pose open_pose(vector normal)
{
    const vector front = snapped(unit(normal));
    return facing(front, largest(front) == 2 ? (vector){{0, 1, 0}} : (vector){{0, 0, 1}});
}

static pose closed_pose(fm_matrix axes)
{
    return facing(snapped(positive(column(axes, 0))), snapped(positive(column(axes, 1))));
}

/* Turns a towards b, and b with it. */
static void turn(vector *a, vector *b, double degrees)
{
    const double c = cos(degrees * M_PI / 180), s = sin(degrees * M_PI / 180);
    const vector turned = mixed(c, *a, s, *b);
    *b = mixed(-s, *a, c, *b);
    *a = turned;
}

/* Fills the columns x, y, depth and light.  Both sides of a face are lit alike. */
static void project(fm_matrix points, fm_matrix normals, pose p, fm_matrix to)
{
    const vector lamp = unit(mixed(1, p.front, 1, mixed(-0.3, p.right, 0.4, p.up)));
    for (size_t i = 0; i < points.cols; i++) {
        FM_AT(to, i, 0) = along(p.right, fm_col(points, i));
        FM_AT(to, i, 1) = along(p.up, fm_col(points, i));
        FM_AT(to, i, 2) = along(p.front, fm_col(points, i));
        const double lit = normals.v ? fabs(along(lamp, fm_col(normals, i))) : 1;
        FM_AT(to, i, 3) = AMBIENT + (1 - AMBIENT) * fmin(lit, 1);
    }
}

/* Centres each view in a cell of its own: side by side, or one above the other if they are low.
 * Returns the length of a cell's longer side. */
static double arrange(fm_matrix seen, size_t views)
{
    const size_t count = seen.rows / views;
    double cell[2] = {0};
    for (size_t view = 0; view < views; view++)
        for (size_t j = 0; j < 3; j++) {
            double *at = fm_col(seen, j) + view * count;
            const fm_extent span = fm_extent_with(FM_NO_EXTENT, at, count);
            for (size_t i = 0; i < count; i++)
                at[i] -= (span.low + span.high) / 2;
            if (j < 2)
                cell[j] = fmax(cell[j], 1.06 * (span.high - span.low));
        }
    const size_t across = views == 4 ? 2 : cell[0] > 1.5 * cell[1] ? 1 : views;
    for (size_t i = 0; i < seen.rows; i++) {
        const size_t row = i / count / across, place = i / count % across;
        FM_AT(seen, i, 0) += cell[0] * (double)place;
        FM_AT(seen, i, 1) -= cell[1] * (double)row;
    }
    return fmax(cell[0], cell[1]);
}

/* The faces of several copies of a mesh. */
static const fm_mesh *repeated(fm_scope *scope, const fm_mesh *mesh, size_t copies)
{
    const size_t corners = 3 * mesh->faces;
    fm_mesh *all = FM_NEW(scope, fm_mesh, 1);
    if (!all || !(all->corner = FM_NEW2(scope, size_t, copies, corners)))
        return NULL;
    all->faces = copies * mesh->faces;
    for (size_t i = 0; i < copies * corners; i++)
        all->corner[i] = mesh->corner[i % corners] + i / corners * mesh->vertices.cols;
    return all;
}

bool fm_solid_scene(fm_scope *scope, const fm_mesh *mesh, fm_camera camera, fm_scene *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t count = mesh->vertices.cols;
    fm_matrix normals = {0}, axes = fm_view((double[9]){0}, 3, 3), seen;
    if ((mesh->faces && !fm_mesh_normals(scratch, mesh, &normals)) ||
        !principal_axes(scratch, mesh->vertices, axes))
        return false;
    const vector normal = mesh->faces ? mean_normal(mesh, normals) : (vector){{0}};
    const bool open = along(normal, normal.v) > OPEN * OPEN;
    const size_t views = camera.views ? camera.views : open ? 1 : 2;
    if (!fm_zeros(scope, views * count, 4, &seen))
        return false;

    pose first = open ? open_pose(normal) : closed_pose(axes);
    turn(&first.up, &first.right, camera.roll);
    for (size_t view = 0; view < views; view++) {
        pose p = first;
        turn(&p.front, &p.right, camera.azimuth + 360 * (double)view / (double)views);
        turn(&p.front, &p.up, camera.elevation);
        project(mesh->vertices, normals, p, fm_rows(seen, view * count, count));
    }
    const double size = arrange(seen, views);
    const double radius = mesh->faces ? 0 : size * fmin(1.4 / sqrt((double)count), 0.03);
    *out = (fm_scene){.mark = {FM_SURFACE, seen.rows, fm_col(seen, 0), fm_col(seen, 1),
                               .reach = {radius, radius}, .mesh = repeated(scope, mesh, views),
                               .depth = fm_col(seen, 2), .light = fm_col(seen, 3)},
                      .solid = true,
                      .shape = 1};
    return out->mark.mesh != NULL;
}
