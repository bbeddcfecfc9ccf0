#include "io/table/cell.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "io/number.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define NARROW_SPACE "\xe2\x80\xaf"
#define MINUS_SIGN "\xe2\x88\x92"

enum { LONGEST_RESPELLED = 64 };

fm_span fm_span_of(const char *text)
{
    return (fm_span){text, text + strlen(text)};
}

/* Moves the span's beginning past `prefix`, if that is there. */
static bool take(fm_span *span, const char *prefix)
{
    const size_t size = strlen(prefix);
    const bool found = fm_span_size(*span) >= size && memcmp(span->begin, prefix, size) == 0;
    span->begin += found ? size : 0;
    return found;
}

static bool take_last(fm_span *span, const char *suffix)
{
    const size_t size = strlen(suffix);
    const bool found = fm_span_size(*span) >= size && memcmp(span->end - size, suffix, size) == 0;
    span->end -= found ? size : 0;
    return found;
}

fm_span fm_trim(fm_span span)
{
    while (take(&span, " ") || take(&span, "\t") || take(&span, NO_BREAK_SPACE))
        continue;
    while (take_last(&span, " ") || take_last(&span, "\t") || take_last(&span, NO_BREAK_SPACE))
        continue;
    return span;
}

void fm_cell_copy(char *to, fm_span cell)
{
    const size_t size = fm_span_size(cell);
    memcpy(to, cell.begin, size);
    to[size] = '\0';
    if (*to == '\'' && fm_is_formula(to))
        memmove(to, to + 1, size);
}

static bool scan(fm_span cell, char point, double *value)
{
    return fm_scan_number(cell.begin, cell.end, point, value) == cell.end;
}

static size_t take_digits(fm_span *span)
{
    const char *first = span->begin;
    while (span->begin < span->end && *span->begin >= '0' && *span->begin <= '9')
        span->begin++;
    return (size_t)(span->begin - first);
}

static bool take_separator(fm_span *span, char point)
{
    return take(span, point == '.' ? "," : ".") || take(span, " ") || take(span, "'") ||
           take(span, NO_BREAK_SPACE) || take(span, NARROW_SPACE);
}

/* Reads a number as it is typeset: with a true minus sign, or with its digits in groups of three.
 * *groups counts the separators. */
static bool scan_typeset(fm_span cell, char point, size_t *groups, double *value)
{
    char plain[LONGEST_RESPELLED], *to = plain;
    *groups = 0;
    if (fm_span_size(cell) >= sizeof plain)
        return false;
    *to++ = take(&cell, "-") || take(&cell, MINUS_SIGN) ? '-' : '+';
    const char *from = cell.begin;
    const size_t lead = take_digits(&cell);
    to = mempcpy(to, from, lead);
    for (; lead >= 1 && lead <= 3 && plain[1] != '0' && take_separator(&cell, point); ++*groups) {
        if (take_digits(&cell) != 3)
            return false;
        to = mempcpy(to, cell.begin - 3, 3);
    }
    to = mempcpy(to, cell.begin, fm_span_size(cell));
    return scan((fm_span){plain, to}, point, value);
}

/* True for 1,234 and 1.234, which are numbers by either mark. */
static bool two_readings(fm_span cell)
{
    size_t by_point, by_comma;
    double value;
    return scan_typeset(cell, '.', &by_point, &value) &&
           scan_typeset(cell, ',', &by_comma, &value) && by_point != by_comma;
}

static bool scan_any(fm_span cell, char point, double *value)
{
    size_t groups;
    return scan(cell, point, value) || scan_typeset(cell, point, &groups, value);
}

static bool is_missing(fm_span cell)
{
    char text[8] = "";
    return fm_span_size(cell) < sizeof text &&
           fm_is_missing(memcpy(text, cell.begin, fm_span_size(cell)));
}

/* The other decimal mark is accepted where it can mean nothing else, except that between commas,
 * and among decimal points, "1,2" is more likely a list. */
static fm_cell_kind classify(fm_dialect dialect, fm_span cell, double *value)
{
    if (cell.begin == cell.end)
        return FM_CELL_EMPTY;
    if (scan(cell, dialect.point, value))
        return FM_CELL_NUMBER;
    if (is_missing(cell))
        return FM_CELL_MISSING;
    const char other = dialect.point == '.' ? ',' : '.';
    if (scan_any(cell, dialect.point, value))
        return memchr(cell.begin, other, fm_span_size(cell)) && two_readings(cell)
                   ? FM_CELL_AMBIGUOUS
                   : FM_CELL_NUMBER;
    return other != dialect.delimiter && scan_any(cell, other, value) ? FM_CELL_NUMBER
                                                                      : FM_CELL_TEXT;
}

fm_cell_kind fm_cell_read(fm_dialect dialect, fm_span cell, double *value)
{
    const fm_cell_kind kind = classify(dialect, cell, value);
    if (kind != FM_CELL_NUMBER)
        *value = NAN;
    return kind;
}

int fm_cell_vote(fm_span cell)
{
    double value;
    return (int)scan_any(cell, '.', &value) - (int)scan_any(cell, ',', &value);
}

static bool is_infinity(fm_span cell)
{
    (void)(take(&cell, "-") || take(&cell, "+"));
    const size_t size = fm_span_size(cell);
    return (size == 3 || size == 8) && strncasecmp(cell.begin, "infinity", size) == 0;
}

bool fm_cell_is_formatted(fm_dialect dialect, fm_span cell)
{
    static const char *const signs[] = {"%", "$", "\xe2\x82\xac", "\xc2\xa3", "\xc2\xa5"};
    double value;
    (void)take(&cell, "-");
    for (size_t s = 0; s < FM_COUNT(signs); s++)
        if (take_last(&cell, signs[s]) || take(&cell, signs[s])) {
            const fm_cell_kind kind = classify(dialect, fm_trim(cell), &value);
            return kind == FM_CELL_NUMBER || kind == FM_CELL_AMBIGUOUS;
        }
    return false;
}

const char *fm_cell_complaint(fm_dialect dialect, fm_span cell)
{
    double value;
    if (classify(dialect, cell, &value) == FM_CELL_AMBIGUOUS)
        return "may have a decimal mark or a thousands separator; save numbers with decimal "
               "points and no separators, between commas";
    if (fm_cell_vote(cell) < 0)
        return "has a decimal comma, unlike the file's other numbers; use a point";
    if (fm_cell_is_formatted(dialect, cell))
        return cell.end[-1] == '%' ? "may be meant as a share or in per cent; save plain numbers"
                                   : "has a currency's sign; save plain numbers";
    if (is_infinity(cell))
        return "is infinite; write NA for a missing value";
    return "is not a number; correct it, or write NA for a missing value";
}
