/* The values of a .npy file.  Items are read into the caller's doubles and widened there. */
#include "io/npy.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "io/npy_header.h"

enum { RUN = 1 << 15 }; /* values that are read and checked together, while they are in cache */

struct fm_npy_reader {
    fm_source *source;
    fm_npy_header header;
    size_t count, done;
    char *held; /* all the items of a file in Fortran order */
};

bool fm_is_npy(const fm_source *source)
{
    return fm_source_begins(source, FM_NPY_MAGIC, sizeof FM_NPY_MAGIC - 1);
}

static bool cut_off(fm_scope *scope, const struct fm_npy_reader *reader)
{
    return fm_fail(scope, "%s: is cut off before the last of its %zu values",
                   fm_source_name(reader->source), reader->count);
}

static bool read_items(fm_scope *scope, const struct fm_npy_reader *reader, void *to, size_t count)
{
    size_t got;
    return fm_source_read(scope, reader->source, to, count * reader->header.width, &got) &&
           (got == count * reader->header.width || cut_off(scope, reader));
}

/* Reading to the end also makes gzip verify its checksum. */
static bool expect_end(fm_scope *scope, const struct fm_npy_reader *reader)
{
    char byte;
    size_t got;
    return fm_source_read(scope, reader->source, &byte, 1, &got) &&
           (!got || fm_fail(scope, "%s: goes on after its %zu values; save one array to a file",
                            fm_source_name(reader->source), reader->count));
}

static bool hold_items(fm_scope *scope, struct fm_npy_reader *reader)
{
    const size_t width = reader->header.width;
    const size_t run = fm_source_left(reader->source) == FM_NONE ? RUN : reader->count;
    for (size_t done = 0, capacity = 0; done < reader->count; done += run) {
        const size_t count = fm_min(run, reader->count - done);
        if (!FM_GROW(scope, reader->held, capacity, (done + count) * width) ||
            !read_items(scope, reader, reader->held + done * width, count))
            return false;
    }
    return true;
}

bool fm_npy_open(fm_scope *scope, fm_source *source, fm_npy *out)
{
    const char *name = fm_source_name(source);
    if (!fm_is_npy(source))
        return fm_fail(scope, "%s: is not a .npy array", name);
    size_t available;
    const unsigned char *head = fm_source_head(source, &available);
    const size_t size = available < FM_NPY_PREAMBLE ? 0 : fm_npy_header_size(head);
    if (!size || size > available)
        return fm_fail(scope, "%s: the .npy header is damaged or cut off", name);

    unsigned char bytes[FM_HEAD_SIZE];
    struct fm_npy_reader *reader = FM_NEW(scope, struct fm_npy_reader, 1);
    if (!reader || !fm_source_read(scope, source, bytes, size, &available) ||
        !fm_npy_header_parse(scope, name, bytes, size, &reader->header))
        return false;
    if (reader->header.kind == 'S')
        return fm_fail(scope, "%s: holds text, not numbers; save array.astype(float)", name);
    reader->source = source;
    reader->count = fm_npy_count(&reader->header.shape);
    *out = (fm_npy){reader->header.shape, reader};
    if (fm_source_left(source) < reader->count * reader->header.width)
        return cut_off(scope, reader);
    return !reader->header.fortran || hold_items(scope, reader);
}

/* The indices, last axis fastest, of the value that comes at `place` in C order. */
static void indices_of(const fm_npy_shape *shape, size_t place, size_t index[FM_MAX_AXES])
{
    for (size_t axis = shape->axes; axis--; place /= shape->length[axis])
        index[axis] = place % shape->length[axis];
}

/* Copies the next items in C order out of those held in Fortran order. */
static void gather_items(const struct fm_npy_reader *reader, char *to, size_t count)
{
    const fm_npy_shape *shape = &reader->header.shape;
    const size_t width = reader->header.width;
    size_t index[FM_MAX_AXES], stride[FM_MAX_AXES], offset = 0;
    indices_of(shape, reader->done, index);
    for (size_t axis = 0; axis < shape->axes; axis++) {
        stride[axis] = axis ? stride[axis - 1] * shape->length[axis - 1] : width;
        offset += index[axis] * stride[axis];
    }
    for (size_t i = 0; i < count; i++) {
        memcpy(to + i * width, reader->held + offset, width);
        for (size_t axis = shape->axes; axis--; index[axis] = 0) {
            offset += stride[axis];
            if (++index[axis] < shape->length[axis])
                break;
            offset -= index[axis] * stride[axis];
        }
    }
}

static void swap_bytes(char *items, size_t count, size_t width)
{
    for (char *item = items; item < items + count * width; item += width)
        for (size_t low = 0, high = width - 1; low < high; low++, high--) {
            const char byte = item[low];
            item[low] = item[high];
            item[high] = byte;
        }
}

/* IEEE 754's binary16: a sign, five bits of exponent and ten of fraction. */
static double from_half(uint16_t bits)
{
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                        : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                       : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

/* The items lie at the start of `values`, so the last is widened first. */
static void widen(const fm_npy_header *header, double *values, size_t count)
{
#define WIDEN(letter, type, convert)                                                               \
    if (header->kind == (letter) && header->width == sizeof(type))                                 \
        for (size_t i = count; i--;) {                                                             \
            type item;                                                                             \
            memcpy(&item, (const char *)values + i * sizeof item, sizeof item);                    \
            values[i] = (double)convert(item);                                                     \
        }
    WIDEN('f', uint16_t, from_half)
    WIDEN('f', float, )
    WIDEN('i', int8_t, )
    WIDEN('i', int16_t, )
    WIDEN('i', int32_t, )
    WIDEN('i', int64_t, )
    WIDEN('u', uint8_t, )
    WIDEN('u', uint16_t, )
    WIDEN('u', uint32_t, )
    WIDEN('u', uint64_t, )
    WIDEN('b', uint8_t, !!)
#undef WIDEN
}

FM_VECTORISED static size_t count_infinities(const double *values, size_t count)
{
    size_t found = 0;
#pragma omp simd reduction(+ : found)
    for (size_t i = 0; i < count; i++)
        found += fabs(values[i]) == INFINITY;
    return found;
}

static bool refuse_infinity(fm_scope *scope, const struct fm_npy_reader *reader,
                            const double *values)
{
    size_t first = 0, index[FM_MAX_AXES];
    while (!isinf(values[first]))
        first++;
    indices_of(&reader->header.shape, reader->done + first, index);
    char place[FM_MAX_AXES * 24] = "", *at = place;
    for (size_t axis = 0; axis < reader->header.shape.axes; axis++)
        at += sprintf(at, "%s%zu", axis ? ", " : "", index[axis]);
    return fm_fail(scope, "%s: the value at [%s] is infinite; use NaN for a missing value",
                   fm_source_name(reader->source), place);
}

static bool read_run(fm_scope *scope, struct fm_npy_reader *reader, double *to, size_t count)
{
    if (reader->header.fortran)
        gather_items(reader, (char *)to, count);
    else if (!read_items(scope, reader, to, count))
        return false;
    if (reader->header.swapped)
        swap_bytes((char *)to, count, reader->header.width);
    widen(&reader->header, to, count);
    if (count_infinities(to, count))
        return refuse_infinity(scope, reader, to);
    reader->done += count;
    return reader->done < reader->count || expect_end(scope, reader);
}

bool fm_npy_read(fm_scope *scope, const fm_npy *npy, double *to, size_t count)
{
    struct fm_npy_reader *reader = npy->reader;
    if (count > reader->count - reader->done)
        return fm_fail(scope, "%s: has only %zu values", fm_source_name(reader->source),
                       reader->count);
    for (size_t done = 0; done < count; done += RUN)
        if (!read_run(scope, reader, to + done, fm_min(RUN, count - done)))
            return false;
    return true;
}

bool fm_npy_read_all(fm_scope *scope, const fm_npy *npy, double **out)
{
    const size_t count = npy->reader->count;
    size_t capacity = 0;
    *out = NULL;
    if (!FM_GROW(scope, *out, capacity, fm_source_left(npy->reader->source) == FM_NONE ? 1 : count))
        return false;
    for (size_t done = 0; done < count; done += RUN) {
        const size_t run = fm_min(RUN, count - done);
        if (!FM_GROW(scope, *out, capacity, done + run) ||
            !fm_npy_read(scope, npy, *out + done, run))
            return false;
    }
    return true;
}

void fm_npy_begin(fm_sink *sink, const fm_npy_shape *shape)
{
    const fm_npy_header header = {.kind = 'f', .width = sizeof(double), .shape = *shape};
    char bytes[FM_NPY_WRITTEN];
    fm_put(sink, bytes, fm_npy_header_print(bytes, &header));
}
