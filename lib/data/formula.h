/* What a model formula means: the data to read, and the terms that are made of them.
 * term/parse.h makes one. */
#ifndef FM_DATA_FORMULA_H
#define FM_DATA_FORMULA_H

#include "data/syntax.h"

enum { FM_MAX_VARIABLES = 1024, FM_MAX_TERMS = 4096, FM_MAX_ORDER = 8, FM_MAX_DIMS = 16 };

/* Something to read or to compute, such as age or log(age); see term/term.h. */
typedef struct fm_expression fm_expression;

/* x(), or z(u, v) for long data. */
typedef struct {
    const char *name;
    size_t dims; /* 0 unless the data are long */
    const char *axis[FM_MAX_DIMS];
    const fm_expression *value; /* of a model's function, such as snv(nir()); NULL for a source */
    bool nonlinear;             /* s(nir()) */
    bool standardised;          /* snv(nir()), or s() of that */
} fm_function;

/* A column of the table that the right side uses. */
typedef struct {
    const char *name;
    bool as_labels;
    bool random_only;             /* a prediction for the population can do without it */
    const fm_expression *measure; /* size(shape()): computed, unless a column has this name */
} fm_covariate;

/* A product of variables, by their ascending numbers. */
typedef struct {
    size_t order;
    size_t variable[FM_MAX_ORDER];
} fm_term;

/* (1 + years | subject), or (x() | site).  (1 | site/subject) is two, the outer one first. */
typedef struct {
    const char *name;           /* subject, or site:subject */
    size_t depth;               /* the grouping columns, */
    size_t by[FM_MAX_ORDER];    /* by their numbers among the covariates */
    struct fm_formula *effects; /* the scalars left of the bar, for fm_design_learn */
    bool *varies;               /* for each of the formula's functions: it is left of the bar */
} fm_random_term;

typedef struct fm_formula {
    const char *text;
    fm_syntax syntax;

    /* What is read. */
    fm_labels response_columns, offset_columns;
    size_t covariates, sources;
    fm_covariate *covariate;
    fm_function *source;
    size_t measured;  /* the first so many sources are those that covariates measure */
    const char *task; /* the column after a bare |, or NULL */

    /* What is modelled. */
    fm_labels responses; /* scalar ones; none if the functions are the responses */
    bool intercept;
    size_t offsets, functions, variables, terms, randoms;
    const fm_expression **response, **variable;
    const fm_expression **offset; /* those that are computed, and not among the offset_columns */
    fm_function *function;
    fm_term *term; /* main effects first, as in R */
    fm_random_term *random;
    size_t absorbed; /* 1 + the number of a variable that a fit took out of the terms, or 0 */
    size_t calls;    /* how many expressions compute */
} fm_formula;

#endif
