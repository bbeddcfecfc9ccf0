/* Linear combinations of a design's coefficients, by the names that -T and -C give them. */
#ifndef FM_TERM_CONTRAST_H
#define FM_TERM_CONTRAST_H

#include "term/design.h"

typedef struct {
    const char *name;
    double *x;     /* over the fitted columns */
    size_t family; /* how many are corrected together: the pairs of a factor's levels, or 1 */
} fm_contrast;

/* Zeroed, it is empty. */
typedef struct {
    fm_contrast *item;
    size_t count, capacity;
} fm_contrasts;

/* Adds what -C TEXT means: a combination such as "(ga + gb) / 2 - gc", or all pairs of the levels
 * of a factor. */
FM_MUST bool fm_contrasts_add(fm_scope *scope, const fm_design *design, const char *text,
                              fm_contrasts *to);

/* The contrasts of several -C, or unless `only` is NULL those of that text or name, if any. */
FM_MUST bool fm_contrasts_select(fm_scope *scope, const fm_design *design, const char *const *texts,
                                 size_t count, const char *only, fm_contrasts *out);

/* The coefficients of R's columns, or unless `only` is NULL the one or the term of that name, if
 * any.  A term that is named and is part of an interaction is taken at the mean of the other
 * covariates, which is where it is tested. */
FM_MUST bool fm_coefficients_select(fm_scope *scope, const fm_design *design, const char *only,
                                    fm_contrasts *out);

/* False, with the usage error for a name that selected nothing. */
bool fm_no_such_term(fm_scope *scope, const fm_design *design, const char *name);

#endif
