/* Input as a stream of bytes: a file, a pipe or memory.  Gzip is undone, and nothing seeks. */
#ifndef FM_IO_SOURCE_H
#define FM_IO_SOURCE_H

#include "base/scope.h"

typedef struct fm_source fm_source;

enum { FM_HEAD_SIZE = 4096 };

/* "-" is standard input.  The source closes with the scope; NULL on failure. */
FM_MUST fm_source *fm_source_open(fm_scope *scope, const char *path);

/* `bytes` must outlive the source. */
FM_MUST fm_source *fm_source_memory(fm_scope *scope, const char *name, const void *bytes,
                                    size_t size);

/* For messages: the path, or "standard input". */
const char *fm_source_name(const fm_source *source);

/* The first FM_HEAD_SIZE bytes, or the whole of a shorter file, which tell its format.  They are
 * followed by a NUL, and are still there to be read. */
const unsigned char *fm_source_head(const fm_source *source, size_t *size);
bool fm_source_begins(const fm_source *source, const char *magic, size_t size);

/* The bytes still to be read, or FM_NONE for a pipe or gzip, which do not tell. */
size_t fm_source_left(const fm_source *source);

/* *got is less than `wanted` only at the end. */
FM_MUST bool fm_source_read(fm_scope *scope, fm_source *source, void *to, size_t wanted,
                            size_t *got);

/* All that is left, followed by a NUL. */
FM_MUST bool fm_source_rest(fm_scope *scope, fm_source *source, char **bytes, size_t *size);

#endif
