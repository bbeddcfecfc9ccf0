/* Taking no more of the machine than the scheduler and the process's limits allow. */
#ifndef CMD_MACHINE_H
#define CMD_MACHINE_H

#include <stddef.h>

/* The threads to use, given -j's number or 0.  Until this is called the process has one processor.
 * Under a memory limit it reserves BLAS's buffers, so it must come before any data are read. */
size_t machine_threads(size_t asked);

#endif
