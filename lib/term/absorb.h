/* A factor of very many groups, as in y() ~ years + factor(subject), which a fit allows for without
 * giving it columns. */
#ifndef FM_TERM_ABSORB_H
#define FM_TERM_ABSORB_H

#include "data/records.h"

/* The variable to absorb: the groups' column, if it has many levels and is a main effect beside an
 * intercept and no random term.  Otherwise FM_NONE. */
size_t fm_absorbable(const fm_formula *formula, const fm_records *records);

/* The formula without that variable, whose column a prediction then does not need. */
FM_MUST const fm_formula *fm_formula_absorb(fm_scope *scope, const fm_formula *formula,
                                            size_t variable);

#endif
