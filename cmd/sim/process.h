/* Random curves on [0, 1]: the examples in Appendix A of He, Ye and He, "A Unified Analysis of
 * Multi-task Functional Linear Regression Models". */
#ifndef FM_SIM_PROCESS_H
#define FM_SIM_PROCESS_H

#include "sim/common.h"

typedef struct {
    void (*path)(fm_random *random, size_t points, double *x);
    size_t q;     /* the path is integrated q - 1 times, so its eigenvalues fall as k^-2q */
    double start; /* the standard deviation of a constant added before and after each integration */
} fm_process;

FM_MUST bool fm_process_read(fm_scope *scope, const fm_sim_request *request, fm_process *out);

/* A curve at two or more equally spaced points, the first 0 and the last 1. */
void fm_process_draw(const fm_process *process, fm_random *random, size_t points, double *x);

#endif
