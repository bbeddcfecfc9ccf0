#include "countdown.h"

#include <stdatomic.h>

#include "support.h"

static atomic_long countdown; /* the allocation that brings it to zero fails */

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names */
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *memory, size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
    return --countdown ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *memory, size_t size)
{
    return --countdown ? __real_realloc(memory, size) : NULL;
}
/* NOLINTEND(bugprone-reserved-identifier) */

void starve(fm_scope *scope, starved_work *work, const void *context)
{
    for (long failing = 1;; failing++) {
        FM_SCRATCH(scratch, scope);
        *scope->error = (fmtr_error){0};
        countdown = failing;
        const bool done = work(scratch, context), starved = atomic_exchange(&countdown, 0) <= 0;
        must(done || (starved && scope->error->status == FMTR_NO_MEMORY));
        if (!starved)
            return;
    }
}
