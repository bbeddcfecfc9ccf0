/* Files in memory, for the tests of readers and writers. */
#ifndef TESTS_FILES_H
#define TESTS_FILES_H

#include "io/sink.h"
#include "io/source.h"

typedef struct {
    char *bytes; /* followed by a NUL */
    size_t size;
} file;

/* Sources are named "in". */
fm_source *source_of(fm_scope *scope, file content);
fm_source *source_of_text(fm_scope *scope, const char *text);

file gzipped(fm_scope *scope, file content);

/* A sink whose bytes can be had back. */
typedef struct {
    fm_sink *sink;
    int descriptor;
} capture;

capture start_capture(fm_scope *scope);
file captured(fm_scope *scope, capture output);

#endif
