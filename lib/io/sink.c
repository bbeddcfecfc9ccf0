/* A buffer before a descriptor, and the cells of CSV. */
#include "io/sink.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "io/number.h"

enum { BUFFER_SIZE = 1 << 16 };

struct fm_sink {
    const char *name;
    int descriptor;
    int failure; /* the first errno */
    bool within_row;
    size_t used;
    char buffer[BUFFER_SIZE];
};

fm_sink *fm_sink_open(fm_scope *scope, int descriptor, const char *name)
{
    fm_sink *sink = FM_NEW(scope, fm_sink, 1);
    if (!sink || !(sink->name = FM_COPY(scope, char, name, strlen(name) + 1)))
        return NULL;
    sink->descriptor = descriptor;
    return sink;
}

static void write_all(fm_sink *sink, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size && !sink->failure;) {
        const ssize_t written = write(sink->descriptor, bytes + done, fm_min(size - done, INT_MAX));
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            sink->failure = errno;
    }
}

/* Where `size` more bytes will fit, if any buffer holds that many. */
static char *room(fm_sink *sink, size_t size)
{
    if (size > BUFFER_SIZE - sink->used) {
        write_all(sink, sink->buffer, sink->used);
        sink->used = 0;
    }
    return sink->buffer + sink->used;
}

bool fm_sink_flush(fm_scope *scope, fm_sink *sink)
{
    (void)room(sink, BUFFER_SIZE);
    if (sink->failure)
        fm_report(scope, FMTR_SYSTEM, "%s: %s", sink->name, strerror(sink->failure));
    return !sink->failure;
}

void fm_put(fm_sink *sink, const void *bytes, size_t size)
{
    char *to = room(sink, size);
    if (size >= BUFFER_SIZE) {
        write_all(sink, bytes, size);
    } else if (size) {
        memcpy(to, bytes, size);
        sink->used += size;
    }
}

static void put_byte(fm_sink *sink, char byte)
{
    *room(sink, 1) = byte;
    sink->used++;
}

void fm_put_text(fm_sink *sink, const char *text)
{
    fm_put(sink, text, strlen(text));
}

void fm_put_format(fm_sink *sink, const char *format, ...)
{
    va_list first, second;
    va_start(first, format);
    va_copy(second, first);
    const size_t space = BUFFER_SIZE - sink->used;
    const size_t size = (size_t)vsnprintf(sink->buffer + sink->used, space, format, first);
    if (size < space) {
        sink->used += size;
    } else {
        (void)room(sink, BUFFER_SIZE);
        if (!sink->failure && vdprintf(sink->descriptor, format, second) < 0)
            sink->failure = errno;
    }
    va_end(second);
    va_end(first);
}

void fm_put_number(fm_sink *sink, double value)
{
    if (isnan(value)) {
        fm_put_text(sink, "NA");
        return;
    }
    char *to = room(sink, FM_NUMBER_SIZE);
    sink->used += fm_print_number(to, value);
}

static void begin_cell(fm_sink *sink)
{
    if (sink->within_row)
        put_byte(sink, ',');
    sink->within_row = true;
}

/* Quotes also hide what the reader might take for another delimiter, or for a comment. */
void fm_cell_label(fm_sink *sink, const char *label)
{
    const bool quoted = strpbrk(label, ",;\t\"\r\n") || *label == '#';
    begin_cell(sink);
    if (quoted)
        put_byte(sink, '"');
    if (fm_is_formula(label))
        put_byte(sink, '\'');
    for (; *label; label++) {
        if (*label == '"')
            put_byte(sink, '"');
        put_byte(sink, *label);
    }
    if (quoted)
        put_byte(sink, '"');
}

void fm_cell_number(fm_sink *sink, double value)
{
    begin_cell(sink);
    fm_put_number(sink, value);
}

void fm_cell_count(fm_sink *sink, size_t value)
{
    char digits[FM_NUMBER_SIZE], *const end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + value % 10);
    while (value /= 10);
    begin_cell(sink);
    fm_put(sink, first, (size_t)(end - first));
}

void fm_end_row(fm_sink *sink)
{
    put_byte(sink, '\n');
    sink->within_row = false;
}
