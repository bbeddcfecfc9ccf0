/* A window of whole lines on a text.  Whatever ended a line in the file, here it ends in '\n'. */
#ifndef FM_IO_TABLE_LINES_H
#define FM_IO_TABLE_LINES_H

#include "io/source.h"

typedef struct {
    fm_source *source;
    char *text;
    size_t whole; /* the bytes of whole lines */
    size_t size;  /* and with the start of the next line */
    size_t capacity;
    size_t first_line; /* the number of the line at text[0] */
    bool after_return; /* the last byte read was '\r' */
    bool ended;        /* the window reaches the end of the file */
    bool unterminated; /* and the file's last line had no ending */
} fm_lines;

/* Refuses what is plainly not text, and drops a byte-order mark.  The window starts empty. */
FM_MUST bool fm_lines_open(fm_scope *scope, fm_source *source, fm_lines *out);

/* Reads about `size` bytes, and at least one more line unless the file ends.  The text may move. */
FM_MUST bool fm_lines_extend(fm_scope *scope, fm_lines *lines, size_t size);

/* Forgets the first `size` bytes, after which comes line number `line`. */
void fm_lines_drop(fm_lines *lines, size_t size, size_t line);

/* The same window, with its text in another scope. */
FM_MUST bool fm_lines_copy(fm_scope *scope, const fm_lines *lines, fm_lines *out);

size_t fm_count_lines(const char *text, const char *end);

/* Just after the '\n' that ends the line at `text`. */
const char *fm_next_line(const char *text, const char *end);

#endif
