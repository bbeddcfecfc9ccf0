/* Fork and join.  BLAS runs on one thread, and all parallel work goes through here, so that a
 * thread which cannot be started costs only time. */
#ifndef FM_BASE_PARALLEL_H
#define FM_BASE_PARALLEL_H

#include "base/scope.h"

/* Does items begin to end - 1.  `scratch` has one thread, and is released after the call. */
typedef bool fm_job(fm_scope *scratch, void *context, size_t begin, size_t end);

/* Runs `job` over `count` items in runs of `grain`, so a run's number is begin / grain whatever
 * the threads.  After a failure no more runs start, and the first failed run's error is kept.
 * Starting a thread takes about 50 microseconds.  A single run keeps all the scope's threads. */
FM_MUST bool fm_parallel(fm_scope *scope, size_t count, size_t grain, fm_job *job, void *context);

/* The grain that gives each thread one run, but no run fewer than `least` items. */
size_t fm_share(const fm_scope *scope, size_t count, size_t least);

/* False on a serial OpenBLAS, which hands out its buffers without a lock, so that two threads
 * would spoil each other's products.  fm_parallel then does its runs in turn. */
bool fm_blas_takes_threads(void);

enum { FM_MAX_THREADS = 256 };

#endif
