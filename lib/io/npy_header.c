/* A header is a magic string, a version, a length, and a Python dictionary such as
 * {'descr': '<f8', 'fortran_order': False, 'shape': (3, 4), } */
#include "io/npy_header.h"

#include <stdio.h>
#include <string.h>

enum { MAGIC_SIZE = sizeof FM_NPY_MAGIC - 1, VERSION_1_PREFIX = 10, ALIGNMENT = 64 };

static const char native_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';

size_t fm_npy_count(const fm_npy_shape *shape)
{
    size_t count = 1;
    for (size_t axis = 0; axis < shape->axes; axis++)
        count *= shape->length[axis];
    return count;
}

size_t fm_npy_header_size(const unsigned char preamble[FM_NPY_PREAMBLE])
{
    const unsigned version = preamble[MAGIC_SIZE];
    if (memcmp(preamble, FM_NPY_MAGIC, MAGIC_SIZE) != 0 || version < 1 || version > 3 ||
        (version > 1 && (preamble[10] || preamble[11])))
        return 0;
    const size_t prefix = version == 1 ? VERSION_1_PREFIX : FM_NPY_PREAMBLE;
    const size_t size = prefix + (size_t)(preamble[8] | preamble[9] << 8);
    return size > FM_NPY_PREAMBLE && size <= FM_HEAD_SIZE ? size : 0;
}

/* Passes blanks, and then `token` if it comes next. */
static bool take(const char **at, const char *token)
{
    *at += strspn(*at, " ");
    const bool found = strncmp(*at, token, strlen(token)) == 0;
    *at += found ? strlen(token) : 0;
    return found;
}

/* A number too large for a size_t comes out as SIZE_MAX. */
static bool take_size(const char **at, size_t *size)
{
    const char *first = *at += strspn(*at, " ");
    for (*size = 0; **at >= '0' && **at <= '9'; ++*at)
        *size = *size < SIZE_MAX / 10 ? 10 * *size + (size_t)(**at - '0') : SIZE_MAX;
    return *at > first;
}

/* Leaves *at on the value of a quoted key. */
static bool find_key(const char *dictionary, const char *key, const char **at)
{
    *at = strstr(dictionary, key);
    return *at && take(at, key) && (take(at, "'") || take(at, "\"")) && take(at, ":");
}

static bool parse_type(const char *at, fm_npy_header *out)
{
    if (!(take(&at, "'") || take(&at, "\"")) || !at[0] || !strchr("<>|=", at[0]) || !at[1])
        return false;
    out->swapped = strchr("<>", at[0]) && at[0] != native_order;
    out->kind = at[1];
    at += 2;
    if (!take_size(&at, &out->width) || !out->width)
        return false;
    const size_t width = out->width;
    const bool word = width == 2 || width == 4 || width == 8;
    return out->kind == 'S' || (out->kind == 'f' && word) || (out->kind == 'b' && width == 1) ||
           (strchr("iu", out->kind) && (word || width == 1));
}

/* Counts all the axes, also those beyond FM_MAX_AXES. */
static bool parse_shape(const char *at, fm_npy_shape *shape)
{
    if (!take(&at, "("))
        return false;
    for (size_t length; take_size(&at, &length);) {
        if (shape->axes < FM_MAX_AXES)
            shape->length[shape->axes] = length;
        shape->axes++;
        (void)take(&at, "L"); /* Python 2's long */
        if (!take(&at, ","))
            break;
    }
    return take(&at, ")");
}

static bool within_limits(const fm_npy_header *header)
{
    size_t bytes = header->width;
    for (size_t axis = 0; axis < header->shape.axes; axis++) {
        const size_t length = header->shape.length[axis];
        if (length > FM_MAX_DIMENSION || __builtin_mul_overflow(bytes, fm_max(length, 1), &bytes))
            return false;
    }
    return bytes / header->width <= FM_MAX_VALUES;
}

bool fm_npy_header_parse(fm_scope *scope, const char *name, const unsigned char *bytes, size_t size,
                         fm_npy_header *out)
{
    const size_t prefix = bytes[MAGIC_SIZE] == 1 ? VERSION_1_PREFIX : FM_NPY_PREAMBLE;
    char dictionary[FM_HEAD_SIZE];
    memcpy(dictionary, bytes + prefix, size - prefix);
    dictionary[size - prefix] = '\0';

    const char *type, *order, *shape;
    *out = (fm_npy_header){0};
    if (!find_key(dictionary, "descr", &type) || !find_key(dictionary, "fortran_order", &order) ||
        !((out->fortran = take(&order, "True")) || take(&order, "False")) ||
        !find_key(dictionary, "shape", &shape) || !parse_shape(shape, &out->shape))
        return fm_fail(scope, "%s: the .npy header is damaged", name);
    if (!parse_type(type, out))
        return fm_fail(scope, "%s: the type%.*s is not a real number; save array.astype(float)",
                       name, (int)fm_min(strcspn(type, ","), 20), type);
    if (out->shape.axes > FM_MAX_AXES)
        return fm_fail(scope, "%s: the array has %zu axes, and the limit is %d", name,
                       out->shape.axes, FM_MAX_AXES);
    return within_limits(out) ||
           fm_fail(scope, "%s: the array is beyond the limits of %zu along an axis and %zu in all",
                   name, FM_MAX_DIMENSION, FM_MAX_VALUES);
}

size_t fm_npy_header_print(char bytes[FM_NPY_WRITTEN], const fm_npy_header *header)
{
    const fm_npy_shape *shape = &header->shape;
    char *at = bytes + VERSION_1_PREFIX;
    at += sprintf(at, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                  header->kind == 'S' ? '|' : native_order, header->kind, header->width);
    for (size_t axis = 0; axis < shape->axes; axis++)
        at += sprintf(at, "%zu,", shape->length[axis]);
    at += sprintf(at, ")}");
    while ((at + 1 - bytes) % ALIGNMENT)
        *at++ = ' ';
    *at++ = '\n';

    const size_t size = (size_t)(at - bytes);
    const unsigned char version_and_length[] = {1, 0, (unsigned char)(size - VERSION_1_PREFIX), 0};
    memcpy(bytes, FM_NPY_MAGIC, MAGIC_SIZE);
    memcpy(bytes + MAGIC_SIZE, version_and_length, sizeof version_and_length);
    return size;
}
