/* Domains in space, in parallel projection under one light.
 *
 * An open surface, such as a face, is seen from the side that it bulges towards.  Anything else is
 * seen along its thinnest direction, and from behind.  Directions that lie near the file's own axes
 * are moved onto them, so an object that was saved upright stays so.  But a map whose peak would
 * be hidden, or seen edge on, is turned toward it. */
#include "plot/scene.h"

#include "base/blas.h"
#include "base/factor.h"
#include "base/vector3.h"

#define OPEN 0.2  /* the least length of the mean normal of an open surface */
#define NEAR 0.85 /* the cosine of the widest angle at which a direction moves onto an axis */
#define SEEN 0.7  /* and of that at which a peak is seen well enough */
#define AMBIENT 0.42

typedef struct {
    fm_vector3 right, up, front; /* `front` points at the viewer */
} pose;

static fm_vector3 unit(fm_vector3 a)
{
    return fm_times3(1 / fm_length3(a), a);
}

/* The unit vector along x, y or z, in either sense, that is closest to a. */
static fm_vector3 nearest_axis(fm_vector3 a)
{
    if (fabs(a.z) > fmax(fabs(a.x), fabs(a.y)))
        return (fm_vector3){.z = copysign(1, a.z)};
    return fabs(a.y) > fabs(a.x) ? (fm_vector3){.y = copysign(1, a.y)}
                                 : (fm_vector3){.x = copysign(1, a.x)};
}

static fm_vector3 snapped(fm_vector3 a)
{
    const fm_vector3 axis = nearest_axis(a);
    return fm_dot3(axis, a) > NEAR ? axis : a;
}

/* An eigenvector's sign is arbitrary, so its largest coordinate is made positive. */
static fm_vector3 positive(fm_vector3 a)
{
    const fm_vector3 axis = nearest_axis(a);
    return fm_times3(axis.x + axis.y + axis.z, a);
}

/* The directions of the points' spread, as columns, the thinnest first.  `outward` gets the normal
 * at one point of the ellipsoid that has this spread, which no fold of the surface disturbs. */
static bool principal_axes(fm_scope *scope, fm_matrix points, size_t point, fm_matrix axes,
                           fm_vector3 *outward)
{
    FM_SCRATCH(scratch, scope);
    double mean[3] = {0}, spread[3];
    fm_matrix offsets;
    if (!fm_clone(scratch, points, &offsets))
        return false;
    for (size_t i = 0; i < points.cols; i++)
        fm_axpy(3, 1 / (double)points.cols, fm_col(points, i), mean);
    for (size_t i = 0; i < points.cols; i++)
        fm_axpy(3, -1, mean, fm_col(offsets, i));
    fm_syrk(scope, FM_AS_IS, 1, offsets, 0, axes);
    if (!fm_eigen(scope, axes, spread))
        return false;
    *outward = (fm_vector3){0};
    for (size_t k = 0; k < 3; k++) {
        const fm_vector3 axis = fm_get3(axes, k);
        *outward = fm_step3(*outward, fm_dot3(axis, fm_get3(offsets, point)) / spread[k], axis);
    }
    return true;
}

/* Over the area, and so zero for a closed surface. */
static fm_vector3 mean_normal(const fm_mesh *mesh, fm_matrix normals)
{
    fm_vector3 sum = {0};
    double area = 0;
    for (const size_t *c = mesh->corner; c < mesh->corner + 3 * mesh->faces; c += 3) {
        const fm_vector3 face = fm_area_vector(mesh->vertices, c);
        sum = fm_step3(sum, copysign(1, fm_dot3(face, fm_get3(normals, c[0]))), face);
        area += fm_length3(face);
    }
    return fm_times3(area > 0 ? 1 / area : 0, sum);
}

static pose facing(fm_vector3 front, fm_vector3 up)
{
    const fm_vector3 right = unit(fm_cross3(up, front));
    return (pose){right, fm_cross3(front, right), front};
}

static pose open_pose(fm_vector3 normal)
{
    const fm_vector3 front = snapped(unit(normal));
    return facing(front, nearest_axis(front).z != 0 ? (fm_vector3){.y = 1} : (fm_vector3){.z = 1});
}

static pose closed_pose(fm_matrix axes)
{
    return facing(snapped(positive(fm_get3(axes, 0))), snapped(positive(fm_get3(axes, 1))));
}

/* An open surface turns only half way, so that it keeps its look. */
static pose toward(pose p, fm_vector3 outward, bool open, size_t views)
{
    const double along = fm_dot3(p.front, unit(outward));
    if (!((views > 1 ? fabs(along) : along) < SEEN))
        return p;
    const fm_vector3 front = unit(fm_step3(unit(outward), open && along > -0.5, p.front));
    return facing(front, fabs(fm_dot3(front, p.up)) < NEAR ? p.up : p.front);
}

/* Turns a towards b, and b with it. */
static void turn(fm_vector3 *a, fm_vector3 *b, double degrees)
{
    const double c = cos(degrees * M_PI / 180), s = sin(degrees * M_PI / 180);
    const fm_vector3 turned = fm_step3(fm_times3(c, *a), s, *b);
    *b = fm_step3(fm_times3(c, *b), -s, *a);
    *a = turned;
}

/* Fills the columns x, y, depth and light.  Both sides of a face are lit alike. */
static void project(fm_matrix points, fm_matrix normals, pose p, fm_matrix to)
{
    const fm_vector3 lamp = unit(fm_step3(fm_step3(p.front, -0.3, p.right), 0.4, p.up));
    for (size_t i = 0; i < points.cols; i++) {
        const fm_vector3 point = fm_get3(points, i);
        const double lit = normals.v ? fabs(fm_dot3(lamp, fm_get3(normals, i))) : 1;
        FM_AT(to, i, 0) = fm_dot3(p.right, point);
        FM_AT(to, i, 1) = fm_dot3(p.up, point);
        FM_AT(to, i, 2) = fm_dot3(p.front, point);
        FM_AT(to, i, 3) = AMBIENT + (1 - AMBIENT) * fmin(lit, 1);
    }
}

/* Centres each view in a cell of its own: side by side, or one above the other if they are low.
 * Returns the length of a cell's longer side. */
static double arrange(fm_matrix seen, size_t views, size_t *across)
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
    if (!*across)
        *across = views == 4 ? 2 : cell[0] > 1.5 * cell[1] ? 1 : views;
    for (size_t i = 0; i < seen.rows; i++) {
        const size_t row = i / count / *across, place = i / count % *across;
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
    fm_matrix normals = {0}, axes = fm_view((double[9]){0}, 3, 3), seen, screen;
    fm_vector3 outward;
    if ((mesh->faces && !fm_mesh_normals(scratch, mesh, &normals)) ||
        !principal_axes(scratch, mesh->vertices, camera.peak ? *camera.peak : 0, axes, &outward))
        return false;
    const fm_vector3 normal = mean_normal(mesh, normals);
    const bool open = fm_length3(normal) > OPEN;
    const size_t views = camera.views ? camera.views : open ? 1 : 2;
    if (!fm_zeros(scope, views * count, 4, &seen) || !fm_zeros(scope, 3, 2 * views, &screen))
        return false;

    pose first = open ? open_pose(normal) : closed_pose(axes);
    if (camera.peak && !camera.aimed)
        first = toward(first, open ? fm_get3(normals, *camera.peak) : outward, open, views);
    turn(&first.up, &first.right, camera.roll);
    for (size_t view = 0; view < views; view++) {
        pose p = first;
        turn(&p.front, &p.right,
             camera.azimuth +
                 (camera.square && views == 2 ? 180 : 360) * (double)view / (double)views);
        turn(&p.front, &p.up, camera.elevation);
        project(mesh->vertices, normals, p, fm_rows(seen, view * count, count));
        fm_set3(screen, 2 * view, p.right);
        fm_set3(screen, 2 * view + 1, p.up);
    }
    const double size = arrange(seen, views, &camera.across);
    const double radius = mesh->faces ? 0 : size * fmin(1.4 / sqrt((double)count), 0.03);
    *out = (fm_scene){.mark = {FM_SURFACE, seen.rows, fm_col(seen, 0), fm_col(seen, 1),
                               .reach = {radius, radius}, .mesh = repeated(scope, mesh, views),
                               .depth = fm_col(seen, 2), .light = fm_col(seen, 3)},
                      .solid = true,
                      .across = camera.across,
                      .unit_ratio = 1,
                      .screen = screen};
    return out->mark.mesh != NULL;
}
