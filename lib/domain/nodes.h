/* The names of a domain's nodes, and their order. */
#ifndef FM_DOMAIN_NODES_H
#define FM_DOMAIN_NODES_H

#include "base/labels.h"

/* "0", "1" and so on. */
FM_MUST bool fm_nodes_numbered(fm_scope *scope, size_t count, fm_labels *out);

/* Copies the names in their final order; (*place)[i] is where name i went.  They are sorted,
 * whole numbers first and by value, if `sort` is set or if they count the nodes from 0 or 1. */
FM_MUST bool fm_nodes_arrange(fm_scope *scope, const fm_labels *names, bool sort, fm_labels *out,
                              size_t **place);

#endif
