/* Model formulas, in R's notation. */
#ifndef FM_DATA_FORMULA_H
#define FM_DATA_FORMULA_H

#include "base/labels.h"

enum { FM_MAX_VARIABLES = 1024, FM_MAX_TERMS = 4096, FM_MAX_ORDER = 8, FM_MAX_DIMS = 16 };

/* x(), or z(u, v) for long data. */
typedef struct {
    const char *name;
    size_t dims; /* 0 unless the data are long */
    const char *axis[FM_MAX_DIMS];
} fm_function;

/* A scalar covariate. */
typedef struct {
    const char *column;
    const char *label; /* as R prints it: x, or factor(x) */
    bool as_factor;
} fm_variable;

/* A product of variables, by their ascending numbers. */
typedef struct {
    size_t order;
    size_t variable[FM_MAX_ORDER];
} fm_term;

typedef struct {
    const char *text;
    fm_labels responses; /* scalar ones; none if the functions are the responses */
    fm_labels offsets;
    const char *task; /* the column after |, or NULL */
    bool intercept;
    size_t functions, variables, terms;
    fm_function *function;
    fm_variable *variable;
    fm_term *term; /* main effects first, as in R */
} fm_formula;

/* A fault in the text is a usage error that names its place. */
FM_MUST bool fm_formula_parse(fm_scope *scope, const char *text, fm_formula *out);

#endif
