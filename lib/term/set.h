/* Sets of terms, under the operators of Wilkinson and Rogers, "Symbolic Description of Factorial
 * Models for Analysis of Variance".  Each changes its first operand. */
#ifndef FM_TERM_SET_H
#define FM_TERM_SET_H

#include "data/formula.h"

/* Zeroed, it is empty.  Terms keep the order in which they arose. */
typedef struct {
    fm_term *term;
    size_t count, capacity;
} fm_term_set;

/* Where the sets live, and how much work has gone into them. */
typedef struct {
    fm_scope *scope;
    size_t arisen;
} fm_term_store;

FM_MUST bool fm_terms_add(fm_term_store *e, fm_term_set *set, const fm_term_set *more);
void fm_terms_remove(fm_term_set *set, const fm_term_set *unwanted);

/* a:b, or with `margins` a + b + a:b. */
FM_MUST bool fm_terms_multiply(fm_term_store *e, fm_term_set *a, const fm_term_set *b,
                               bool margins);

/* a/b, which is a and the product of b with all of a's variables. */
FM_MUST bool fm_terms_nest(fm_term_store *e, fm_term_set *a, const fm_term_set *b);

#endif
