/* From the syntax of one variable, response or function to an expression: finds its calls in the
 * table of kinds, checks their arguments, and notes in the formula what must be read. */
#ifndef FM_TERM_BIND_H
#define FM_TERM_BIND_H

#include "term/parse.h"
#include "term/term.h"

typedef struct {
    fm_scope *scope;
    fm_formula *formula;
    fm_data_names names;
    enum { FM_IN_RESPONSE, FM_IN_FIXED, FM_IN_RANDOM } place;
    bool measuring; /* within a call that makes a covariate of a function */
    size_t covariate_capacity, source_capacity;
} fm_binder;

/* `wanted` is FM_OF_EITHER to take whatever it gives.  Calls that name data are marked in `node`.
 */
FM_MUST const fm_expression *fm_bind(fm_binder *binder, fm_syntax *node, fm_type wanted);

#endif
