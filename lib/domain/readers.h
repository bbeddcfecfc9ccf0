/* The kinds of table that describe a domain.  domain.c chooses among them. */
#ifndef FM_DOMAIN_READERS_H
#define FM_DOMAIN_READERS_H

#include "base/sparse.h"
#include "domain/domain.h"
#include "domain/sheet.h"

/* Fills the names, vertices, axes and on_globe.  The sheet may lose its header. */
FM_MUST bool fm_points_parse(fm_scope *scope, fm_sheet sheet, const char *const *axes, size_t count,
                             fm_domain *out);

/* A symmetric matrix as a file lists it.  Every call that changes it must use the same scope. */
typedef struct {
    const char *source;
    fm_labels names;
    fm_entry *entry;
    size_t *line; /* of each entry */
    size_t count;
    double *mass; /* of each node, or NULL */
} fm_listing;

bool fm_has_triples(const fm_table *table); /* row, col, value */
bool fm_has_edges(const fm_table *table);   /* from, to */
bool fm_is_square(const fm_sheet *sheet);   /* the same labels along both edges */

/* Refuses points whose first two columns would do as well for the ends of edges: they name or
 * number the same nodes, and never one at both ends. */
FM_MUST bool fm_refuse_possible_edges(fm_scope *scope, const fm_sheet *sheet);

/* Each leaves one entry for each pair of nodes that has any. */
FM_MUST bool fm_triples_list(fm_scope *scope, const fm_table *table, fm_listing *out);
FM_MUST bool fm_edges_list(fm_scope *scope, fm_sheet sheet, fm_listing *out);
FM_MUST bool fm_square_list(fm_scope *scope, const fm_sheet *sheet, fm_listing *out);

/* For those three: an empty listing with room for so many entries, and an addition to it. */
FM_MUST bool fm_listing_open(fm_scope *scope, const fm_table *table, size_t room, fm_listing *out);
void fm_listing_add(fm_listing *list, size_t line, fm_entry entry);

/* Puts the nodes in order (see fm_nodes_arrange), and merges each entry with its
 * repeats and its mirror image, which must agree with it, and must be there if `mirrored`. */
FM_MUST bool fm_listing_settle(fm_scope *scope, fm_listing *list, bool sort, bool mirrored);

/* The Laplacian of a listing that holds weights, and of one that holds a Laplacian already. */
FM_MUST bool fm_listing_as_weights(fm_scope *scope, const fm_listing *list, fm_sparse *out);
FM_MUST bool fm_listing_as_laplacian(fm_scope *scope, const fm_listing *list, fm_sparse *out);

#endif
