/* The memory that a scope owns: a doubly linked list through the allocations' headers. */
#include "base/scope.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/spill.h"

struct fm_allocation {
    _Alignas(max_align_t) struct fm_allocation *older;
    struct fm_allocation *newer;
    void (*release)(void *); /* a deferred call, or NULL */
    void *thing;
};

enum { PAGE = 1 << 12, LARGE = 1 << 22 };

fm_scope fm_scope_within(const fm_scope *parent)
{
    fm_scope scope = *parent;
    scope.newest = NULL;
    return scope;
}

static void link_in(fm_scope *scope, struct fm_allocation *block)
{
    *(block->newer ? &block->newer->older : &scope->newest) = block;
    if (block->older)
        block->older->newer = block;
}

void fm_free(fm_scope *scope, void *memory)
{
    if (!memory || fm_spill_free(memory))
        return;
    struct fm_allocation *block = (struct fm_allocation *)memory - 1;
    *(block->newer ? &block->newer->older : &scope->newest) = block->older;
    if (block->older)
        block->older->newer = block->newer;
    free(block);
}

void fm_scope_release(fm_scope *scope)
{
    while (scope->newest) {
        struct fm_allocation *block = scope->newest;
        scope->newest = block->older;
        if (block->older)
            block->older->newer = NULL;
        if (block->release)
            block->release(block->thing);
        free(block);
    }
}

void fm_adopt(fm_scope *scope, fm_scope *from)
{
    struct fm_allocation *oldest = from->newest;
    if (!oldest)
        return;
    while (oldest->older)
        oldest = oldest->older;
    oldest->older = scope->newest;
    if (scope->newest)
        scope->newest->newer = oldest;
    scope->newest = from->newest;
    from->newest = NULL;
}

static bool block_size(size_t rows, size_t columns, size_t size, size_t *bytes)
{
    return !__builtin_mul_overflow(rows, columns, bytes) &&
           !__builtin_mul_overflow(*bytes, size, bytes) &&
           !__builtin_add_overflow(*bytes, sizeof(struct fm_allocation), bytes) &&
           *bytes <= PTRDIFF_MAX;
}

/* Faulting a large array in by small pages costs more than filling it. */
static void advise_huge_pages(struct fm_allocation *block, size_t bytes)
{
#ifdef MADV_HUGEPAGE
    const size_t lead = (uintptr_t)block % PAGE;
    if (bytes >= LARGE)
        (void)madvise((char *)block - lead, bytes + lead, MADV_HUGEPAGE);
#endif
}

static void report_size(fm_scope *scope, size_t rows, size_t columns, size_t size)
{
    fm_report(scope, FMTR_NO_MEMORY, "out of memory: %.3g MB more were needed",
              (double)rows * (double)columns * (double)size / 1e6);
}

void *fm_alloc(fm_scope *scope, size_t rows, size_t columns, size_t size)
{
    size_t bytes = 0;
    struct fm_allocation *block = block_size(rows, columns, size, &bytes) ? calloc(1, bytes) : NULL;
    if (!block) {
        report_size(scope, rows, columns, size);
        return NULL;
    }
    advise_huge_pages(block, bytes);
    *block = (struct fm_allocation){.older = scope->newest};
    link_in(scope, block);
    return block + 1;
}

void *fm_copy(fm_scope *scope, const void *things, size_t count, size_t size)
{
    void *copy = fm_alloc(scope, count, 1, size);
    return copy && count ? memcpy(copy, things, count * size) : copy;
}

bool fm_grow(fm_scope *scope, void *array, size_t *capacity, size_t needed, size_t size)
{
    void *memory;
    memcpy(&memory, array, sizeof memory);
    if (memory && needed <= *capacity)
        return true;

    const size_t count = fm_max(fm_max(needed, 8), *capacity <= SIZE_MAX / 2 ? 2 * *capacity : 0);
    size_t bytes = 0;
    struct fm_allocation *old = memory ? (struct fm_allocation *)memory - 1 : NULL;
    struct fm_allocation *block = block_size(count, 1, size, &bytes) ? realloc(old, bytes) : NULL;
    if (!block) {
        report_size(scope, count, 1, size);
        return false;
    }
    advise_huge_pages(block, bytes);
    if (!memory)
        *block = (struct fm_allocation){.older = scope->newest};
    link_in(scope, block);
    memory = block + 1;
    memcpy(array, &memory, sizeof memory);
    *capacity = count;
    return true;
}

bool fm_defer(fm_scope *scope, void (*release)(void *), void *thing)
{
    if (!fm_alloc(scope, 0, 0, 0)) {
        release(thing);
        return false;
    }
    scope->newest->release = release;
    scope->newest->thing = thing;
    return true;
}

static void release_scope(void *scope)
{
    fm_scope_release(scope);
}

bool fm_defer_release(fm_scope *scope, fm_scope *inner)
{
    return fm_defer(scope, release_scope, inner);
}
