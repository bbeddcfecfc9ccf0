/* NumPy's .npy arrays: any version, byte order and real type in, doubles out. */
#ifndef FM_IO_NPY_H
#define FM_IO_NPY_H

#include "io/sink.h"
#include "io/source.h"

enum { FM_MAX_AXES = 4 };

#define FM_MAX_VALUES ((size_t)1 << 40)

typedef struct {
    size_t axes, length[FM_MAX_AXES];
} fm_npy_shape;

size_t fm_npy_count(const fm_npy_shape *shape);

typedef struct {
    fm_npy_shape shape;
    struct fm_npy_reader *reader;
} fm_npy;

bool fm_is_npy(const fm_source *source);

/* Reads the header.  A plain file too short for its shape is refused here, but a pipe or gzip only
 * when it runs out. */
FM_MUST bool fm_npy_open(fm_scope *scope, fm_source *source, fm_npy *out);

/* The next `count` values in C order; infinities are refused.  Only a file in Fortran order is
 * held in memory, in the scope that opened it. */
FM_MUST bool fm_npy_read(fm_scope *scope, const fm_npy *npy, double *to, size_t count);

/* The whole array, as a new one in C order.  Memory is taken only as values arrive, whatever the
 * header claims. */
FM_MUST bool fm_npy_read_all(fm_scope *scope, const fm_npy *npy, double **out);

/* A header, to be followed by fm_put of the doubles in C order. */
void fm_npy_begin(fm_sink *sink, const fm_npy_shape *shape);

#endif
