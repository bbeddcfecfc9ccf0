/* A place in a file that is held in memory, from which words and numbers are taken.  Mesh files
 * mix lines of text with arrays that may be text or binary. */
#ifndef FM_IO_MESH_CURSOR_H
#define FM_IO_MESH_CURSOR_H

#include "base/scope.h"

typedef enum {
    FM_LINES, /* text, a record to a line */
    FM_WORDS, /* text that runs on from line to line */
    FM_LITTLE_ENDIAN,
    FM_BIG_ENDIAN
} fm_encoding;

typedef struct {
    const char *name;
    const char *begin, *at, *end;
    size_t line;
    fm_encoding encoding; /* of numbers; words are always text */
} fm_cursor;

typedef struct {
    const char *text;
    int size; /* as printf's %.*s wants it */
} fm_word;

/* How a binary number is stored. */
typedef struct {
    enum { FM_SIGNED, FM_UNSIGNED, FM_REAL } kind;
    size_t width;
} fm_storage;

#define FM_BYTE ((fm_storage){FM_UNSIGNED, 1})
#define FM_INT32 ((fm_storage){FM_SIGNED, 4})
#define FM_FLOAT32 ((fm_storage){FM_REAL, 4})
#define FM_FLOAT64 ((fm_storage){FM_REAL, 8})
#define FM_AS_TEXT FM_FLOAT64 /* for formats that have no binary form */

/* At line 1, past any byte-order mark. */
fm_cursor fm_cursor_start(const char *name, const void *bytes, size_t size);

static inline size_t fm_bytes_left(const fm_cursor *in)
{
    return (size_t)(in->end - in->at);
}

static inline bool fm_is_binary(const fm_cursor *in)
{
    return in->encoding == FM_LITTLE_ENDIAN || in->encoding == FM_BIG_ENDIAN;
}

/* An error at the cursor's line, or at its byte among binary numbers. */
void fm_locate_cursor(fm_scope *scope, const fm_cursor *in);
#define fm_fail_at(scope, in, ...)                                                                 \
    (fm_report(scope, FMTR_BAD_DATA, __VA_ARGS__), fm_locate_cursor(scope, in), false)
#define fm_cut_off(scope, in) fm_fail_at(scope, in, "the file is cut off")

/* True if what is left holds `text` anywhere, and if it begins with it. */
bool fm_cursor_has(const fm_cursor *in, const char *text);
bool fm_cursor_begins(const fm_cursor *in, const char *text);

/* The next word of this line; it is empty at the end of the line, or at a # comment. */
fm_word fm_next_word(fm_cursor *in);

/* Moves to the start of the next line. */
void fm_skip_line(fm_cursor *in);

/* Moves to the next word, on whatever line; false if there is none. */
bool fm_seek_word(fm_cursor *in);

/* Both ignore case; `list` has spaces between its words. */
bool fm_word_is(fm_word word, const char *text);
bool fm_word_among(fm_word word, const char *list);

/* How many words are left on this line, if they are all numbers; otherwise 0. */
size_t fm_numbers_on_line(fm_cursor in);

/* The storage that a PLY, VTK or NIfTI type name stands for. */
FM_MUST bool fm_storage_named(fm_scope *scope, const fm_cursor *in, fm_word name, fm_storage *out);

/* The next numbers, in the cursor's encoding.  They may be NaN, but not infinite. */
FM_MUST bool fm_take(fm_scope *scope, fm_cursor *in, fm_storage storage, double *to, size_t count);

/* The next number, which must be a count. */
FM_MUST bool fm_take_count(fm_scope *scope, fm_cursor *in, fm_storage storage, size_t *count);

/* The same from a line of text, whatever the encoding. */
FM_MUST bool fm_take_header_count(fm_scope *scope, fm_cursor *in, size_t *count);

/* Passes over numbers, whatever their values. */
FM_MUST bool fm_skip(fm_scope *scope, fm_cursor *in, fm_storage storage, size_t count);

/* The binary number at `bytes`, and `count` of them. */
double fm_decode(const void *bytes, fm_storage storage, fm_encoding encoding);
void fm_decode_all(const void *bytes, fm_storage storage, fm_encoding encoding, double *to,
                   size_t count);

#endif
