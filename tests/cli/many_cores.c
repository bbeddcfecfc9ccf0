/* Preloaded, this makes the machine seem to have 128 processors, and the cgroups that lie under the
 * folder $FAKE_ROOT, or else none. */
#include <dlfcn.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CORES = 128 };

static int allowed = CORES;

long sysconf(int name)
{
    long (*real)(int);
    *(void **)&real = dlsym(RTLD_NEXT, "sysconf");
    return name == _SC_NPROCESSORS_CONF || name == _SC_NPROCESSORS_ONLN ? CORES : real(name);
}

int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t *cpuset)
{
    (void)pid;
    CPU_ZERO_S(cpusetsize, cpuset);
    for (size_t cpu = 0; cpu < (size_t)allowed; cpu++)
        CPU_SET_S(cpu, cpusetsize, cpuset);
    return 0;
}

int sched_setaffinity(pid_t pid, size_t cpusetsize, const cpu_set_t *cpuset)
{
    (void)pid;
    allowed = CPU_COUNT_S(cpusetsize, cpuset);
    return 0;
}

FILE *fopen(const char *filename, const char *modes)
{
    FILE *(*real)(const char *, const char *);
    *(void **)&real = dlsym(RTLD_NEXT, "fopen");
    if (!strstr(filename, "/cgroup"))
        return real(filename, modes);
    char path[PATH_MAX];
    const char *root = getenv("FAKE_ROOT");
    return root && snprintf(path, sizeof path, "%s%s", root, filename) > 0 ? real(path, modes)
                                                                           : NULL;
}
