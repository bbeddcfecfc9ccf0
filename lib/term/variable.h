/* One variable of a design: a factor, a number, or several numbers such as poly(age, 2). */
#ifndef FM_TERM_VARIABLE_H
#define FM_TERM_VARIABLE_H

#include "term/coding.h"
#include "term/term.h"

typedef struct {
    const fm_expression *expression;
    size_t count;      /* of its numbers; 1 for a factor */
    const char **name; /* of each, as its coefficient has it */
    fm_coding *coding;

    /* A penalised variable is fitted, and coded, in its Demmler-Reinsch basis: combinations of its
     * numbers, a column for each, that are uncorrelated and have a diagonal penalty.  That ascends,
     * and its least positive entry is 1.  For other variables both are NULL. */
    fm_matrix rotation;
    double *penalty;
} fm_variable;

/* `on` says that all its rows are for training.  `weight` is theirs. */
FM_MUST bool fm_variable_learn(fm_scope *scope, const fm_evaluation *on, const double *weight,
                               const fm_expression *expression, fm_variable *out);

/* Fills `out` with its numbers or its level's number, with a column for each row; see
 * fm_coding_values. */
FM_MUST bool fm_variable_values(fm_scope *scope, const fm_variable *variable,
                                const fm_evaluation *on, bool lenient, fm_matrix out);

/* Column j of the code of one row's values, as fm_code has it.  Unless `rotated`, a penalised
 * variable gives its own numbers. */
double fm_variable_code(const fm_variable *variable, fm_style style, bool contrasts, bool rotated,
                        const double *values, size_t j);

void fm_variable_store(fm_archive folder, const fm_variable *variable);
FM_MUST bool fm_variable_fetch(fm_scope *scope, fm_archive folder, const fm_expression *expression,
                               fm_variable *out);

#endif
