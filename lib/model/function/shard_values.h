/* The values of curves in summaries, which bands at the data's own resolution need. */
#ifndef FM_MODEL_FUNCTION_SHARD_VALUES_H
#define FM_MODEL_FUNCTION_SHARD_VALUES_H

#include "io/archive.h"
#include "solve/grid/curves.h"
#include "solve/grid/values.h"

/* Stores the values of curves that were just gathered, as differences from their reference. */
FM_MUST bool fm_shard_values_store(fm_scope *scope, fm_archive folder, const fm_curves *curves);

/* Reads them back, if they are there.  Long data go into `sample`, which lives in `scope`; others
 * are appended to `all`, if it has the same cells. */
FM_MUST bool fm_shard_values_fetch(fm_scope *scope, fm_archive folder, const fm_curves *curves,
                                   fm_sample *sample, fm_values *all, bool *found);

/* Gives the sample of long data the points at which its curves are seen, and room for their values.
 */
FM_MUST bool fm_list_points(fm_scope *scope, const fm_curves *curves, fm_sample *sample);

/* Without the values, a curve is taken to be the mean curve plus the function of the basis that
 * gives it its scores.  This sets curves->observed. */
FM_MUST bool fm_values_from_scores(fm_scope *scope, fm_sample *sample, fm_curves *curves);

#endif
