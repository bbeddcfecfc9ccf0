/* Scopes: who owns memory, where errors and notes go, and how many threads there are.
 *
 * A function that can fail takes a scope first and returns false, or NULL, with the reason in the
 * scope's error.  Its results live in that scope until the scope is released.  Its temporaries
 * live in an FM_SCRATCH scope, which is released on every return, so nothing needs a destructor
 * and an early return cannot leak.  A scope belongs to one thread at a time. */
#ifndef FM_BASE_SCOPE_H
#define FM_BASE_SCOPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "fmtr.h"

#define FM_MUST __attribute__((warn_unused_result))
#define FM_PRINTF(string, first) __attribute__((format(printf, string, first)))

/* Marks a hot loop to be compiled for AVX2 as well; the loader picks what the machine runs. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define FM_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define FM_VECTORISED
#endif

/* `omp simd` lets a sum be reordered.  Clang warns if a sanitizer then keeps the loop scalar. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

#define FM_NONE SIZE_MAX /* an index that points nowhere */
#define FM_COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef enum { FM_NOTE, FM_DETAIL } fm_level;

/* Where notes and progress go.  The callbacks may be called from any thread. */
typedef struct {
    void (*note)(void *context, fm_level level, const char *line);
    void (*progress)(void *context, const char *what, size_t done, size_t total);
    void *context;
    bool (*may_read)(int descriptor); /* false for a file that is being written; may be NULL */
} fm_listener;

typedef struct {
    struct fm_allocation *newest;
    fmtr_error *error;
    const fm_listener *listener; /* may be NULL */
    size_t threads;
} fm_scope;

/* An empty scope with the error, listener and threads of `parent`. */
fm_scope fm_scope_within(const fm_scope *parent);

/* Runs the deferred calls and frees the memory, newest first.  The scope stays usable. */
void fm_scope_release(fm_scope *scope);

/* Declares `fm_scope *name`, released when the enclosing block ends. */
#define FM_SCRATCH(name, parent)                                                                   \
    fm_scope name##_owner __attribute__((cleanup(fm_scope_release))) = fm_scope_within(parent);    \
    fm_scope *const name = &name##_owner /* NOLINT(bugprone-macro-parentheses) */

/* Moves all that `from` owns into `scope`. */
void fm_adopt(fm_scope *scope, fm_scope *from);

/* Zeroed memory for rows * columns things of `size` bytes; the product is checked. */
FM_MUST void *fm_alloc(fm_scope *scope, size_t rows, size_t columns, size_t size);
#define FM_NEW(scope, type, count) ((type *)fm_alloc(scope, count, 1, sizeof(type)))
#define FM_NEW2(scope, type, rows, columns) ((type *)fm_alloc(scope, rows, columns, sizeof(type)))

FM_MUST void *fm_copy(fm_scope *scope, const void *things, size_t count, size_t size);
#define FM_COPY(scope, type, things, count) ((type *)fm_copy(scope, things, count, sizeof(type)))

/* Makes room for `needed` things in the array whose pointer is at `array` (NULL at first), by
 * doubling.  The array may move, and the new room is not zeroed. */
FM_MUST bool fm_grow(fm_scope *scope, void *array, size_t *capacity, size_t needed, size_t size);
#define FM_GROW(scope, array, capacity, needed)                                                    \
    fm_grow(scope, &(array), &(capacity), needed, sizeof(*(array))) /* NOLINT(*-sizeof-*) */

/* Frees one of the scope's allocations early.  Accepts NULL. */
void fm_free(fm_scope *scope, void *memory);

/* Has release(thing) called when the scope is released, or at once if this call fails. */
FM_MUST bool fm_defer(fm_scope *scope, void (*release)(void *), void *thing);

/* The same for an `inner` scope, which may also be released before then. */
FM_MUST bool fm_defer_release(fm_scope *scope, fm_scope *inner);

FM_MUST char *fm_format(fm_scope *scope, const char *format, ...) FM_PRINTF(2, 3);

/* Records an error.  Control characters become spaces, so a message is always one line. */
void fm_report(fm_scope *scope, fmtr_status status, const char *format, ...) FM_PRINTF(3, 4);

/* Each is false, for `return fm_fail(scope, "%s:%zu: ...", ...)`. */
#define fm_fail(scope, ...) (fm_report(scope, FMTR_BAD_DATA, __VA_ARGS__), false)
#define fm_misuse(scope, ...) (fm_report(scope, FMTR_BAD_USAGE, __VA_ARGS__), false)
#define fm_no_fit(scope, ...) (fm_report(scope, FMTR_NO_FIT, __VA_ARGS__), false)
#define fm_no_memory(scope) (fm_report(scope, FMTR_NO_MEMORY, "out of memory"), false)

/* Puts "`place`: " before the recorded message. */
void fm_locate(fm_scope *scope, const char *place);
#define fm_blame(scope, place) (fm_locate(scope, place), false)

/* A line for the user: a note is shown unless -q is given, a detail only with -v. */
void fm_tell(const fm_scope *scope, fm_level level, const char *format, ...) FM_PRINTF(3, 4);
#define fm_note(scope, ...) fm_tell(scope, FM_NOTE, __VA_ARGS__)
#define fm_detail(scope, ...) fm_tell(scope, FM_DETAIL, __VA_ARGS__)

/* Cheap enough to call at every step.  `total` is 0 if unknown; done == total ends the report. */
void fm_progress(const fm_scope *scope, const char *what, size_t done, size_t total);

static inline size_t fm_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t fm_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* NaN gives `low`. */
static inline double fm_clamp(double x, double low, double high)
{
    const double raised = x > low ? x : low;
    return raised < high ? raised : high;
}

#endif
