/* Preloaded, this makes OpenBLAS seem serial, and makes it fatal to start a thread. */
#include <pthread.h>
#include <stdlib.h>

int openblas_get_parallel(void);

int openblas_get_parallel(void)
{
    return 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the declaration is the C library's */
int pthread_create(pthread_t *newthread, const pthread_attr_t *attr, void *(*start_routine)(void *),
                   void *arg)
{
    (void)newthread, (void)attr, (void)start_routine, (void)arg;
    abort();
}
