/* Exact searches among points of any dimension: a k-d tree (Friedman, Bentley and Finkel, "An
 * algorithm for finding best matches in logarithmic expected time"). */
#ifndef FM_DOMAIN_KDTREE_H
#define FM_DOMAIN_KDTREE_H

#include "base/matrix.h"

/* Points are known by their places in the tree, where near ones are close in memory.  Node 1 holds
 * them all, and node n splits its points evenly between nodes 2n and 2n + 1. */
typedef struct {
    fm_matrix points;
    size_t *number;      /* each place's column in the caller's matrix */
    fm_matrix low, high; /* each node's bounding box */
    size_t *group;       /* of each point; a search passes over its own */
    size_t *node_group;  /* that all of a node's points have, or FM_NONE */
} fm_kdtree;

/* At first each point is a group of its own. */
FM_MUST bool fm_kdtree_build(fm_scope *scope, fm_matrix points, fm_kdtree *out);

/* To be called after the groups are changed. */
void fm_kdtree_regroup(const fm_kdtree *tree);

/* `visit` may lower the limit, or end the search by making it negative. */
typedef struct fm_probe {
    size_t from;
    double limit; /* on the squared distance */
    void (*visit)(struct fm_probe *probe, size_t point, double square);
    void *context;
} fm_probe;

/* Visits the points of other groups that are within the limit, roughly from near to far. */
void fm_kdtree_search(const fm_kdtree *tree, fm_probe *probe);

#endif
