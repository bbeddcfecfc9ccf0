/* Where functions live, or tasks sit: a mesh, a set of points or a graph. */
#ifndef FM_DOMAIN_DOMAIN_H
#define FM_DOMAIN_DOMAIN_H

#include "base/labels.h"
#include "base/mesh.h"
#include "base/sparse.h"
#include "io/source.h"

typedef struct {
    const char *source; /* the file's name, for messages */
    size_t size;
    fm_labels names;     /* of the nodes; their numbers from 0 where the file has none */
    fm_mesh mesh;        /* no faces for points, and no vertices for a graph */
    const char **axes;   /* the name of each coordinate of points */
    bool on_globe;       /* the points are longitude and latitude, in degrees */
    fm_sparse laplacian; /* D - W; of size 0 until one is read or built */
    double *mass;        /* the lumped vertex areas that go with a mesh's Laplacian, or NULL */
} fm_domain;

/* Reads a mesh, a table or .npy of points, an edge list, an adjacency matrix or fmtr-laplacian's
 * output, as the content says.  `axes` names the coordinate columns of points, if `count` is not 0.
 * Nodes keep the file's order, unless their names number them from 0 or 1; those of an edge list
 * are sorted. */
FM_MUST bool fm_domain_read(fm_scope *scope, fm_source *source, const char *const *axes,
                            size_t count, fm_domain *out);

/* The same for a table that is known to be a graph, so that an edge list may have any header, or
 * none. */
FM_MUST bool fm_graph_read(fm_scope *scope, fm_source *source, fm_domain *out);

/* Points on the globe as points in space, in kilometres, where a nearer point is also nearer along
 * a great circle.  Other points are as they were. */
#define FM_EARTH_RADIUS 6371.0
FM_MUST bool fm_domain_embed(fm_scope *scope, const fm_domain *domain, fm_matrix *out);

/* Builds the default Laplacian if there is none yet: cotangent weights on a mesh, and nearest
 * neighbours among points. */
FM_MUST bool fm_domain_connect(fm_scope *scope, fm_domain *domain);

/* Reads a labelled symmetric matrix, or fmtr-laplacian's output. */
FM_MUST bool fm_symmetric_read(fm_scope *scope, fm_source *source, fm_labels *names,
                               fm_sparse *out);

/* Unit normals, a column for each vertex, pointing outward however the faces are wound.  A vertex
 * in no face has a normal of zero. */
FM_MUST bool fm_mesh_normals(fm_scope *scope, const fm_mesh *mesh, fm_matrix *out);

#endif
