#include "io/position.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/sort.h"
#include "io/number.h"
#include "io/times.h"

/* What a dot or dash before a header's digits may be: x.5 is 5 or 0.5, or -5 after R has read it.
 */
typedef enum { SEPARATOR, POINT, MINUS, READINGS } reading;

typedef struct {
    size_t index;
    const char *digits;
    double as[READINGS]; /* NaN for a reading that the header does not allow */
    double position;
    const char *unit;
    fm_time_kind time;
} candidate;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* R and others respell 2024-02-29 as 2024.02.29 or 2024_02_29. */
static fm_time_kind read_time(const char *text, double *value)
{
    char date[] = "2024-02-29";
    const size_t size = strlen(text);
    if (size == strlen(date) && strchr("._", text[4]) && text[7] == text[4]) {
        memcpy(date, text, sizeof date);
        date[4] = date[7] = '-';
        text = date;
    }
    return fm_parse_time(text, text + size, value);
}

/* Reads a time, or a number and perhaps a unit after it: "850", "850 nm", "850.nm", "850 (nm)". */
static bool read_position(const fm_table *table, const char *text, candidate *out)
{
    char number[2 * FM_NUMBER_SIZE];
    size_t length = fm_min(strspn(text, "+-0123456789.,eE"), sizeof number - 1);
    out->digits = text;
    if (length && (out->time = read_time(text, &out->position))) {
        out->unit = fm_time_scale(out->time);
        return true;
    }
    for (; length; length--) {
        memcpy(number, text, length);
        number[length] = '\0';
        if (!fm_table_number(table, number, &out->position) || isnan(out->position))
            continue;
        out->unit = text + length + strspn(text + length, " ._([");
        return !*out->unit || !strchr("+-0123456789,:/", *out->unit);
    }
    return false;
}

/* The same, perhaps behind a dot or a dash, which `adjoins` a function's name or does not. */
static bool read_marked(const fm_table *table, const char *text, bool adjoins, candidate *out)
{
    const bool marked = (*text == '.' || (*text == '-' && adjoins)) && is_digit(text[1]);
    candidate fraction = {0};
    if (!read_position(table, text + marked, out))
        return false;
    out->as[SEPARATOR] = out->as[POINT] = out->as[MINUS] = out->position;
    if (marked && !out->time) {
        out->as[SEPARATOR] = adjoins ? out->position : NAN;
        out->as[POINT] =
            *text == '.' && read_position(table, text, &fraction) ? fraction.position : NAN;
        out->as[MINUS] = -out->position;
    }
    return true;
}

/* What follows the function's name, in any case, if a number does; or NULL. */
static const char *after_name(const char *name, const char *function)
{
    const size_t length = strlen(function);
    return name && strncasecmp(name, function, length) == 0 &&
                   is_digit(name[length + strspn(name + length, "_ ([.+-")])
               ? name + length
               : NULL;
}

static bool read_named(const fm_table *table, const char *rest, candidate *out)
{
    const size_t parting = strspn(rest, "_ ([") + (*rest == '.' && !is_digit(rest[1]));
    return read_marked(table, rest + parting, !parting, out);
}

/* R puts an X before a number. */
static bool is_from_r(const char *name)
{
    return name[0] == 'X' && is_digit(name[1 + (name[1] == '.')]);
}

static bool read_bare(const fm_table *table, const char *name, candidate *out)
{
    if (is_from_r(name))
        return read_marked(table, name + 1, false, out);
    const bool found = read_position(table, name, out);
    out->as[SEPARATOR] = out->as[POINT] = out->as[MINUS] = out->position;
    return found;
}

/* Each trip through R adds a column of row numbers at the front: X.2, X.1, X. */
static size_t count_row_numbers(const char *const *names, size_t count)
{
    size_t first = 0;
    while (first < count && names[first] && strncmp(names[first], "X.", 2) == 0)
        first++;
    return first < count && names[first] && strcmp(names[first], "X") == 0 ? first : 0;
}

static bool parted_alike(const char *a, const char *b)
{
    return *a == *b || (is_digit(*a) && is_digit(*b));
}

/* The headers that have the function's name.  One in another case belongs if it is parted from its
 * number as the others are, unless it repeats one of them: then X() and x() are two functions. */
static bool gather_named(fm_scope *scope, const fm_table *table, const char *const *names,
                         size_t count, const char *function, candidate *found, size_t *kept)
{
    FM_SCRATCH(scratch, scope);
    const size_t first = count_row_numbers(names, count), length = strlen(function);
    fm_labels exact = {0};
    bool twins = false;
    for (size_t j = first; j < count; j++)
        if (after_name(names[j], function) && strncmp(names[j], function, length) == 0 &&
            !fm_labels_add(scratch, &exact, names[j] + length, NULL))
            return false;
    for (size_t j = first; j < count; j++)
        twins |= after_name(names[j], function) && strncmp(names[j], function, length) != 0 &&
                 fm_labels_find(&exact, names[j] + length) != FM_NONE;

    size_t stray = FM_NONE;
    for (size_t j = first; j < count; j++) {
        const char *rest = after_name(names[j], function);
        if (!rest || (strncmp(names[j], function, length) != 0 &&
                      (exact.count ? twins || !parted_alike(rest, exact.name[exact.count / 2])
                                   : is_from_r(names[j]))))
            continue;
        found[*kept] = (candidate){.index = j};
        if (read_named(table, rest, &found[*kept]))
            ++*kept;
        else if (!exact.count || parted_alike(rest, exact.name[exact.count / 2]))
            stray = fm_min(stray, j);
    }
    return stray == FM_NONE || !*kept ||
           fm_fail(
               scope,
               "%s:%zu: \"%s\" is headed like a value of %s(), but has no plain position; write "
               "it as in %s_0.5, or rename it",
               table->name, table->header_line, names[stray], function, function);
}

static size_t gather_bare(const fm_table *table, const char *const *names, size_t count,
                          candidate *found)
{
    size_t kept = 0;
    for (size_t j = count_row_numbers(names, count); j < count; j++) {
        found[kept] = (candidate){.index = j};
        kept += names[j] && read_bare(table, names[j], &found[kept]);
    }
    return kept;
}

/* 1 if the columns rise by this reading, -1 if they fall, and otherwise 0. */
static int direction(const candidate *found, size_t count, reading r)
{
    size_t rises = 0, falls = 0;
    for (size_t i = 1; i < count; i++) {
        rises += found[i].as[r] > found[i - 1].as[r];
        falls += found[i].as[r] < found[i - 1].as[r];
    }
    return (rises + 1 == count) - (falls + 1 == count);
}

/* All the headers are read one way: the usual one, as in x.1, x.2 and R's X.14, or else the only
 * one that puts the columns in order. */
static bool settle_marks(fm_scope *scope, const fm_table *table, const char *const *names,
                         bool named, candidate *found, size_t count)
{
    const candidate *marked = NULL;
    bool all_dotted = true;
    for (const candidate *c = found + count; c-- > found;) {
        marked = c->as[MINUS] != c->position ? c : marked;
        all_dotted &=
            c->digits > names[c->index] && c->digits[-1] == '.' && !isnan(c->as[SEPARATOR]);
    }
    if (!marked || (named && (all_dotted || direction(found, count, SEPARATOR) > 0)))
        return true;
    reading chosen = MINUS;
    size_t orderly = 0;
    for (reading r = SEPARATOR; r < READINGS; r++)
        if (direction(found, count, r)) {
            chosen = r;
            orderly++;
        }
    if (named && orderly != 1)
        return fm_fail(scope,
                       "%s:%zu: \"%s\" may be at %g or at %g; end such headers as in _-2 and _0.5",
                       table->name, table->header_line, names[marked->index], marked->as[MINUS],
                       marked->as[isnan(marked->as[SEPARATOR]) ? POINT : SEPARATOR]);
    if (named || chosen != MINUS)
        fm_note(scope, "%s: \"%s\" is read as the position %g, which puts the columns in order",
                table->name, names[marked->index], marked->as[chosen]);
    for (size_t i = 0; i < count; i++)
        found[i].position = found[i].as[chosen];
    return true;
}

/* True for 9.00, 9.30, 10.00, which are even only as times, and for hours padded as in 00.30. */
static bool look_like_clock_times(const candidate *found, size_t count)
{
    bool padded = false, even = true, crosses = false;
    double before = NAN, step = NAN;
    for (const candidate *c = found; c < found + count; c++) {
        const char *dot = c->digits + strspn(c->digits, "0123456789");
        if (dot - c->digits > 2 || *dot != '.' || !is_digit(dot[1]) || dot[1] > '5' ||
            !is_digit(dot[2]) || dot[3])
            return false;
        const double minutes = round(100 * c->position) - 40 * floor(c->position);
        padded |= *c->digits == '0' && is_digit(c->digits[1]);
        crosses |=
            floor(c->position) != floor(found->position) && c->position != floor(c->position);
        even &= isnan(step) || minutes - before == step;
        step = minutes - before;
        before = minutes;
    }
    return count > 2 && (padded || (even && crosses && fmod(step, 60) != 0));
}

static bool check_times(fm_scope *scope, const fm_table *table, const char *const *names,
                        const candidate *found, size_t count)
{
    if (look_like_clock_times(found, count))
        return fm_fail(
            scope,
            "%s:%zu: \"%s\" may be a clock time or a decimal; write 0:30 or 0.3, and read "
            "the table into R with check.names = FALSE",
            table->name, table->header_line, names[found[1].index]);
    if (!count || !found->time)
        return true;
    size_t falls = 0, at = 0;
    for (size_t i = 1; i < count; i++)
        if (found[i].position < found[i - 1].position) {
            falls++;
            at = i;
        }
    if (found->time == FM_CLOCK && falls == 1 && found[at - 1].position - found[at].position > 12)
        return fm_fail(
            scope, "%s:%zu: \"%s\" seems to be past midnight; count on, as in 24:30, or give dates",
            table->name, table->header_line, names[found[at].index]);
    fm_note(scope, "%s: the positions are %s", table->name, fm_time_scale(found->time));
    return true;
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
        candidate with_unit = {0};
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
    size_t kept = 0;
    if (function && !gather_named(scope, table, names, count, function, found, &kept))
        return false;
    const bool named = kept > 1; /* a lone x1 is a scalar */
    if (!named)
        kept = gather_bare(table, names, count, found);
    if (!settle_units(scope, table, names, found, &kept) ||
        !settle_marks(scope, table, names, named, found, kept) ||
        !check_times(scope, table, names, found, kept))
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
