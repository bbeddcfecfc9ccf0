/* fmtr starts its own threads, and wants a BLAS that starts none.  OpenBLAS would start one for
 * each core before main, which a login node's limits turn into a crash or a hang; and when it
 * cannot map a work buffer it tries again for ever. */
#include "machine.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "allowance.h"
#include "base/parallel.h"

#define BLAS_BUFFER ((size_t)136 << 20) /* for each thread that is inside OpenBLAS */

enum { USUAL_THREADS = 4 };

/* NULL unless the BLAS is OpenBLAS. */
void *blas_memory_alloc(int position) __attribute__((weak));
void blas_memory_free(void *buffer) __attribute__((weak));

/* NULL unless the BLAS uses OpenMP. */
int omp_get_max_threads(void) __attribute__((weak));

/* As they were before the libraries were given one processor and one thread. */
static cpu_set_t processors;
static size_t omp_num_threads;

static bool memory_is_limited(void)
{
    struct rlimit space, data;
    return getrlimit(RLIMIT_AS, &space) == 0 && getrlimit(RLIMIT_DATA, &data) == 0 &&
           (space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY);
}

static bool room_for(size_t bytes)
{
    void *room = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return room != MAP_FAILED && munmap(room, bytes) == 0;
}

static void need_a_buffer(const char *program)
{
    if (!blas_memory_alloc || !memory_is_limited() || room_for(BLAS_BUFFER))
        return;
    (void)dprintf(STDERR_FILENO, "%s: too little memory for BLAS; raise ulimit -v to 500000\n",
                  basename(program));
    _exit(1);
}

/* Sets every NAME_NUM_THREADS to 1 where it lies.  Nothing can be added to the environment yet. */
static void overwrite_thread_counts(char **environment)
{
    static const char suffix[] = "_NUM_THREADS=";
    for (char **entry = environment; *entry; entry++) {
        char *found = strstr(*entry, suffix), *value = strchr(*entry, '=');
        if (!found || found + strlen(suffix) != ++value || !*value)
            continue;
        if (!omp_num_threads && strncmp(*entry, "OMP_NUM_THREADS=", (size_t)(value - *entry)) == 0)
            omp_num_threads = allowance_count(value);
        memcpy(value, "1", sizeof "1");
    }
}

/* Returns only if the program cannot be run again. */
static void restart_with_one_thread(char **argv, char **environment)
{
    size_t count = 0;
    while (environment[count])
        count++;
    char **longer = calloc(count + 2, sizeof *longer);
    if (longer) {
        longer[0] = (char[]){"OMP_NUM_THREADS=1"};
        memcpy(longer + 1, environment, count * sizeof *longer);
        execve((const char *)getauxval(AT_EXECFN), argv, longer); /* NOLINT(*-int-to-ptr) */
    }
    free(longer);
}

/* A library counts its threads while it loads, and only .preinit_array runs earlier.  It is shown
 * one processor, which costs less than a restart.  OpenBLAS's OpenMP build does not look, and
 * without OMP_NUM_THREADS maps a buffer for each core, which matters under a memory limit. */
static void before_libraries(int argc, char **argv, char **environment)
{
    need_a_buffer(argc ? argv[0] : "fmtr");
    overwrite_thread_counts(environment);
    if (blas_memory_alloc && omp_get_max_threads && !omp_num_threads && memory_is_limited())
        restart_with_one_thread(argv, environment);

    const int here = sched_getcpu();
    if (here >= 0 && sched_getaffinity(0, sizeof processors, &processors) == 0) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET((size_t)here, &one);
        (void)sched_setaffinity(0, sizeof one, &one);
    }
}

__attribute__((section(".preinit_array"),
               used)) static void (*const first)(int, char **, char **) = before_libraries;

/* OpenBLAS keeps a buffer once it has had it.  A further thread is taken only while it leaves the
 * data several times as much room. */
static size_t reserve_buffers(size_t wanted)
{
    void *buffer[FM_MAX_THREADS];
    size_t threads = 0;
    need_a_buffer(program_invocation_name);
    if (!blas_memory_alloc || !blas_memory_free || !memory_is_limited())
        return wanted;
    do
        buffer[threads++] = blas_memory_alloc(0);
    while (threads < wanted && room_for(8 * threads * BLAS_BUFFER));
    for (size_t i = 0; i < threads; i++)
        blas_memory_free(buffer[i]);
    return threads;
}

size_t machine_threads(size_t asked)
{
    const size_t cores = (size_t)CPU_COUNT(&processors);
    if (cores)
        (void)sched_setaffinity(0, sizeof processors, &processors);
    (void)setenv("OMP_NUM_THREADS", "1", true); /* for MKL and BLIS, which look when first called */

    size_t wanted = asked;
    if (!asked) {
        const size_t allowed = allowance(omp_num_threads);
        wanted = fm_min(allowed ? allowed : USUAL_THREADS, cores ? cores : SIZE_MAX);
    }
    return reserve_buffers(fm_min(wanted, FM_MAX_THREADS));
}
