#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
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
    cpu_set_t processors; /* that the caller may run on */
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

static void *help(void *argument)
{
    const queue *shared = argument;
    (void)sched_setaffinity(0, sizeof shared->processors, &shared->processors);
    return work(argument);
}

/* Linux often queues a new thread behind its creator, for longer than a small job takes.  So the
 * helpers start on the other processors, and may then go anywhere.  Returns how many started. */
static size_t start_helpers(queue *shared, size_t wanted, pthread_t *thread)
{
    pthread_attr_t attributes;
    size_t started = 0;
    if (!wanted || pthread_attr_init(&attributes) != 0)
        return 0;
    (void)sched_getaffinity(0, sizeof shared->processors, &shared->processors);
    cpu_set_t others = shared->processors;
    CPU_CLR((size_t)sched_getcpu(), &others);
    if (CPU_COUNT(&others))
        (void)pthread_attr_setaffinity_np(&attributes, sizeof others, &others);
    while (started < wanted && pthread_create(&thread[started], &attributes, help, shared) == 0)
        started++;
    (void)pthread_attr_destroy(&attributes);
    return started;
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
    size_t started = start_helpers(&shared, fm_max(wanted, 1) - 1, threads);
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
