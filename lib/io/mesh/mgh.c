/* FreeSurfer's MGH (and MGZ, which is the same under gzip): a header of 284 bytes, then frames of
 * big-endian values.  One file may hold a whole cohort, so it is read as a stream. */
#include "io/surface.h"

#include <math.h>

#include "io/array.h"
#include "io/mesh/layers.h"

enum { HEADER_SIZE = 284, BUFFER_SIZE = 1 << 14 };

/* The header's first integers. */
enum { VERSION, WIDTH, HEIGHT, DEPTH, FRAMES, TYPE, DEGREES_OF_FREEDOM, INTEGERS };

enum { MRI_FLOAT = 3 };

typedef struct {
    fm_source *source;
    fm_storage storage;
    size_t points, frames, done;
} mgh_reader;

static double field(const unsigned char *header, size_t which)
{
    return fm_decode(header + 4 * which, FM_INT32, FM_BIG_ENDIAN);
}

bool fm_is_mgh(const fm_source *source)
{
    return fm_source_begins(source, "\0\0\0\1", 4);
}

static bool cut_off(fm_scope *scope, const fm_source *source)
{
    return fm_fail(scope, "%s: the MGH file is cut off", fm_source_name(source));
}

static bool read_bytes(fm_scope *scope, fm_source *source, void *to, size_t size)
{
    size_t got;
    return fm_source_read(scope, source, to, size, &got) && (got == size || cut_off(scope, source));
}

static bool read_header(fm_scope *scope, const unsigned char *header, mgh_reader *out)
{
    static const fm_storage types[] = {[0] = {FM_UNSIGNED, 1},
                                       [1] = {FM_SIGNED, 4},
                                       [MRI_FLOAT] = {FM_REAL, 4},
                                       [4] = {FM_SIGNED, 2},
                                       [10] = {FM_UNSIGNED, 2}};
    const double points = field(header, WIDTH) * field(header, HEIGHT) * field(header, DEPTH);
    const double type = field(header, TYPE);
    bool sound = points <= (double)FM_MAX_DIMENSION && type >= 0 &&
                 (size_t)type < FM_COUNT(types) && types[(size_t)type].width;
    for (size_t which = VERSION; which <= FRAMES; which++)
        sound = sound && field(header, which) >= 1;
    if (!sound)
        return fm_fail(scope, "%s: the MGH header has a size or a type that cannot be read",
                       fm_source_name(out->source));
    out->points = (size_t)points;
    out->frames = (size_t)field(header, FRAMES);
    out->storage = types[(size_t)type];
    return true;
}

/* Tags follow the last frame.  Reading them to the end makes gzip verify its checksum. */
static bool skip_tags(fm_scope *scope, fm_source *source)
{
    unsigned char bytes[BUFFER_SIZE];
    for (size_t got = sizeof bytes; got == sizeof bytes;)
        if (!fm_source_read(scope, source, bytes, sizeof bytes, &got))
            return false;
    return true;
}

static bool read_values(fm_scope *scope, void *context, double *to, size_t count)
{
    mgh_reader *reader = context;
    const size_t width = reader->storage.width;
    unsigned char bytes[BUFFER_SIZE];
    for (size_t run; count; count -= run, to += run, reader->done += run) {
        run = fm_min(count, sizeof bytes / width);
        if (!read_bytes(scope, reader->source, bytes, run * width))
            return false;
        fm_decode_all(bytes, reader->storage, FM_BIG_ENDIAN, to, run);
        for (size_t i = 0; i < run; i++)
            if (isinf(to[i]))
                return fm_fail(scope, "%s: frame %zu, vertex %zu (both from 0) is infinite",
                               fm_source_name(reader->source), (reader->done + i) / reader->points,
                               (reader->done + i) % reader->points);
    }
    return reader->done < reader->points * reader->frames || skip_tags(scope, reader->source);
}

bool fm_mgh_open(fm_scope *scope, fm_source *source, fm_array *out)
{
    unsigned char header[HEADER_SIZE];
    mgh_reader *reader = FM_NEW(scope, mgh_reader, 1);
    if (!reader)
        return false;
    reader->source = source;
    if (!read_bytes(scope, source, header, sizeof header) || !read_header(scope, header, reader))
        return false;
    *out = (fm_array){
        .shape = {2, {reader->frames, reader->points}}, .read = read_values, .reader = reader};
    return fm_source_left(source) / reader->storage.width >= reader->points * reader->frames ||
           cut_off(scope, source);
}

/* Values on a surface are a volume of points by 1 by 1.  The zero after the integers says that it
 * has no place in space. */
static void put_header(fm_sink *sink, size_t points, size_t maps)
{
    static const char zeros[HEADER_SIZE - 4 * INTEGERS];
    const size_t header[INTEGERS] = {[VERSION] = 1, [WIDTH] = points, [HEIGHT] = 1,
                                     [DEPTH] = 1,   [FRAMES] = maps,  [TYPE] = MRI_FLOAT};
    for (size_t i = 0; i < INTEGERS; i++)
        fm_put_binary(sink, FM_INT32, FM_BIG_ENDIAN, (double)header[i]);
    fm_put(sink, zeros, sizeof zeros);
}

static void put_frame(fm_sink *sink, const char *name, fm_matrix row)
{
    (void)name;
    for (size_t v = 0; v < row.cols; v++)
        fm_put_binary(sink, FM_FLOAT32, FM_BIG_ENDIAN, FM_AT(row, 0, v));
}

/* TR, flip angle, TE, TI and field of view. */
static void put_scan_parameters(fm_sink *sink)
{
    static const float none[5];
    fm_put(sink, none, sizeof none);
}

const fm_overlay_format fm_mgh_overlay = {put_header, put_frame, put_scan_parameters};
