/* A file that holds a function's values for many records, which are read in turn. */
#ifndef FM_IO_ARRAY_H
#define FM_IO_ARRAY_H

#include "io/npy.h"

typedef struct {
    fm_npy_shape shape; /* records by points, and perhaps by outputs */
    const char **name;  /* each record's, or NULL if the format has none */

    /* The next `count` values in C order, of no more than the shape holds. */
    bool (*read)(fm_scope *scope, void *reader, double *to, size_t count);
    void *reader;
} fm_array;

/* True for .npy, MGH, and the formats of meshes, such as GIFTI. */
bool fm_is_array(const fm_source *source);
FM_MUST bool fm_array_open(fm_scope *scope, fm_source *source, fm_array *out);

/* The formats, each of which has a line in array.c. */
FM_MUST bool fm_mgh_open(fm_scope *scope, fm_source *source, fm_array *out);
FM_MUST bool fm_surface_open(fm_scope *scope, fm_source *source, fm_array *out);

#endif
