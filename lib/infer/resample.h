/* Sign-flip tests: maps of a hypothesis, corrected family-wise. */
#ifndef FM_INFER_RESAMPLE_H
#define FM_INFER_RESAMPLE_H

#include "infer/cluster.h"
#include "infer/flips.h"
#include "infer/score.h"

/* The ratio of the squared score to its variance: at point j in the run's draw d it goes to
 * ratio[d * stride + j].  It is negative where a lone score is, and 0 where there is no test. */
FM_MUST bool fm_flip_field(fm_scope *scope, const fm_flips *flips, const fm_hypothesis *hypothesis,
                           const fm_field *field, fm_point_test *point, float *ratio,
                           size_t stride);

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
