/* Fills a curve's gaps by their conditional mean, under the principal components of the training
 * curves: x = mean + loadings' z + e, with z standard normal and e independent from cell to cell
 * (Tipping and Bishop, "Probabilistic Principal Component Analysis").  On an interval, what the
 * components leave of the observed values is joined by straight lines across the gaps. */
#ifndef FM_MODEL_SCALAR_GAPS_H
#define FM_MODEL_SCALAR_GAPS_H

#include "data/sample.h"

/* A cell is output l of point j, numbered j * outputs + l. */
typedef struct {
    fm_matrix grid;    /* the points of an interval, as a row; none on a mesh or point set */
    fm_matrix basis;   /* a column for each cell: the mean, and then the loadings */
    double *noise;     /* the variance of e in each cell */
    bool standardised; /* by snv(), on an interval; then so is a curve again once it is filled */
    size_t fewest;     /* values that all but a twentieth of the training curves have */

    size_t leading;  /* the last so many loadings are the largest, and measure novelty */
    double limit[3]; /* of an ordinary curve's distances; 0 if the curves were too few */
    double size;     /* the median of the log of a curve's own variance */
} fm_components;

/* Works on one record after another, and keeps its factors while their gaps are the same. */
typedef struct {
    const fm_components *components;
    const fm_sample *sample; /* in memory */
    const size_t *own;       /* on a mesh or point set, which of its points each sample point is */

    const double *mass; /* there, 0 at a point whose values are ignored */
    size_t complete;    /* how many values a record without gaps has */

    size_t count, *cell; /* the record's values, and the sample's cell of each */
    double *value;
    bool on_grid;  /* the sample's cells are the components' */
    bool factored; /* what follows is for these cells */

    fm_matrix at, whitened; /* the basis at each value, and its loadings over the noise's root */
    double *precision;      /* of each value, given z */
    double *share;          /* of that value's residual which is e */
    fm_matrix factor;       /* Cholesky's, of z's precision given the values */
    fm_matrix z;
    const double *filled; /* the last curve, */
    double *spread;       /* and if it was standardised again, what each output was divided by */
    struct fm_neighbours *neighbours; /* for each of the components' cells */
} fm_filler;

FM_MUST bool fm_filler_open(fm_scope *scope, const fm_components *components,
                            const fm_sample *sample, const size_t *own, const double *mass,
                            fm_filler *out);

/* The record's values if it has every cell of the components and no other; else NULL. */
const double *fm_filler_whole(const fm_filler *filler, size_t record);

/* Takes up a record.  False if one of its outputs has no value. */
bool fm_filler_take(fm_filler *filler, size_t record);

/* That record in all the components' cells. */
FM_MUST bool fm_filler_fill(fm_scope *scope, fm_filler *filler, double *out);

/* After that, the variance of g'x given the record's values, and given none.  g is overwritten. */
void fm_filler_variance(fm_scope *scope, const fm_filler *filler, double *g, double *given,
                        double *prior);

/* How many curves to learn from, and whether to pick the i-th of `count` for that. */
size_t fm_components_wanted(const fm_components *components);

static inline bool fm_picks(size_t wanted, size_t i, size_t count)
{
    return (i + 1) * wanted / count > i * wanted / count;
}

/* Picks them evenly among those that are `used`.  Where those are the greater part and `by_place`
 * allows, the others do not shift the choice, so that a shard can tell which will be picked. */
FM_MUST bool *fm_components_pick(fm_scope *scope, const fm_components *components, const bool *used,
                                 size_t records, bool by_place);

/* Learns from the `picked` records of a sample in memory.  At first the components have their grid,
 * and a basis of one row of zeros. */
FM_MUST bool fm_components_learn(fm_scope *scope, const fm_sample *sample, const size_t *own,
                                 const double *mass, const bool *picked, fm_components *components);

/* Sets `leading` and the limits, given the loadings and the centred curves that they came from. */
FM_MUST bool fm_novelty_learn(fm_scope *scope, fm_matrix x, fm_components *components);

#endif
