/* The kernel graph of He, Ye and He.  For M points on a set of dimension d,
 *
 *     w = 2 G(distance / h) / (sigma h^(d + 2) M),
 *
 * where G(u) is proportional to exp(-u) up to u = 1, has integral 1 over R^d, and has second moment
 * sigma along an axis. */
#include <math.h>

#include "domain/cloud.h"
#include "domain/laplacian.h"

enum { FEW = 8, MANY = 32, ENOUGH = 3 * MANY }; /* neighbours, and points, to estimate d */

/* The integral of u^(a - 1) exp(-u) from 0 to 1, by its series. */
static double moment(double a)
{
    double sum = 0;
    for (double term = 1 / a; sum + term > sum; term /= ++a)
        sum += term;
    return sum / M_E;
}

/* The weight at distance 0.  G's own constant cancels, which leaves
 * 2 d / (S moment(d + 2) h^(d + 2) M), with S the area of the unit sphere in R^d. */
static double peak_weight(double h, double d, size_t points)
{
    const double sphere = 2 * pow(M_PI, d / 2) / tgamma(d / 2);
    return 2 * d / (sphere * moment(d + 2) * pow(h, d + 2) * (double)points);
}

/* The distance to the k-th neighbour grows as k^(1/d). */
static bool estimate_dimension(fm_scope *scope, const fm_cloud *cloud, double *dimension)
{
    const fm_matrix points = cloud->tree.points;
    *dimension = (double)points.rows;
    if (points.cols < ENOUGH)
        return true;
    if (!fm_cloud_reach_nearest(scope, cloud, FEW))
        return false;
    const double *near = FM_COPY(scope, double, cloud->reach, points.cols);
    if (!near || !fm_cloud_reach_nearest(scope, cloud, MANY))
        return false;
    double growth = 0, counted = 0;
    for (size_t i = 0; i < points.cols; i++)
        if (near[i] > cloud->noise) {
            growth += log(cloud->reach[i] / near[i]);
            counted++;
        }
    if (growth > 0)
        *dimension = fmin(*dimension, fmax(1, round(counted * log((double)MANY / FEW) / growth)));
    return true;
}

static double distance_along(double radius, double chord)
{
    return radius > 0 ? 2 * radius * asin(fmin(1, chord / (2 * radius))) : chord;
}

static double chord_across(double radius, double distance)
{
    return radius > 0 ? 2 * radius * sin(fmin(M_PI_2, distance / (2 * radius))) : distance;
}

/* The longest edge of a minimum spanning tree. */
static bool least_bandwidth(fm_scope *scope, fm_matrix points, fm_kernel_shape *shape)
{
    FM_SCRATCH(scratch, scope);
    fm_cloud cloud;
    if (!fm_cloud_open(scratch, points, &cloud) || !fm_cloud_join(scratch, &cloud))
        return false;
    double longest = 0;
    for (size_t e = 0; e < cloud.count; e++)
        longest = fmax(longest, cloud.edges[e].value);
    shape->bandwidth = distance_along(shape->radius, longest);
    return longest > cloud.noise || fm_fail(scope, "the points are all in one place");
}

bool fm_kernel_graph(fm_scope *scope, fm_matrix points, fm_kernel_shape *shape, fm_sparse *out)
{
    FM_SCRATCH(scratch, scope);
    fm_cloud cloud;
    if ((shape->bandwidth == 0 && !least_bandwidth(scratch, points, shape)) ||
        !fm_cloud_open(scratch, points, &cloud) ||
        (shape->dimension == 0 && !estimate_dimension(scratch, &cloud, &shape->dimension)))
        return false;
    const double h = shape->bandwidth, peak = peak_weight(h, shape->dimension, points.cols);
    if (!isnormal(peak))
        return fm_fail(scope, "with h=%g and dim=%g the weights cannot be held; use other units", h,
                       shape->dimension);

    fm_fill(fm_view(cloud.reach, points.cols, 1), chord_across(shape->radius, h));
    if (!fm_cloud_link(scratch, &cloud))
        return false;
    for (fm_entry *edge = cloud.edges; edge < cloud.edges + cloud.count; edge++)
        edge->value = peak * exp(-distance_along(shape->radius, edge->value) / h);
    return fm_cloud_finish(scope, &cloud, out);
}
