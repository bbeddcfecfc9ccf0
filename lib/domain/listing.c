/* From the entries that a file lists to a symmetric matrix, or a Laplacian. */
#include <math.h>

#include "base/sort.h"
#include "domain/laplacian.h"
#include "domain/nodes.h"
#include "domain/readers.h"

static const double ROUNDING = 1e-5; /* as in a file that was saved with six digits */

bool fm_listing_open(fm_scope *scope, const fm_table *table, size_t room, fm_listing *out)
{
    *out = (fm_listing){.source = table->name,
                        .entry = FM_NEW(scope, fm_entry, room),
                        .line = FM_NEW(scope, size_t, room)};
    return out->entry && out->line;
}

void fm_listing_add(fm_listing *list, size_t line, fm_entry entry)
{
    list->line[list->count] = line;
    list->entry[list->count++] = entry;
}

static bool put_in_order(fm_scope *scope, fm_listing *list, bool sort)
{
    const fm_labels names = list->names;
    const double *mass = list->mass;
    size_t *place;
    if (!fm_nodes_arrange(scope, &names, sort, &list->names, &place) ||
        (mass && !(list->mass = FM_NEW(scope, double, names.count))))
        return false;
    for (size_t i = 0; mass && i < names.count; i++)
        list->mass[place[i]] = mass[i];
    for (fm_entry *e = list->entry; e < list->entry + list->count; e++)
        *e = (fm_entry){place[e->row], place[e->col], e->value};
    return true;
}

static size_t later_node(const fm_entry *e)
{
    return fm_max(e->row, e->col);
}

/* For each entry, the first that joins the same two nodes. */
static size_t *find_firsts(fm_scope *scope, const fm_listing *list)
{
    FM_SCRATCH(scratch, scope);
    size_t *first = FM_NEW(scope, size_t, list->count);
    size_t *latest = FM_NEW(scratch, size_t, list->names.count); /* entry + 1, by later node */
    if (!first || !latest)
        return NULL;
    for (size_t e = 0; e < list->count; e++)
        first[e] = fm_min(list->entry[e].row, list->entry[e].col);
    fm_buckets by_node;
    if (!fm_bucket(scratch, first, list->count, list->names.count, &by_node))
        return NULL;
    for (size_t node = 0; node < list->names.count; node++) {
        const size_t *begin = by_node.item + by_node.start[node];
        const size_t *end = by_node.item + by_node.start[node + 1];
        for (const size_t *e = begin; e < end; e++) {
            size_t *slot = &latest[later_node(&list->entry[*e])];
            *slot = *slot ? *slot : *e + 1;
            first[*e] = *slot - 1;
        }
        for (const size_t *e = begin; e < end; e++)
            latest[later_node(&list->entry[*e])] = 0;
    }
    return first;
}

/* In an inverse or a product, what should be zero is rounding on the scale of the largest entry. */
static double noise_in(const fm_listing *list)
{
    double largest = 0;
    for (size_t e = 0; e < list->count; e++)
        largest = fmax(largest, fabs(list->entry[e].value));
    return 1e-12 * largest;
}

static bool merge_entries(fm_scope *scope, fm_listing *list, bool mirrored)
{
    FM_SCRATCH(scratch, scope);
    const size_t *first = find_firsts(scratch, list);
    bool *has_mirror = FM_NEW(scratch, bool, list->count);
    if (!first || !has_mirror)
        return false;
    const char *const *name = list->names.name;
    const double noise = noise_in(list);
    for (size_t i = 0; i < list->count; i++) {
        const fm_entry *e = &list->entry[i], *known = &list->entry[first[i]];
        if (fabs(e->value - known->value) > ROUNDING * fabs(known->value) + noise)
            return fm_fail(scope, "%s:%zu: \"%s\" to \"%s\" is %g, but %g %son line %zu",
                           list->source, list->line[i], name[e->row], name[e->col], e->value,
                           known->value, e->row == known->row ? "" : "the other way round ",
                           list->line[first[i]]);
        has_mirror[first[i]] |= e->row == known->col;
    }

    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        const fm_entry e = list->entry[i];
        if (first[i] != i)
            continue;
        if (mirrored && !has_mirror[i] && fabs(e.value) > noise)
            return fm_fail(scope,
                           "%s:%zu: the matrix is not symmetric: \"%s\" to \"%s\" is %g, but "
                           "there is nothing the other way round",
                           list->source, list->line[i], name[e.row], name[e.col], e.value);
        list->line[kept] = list->line[i];
        list->entry[kept++] = e;
    }
    list->count = kept;
    return true;
}

bool fm_listing_settle(fm_scope *scope, fm_listing *list, bool sort, bool mirrored)
{
    if (!list->names.count)
        return fm_fail(scope, "%s: there is nothing below the header", list->source);
    return put_in_order(scope, list, sort) && merge_entries(scope, list, mirrored);
}

/* The entries off the diagonal, times `sign`, are the weights. */
static bool build(fm_scope *scope, const fm_listing *list, double sign, fm_sparse *out)
{
    FM_SCRATCH(scratch, scope);
    fm_entry *edges = FM_NEW(scratch, fm_entry, list->count);
    if (!edges)
        return false;
    size_t count = 0;
    for (const fm_entry *e = list->entry; e < list->entry + list->count; e++)
        if (e->value != 0)
            edges[count++] = (fm_entry){e->row, e->col, sign * e->value};
    return fm_laplacian(scope, list->names.count, edges, count, out) ||
           fm_blame(scope, list->source);
}

bool fm_listing_as_weights(fm_scope *scope, const fm_listing *list, fm_sparse *out)
{
    for (const fm_entry *e = list->entry; e < list->entry + list->count; e++)
        if (e->value < 0)
            return fm_fail(scope, "%s:%zu: the weight from \"%s\" to \"%s\" is negative",
                           list->source, list->line[e - list->entry], list->names.name[e->row],
                           list->names.name[e->col]);
    return build(scope, list, 1, out);
}

/* The diagonal is checked and then made anew, so that rounding leaves constants unpenalised. */
bool fm_listing_as_laplacian(fm_scope *scope, const fm_listing *list, fm_sparse *out)
{
    FM_SCRATCH(scratch, scope);
    struct row {
        double sum, size;
        size_t line;
    } *row = FM_NEW(scratch, struct row, list->names.count);
    if (!row)
        return false;
    for (size_t i = 0; i < list->count; i++) {
        const fm_entry *e = &list->entry[i];
        if (e->row == e->col && e->value < 0)
            return fm_fail(scope,
                           "%s:%zu: the diagonal is negative at \"%s\"; a Laplacian is D - W",
                           list->source, list->line[i], list->names.name[e->row]);
        for (size_t end = 0; end < (e->row == e->col ? 1U : 2U); end++) {
            struct row *r = &row[end ? e->col : e->row];
            *r = (struct row){r->sum + e->value, r->size + fabs(e->value), list->line[i]};
        }
    }
    for (size_t i = 0; i < list->names.count; i++)
        if (fabs(row[i].sum) > ROUNDING * row[i].size)
            return fm_fail(scope,
                           "%s:%zu: the row of \"%s\" sums to %g, but a Laplacian's sum to zero; "
                           "give weights as from,to,weight",
                           list->source, row[i].line, list->names.name[i], row[i].sum);
    return build(scope, list, -1, out);
}
