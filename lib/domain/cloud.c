#include "domain/cloud.h"

#include <float.h>
#include <math.h>

#include "base/parallel.h"
#include "domain/laplacian.h"

static const double TIE = 1e-9;      /* relative to a distance */
static const double LARGEST = 1e150; /* coordinate whose square can be held, and its inverse */

bool fm_cloud_open(fm_scope *scope, fm_matrix points, fm_cloud *out)
{
    double largest = 0;
    for (size_t j = 0; j < points.cols; j++)
        for (size_t axis = 0; axis < points.rows; axis++)
            largest = fmax(largest, fabs(FM_AT(points, axis, j)));
    if (largest > LARGEST || (largest > 0 && largest < 1 / LARGEST))
        return fm_fail(scope, "coordinates of size %g cannot be squared; use other units", largest);
    *out = (fm_cloud){.noise = 16 * DBL_EPSILON * largest,
                      .reach = FM_NEW(scope, double, points.cols)};
    return out->reach && FM_GROW(scope, out->edges, out->capacity, 1) &&
           fm_kdtree_build(scope, points, &out->tree);
}

/* The k least squared distances so far, in a heap with the greatest on top. */
typedef struct {
    double *square;
    size_t k;
} shortlist;

static void keep_nearest(fm_probe *probe, size_t point, double square)
{
    (void)point;
    const shortlist *list = probe->context;
    double *heap = list->square;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < list->k; at = child) {
        child += child + 1 < list->k && heap[child + 1] > heap[child];
        if (heap[child] <= square)
            break;
        heap[at] = heap[child];
    }
    heap[at] = square;
    probe->limit = heap[0] > 0 ? heap[0] : -1; /* nothing is nearer than a duplicate */
}

typedef struct {
    const fm_cloud *cloud;
    size_t k;
} nearest_job;

static bool find_nearest(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const nearest_job *job = context;
    shortlist list = {FM_NEW(scratch, double, job->k), job->k};
    if (!list.square)
        return false;
    for (size_t i = begin; i < end; i++) {
        fm_fill(fm_view(list.square, list.k, 1), INFINITY);
        fm_kdtree_search(&job->cloud->tree, &(fm_probe){i, INFINITY, keep_nearest, &list});
        job->cloud->reach[i] = sqrt(list.square[0]);
    }
    return true;
}

bool fm_cloud_reach_nearest(fm_scope *scope, const fm_cloud *cloud, size_t k)
{
    return fm_parallel(scope, cloud->tree.points.cols, 2048, find_nearest,
                       &(nearest_job){cloud, k});
}

/* The squared distance that a point reaches, ties included. */
static double limit_of(const fm_cloud *cloud, size_t point)
{
    const double reach = cloud->reach[point] * (1 + TIE) + cloud->noise;
    return reach * reach;
}

typedef struct {
    fm_scope *scope;
    fm_cloud *cloud;
    bool good;
} linker;

static bool add_edge(fm_scope *scope, fm_cloud *cloud, fm_entry edge)
{
    if (cloud->count == FM_MAX_EDGES)
        return fm_fail(scope,
                       "the graph would have over %d edges; lower k or h, or look for "
                       "outlying or repeated points",
                       FM_MAX_EDGES);
    if (!FM_GROW(scope, cloud->edges, cloud->capacity, cloud->count + 1))
        return false;
    cloud->edges[cloud->count++] = edge;
    return true;
}

/* If each point reaches the other, the earlier one adds the edge. */
static void link_pair(fm_probe *probe, size_t point, double square)
{
    linker *work = probe->context;
    if (point < probe->from && square <= limit_of(work->cloud, point))
        return;
    work->good = add_edge(work->scope, work->cloud, (fm_entry){probe->from, point, sqrt(square)});
    if (!work->good)
        probe->limit = -1;
}

bool fm_cloud_link(fm_scope *scope, fm_cloud *cloud)
{
    linker work = {scope, cloud, true};
    for (size_t i = 0; work.good && i < cloud->tree.points.cols; i++)
        fm_kdtree_search(&cloud->tree, &(fm_probe){i, limit_of(cloud, i), link_pair, &work});
    return work.good;
}

/* Merges the groups that the edges from `first` on connect, and counts those that are left. */
static size_t merge_groups(const fm_cloud *cloud, size_t first)
{
    size_t *group = cloud->tree.group, count = 0;
    for (const fm_entry *edge = cloud->edges + first; edge < cloud->edges + cloud->count; edge++) {
        const size_t a = fm_find_root(group, edge->row), b = fm_find_root(group, edge->col);
        group[fm_max(a, b)] = fm_min(a, b);
    }
    for (size_t i = 0; i < cloud->tree.points.cols; i++) {
        group[i] = fm_find_root(group, i);
        count += group[i] == i;
    }
    fm_kdtree_regroup(&cloud->tree);
    return count;
}

/* Sets each point's reach to the gap between its group and the nearest other. */
static void reach_across_gaps(const fm_cloud *cloud)
{
    const size_t *group = cloud->tree.group, points = cloud->tree.points.cols;
    double *square = cloud->reach; /* held by each group's first point, which is its leader */
    fm_fill(fm_view(square, points, 1), INFINITY);
    for (size_t i = 0; i < points; i++) {
        shortlist gap = {&square[group[i]], 1};
        fm_kdtree_search(&cloud->tree, &(fm_probe){i, *gap.square, keep_nearest, &gap});
    }
    for (size_t i = points; i--;)
        cloud->reach[i] = sqrt(square[group[i]]);
}

/* Boruvka's method: each group links to its nearest, which at least halves their number. */
bool fm_cloud_join(fm_scope *scope, fm_cloud *cloud)
{
    for (size_t merged = 0; merge_groups(cloud, merged) > 1;) {
        merged = cloud->count;
        reach_across_gaps(cloud);
        if (!fm_cloud_link(scope, cloud))
            return false;
    }
    return true;
}

bool fm_cloud_finish(fm_scope *scope, const fm_cloud *cloud, fm_sparse *out)
{
    for (fm_entry *edge = cloud->edges; edge < cloud->edges + cloud->count; edge++) {
        edge->row = cloud->tree.number[edge->row];
        edge->col = cloud->tree.number[edge->col];
    }
    return fm_laplacian(scope, cloud->tree.points.cols, cloud->edges, cloud->count, out);
}
