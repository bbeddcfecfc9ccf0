/* Simulated studies, whose true coefficients are known.
 *
 * Each record draws from a random stream of its own, so files are written one at a time in little
 * memory, and a larger study begins with the records of a smaller one. */
#ifndef FM_SIM_SIM_H
#define FM_SIM_SIM_H

#include "base/params.h"
#include "io/sink.h"

typedef struct {
    const fm_params *params;
    const char *process; /* that draws the covariate curves; NULL for the default */
    uint64_t seed;
} fm_sim_request;

typedef struct {
    const char *name;
    bool (*write)(fm_scope *scope, const void *study, fm_sink *sink);
} fm_sim_file;

typedef struct {
    const char *name;
    bool takes_process;
    const void *(*plan)(fm_scope *scope, const fm_sim_request *request); /* NULL on failure */
    fm_sim_file files[8];                                                /* up to a NULL name */
} fm_sim_design;

extern const fm_sim_design fm_sim_rank, fm_sim_graph, fm_sim_matern, fm_sim_shapes;

FM_MUST const fm_sim_design *fm_sim_find(fm_scope *scope, const char *name);

#endif
