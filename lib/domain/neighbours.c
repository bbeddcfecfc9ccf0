/* The graph of nearest neighbours. */
#include "domain/cloud.h"
#include "domain/laplacian.h"

enum { DEFAULT_NEIGHBOURS = 6 };

bool fm_neighbour_graph(fm_scope *scope, fm_matrix points, size_t k, fm_sparse *out)
{
    if (points.cols < 2)
        return fm_laplacian(scope, points.cols, &(fm_entry){0}, 0, out);
    FM_SCRATCH(scratch, scope);
    fm_cloud cloud;
    const size_t nearest = fm_min(k ? k : DEFAULT_NEIGHBOURS, points.cols - 1);
    if (nearest > 2 * (size_t)FM_MAX_EDGES / points.cols)
        return fm_fail(scope, "the graph would have over %d edges; lower k", FM_MAX_EDGES);
    if (!fm_cloud_open(scratch, points, &cloud) ||
        !fm_cloud_reach_nearest(scratch, &cloud, nearest) || !fm_cloud_link(scratch, &cloud))
        return false;

    const size_t linked = cloud.count;
    if (!k && !fm_cloud_join(scratch, &cloud))
        return false;
    fm_detail(scope, "%zu nearest neighbours give %zu edges, and %zu more join the graph up",
              nearest, linked, cloud.count - linked);
    for (size_t e = 0; e < cloud.count; e++)
        cloud.edges[e].value = 1;
    return fm_cloud_finish(scope, &cloud, out);
}
