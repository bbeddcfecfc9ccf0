#include "io/table/lines.h"

#include <string.h>

#include "io/table.h"

bool fm_lines_open(fm_scope *scope, fm_source *source, fm_lines *out)
{
    static const struct {
        const char *magic, *what;
    } others[] = {{"\xff\xfe", "is UTF-16 text; save it as CSV in UTF-8"},
                  {"\xfe\xff", "is UTF-16 text; save it as CSV in UTF-8"},
                  {"PK\3\4", "is a workbook (.xlsx, .ods) or a zip or .npz archive; give a table, "
                             "saved as CSV"},
                  {"\xd0\xcf\x11\xe0", "is a workbook (.xls); save the sheet as CSV"},
                  {"\x93NUMPY", "is a .npy array; give a table with a header, saved as CSV"}};
    for (size_t i = 0; i < FM_COUNT(others); i++)
        if (fm_source_begins(source, others[i].magic, strlen(others[i].magic)))
            return fm_fail(scope, "%s: %s", fm_source_name(source), others[i].what);

    *out = (fm_lines){.source = source, .first_line = 1};
    char mark[3];
    size_t got;
    return FM_GROW(scope, out->text, out->capacity, 1) &&
           (!fm_source_begins(source, "\xef\xbb\xbf", sizeof mark) ||
            fm_source_read(scope, source, mark, sizeof mark, &got));
}

const char *fm_next_line(const char *text, const char *end)
{
    return (const char *)memchr(text, '\n', (size_t)(end - text)) + 1;
}

size_t fm_count_lines(const char *text, const char *end)
{
    size_t count = 0;
    for (; (text = memchr(text, '\n', (size_t)(end - text))); text++)
        count++;
    return count;
}

/* Turns "\r\n" and "\r" into "\n", and returns the new size. */
static size_t unify_endings(char *text, size_t size, bool *after_return)
{
    const char *from = text, *const end = text + size;
    char *to = text;
    while (from < end) {
        from += *after_return && *from == '\n';
        const char *found = memchr(from, '\r', (size_t)(end - from));
        const size_t run = (size_t)((found ? found : end) - from);
        if (to != from)
            memmove(to, from, run);
        to += run;
        from += run;
        *after_return = found;
        if (found) {
            *to++ = '\n';
            from++;
        }
    }
    return (size_t)(to - text);
}

static bool refuse_at(fm_scope *scope, const fm_lines *lines, const char *at, const char *why)
{
    return fm_fail(scope, "%s:%zu: %s", fm_source_name(lines->source),
                   lines->first_line + fm_count_lines(lines->text, at), why);
}

static bool read_more(fm_scope *scope, fm_lines *lines, size_t wanted)
{
    size_t got;
    if (!FM_GROW(scope, lines->text, lines->capacity, lines->size + wanted + 1) ||
        !fm_source_read(scope, lines->source, lines->text + lines->size, wanted, &got))
        return false;
    char *fresh = lines->text + lines->size;
    lines->ended = got < wanted;
    got = unify_endings(fresh, got, &lines->after_return);
    const char *nul = memchr(fresh, '\0', got);
    if (nul)
        return refuse_at(scope, lines, nul,
                         "has a NUL byte, so it is binary, damaged or UTF-16; save it as CSV in "
                         "UTF-8");
    lines->unterminated = lines->ended && lines->size + got > 0 && (fresh + got)[-1] != '\n';
    if (lines->unterminated)
        fresh[got++] = '\n';
    const char *last = memrchr(fresh, '\n', got);
    if (last)
        lines->whole = (size_t)(last + 1 - lines->text);
    lines->size += got;
    return true;
}

bool fm_lines_extend(fm_scope *scope, fm_lines *lines, size_t size)
{
    for (const size_t whole = lines->whole; lines->whole == whole && !lines->ended;) {
        if (lines->size - whole > FM_MAX_LINE)
            return refuse_at(scope, lines, lines->text + whole,
                             "the line is longer than the limit of 256 MiB");
        if (!read_more(scope, lines, fm_min(size - 1, fm_source_left(lines->source)) + 1))
            return false;
    }
    return true;
}

void fm_lines_drop(fm_lines *lines, size_t size, size_t line)
{
    memmove(lines->text, lines->text + size, lines->size - size);
    lines->size -= size;
    lines->whole -= size;
    lines->first_line = line;
}

bool fm_lines_copy(fm_scope *scope, const fm_lines *lines, fm_lines *out)
{
    *out = *lines;
    out->capacity = lines->size;
    out->text = FM_COPY(scope, char, lines->text, lines->size);
    return out->text;
}
