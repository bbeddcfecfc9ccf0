/* The header of a .npy array, whether that is a file or a member of an archive. */
#ifndef FM_IO_NPY_HEADER_H
#define FM_IO_NPY_HEADER_H

#include "io/npy.h"

#define FM_NPY_MAGIC "\x93NUMPY"

/* The preamble is enough bytes to tell the header's size. */
enum { FM_NPY_PREAMBLE = 12, FM_NPY_WRITTEN = 192 };

typedef struct {
    char kind;    /* NumPy's letter: 'f', 'i', 'u', 'b', or 'S' for a byte string */
    size_t width; /* of an item, in bytes */
    bool swapped; /* the byte order is not this machine's */
    bool fortran;
    fm_npy_shape shape;
} fm_npy_header;

/* The size of the whole header, or 0 if this is not the preamble of one. */
size_t fm_npy_header_size(const unsigned char preamble[FM_NPY_PREAMBLE]);

/* `size` is fm_npy_header_size's.  The array's size in bytes is known to fit in a size_t. */
FM_MUST bool fm_npy_header_parse(fm_scope *scope, const char *name, const unsigned char *bytes,
                                 size_t size, fm_npy_header *out);

/* For an array in C order and this machine's byte order.  Returns the size. */
size_t fm_npy_header_print(char bytes[FM_NPY_WRITTEN], const fm_npy_header *header);

#endif
