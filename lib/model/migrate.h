/* Models and summaries of earlier format versions.  No other code knows of versions. */
#ifndef FM_MODEL_MIGRATE_H
#define FM_MODEL_MIGRATE_H

#include "io/archive.h"

/* Adds to an archive that was just opened the members that today's version would have.  They live
 * in `scope`. */
FM_MUST bool fm_migrate(fm_scope *scope, fm_archive archive);

#endif
