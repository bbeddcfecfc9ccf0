/* The coefficients of a scalar model that belong to one person. */
#ifndef FM_MODEL_SCALAR_PERSONAL_H
#define FM_MODEL_SCALAR_PERSONAL_H

#include "model/scalar/tune.h"

/* A note for each factor, and for the tasks or sites, that has a level of one person or one row. */
FM_MUST bool fm_note_personal(fm_scope *scope, const fm_candidate *candidate);

#endif
