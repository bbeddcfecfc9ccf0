#include "domain/nodes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/sort.h"

enum { MOST_DIGITS = 18 };

bool fm_nodes_numbered(fm_scope *scope, size_t count, fm_labels *out)
{
    *out = (fm_labels){0};
    for (size_t i = 0; i < count; i++) {
        char name[MOST_DIGITS + 3];
        (void)snprintf(name, sizeof name, "%zu", i);
        if (!fm_labels_add(scope, out, name, NULL))
            return false;
    }
    return true;
}

/* FM_NONE unless the name is all digits. */
static size_t number_of(const char *name)
{
    const size_t digits = strspn(name, "0123456789");
    return digits && digits <= MOST_DIGITS && !name[digits] ? strtoul(name, NULL, 10) : FM_NONE;
}

typedef struct {
    const char *const *name;
    const size_t *number;
    bool sort;
} ordering;

static int compare(const void *context, size_t a, size_t b)
{
    const ordering *by = context;
    if (!by->sort)
        return 0;
    if (by->number[a] != by->number[b])
        return by->number[a] < by->number[b] ? -1 : 1;
    return strcmp(by->name[a], by->name[b]);
}

bool fm_nodes_arrange(fm_scope *scope, const fm_labels *names, bool sort, fm_labels *out,
                      size_t **place)
{
    FM_SCRATCH(scratch, scope);
    size_t *number = FM_NEW(scratch, size_t, names->count), least = FM_NONE, most = 0;
    if (!number || !(*place = FM_NEW(scope, size_t, names->count)))
        return false;
    for (size_t i = 0; i < names->count; i++) {
        number[i] = number_of(names->name[i]);
        least = fm_min(least, number[i]);
        most = fm_max(most, number[i]);
    }
    const ordering by = {names->name, number, sort || (least <= 1 && most - least < names->count)};
    const size_t *order = fm_order(scratch, names->count, compare, &by);
    if (!order)
        return false;
    *out = (fm_labels){0};
    for (size_t i = 0; i < names->count; i++)
        if (!fm_labels_add(scope, out, names->name[order[i]], &(*place)[order[i]]))
            return false;
    return true;
}
