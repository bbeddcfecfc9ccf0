/* fmtr starts its own threads, and wants a BLAS that starts none.  OpenBLAS would start one for
 * each core before main, which a login node's limits turn into a crash or a hang; and when it
 * cannot map a work buffer it tries again for ever. */
#include "machine.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/parallel.h"

#define BLAS_BUFFER ((size_t)136 << 20) /* for each thread that is inside OpenBLAS */

enum { USUAL_THREADS = 4 };

/* NULL unless the BLAS is OpenBLAS. */
void *blas_memory_alloc(int position) __attribute__((weak));
void blas_memory_free(void *buffer) __attribute__((weak));

int omp_get_max_threads(void);

static char *true_getenv(const char *name)
{
    const size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

/* A library reads its thread count while it loads, too early for setenv, and executing the program
 * again would double its start-up time.  So these two definitions take the place of the C and
 * OpenMP libraries' own, and tell every vendor that there is one thread. */
char *getenv(const char *name)
{
    const char *suffix = strstr(name, "_NUM_THREADS");
    return suffix && strcmp(suffix, "_NUM_THREADS") == 0 ? "1" : true_getenv(name);
}

int omp_get_max_threads(void)
{
    return 1;
}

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

/* OpenBLAS's OpenMP build maps a buffer while it loads, and only .preinit_array runs earlier. */
static void before_libraries(int argc, char **argv, char **environment)
{
    (void)environment;
    need_a_buffer(argc ? argv[0] : "fmtr");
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

/* The least that a scheduler or the user has allowed, or 0. */
static size_t allowance(void)
{
    static const char *const variables[] = {"OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK",
                                            "NSLOTS",          "PBS_NUM_PPN",
                                            "NCPUS",           "LSB_DJOB_NUMPROC"};
    size_t least = 0;
    for (size_t i = 0; i < FM_COUNT(variables); i++) {
        const char *text = true_getenv(variables[i]);
        const long count = text ? strtol(text, NULL, 10) : 0;
        if (count > 0 && (!least || (size_t)count < least))
            least = (size_t)count;
    }
    return least;
}

static size_t processors(void)
{
    cpu_set_t mask;
    return sched_getaffinity(0, sizeof mask, &mask) == 0 ? (size_t)CPU_COUNT(&mask) : SIZE_MAX;
}

size_t machine_threads(size_t asked)
{
    const size_t allowed = allowance();
    const size_t wanted = asked ? asked : fm_min(allowed ? allowed : USUAL_THREADS, processors());
    return reserve_buffers(fm_min(wanted, FM_MAX_THREADS));
}
