/* How one covariate becomes numbers in a model matrix. */
#ifndef FM_TERM_CODING_H
#define FM_TERM_CODING_H

#include "data/records.h"

typedef struct {
    fm_labels levels; /* a factor's, at least two; none for a number */
    double *share;    /* of the rows' weight, for each level */
    double mean, spread;
} fm_coding;

typedef enum {
    FM_AS_IN_R, /* the number itself, or a level's indicator */
    FM_SCALED,  /* the same, of mean square 1 */
    FM_CENTRED  /* of mean 0 and variance 1; a factor's contrasts are uncorrelated */
} fm_style;

/* Learns from the column's `count` values, and refuses a constant.  `weight` may be NULL.  Labels
 * that are all numbers, such as 1 and 1.0, are one level if they are equal. */
FM_MUST bool fm_coding_learn(fm_scope *scope, const fm_column *column, const double *weight,
                             size_t count, fm_coding *out);

/* Fills the one row of `out` with each record's number or level's number, or NaN if it has none.
 * An unseen level is NaN if `lenient`, and otherwise an error. */
FM_MUST bool fm_coding_values(fm_scope *scope, const fm_coding *coding, const fm_column *column,
                              const fm_origin *origin, bool lenient, fm_matrix out);

/* Column j of a value's code.  With `contrasts` a factor's first level has no column. */
double fm_code(const fm_coding *coding, fm_style style, bool contrasts, double value, size_t j);

void fm_coding_store(fm_archive archive, const fm_coding *coding);
FM_MUST bool fm_coding_fetch(fm_scope *scope, fm_archive archive, fm_coding *out);

#endif
