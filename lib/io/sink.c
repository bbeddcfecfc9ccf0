/* A buffer before a descriptor, and the cells of CSV. */
#include "io/sink.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

#include "io/number.h"

enum { BUFFER_SIZE = 1 << 16, GZIP_WRAPPER = 16, USUAL_MEMORY_LEVEL = 8 };

struct fm_sink {
    const char *name;
    int descriptor;
    int failure; /* the first errno */
    bool within_row;
    z_stream *gzip; /* or NULL */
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

static void end_deflation(void *stream)
{
    (void)deflateEnd(stream);
}

bool fm_sink_compress(fm_scope *scope, fm_sink *sink)
{
    if (sink->gzip)
        return true;
    z_stream *stream = FM_NEW(scope, z_stream, 1);
    if (!stream || deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WRAPPER + MAX_WBITS,
                                USUAL_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return fm_no_memory(scope);
    sink->gzip = stream;
    return fm_defer(scope, end_deflation, stream);
}

static void write_raw(fm_sink *sink, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size && !sink->failure;) {
        const ssize_t written = write(sink->descriptor, bytes + done, fm_min(size - done, INT_MAX));
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            sink->failure = errno;
    }
}

/* `flush` is zlib's. */
static void write_all(fm_sink *sink, const char *bytes, size_t size, int flush)
{
    z_stream *stream = sink->gzip;
    if (!stream) {
        write_raw(sink, bytes, size);
        return;
    }
    char packed[BUFFER_SIZE];
    stream->next_in = (const Bytef *)bytes;
    do {
        const uInt offered = stream->avail_in = (uInt)fm_min(size, INT_MAX);
        stream->next_out = (Bytef *)packed;
        stream->avail_out = sizeof packed;
        if (deflate(stream, flush) == Z_STREAM_ERROR)
            sink->failure = EIO;
        size -= offered - stream->avail_in;
        write_raw(sink, packed, sizeof packed - stream->avail_out);
    } while ((size || !stream->avail_out) && !sink->failure);
}

/* Where `size` more bytes will fit, if any buffer holds that many. */
static char *room(fm_sink *sink, size_t size)
{
    if (size > BUFFER_SIZE - sink->used) {
        write_all(sink, sink->buffer, sink->used, Z_NO_FLUSH);
        sink->used = 0;
    }
    return sink->buffer + sink->used;
}

bool fm_sink_flush(fm_scope *scope, fm_sink *sink)
{
    write_all(sink, sink->buffer, sink->used, Z_FINISH);
    sink->used = 0;
    if (sink->failure)
        fm_report(scope, FMTR_SYSTEM, "%s: %s", sink->name, strerror(sink->failure));
    return !sink->failure;
}

void fm_put(fm_sink *sink, const void *bytes, size_t size)
{
    char *to = room(sink, size);
    if (size >= BUFFER_SIZE) {
        write_all(sink, bytes, size, Z_NO_FLUSH);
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
        char *text;
        if (vasprintf(&text, format, second) < 0) {
            sink->failure = ENOMEM;
        } else {
            fm_put(sink, text, size);
            free(text);
        }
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
