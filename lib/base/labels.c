#include "base/labels.h"

#include <string.h>

#include "base/random.h"

static size_t *slot_of(const fm_labels *labels, const char *name)
{
    size_t at = (size_t)fm_hash(0, name, strlen(name));
    for (;; at++) {
        size_t *slot = &labels->slot[at & (labels->slots - 1)];
        if (!*slot || strcmp(labels->name[*slot - 1], name) == 0)
            return slot;
    }
}

size_t fm_labels_find(const fm_labels *labels, const char *name)
{
    return labels->slots ? *slot_of(labels, name) - 1 : FM_NONE;
}

static bool rehash(fm_scope *scope, fm_labels *labels)
{
    const size_t slots = fm_max(4 * labels->slots, 16);
    size_t *slot = FM_NEW(scope, size_t, slots);
    if (!slot)
        return false;
    fm_free(scope, labels->slot);
    labels->slot = slot;
    labels->slots = slots;
    for (size_t i = 0; i < labels->count; i++)
        *slot_of(labels, labels->name[i]) = i + 1;
    return true;
}

bool fm_labels_add(fm_scope *scope, fm_labels *labels, const char *name, size_t *number)
{
    if (2 * labels->count >= labels->slots && !rehash(scope, labels))
        return false;
    size_t *slot = slot_of(labels, name);
    if (!*slot) {
        const char *copy = FM_COPY(scope, char, name, strlen(name) + 1);
        if (!copy || !FM_GROW(scope, labels->name, labels->capacity, labels->count + 1))
            return false;
        labels->name[labels->count++] = copy;
        *slot = labels->count;
    }
    if (number)
        *number = *slot - 1;
    return true;
}

bool fm_labels_add_all(fm_scope *scope, fm_labels *labels, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!fm_labels_add(scope, labels, names[i], NULL))
            return false;
    return true;
}

/* The next byte that is not a blank or a no-break space, in lower case; 0 at the end. */
static char next_folded(const char **text)
{
    while (**text == ' ' || **text == '\t' || strncmp(*text, "\xc2\xa0", 2) == 0)
        *text += **text == '\xc2' ? 2 : 1;
    if (!**text)
        return 0;
    const char byte = *(*text)++;
    return (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
}

static bool alike(const char *a, const char *b)
{
    for (char byte; (byte = next_folded(&a)) == next_folded(&b);)
        if (!byte)
            return true;
    return false;
}

const char *fm_labels_lookalike(const fm_labels *labels, const char *name)
{
    for (size_t i = 0; i < labels->count; i++)
        if (alike(labels->name[i], name) && strcmp(labels->name[i], name) != 0)
            return labels->name[i];
    return NULL;
}

bool fm_labels_find_lookalikes(fm_scope *scope, const fm_labels *labels, size_t pair[2])
{
    FM_SCRATCH(scratch, scope);
    fm_labels seen = {0};
    char *folded = NULL;
    pair[0] = pair[1] = FM_NONE;
    for (size_t i = 0, capacity = 0, number; i < labels->count; i++) {
        const char *name = labels->name[i], *rest = name;
        if (!FM_GROW(scratch, folded, capacity, strlen(name) + 1))
            return false;
        for (char *next = folded; (*next = next_folded(&rest));)
            next++;
        if (!fm_labels_add(scratch, &seen, folded, &number))
            return false;
        if (number != i) {
            pair[0] = number;
            pair[1] = i;
            break;
        }
    }
    return true;
}

bool fm_labels_note_lookalikes(fm_scope *scope, const fm_labels *labels, const char *what)
{
    size_t pair[2];
    if (!fm_labels_find_lookalikes(scope, labels, pair))
        return false;
    if (pair[0] != FM_NONE)
        fm_note(scope, "%s: \"%s\" and \"%s\" differ only in case or spacing, and are kept apart",
                what, labels->name[pair[0]], labels->name[pair[1]]);
    return true;
}
