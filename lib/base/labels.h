/* A set of distinct strings, numbered in the order in which they were added. */
#ifndef FM_BASE_LABELS_H
#define FM_BASE_LABELS_H

#include "base/scope.h"

/* Zeroed, it is empty.  Every addition must use the same scope. */
typedef struct {
    size_t count, capacity;
    const char **name;
    size_t slots, *slot; /* an open hash table of number + 1 */
} fm_labels;

/* The label's number, or FM_NONE. */
size_t fm_labels_find(const fm_labels *labels, const char *name);

/* Finds the label, or adds a copy of it.  `number` may be NULL. */
FM_MUST bool fm_labels_add(fm_scope *scope, fm_labels *labels, const char *name, size_t *number);
FM_MUST bool fm_labels_add_all(fm_scope *scope, fm_labels *labels, const char *const *names,
                               size_t count);

/* A label that differs from `name` only in case or spacing, or NULL.  Takes linear time. */
const char *fm_labels_lookalike(const fm_labels *labels, const char *name);

/* The first two labels that differ only in case or spacing, or FM_NONE. */
FM_MUST bool fm_labels_find_lookalikes(fm_scope *scope, const fm_labels *labels, size_t pair[2]);

/* Notes such a pair; `what` says whose they are. */
FM_MUST bool fm_labels_note_lookalikes(fm_scope *scope, const fm_labels *labels, const char *what);

#endif
