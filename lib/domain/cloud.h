/* A graph that is being built on points.  Distances that differ by rounding alone are ties, and
 * ties are treated alike, so the graph does not depend on the points' order, units or origin. */
#ifndef FM_DOMAIN_CLOUD_H
#define FM_DOMAIN_CLOUD_H

#include "base/sparse.h"
#include "domain/kdtree.h"

enum { FM_MAX_EDGES = 30000000 };

typedef struct {
    fm_kdtree tree;
    double noise;    /* that rounding the coordinates leaves in a distance */
    double *reach;   /* of each point of the tree, as a distance */
    fm_entry *edges; /* between points of the tree, with their lengths */
    size_t count, capacity;
} fm_cloud;

/* Every call on a cloud must use the scope that opened it. */
FM_MUST bool fm_cloud_open(fm_scope *scope, fm_matrix points, fm_cloud *out);

/* Sets each point's reach to the distance of its k-th nearest; 0 < k < the count of points. */
FM_MUST bool fm_cloud_reach_nearest(fm_scope *scope, const fm_cloud *cloud, size_t k);

/* Adds an edge for each pair that has one point within the other's reach. */
FM_MUST bool fm_cloud_link(fm_scope *scope, fm_cloud *cloud);

/* Adds the shortest edges that join the graph up. */
FM_MUST bool fm_cloud_join(fm_scope *scope, fm_cloud *cloud);

/* Once the edges hold weights: their Laplacian, in the points' own order, in any scope. */
FM_MUST bool fm_cloud_finish(fm_scope *scope, const fm_cloud *cloud, fm_sparse *out);

#endif
