/* A function that is a covariate, and its scores: the integrals of x phi. */
#ifndef FM_MODEL_SCALAR_CURVE_H
#define FM_MODEL_SCALAR_CURVE_H

#include "data/records.h"
#include "data/sample.h"

typedef struct {
    fm_basis basis;
    size_t outputs;
    size_t first;        /* its first row in B; the outputs follow one another */
    fm_matrix positions; /* on an interval, where its slopes are reported */
    fm_matrix mean;      /* outputs by the basis's points, to fill gaps; v is NULL for none */

    /* Shares of the domain that the fitted data covered: all together, and the poorest record. */
    double cover, least_cover;
} fm_curve;

static inline size_t fm_curve_size(const fm_curve *curve)
{
    return curve->basis.size * curve->outputs;
}

/* The measure of the curve's domain. */
static inline double fm_curve_length(const fm_curve *curve)
{
    return curve->basis.points ? 1 : curve->basis.to - curve->basis.from;
}

/* Fills the curve's rows of `scores`, which are zero and have a column for each record.  A record
 * with no observed point gets NaN.  The curve has its basis, outputs and first row, and learns the
 * rest from the records that are `used`. */
FM_MUST bool fm_curve_learn(fm_scope *scope, fm_curve *curve, const fm_sample *sample,
                            const fm_records *records, const bool *used, fm_matrix scores);

/* The same for new data, which must lie in the fitted domain and cover enough of it. */
FM_MUST bool fm_curve_apply(fm_scope *scope, const fm_curve *curve, const fm_sample *sample,
                            const fm_records *records, fm_matrix scores);

/* Adds factor * a to the diagonal block of each of the curve's outputs. */
void fm_curve_add_blocks(fm_matrix to, const fm_curve *curve, double factor, fm_matrix a);

/* The integral of phi phi' for all the rows of B, as a new matrix. */
FM_MUST bool fm_curves_gram(fm_scope *scope, const fm_curve *curves, size_t count, fm_matrix *out);

/* Overwrites that with its lower Cholesky factor, even if a user's functions are dependent. */
FM_MUST bool fm_gram_factor(fm_scope *scope, fm_matrix gram);

/* How the two kinds of domain are integrated.  Each also gives the share of the domain that each
 * record covers, and the share that all cover together. */
typedef struct {
    const fm_curve *curve;
    const fm_sample *sample;
    fm_matrix scores; /* the curve's own rows */
    double *cover, whole;
} fm_scoring;

FM_MUST bool fm_score_on_interval(fm_scope *scope, fm_scoring *scoring);

/* Unless `used` is NULL, `mean` is first learnt from those records. */
FM_MUST bool fm_score_on_points(fm_scope *scope, fm_scoring *scoring, const bool *used,
                                fm_matrix *mean);

/* Whether long data fill so little of their common grid that records are best taken singly. */
static inline bool fm_sample_is_sparse(const fm_sample *sample)
{
    return sample->start && sample->start[sample->records] / sample->points < sample->records / 2;
}

/* How many records to take at once: enough for level-3 BLAS, and few enough for the cache. */
static inline size_t fm_sample_batch(const fm_sample *sample)
{
    return fm_max(65536 / (sample->points * sample->outputs), 64);
}

#endif
