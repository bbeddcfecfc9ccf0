/* Preloaded, this makes the machine seem to have 128 processors. */
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

enum { CORES = 128 };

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
    for (size_t cpu = 0; cpu < CORES; cpu++)
        CPU_SET_S(cpu, cpusetsize, cpuset);
    return 0;
}
