#include "term/set.h"

#include <string.h>

/* Each term that arises is looked up in its set, so their number bounds the time. */
enum { MAX_ARISING = 16 * FM_MAX_TERMS };

static size_t find_term(const fm_term_set *set, const fm_term *term)
{
    for (size_t i = 0; i < set->count; i++)
        if (memcmp(&set->term[i], term, sizeof *term) == 0)
            return i;
    return FM_NONE;
}

static bool too_many_terms(fm_term_store *e)
{
    return fm_misuse(e->scope, "formula: more than %d terms", FM_MAX_TERMS);
}

static bool add_term(fm_term_store *e, fm_term_set *set, const fm_term *term)
{
    if (++e->arisen > MAX_ARISING)
        return fm_misuse(e->scope, "formula: its products take too long to expand");
    if (find_term(set, term) != FM_NONE)
        return true;
    if (set->count == FM_MAX_TERMS)
        return too_many_terms(e);
    if (!FM_GROW(e->scope, set->term, set->capacity, set->count + 1))
        return false;
    set->term[set->count++] = *term;
    return true;
}

bool fm_terms_add(fm_term_store *e, fm_term_set *set, const fm_term_set *more)
{
    for (size_t i = 0; i < more->count; i++)
        if (!add_term(e, set, &more->term[i]))
            return false;
    return true;
}

void fm_terms_remove(fm_term_set *set, const fm_term_set *unwanted)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++)
        if (find_term(unwanted, &set->term[i]) == FM_NONE)
            set->term[kept++] = set->term[i];
    set->count = kept;
}

static bool merge(fm_term_store *e, const fm_term *a, const fm_term *b, fm_term *out)
{
    fm_term both = {0};
    for (size_t i = 0, j = 0; i < a->order || j < b->order;) {
        const size_t from_a = i < a->order ? a->variable[i] : FM_NONE;
        const size_t from_b = j < b->order ? b->variable[j] : FM_NONE;
        if (both.order == FM_MAX_ORDER)
            return fm_misuse(e->scope, "formula: a product of more than %d covariates",
                             FM_MAX_ORDER);
        both.variable[both.order++] = fm_min(from_a, from_b);
        i += from_a <= from_b;
        j += from_b <= from_a;
    }
    *out = both;
    return true;
}

bool fm_terms_multiply(fm_term_store *e, fm_term_set *a, const fm_term_set *b, bool margins)
{
    if (a->count * b->count > (size_t)2 * FM_MAX_TERMS)
        return too_many_terms(e);
    fm_term_set product = {0};
    if (margins && (!fm_terms_add(e, &product, a) || !fm_terms_add(e, &product, b)))
        return false;
    for (size_t k = 0; k < a->count * b->count; k++) {
        fm_term both;
        if (!merge(e, &a->term[k / b->count], &b->term[k % b->count], &both) ||
            !add_term(e, &product, &both))
            return false;
    }
    *a = product;
    return true;
}

bool fm_terms_nest(fm_term_store *e, fm_term_set *a, const fm_term_set *b)
{
    fm_term all = {0};
    for (size_t i = 0; i < a->count; i++)
        if (!merge(e, &all, &a->term[i], &all))
            return false;
    fm_term_set within = {&all, 1, 1};
    return fm_terms_multiply(e, &within, b, false) && fm_terms_add(e, a, &within);
}
