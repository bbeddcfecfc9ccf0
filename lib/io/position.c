#include "io/position.h"

#include <math.h>
#include <string.h>

#include "base/sort.h"
#include "io/number.h"

typedef struct {
    size_t index;
    double position;
    const char *unit;
} candidate;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Reads a number and what may be a unit after it: "850", "850 nm", "850.nm", "850 (nm)". */
static bool read_position(const fm_table *table, const char *text, candidate *out)
{
    char number[2 * FM_NUMBER_SIZE];
    for (size_t length = fm_min(strspn(text, "+-0123456789.,eE"), sizeof number - 1); length;
         length--) {
        memcpy(number, text, length);
        number[length] = '\0';
        if (!fm_table_number(table, number, &out->position) || isnan(out->position))
            continue;
        out->unit = text + length + strspn(text + length, " ._([");
        return !*out->unit || !strchr("+-0123456789,:/", *out->unit);
    }
    return false;
}

static bool read_named(const fm_table *table, const char *name, const char *function,
                       candidate *out)
{
    const size_t length = strlen(function);
    if (strncmp(name, function, length) != 0 || !name[length])
        return false;
    const char *rest = name + length;
    if (strchr("_. ", *rest))
        rest++;
    else if (!is_digit(*rest))
        return false;
    const bool negative = rest[0] == '.' && is_digit(rest[1]) && !is_digit(name[length]);
    if (!read_position(table, rest + negative, out))
        return false;
    out->position *= negative ? -1 : 1;
    return true;
}

/* R puts an X before a number, and writes a minus sign as a dot. */
static bool read_bare(const fm_table *table, const char *name, candidate *out)
{
    const bool from_r = name[0] == 'X', negative = from_r && name[1] == '.';
    if ((from_r && !is_digit(name[1 + negative])) ||
        !read_position(table, name + from_r + negative, out))
        return false;
    out->position *= negative ? -1 : 1;
    return true;
}

static size_t gather(const fm_table *table, const char *const *names, size_t count,
                     const char *function, candidate *found)
{
    /* Each trip through R adds a column of row numbers at the front: X.2, X.1, X. */
    size_t first = 0, kept = 0;
    while (first < count && names[first] && strncmp(names[first], "X.", 2) == 0)
        first++;
    if (first == count || !names[first] || strcmp(names[first], "X") != 0)
        first = 0;

    for (size_t j = first; j < count; j++) {
        found[kept].index = j;
        kept += names[j] && (function ? read_named(table, names[j], function, &found[kept])
                                      : read_bare(table, names[j], &found[kept]));
    }
    return kept;
}

/* The unit that most candidates have, by Boyer and Moore's majority vote. */
static const candidate *usual_unit(const candidate *found, size_t count)
{
    const candidate *leader = found;
    for (size_t i = 0, lead = 0; i < count; i++) {
        if (!lead)
            leader = &found[i];
        lead = strcmp(found[i].unit, leader->unit) == 0 ? lead + 1 : lead - 1;
    }
    return leader;
}

/* Among plain numbers, a header such as "2020 income" is some other column.  Among numbers with a
 * unit, another unit is a contradiction. */
static bool settle_units(fm_scope *scope, const fm_table *table, const char *const *names,
                         candidate *found, size_t *count)
{
    const candidate usual = *usual_unit(found, *count);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        const char *unit = found[i].unit, *name = names[found[i].index];
        if (unit[0] == 'e' && unit[1] == '.' && is_digit(unit[2]))
            return fm_fail(scope,
                           "%s:%zu: \"%s\" has lost the sign of its exponent; read the table into "
                           "R with check.names = FALSE",
                           table->name, table->header_line, name);
        if (!*unit || strcmp(unit, usual.unit) == 0)
            found[kept++] = found[i];
        else if (!*usual.unit)
            fm_note(scope, "%s: \"%s\" is not read as a position, since \"%s\" has no unit",
                    table->name, name, names[usual.index]);
        else
            return fm_fail(scope, "%s:%zu: \"%s\" and \"%s\" differ in their units; use one",
                           table->name, table->header_line, names[usual.index], name);
    }
    *count = kept;
    return true;
}

/* Empty, or with a digit or a foreign character, but not another function's, like w_2. */
static bool looks_garbled(const char *name)
{
    const char *rest = name;
    while ((*rest >= 'a' && *rest <= 'z') || (*rest >= 'A' && *rest <= 'Z') || *rest == '_')
        rest++;
    if (rest > name && (*rest == '.' || *rest == '-' || is_digit(*rest)))
        return false;
    while (*rest && !is_digit(*rest) && (unsigned char)*rest < 0x80)
        rest++;
    return *rest || fm_is_missing(name);
}

/* A lone stranger between two positions, where all are in order, is more likely a mistyped position
 * than a column to pass over. */
static bool refuse_holes(fm_scope *scope, const fm_table *table, const char *const *names,
                         const fm_positions *found)
{
    size_t rises = 0, hole = FM_NONE, holes = 0;
    for (size_t j = 1; j < found->count; j++) {
        const size_t a = found->index[j - 1], b = found->index[j], between = (a + b) / 2;
        rises += b > a;
        if (fm_max(a, b) - fm_min(a, b) == 2 && names[between] && looks_garbled(names[between])) {
            hole = between;
            holes++;
        }
    }
    if (!holes || 2 * holes > found->count || (rises && rises + 1 < found->count))
        return true;
    return fm_fail(scope,
                   "%s:%zu: \"%s\", after \"%s\", is among positions but is not one; mend it, or "
                   "move it aside",
                   table->name, table->header_line, names[hole], names[hole - 1]);
}

/* Beside the first or last position, a stranger may as well be another column. */
static void note_neighbours(fm_scope *scope, const fm_table *table, const char *const *names,
                            size_t count, const fm_positions *found)
{
    size_t first = FM_NONE, last = 0;
    for (size_t j = 0; j < found->count; j++) {
        first = fm_min(first, found->index[j]);
        last = fm_max(last, found->index[j]);
    }
    const size_t beside[] = {first - 1, last + 1};
    for (size_t k = 0; found->count && k < FM_COUNT(beside); k++) {
        const char *name = beside[k] < count ? names[beside[k]] : NULL;
        candidate with_unit;
        if (name && strpbrk(name, "0123456789") && looks_garbled(name) &&
            !read_bare(table, name, &with_unit))
            fm_note(scope, "%s: \"%s\" is not read as a position", table->name, name);
    }
}

static int by_position(const void *context, size_t a, size_t b)
{
    const candidate *found = context;
    return (found[a].position > found[b].position) - (found[a].position < found[b].position);
}

bool fm_positions_find(fm_scope *scope, const fm_table *table, const char *const *names,
                       size_t count, const char *function, fm_positions *out)
{
    FM_SCRATCH(scratch, scope);
    candidate *found = FM_NEW(scratch, candidate, count + 1);
    if (!found)
        return false;
    size_t kept = function ? gather(table, names, count, function, found) : 0;
    if (kept < 2) /* a lone x1 is a scalar */
        kept = gather(table, names, count, NULL, found);
    if (!settle_units(scope, table, names, found, &kept))
        return false;

    const size_t *order = fm_order(scratch, kept, by_position, found);
    *out = (fm_positions){kept, FM_NEW(scope, size_t, kept), FM_NEW(scope, double, kept)};
    if (!order || !out->index || !out->position)
        return false;
    for (size_t j = 0; j < kept; j++) {
        out->index[j] = found[order[j]].index;
        out->position[j] = found[order[j]].position;
        if (j && out->position[j] == out->position[j - 1])
            return fm_fail(scope, "%s:%zu: \"%s\" and \"%s\" are the same position", table->name,
                           table->header_line, names[out->index[j - 1]], names[out->index[j]]);
    }
    note_neighbours(scope, table, names, count, out);
    return refuse_holes(scope, table, names, out);
}
