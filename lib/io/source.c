/* Three stages: the raw bytes of a descriptor or of memory, inflation if those are gzip, and the
 * head, which is read ahead. */
#include "io/source.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

enum { PACKED_SIZE = 1 << 16, GZIP_ONLY = 16 };

typedef struct {
    z_stream stream;
    bool within_member;
    unsigned char packed[PACKED_SIZE];
} inflater;

struct fm_source {
    const char *name;
    int descriptor; /* negative for memory */
    const unsigned char *memory;
    size_t raw_left; /* or FM_NONE */
    bool raw_ended;
    inflater *gzip;
    size_t head_size, head_used;
    unsigned char head[FM_HEAD_SIZE + 1];
};

static bool system_failure(fm_scope *scope, const char *name)
{
    fm_report(scope, FMTR_SYSTEM, "%s: %s", name, strerror(errno));
    return false;
}

static bool read_raw(fm_scope *scope, fm_source *source, unsigned char *to, size_t wanted,
                     size_t *got)
{
    *got = 0;
    if (source->descriptor < 0 && source->raw_left) {
        *got = fm_min(wanted, source->raw_left);
        memcpy(to, source->memory, *got);
        source->memory += *got;
    }
    while (source->descriptor >= 0 && *got < wanted && !source->raw_ended) {
        const ssize_t size = read(source->descriptor, to + *got, fm_min(wanted - *got, INT_MAX));
        if (size < 0 && errno != EINTR)
            return system_failure(scope, source->name);
        source->raw_ended = size == 0;
        *got += size > 0 ? (size_t)size : 0;
    }
    if (source->raw_left != FM_NONE)
        source->raw_left = *got <= source->raw_left ? source->raw_left - *got : FM_NONE;
    return true;
}

/* One call of inflate.  Members may follow each other, with zeros or white space between. */
static bool inflate_some(fm_scope *scope, const fm_source *source)
{
    z_stream *stream = &source->gzip->stream;
    if (!source->gzip->within_member && strchr(" \t\r\n", *stream->next_in)) {
        stream->next_in++;
        stream->avail_in--;
        return true;
    }
    int status = inflate(stream, Z_NO_FLUSH);
    source->gzip->within_member = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        status = inflateReset(stream);
    if (status == Z_MEM_ERROR)
        return fm_no_memory(scope);
    return status == Z_OK || fm_fail(scope, "%s: the gzip data are corrupt (%s)", source->name,
                                     stream->msg ? stream->msg : zError(status));
}

static bool read_gzip(fm_scope *scope, fm_source *source, unsigned char *to, size_t wanted,
                      size_t *got)
{
    inflater *gzip = source->gzip;
    for (*got = 0; *got < wanted; *got = (size_t)(gzip->stream.next_out - to)) {
        if (!gzip->stream.avail_in) {
            size_t size;
            if (!read_raw(scope, source, gzip->packed, PACKED_SIZE, &size))
                return false;
            if (!size)
                return !gzip->within_member ||
                       fm_fail(scope, "%s: the gzip data are cut off", source->name);
            gzip->stream.next_in = gzip->packed;
            gzip->stream.avail_in = (uInt)size;
        }
        gzip->stream.next_out = to + *got;
        gzip->stream.avail_out = (uInt)fm_min(wanted - *got, INT_MAX);
        if (!inflate_some(scope, source))
            return false;
    }
    return true;
}

static void end_inflation(void *stream)
{
    (void)inflateEnd(stream);
}

/* What was taken for the head turns out to be the first packed bytes. */
static bool start_gzip(fm_scope *scope, fm_source *source)
{
    inflater *gzip = source->gzip = FM_NEW(scope, inflater, 1);
    if (!gzip)
        return false;
    gzip->stream.next_in = memcpy(gzip->packed, source->head, source->head_size);
    gzip->stream.avail_in = (uInt)source->head_size;
    if (inflateInit2(&gzip->stream, GZIP_ONLY + MAX_WBITS) != Z_OK)
        return fm_no_memory(scope);
    return fm_defer(scope, end_inflation, &gzip->stream) &&
           read_gzip(scope, source, source->head, FM_HEAD_SIZE, &source->head_size);
}

static bool refuse_other_compression(fm_scope *scope, const fm_source *source)
{
    static const struct {
        const char *program, *magic;
        size_t offset;
    } others[] = {{"bzip2", "1AY&SY", 4},
                  {"xz", "\xfd\x37zXZ", 0},
                  {"zstd", "\x28\xb5\x2f\xfd", 0},
                  {"lz4", "\x04\x22\x4d\x18", 0},
                  {"gzip", "\x1f\x8b", 0}};
    for (size_t i = 0; i < FM_COUNT(others); i++) {
        const size_t size = strlen(others[i].magic);
        if (source->head_size >= others[i].offset + size &&
            memcmp(source->head + others[i].offset, others[i].magic, size) == 0)
            return fm_fail(scope, "%s: is compressed %swith %s; pipe it through \"%s -dc\"",
                           source->name, source->gzip ? "once more, " : "", others[i].program,
                           others[i].program);
    }
    return true;
}

/* A 32-bit integer of the head, in either byte order. */
static bool has_integer(const fm_source *source, size_t offset, uint32_t least, uint32_t most)
{
    uint32_t bits;
    if (source->head_size < offset + sizeof bits)
        return false;
    memcpy(&bits, source->head + offset, sizeof bits);
    return (be32toh(bits) >= least && be32toh(bits) <= most) ||
           (le32toh(bits) >= least && le32toh(bits) <= most);
}

/* Neuroimaging's other files, which no reader takes.  NIfTI begins with the size of its header,
 * and CIFTI is NIfTI-2 with an intent of its own.  An annotation has a count, and then each
 * vertex's number and colour. */
static bool refuse_images(fm_scope *scope, const fm_source *source)
{
    enum { NIFTI_1 = 348, NIFTI_2 = 540, INTENT_AT = 504, FIRST_CIFTI = 3000, LAST_CIFTI = 3099 };
    const bool second = has_integer(source, 0, NIFTI_2, NIFTI_2);
    const char *what = NULL;
    if (has_integer(source, 4, 0, 0) && has_integer(source, 12, 1, 1) &&
        has_integer(source, 20, 2, 2) && has_integer(source, 28, 3, 3) && !source->head[0] &&
        !has_integer(source, 0, 1, 1))
        what = "a FreeSurfer .annot; make labels of it with mri_annotation2label";
    else if (second && has_integer(source, INTENT_AT, FIRST_CIFTI, LAST_CIFTI))
        what = "CIFTI; save each hemisphere as GIFTI with wb_command -cifti-separate";
    else if (second || has_integer(source, 0, NIFTI_1, NIFTI_1))
        what = "NIfTI; save its values as .npy, or as MGH with mri_convert";
    return !what || fm_fail(scope, "%s: is %s", source->name, what);
}

static bool read_head(fm_scope *scope, fm_source *source)
{
    if (!read_raw(scope, source, source->head, FM_HEAD_SIZE, &source->head_size) ||
        (fm_source_begins(source, "\x1f\x8b", 2) && !start_gzip(scope, source)))
        return false;
    source->head[source->head_size] = 0;
    return refuse_other_compression(scope, source) && refuse_images(scope, source);
}

static fm_source *new_source(fm_scope *scope, const char *name)
{
    fm_source *source = FM_NEW(scope, fm_source, 1);
    return source && (source->name = FM_COPY(scope, char, name, strlen(name) + 1)) ? source : NULL;
}

static void close_descriptor(void *descriptor)
{
    (void)close(*(int *)descriptor);
}

static bool open_path(fm_scope *scope, fm_source *source, const char *path)
{
    source->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (source->descriptor < 0)
        return system_failure(scope, path);
    struct stat status;
    if (fstat(source->descriptor, &status) == 0 && S_ISREG(status.st_mode))
        source->raw_left = (size_t)status.st_size;
    return fm_defer(scope, close_descriptor, &source->descriptor);
}

fm_source *fm_source_open(fm_scope *scope, const char *path)
{
    const bool standard = strcmp(path, "-") == 0;
    fm_source *source = new_source(scope, standard ? "standard input" : path);
    if (!source)
        return NULL;
    source->descriptor = STDIN_FILENO;
    source->raw_left = FM_NONE;
    if (!standard && !open_path(scope, source, path))
        return NULL;
    const fm_listener *listener = scope->listener;
    if (listener && listener->may_read && !listener->may_read(source->descriptor)) {
        fm_report(scope, FMTR_BAD_USAGE, "%s is both an input and the output", source->name);
        return NULL;
    }
    return read_head(scope, source) ? source : NULL;
}

fm_source *fm_source_memory(fm_scope *scope, const char *name, const void *bytes, size_t size)
{
    fm_source *source = new_source(scope, name);
    if (!source)
        return NULL;
    source->descriptor = -1;
    source->memory = bytes;
    source->raw_left = size;
    return read_head(scope, source) ? source : NULL;
}

const char *fm_source_name(const fm_source *source)
{
    return source->name;
}

const unsigned char *fm_source_head(const fm_source *source, size_t *size)
{
    *size = source->head_size;
    return source->head;
}

bool fm_source_begins(const fm_source *source, const char *magic, size_t size)
{
    return source->head_size >= size && memcmp(source->head, magic, size) == 0;
}

size_t fm_source_left(const fm_source *source)
{
    if (source->gzip || source->raw_left == FM_NONE)
        return FM_NONE;
    return source->raw_left + source->head_size - source->head_used;
}

bool fm_source_read(fm_scope *scope, fm_source *source, void *to, size_t wanted, size_t *got)
{
    *got = 0;
    if (!wanted)
        return true;
    const size_t ahead = fm_min(wanted, source->head_size - source->head_used);
    memcpy(to, source->head + source->head_used, ahead);
    source->head_used += ahead;
    const bool done = (source->gzip ? read_gzip : read_raw)(
        scope, source, (unsigned char *)to + ahead, wanted - ahead, got);
    *got += ahead;
    return done;
}

bool fm_source_rest(fm_scope *scope, fm_source *source, char **bytes, size_t *size)
{
    const size_t left = fm_source_left(source), guess = left == FM_NONE ? PACKED_SIZE : left;
    size_t capacity = 0, got;
    *bytes = NULL;
    for (*size = 0; *size == capacity; *size += got)
        if (!FM_GROW(scope, *bytes, capacity, fm_max(*size, guess) + 1) ||
            !fm_source_read(scope, source, *bytes + *size, capacity - *size, &got))
            return false;
    (*bytes)[*size] = '\0';
    return true;
}
