/* Connected regions of a map of F, whose values carry the sign of t where there is one.  Points of
 * opposite sign are never joined, and a value of 0 is in no region. */
#ifndef FM_INFER_CLUSTER_H
#define FM_INFER_CLUSTER_H

#include "base/sparse.h"

typedef struct {
    fm_sparse neighbours;              /* only where its entries lie matters */
    const double *area;                /* of each point, 1 on average; NULL for all 1 */
    double extent_power, height_power; /* TFCE's E, and its H on the scale of |t| */
} fm_adjacency;

/* Names each point's cluster by one of its points, or by FM_NONE, and gives each point its
 * cluster's mass: the sum of area times |F| (Bullmore and others, "Global, Voxel, and Cluster
 * Tests, by Theory and Permutation, for a Difference between Two Groups of Structural MR Images of
 * the Brain"). */
void fm_clusters(const fm_adjacency *domain, const double *f, size_t *cluster, double *mass);

/* Gives each point the integral of e^E h^H over the heights h up to its own |t|, where e is the
 * area of its cluster at that height (Smith and Nichols, "Threshold-Free Cluster Enhancement"). */
FM_MUST bool fm_tfce(fm_scope *scope, const fm_adjacency *domain, const double *f, double *out);

#endif
