/* Sign-flip tests: maps of a hypothesis, corrected family-wise. */
#ifndef FM_INFER_RESAMPLE_H
#define FM_INFER_RESAMPLE_H

#include "infer/cluster.h"
#include "infer/score.h"

/* The draws of a test.  Draw 0 is the data as they are. */
typedef struct {
    size_t count; /* with draw 0 */
    bool all;     /* they are every way to flip the units but the last */
    uint64_t seed;
    const char *name; /* for progress */
} fm_draws;

/* As many random draws as `wanted`, unless the units have no more flips than that. */
fm_draws fm_draws_for(size_t units, size_t wanted, uint64_t seed, const char *name);

/* A run of draws. */
typedef struct {
    const fm_draws *draws;
    size_t first, count;
    float *sign; /* of each unit, for one draw after another */
} fm_flips;

/* The run from draw `first`, as long as suits work that keeps `each` numbers for a draw. */
FM_MUST bool fm_flips_from(fm_scope *scope, const fm_draws *draws, size_t units, size_t first,
                           size_t each, fm_flips *out);

/* The scores in each draw, with row j times factor[j], which should bring it near to 1 in size. */
FM_MUST bool fm_flip_scores(fm_scope *scope, const fm_flips *flips, const fm_scores *scores,
                            const double *factor, fm_matrix *out);

/* The ratio of the squared score to its variance: at point j in the run's draw d it goes to
 * ratio[d * stride + j].  It is negative where a lone score is, and 0 where there is no test. */
FM_MUST bool fm_flip_field(fm_scope *scope, const fm_flips *flips, const fm_hypothesis *hypothesis,
                           const fm_field *field, fm_point_test *point, float *ratio,
                           size_t stride);

/* The share of `count` numbers that reach `statistic`, but for rounding. */
double fm_share_reaching(const double *numbers, size_t count, double statistic);

typedef enum { FM_POINTS, FM_TFCE, FM_CLUSTERS } fm_map_kind;

/* One hypothesis over one function.  The results are NaN where there is no test. */
typedef struct {
    fm_hypothesis hypothesis;
    fm_field field;
    fm_adjacency domain; /* unless the map is of single points */

    double *f, *p;
    double *t;        /* NULL unless one column is tested in one output */
    double *enhanced; /* TFCE, or the mass of the point's cluster; else NULL */
    size_t *cluster;  /* as fm_clusters gives it, or NULL */
} fm_map;

/* The family is all the points of all the maps.  Clusters form where the pointwise p-value of F is
 * at most `level`. */
FM_MUST bool fm_test_maps(fm_scope *scope, const fm_draws *draws, fm_map_kind kind, double level,
                          fm_map *maps, size_t count);

#endif
