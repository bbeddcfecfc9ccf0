/* Both grow clusters in a forest of disjoint sets. */
#include "infer/cluster.h"

#include <math.h>

#include "base/sort.h"

/* TFCE takes heights in steps of this size, up to a |t| beyond which nothing is in doubt. */
#define STEP 0.02
enum { MOST_STEPS = 5000 };

static double area_of(const fm_adjacency *domain, size_t point)
{
    return domain->area ? domain->area[point] : 1;
}

void fm_clusters(const fm_adjacency *domain, const double *f, size_t *cluster, double *mass)
{
    const fm_sparse *graph = &domain->neighbours;
    for (size_t j = 0; j < graph->size; j++) {
        cluster[j] = f[j] != 0 ? j : FM_NONE;
        mass[j] = 0;
        for (size_t e = graph->start[j]; f[j] != 0 && graph->row[e] < j; e++)
            if (f[j] * f[graph->row[e]] > 0) {
                const size_t a = fm_find_root(cluster, j), b = fm_find_root(cluster, graph->row[e]);
                cluster[fm_max(a, b)] = fm_min(a, b);
            }
    }
    for (size_t j = 0; j < graph->size; j++)
        if (f[j] != 0) {
            cluster[j] = cluster[cluster[j]];
            mass[cluster[j]] += area_of(domain, j) * fabs(f[j]);
        }
    for (size_t j = 0; j < graph->size; j++)
        mass[j] = f[j] != 0 ? mass[cluster[j]] : 0;
}

/* Points enter from the highest down, and each becomes the root of the clusters that it touches.
 * A point's integral is then its own stretch of heights, down to where it is taken over, plus the
 * integral of the point that took it over. */
bool fm_tfce(fm_scope *scope, const fm_adjacency *domain, const double *f, double *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_sparse *graph = &domain->neighbours;
    const size_t count = graph->size;
    const double power = domain->height_power + 1;
    size_t *step = FM_NEW2(scratch, size_t, 3, count), steps = 1;
    double *extent = FM_NEW(scratch, double, count);
    if (!step || !extent)
        return false;
    size_t *parent = step + count, *heir = parent + count;
    for (size_t j = 0; j < count; j++) {
        step[j] = (size_t)fmin(sqrt(fabs(f[j])) / STEP, MOST_STEPS);
        steps = fm_max(steps, step[j] + 1);
        parent[j] = heir[j] = FM_NONE;
    }
    double *below = FM_NEW(scratch, double, steps); /* the integral of h^H up to each step */
    fm_buckets order;
    if (!below || !fm_bucket(scratch, step, count, steps, &order))
        return false;
    for (size_t s = 0; s < steps; s++)
        below[s] = pow((double)s * STEP, power) / power;

    for (size_t rank = count; rank--;) {
        const size_t j = order.item[rank];
        parent[j] = j;
        extent[j] = area_of(domain, j);
        for (size_t e = graph->start[j]; e < graph->start[j + 1]; e++) {
            const size_t near = graph->row[e];
            if (parent[near] == FM_NONE || !(f[j] * f[near] > 0))
                continue;
            const size_t root = fm_find_root(parent, near);
            if (root != j) {
                parent[root] = heir[root] = j;
                extent[j] += extent[root];
            }
        }
    }
    for (size_t rank = 0; rank < count; rank++) {
        const size_t j = order.item[rank];
        const bool last = heir[j] == FM_NONE;
        const double stretch = below[step[j]] - (last ? 0 : below[step[heir[j]]]);
        out[j] = (last ? 0 : out[heir[j]]) +
                 (stretch > 0 ? pow(extent[j], domain->extent_power) * stretch : 0);
    }
    return true;
}
