/* What a formula computes before any model sees the data: its functions, such as snv(nir()), its
 * responses and offsets, such as log(y), and covariates such as size(shape()).  The other
 * covariates stay raw until term/design.h makes columns of them, so summaries can hold them. */
#ifndef FM_TERM_COMPUTE_H
#define FM_TERM_COMPUTE_H

#include "data/data.h"

/* Both take data as they were read, and leave them as they are modelled.  The first learns from the
 * complete records.  `pattern` has the vertices of each function's basis, or none.  A `shard` has
 * only some of the records, so it may not learn from them. */
FM_MUST bool fm_compute_learn(fm_scope *scope, const fm_matrix *pattern, bool shard, fm_data *data);
FM_MUST bool fm_compute_apply(fm_scope *scope, void **learnt, fm_data *data);

/* The same data, with whatever was learnt from their records learnt again without those `held`. */
FM_MUST bool fm_compute_without(fm_scope *scope, const fm_data *data, const bool *held,
                                fm_data *out);

void fm_compute_store(fm_archive archive, const fm_formula *formula, void *const *learnt);
FM_MUST bool fm_compute_fetch(fm_scope *scope, fm_archive archive, const fm_formula *formula,
                              void ***learnt);

#endif
