/* What the designs share. */
#ifndef FM_SIM_COMMON_H
#define FM_SIM_COMMON_H

#include "base/random.h"
#include "sim/sim.h"

enum { FM_SIM_MOST = 100000000 }; /* of tasks, rows or subjects */

typedef enum {
    FM_SIM_TRUTH,
    FM_SIM_UNIT, /* a task, or a subject */
    FM_SIM_ROWS, /* a task's rows, or a scan */
    FM_SIM_TEST
} fm_sim_stream;

fm_random fm_sim_random(uint64_t seed, fm_sim_stream stream, size_t number);

/* A point drawn uniformly from the unit sphere. */
void fm_sim_direction(fm_random *random, size_t coordinates, double *out);

/* Five decimals keep a table short. */
double fm_sim_round(double value);

/* The true coefficients, in fmtr-coef's layout.  A scalar's position is NaN. */
void fm_sim_truth_header(fm_sink *sink);
void fm_sim_truth_row(fm_sink *sink, const char *term, const char *task, double position,
                      double value);

/* Subjects whose functions are each measured in one or more scans. */
typedef struct {
    uint64_t seed;
    size_t subjects, scans; /* scans of each subject */
    double noise;           /* the standard deviation of the errors that are independent */
    double deviation;       /* the scale of those that are smooth over the domain */
    double unequal;         /* how fast the logarithm of both grows with a covariate */
} fm_sim_cohort;

#define FM_SIM_COHORT_PARAMETERS "subjects, scans, noise, deviation, unequal"

/* Overrides the defaults in `cohort`. */
FM_MUST bool fm_sim_cohort_read(fm_scope *scope, const fm_sim_request *request,
                                fm_sim_cohort *cohort);

/* Begins a row with the scan's id and subject. */
void fm_sim_cohort_cells(fm_sink *sink, const fm_sim_cohort *cohort, size_t scan);

/* A standard normal, with a correlation of 0.8 between the scans of one subject. */
double fm_sim_cohort_score(fm_random *subject, fm_random *scan);

#endif
