/* Input as a stream of bytes: a file, a pipe or memory.  Gzip is undone, and nothing seeks. */
#ifndef FM_IO_SOURCE_H
#define FM_IO_SOURCE_H

#include "base/scope.h"

typedef struct fm_source fm_source;

/* "-" is standard input.  The source closes with the scope; NULL on failure. */
FM_MUST fm_source *fm_source_open(fm_scope *scope, const char *path);

/* `bytes` must outlive the source. */
FM_MUST fm_source *fm_source_memory(fm_scope *scope, const char *name, const void *bytes,
                                    size_t size);

/* For messages: the path, or "standard input". */
const char *fm_source_name(const fm_source *source);

/* The first bytes (4,096 of them, or the whole of a shorter file), which tell its format.  They
 * are still there to be read. */
const unsigned char *fm_source_head(const fm_source *source, size_t *size);

/* *got is less than `wanted` only at the end. */
FM_MUST bool fm_source_read(fm_scope *scope, fm_source *source, void *to, size_t wanted,
                            size_t *got);

/* All that is left, followed by a NUL. */
FM_MUST bool fm_source_rest(fm_scope *scope, fm_source *source, char **bytes, size_t *size);

#endif
