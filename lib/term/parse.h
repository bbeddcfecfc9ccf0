/* From a formula's text, or its saved tree, to its meaning. */
#ifndef FM_TERM_PARSE_H
#define FM_TERM_PARSE_H

#include "data/formula.h"

/* log(t) is long data if there are data named log, and otherwise a logarithm.  `has` is asked only
 * about such calls. */
typedef struct {
    bool (*has)(fm_scope *scope, void *context, const char *name, bool *out);
    void *context;
} fm_data_names;

/* A fault is a usage error.  The first is for data that have no such names. */
FM_MUST bool fm_formula_parse(fm_scope *scope, const char *text, fm_formula *out);
FM_MUST bool fm_formula_parse_for(fm_scope *scope, const char *text, fm_data_names names,
                                  fm_formula *out);

/* The text is saved only to be shown.  The tree says which calls are data, so a saved formula keeps
 * its meaning whatever kinds of term are added. */
FM_MUST bool fm_formula_store(fm_scope *scope, fm_archive archive, const fm_formula *formula);
FM_MUST bool fm_formula_fetch(fm_scope *scope, fm_archive archive, fm_formula *out);

/* Whether one formula's summaries serve the other.  Their terms may differ, since covariates are
 * kept raw. */
bool fm_formulas_read_alike(const fm_formula *a, const fm_formula *b);

#endif
