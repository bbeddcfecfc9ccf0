/* Response curves or surfaces, reduced to what a regression in one basis needs of them.
 *
 * Subject i has weight w_i and a curve for each output, seen at m_i of the points.  Each value that
 * is seen has weight w_i / m_i.  What is kept describes y = data - reference, so no digits are lost
 * to a large mean, and the reference can be changed later without the data.
 *
 * Coefficients and scores are stacked: a column holds the K numbers of each output in turn.  A
 * field has a column for each point, with output l of function p in row p * outputs + l. */
#ifndef FM_SOLVE_GRID_CURVES_H
#define FM_SOLVE_GRID_CURVES_H

#include "base/matrix.h"

/* Where a curve is seen: the ascending list of those points, or of the others if that is shorter.
 */
typedef struct {
    size_t seen, listed;
    bool gaps;
    const size_t *point;
} fm_pattern;

typedef struct fm_curves {
    size_t count, outputs;
    fm_matrix values; /* the basis: K by points */
    double *weight;
    struct fm_values *observed; /* the values themselves, by record and not by subject */
    fm_pattern *pattern;        /* the first is empty; a run of equal ones is held once */
    size_t patterns, pattern_capacity;
    size_t *pattern_of; /* of curve i * outputs + l */

    fm_matrix reference; /* outputs by points */
    fm_matrix sum;       /* the weighted sum of y at each point */
    double squares;      /* the weighted sum of all y^2 */
    fm_matrix scores;    /* for each subject, the mean of y v over the points seen */

    /* From fm_curves_tally: at each point, the sums of the weights and of their squares. */
    fm_matrix mass, mass_squared;
    double cells; /* the values seen */
    double fill;  /* their share of a full grid, on the points at which any is seen */
} fm_curves;

/* The same memory, as columns of `rows` numbers.  There is no gap between the columns of a. */
static inline fm_matrix fm_recut(fm_matrix a, size_t rows)
{
    return fm_view(a.v, rows, a.rows * a.cols / rows);
}

static inline const fm_pattern *fm_pattern_of(const fm_curves *curves, size_t i, size_t output)
{
    return &curves->pattern[curves->pattern_of[i * curves->outputs + output]];
}

/* Curves with weight 0 that are seen nowhere. */
FM_MUST bool fm_curves_create(fm_scope *scope, fm_matrix values, size_t count, size_t outputs,
                              fm_curves *out);

typedef enum { FM_SEEN, FM_GAPS } fm_point_list;

/* Records where a curve is seen, from an ascending list of either kind. */
FM_MUST bool fm_curves_mark(fm_scope *scope, fm_curves *curves, size_t curve, const size_t *list,
                            size_t count, fm_point_list kind);

/* Fills `seen` with a pattern's points. */
void fm_pattern_expand(const fm_pattern *pattern, size_t *seen);

FM_MUST bool fm_curves_tally(fm_scope *scope, fm_curves *curves);

/* Keeps only the ascending `rows`, brings their weights to a total of 1, and tallies.  The other
 * subjects have added nothing to the sums. */
FM_MUST bool fm_curves_keep(fm_scope *scope, fm_curves *curves, const size_t *rows, size_t count);

/* The rest need a tally. */

static inline bool fm_curves_complete(const fm_curves *curves)
{
    return curves->fill == 1;
}

/* Whether the subjects have a grid in common: two and a half of them at a point, on average. */
static inline bool fm_curves_share_points(const fm_curves *curves)
{
    return fm_curves_complete(curves) || curves->fill * (double)curves->count >= 2.5;
}

/* The mean of all of an output's data. */
double fm_curves_level(const fm_curves *curves, size_t output);

/* Changes the reference; fm_curves_centre makes it the mean at each point. */
FM_MUST bool fm_curves_refer(fm_scope *scope, fm_curves *curves, fm_matrix reference);
FM_MUST bool fm_curves_centre(fm_scope *scope, fm_curves *curves);

/* The sum of mass v v' over the points, averaged over the outputs. */
FM_MUST bool fm_curves_mean_gram(fm_scope *scope, const fm_curves *curves, fm_matrix *out);

/* Takes from `scores` those of the fitted curves x_i' field.  x has a column for each subject. */
FM_MUST bool fm_curves_subtract(fm_scope *scope, const fm_curves *curves, fm_matrix field,
                                fm_matrix x, fm_matrix scores);

/* The field whose value at a point is the weighted sum of x_i x_i' field over those seen there. */
FM_MUST bool fm_curves_weigh(fm_scope *scope, const fm_curves *curves, fm_matrix field, fm_matrix x,
                             fm_matrix *out);

#endif
