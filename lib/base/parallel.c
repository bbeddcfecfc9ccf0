#include "base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

/* Each is NULL unless OpenBLAS has it.  A static link leaves the first out. */
int openblas_get_parallel(void) __attribute__((weak));
void *blas_memory_alloc(int position) __attribute__((weak));
int blas_thread_init(void) __attribute__((weak));

bool fm_blas_takes_threads(void)
{
    if (openblas_get_parallel)
        return openblas_get_parallel() != 0;
    return !blas_memory_alloc || blas_thread_init;
}

typedef struct {
    fm_job *job;
    void *context;
    size_t count, grain;
    fm_scope pattern; /* what each run's scope is copied from */
    atomic_size_t next;
    pthread_mutex_t lock; /* guards failed_at and the pattern's error */
    size_t failed_at;
} queue;

static void *work(void *argument)
{
    queue *shared = argument;
    fmtr_error error = {0};
    FM_SCRATCH(scratch, &shared->pattern);
    scratch->error = &error;

    for (size_t begin; (begin = atomic_fetch_add(&shared->next, shared->grain)) < shared->count;) {
        const size_t end = fm_min(begin + shared->grain, shared->count);
        if (!shared->job(scratch, shared->context, begin, end)) {
            atomic_store(&shared->next, shared->count);
            pthread_mutex_lock(&shared->lock);
            if (begin < shared->failed_at) {
                shared->failed_at = begin;
                *shared->pattern.error = error;
            }
            pthread_mutex_unlock(&shared->lock);
        }
        fm_scope_release(scratch);
    }
    return NULL;
}

bool fm_parallel(fm_scope *scope, size_t count, size_t grain, fm_job *job, void *context)
{
    queue shared = {.job = job,
                    .context = context,
                    .count = count,
                    .grain = fm_max(fm_min(grain, count), 1),
                    .pattern = fm_scope_within(scope),
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .failed_at = FM_NONE};
    const size_t runs = (count + shared.grain - 1) / shared.grain;
    const size_t most = fm_blas_takes_threads() ? FM_MAX_THREADS : 1;
    const size_t wanted = fm_min(fm_min(runs, scope->threads), most);
    if (runs > 1)
        shared.pattern.threads = 1;

    pthread_t threads[FM_MAX_THREADS];
    size_t started = 0;
    while (started + 1 < wanted && pthread_create(&threads[started], NULL, work, &shared) == 0)
        started++;
    work(&shared);
    while (started)
        pthread_join(threads[--started], NULL);
    return shared.failed_at == FM_NONE;
}

size_t fm_share(const fm_scope *scope, size_t count, size_t least)
{
    const size_t runs = fm_max(fm_min(scope->threads, count / fm_max(least, 1)), 1);
    return (count + runs - 1) / runs;
}
