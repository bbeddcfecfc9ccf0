/* Laplacians D - W: of weighted edges, of a mesh, and of points (a column for each). */
#ifndef FM_DOMAIN_LAPLACIAN_H
#define FM_DOMAIN_LAPLACIAN_H

#include "base/mesh.h"
#include "base/sparse.h"

/* Each entry is an edge and its weight.  Repeats add up, and loops count for nothing. */
FM_MUST bool fm_laplacian(fm_scope *scope, size_t size, const fm_entry *edges, size_t count,
                          fm_sparse *out);

/* The stiffness matrix of linear elements, and a third of the area around each vertex.  A vertex
 * in no face has no weights and no mass.  `name` is for messages. */
FM_MUST bool fm_cotangent(fm_scope *scope, const char *name, const fm_mesh *mesh, fm_sparse *out,
                          double **mass);

/* Weight 1 between each point and its k nearest, and any that tie with the last of them.  If k is
 * 0 it takes its default, and the shortest further edges join the graph up. */
FM_MUST bool fm_neighbour_graph(fm_scope *scope, fm_matrix points, size_t k, fm_sparse *out);

typedef struct {
    double bandwidth; /* h; 0 for the least that joins the graph up */
    double dimension; /* of the set that the points lie on; 0 to have it estimated */
    double radius;    /* of the sphere along which distances run, or 0 for straight lines */
} fm_kernel_shape;

/* The weights of He, Ye and He, with which D - W tends to the Laplace-Beltrami operator.  The
 * choices made are left in `shape`. */
FM_MUST bool fm_kernel_graph(fm_scope *scope, fm_matrix points, fm_kernel_shape *shape,
                             fm_sparse *out);

#endif
