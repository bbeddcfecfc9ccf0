/* Models and summaries of earlier format versions.  No other code asks for a version; a reader
 * only allows for members that an older file lacks, or has besides. */
#ifndef FM_MODEL_MIGRATE_H
#define FM_MODEL_MIGRATE_H

#include "io/archive.h"

/* Adds to an archive that was just opened the members that today's version would have.  They live
 * in `scope`. */
FM_MUST bool fm_migrate(fm_scope *scope, fm_archive archive);

/* The rest of a response function that has its coefficients and level, if its folder has the member
 * "detail", as it did until version 3. */
struct fm_fitted_function;
FM_MUST bool fm_migrate_function(fm_scope *scope, fm_archive folder, size_t points,
                                 struct fm_fitted_function *fit);

/* In version 1 a slope's band lay about its estimate.  True if that has given `fitted` its bands.
 */
struct fm_fitted;
bool fm_migrate_slope_bands(fm_archive archive, struct fm_fitted *fitted);

#endif
