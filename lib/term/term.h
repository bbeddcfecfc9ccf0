/* The kinds of term that a formula can call, such as factor(), poly() and snv().  Each is a file in
 * kind/ and a line in the table in term.c.  Both models take all of them, through term/design.h for
 * scalars and term/compute.h for functions. */
#ifndef FM_TERM_TERM_H
#define FM_TERM_TERM_H

#include "data/records.h"
#include "data/sample.h"

enum { FM_MAX_PARAMETERS = 3, FM_MAX_CALLS = 4096 };

typedef enum {
    FM_OF_NUMBERS,  /* a number for each row */
    FM_OF_COLUMNS,  /* several, which no other call can take */
    FM_OF_LABELS,   /* a label for each row */
    FM_OF_CURVES,   /* a function for each row */
    FM_OF_KERNEL,   /* the same, on which a scalar response depends nonlinearly */
    FM_OF_CONSTANT, /* one number, TRUE or FALSE, written in the formula */
    FM_OF_TEXT,     /* one label, written in the formula */
    FM_OF_EITHER    /* a bare column: numbers or labels, whichever it holds */
} fm_type;

/* The member that its type uses.  An argument that was left out has no text. */
typedef struct {
    size_t width;
    fm_column *column;
    fm_sample curves;
    const char *text;
    double constant;
} fm_value;

/* What a kind of term is given. */
typedef struct {
    const struct fm_term_kind *kind;
    const char *label; /* poly(age, 2) */
    fm_value argument[FM_MAX_PARAMETERS];
    size_t rows;
    const fm_origin *origin; /* of each row */
    const bool *training;    /* to learn: the rows that count */
    fm_matrix pattern;       /* to learn: the vertices of the function's basis, if it has any */
} fm_call;

typedef struct fm_term_kind {
    const char *name;
    const char *usage; /* for messages: "a column and a degree" */
    struct {
        const char *keyword;
        fm_type type;
        bool optional;
    } parameter[FM_MAX_PARAMETERS];
    fm_type gives;
    bool standardises; /* each curve, so that one with gaps needs it again once they are filled */

    /* A missing argument gives a missing value.  A column's name is its coefficient's. */
    bool (*apply)(fm_scope *scope, const fm_call *call, const void *learnt, fm_value *out);

    /* All three, or none if there is nothing to learn. */
    bool (*learn)(fm_scope *scope, const fm_call *call, void **learnt);
    void (*store)(fm_archive folder, const void *learnt);
    bool (*fetch)(fm_scope *scope, fm_archive folder, void **learnt);

    /* For a smooth of its first argument, and otherwise NULL: the S of a penalty b' S b on its
     * columns' coefficients, with the size of its null space, and the range to draw it over. */
    bool (*penalty)(fm_scope *scope, const void *learnt, fm_matrix *out, size_t *unpenalised);
    void (*range)(const void *learnt, double *from, double *to);
} fm_term_kind;

/* The first kind of that name after `previous`, which may be NULL.  Kinds that share a name differ
 * in whether they begin with a function, or end with a label. */
const fm_term_kind *fm_term_kind_named(const char *name, const fm_term_kind *previous);

/* nir(900:1000), which has a syntax of its own. */
extern const fm_term_kind fm_window_term;

struct fm_expression {
    enum { FM_COVARIATE, FM_RESPONSE, FM_SOURCE, FM_LITERAL, FM_COMPUTED } origin;
    fm_type type;
    const char *label; /* as R prints it */
    const char *text;  /* a source's name, or a literal */
    double constant;
    size_t index; /* among the formula's covariates, response columns or calls */
    const fm_term_kind *kind;
    const fm_expression *argument[FM_MAX_PARAMETERS]; /* NULL where left out */
};

/* The number of the source that an expression of curves, or a measure of them, is made from. */
size_t fm_source_of(const fm_formula *formula, const fm_expression *expression);

/* The rows on which expressions are evaluated. */
typedef struct {
    const fm_formula *formula;
    const fm_records *records;
    const fm_sample *source; /* the formula's; needed only for functions, and then all rows are */
    const size_t *row;       /* NULL for 0 to rows - 1 */
    size_t rows;
    void **learnt;        /* for each of the formula's calls */
    const bool *training; /* if not NULL, calls first learn, from these of the rows */
    fm_matrix pattern;
} fm_evaluation;

/* Where each of the rows came from. */
FM_MUST const fm_origin *fm_origins(fm_scope *scope, const fm_evaluation *on);

/* What is learnt lives in `scope`, and the value in `temporary`. */
FM_MUST bool fm_evaluate(fm_scope *scope, fm_scope *temporary, const fm_evaluation *on,
                         const fm_expression *expression, fm_value *out);

/* What the calls within an expression have learnt. */
void fm_learnt_store(fm_archive archive, const fm_expression *expression, void *const *learnt);
FM_MUST bool fm_learnt_fetch(fm_scope *scope, fm_archive archive, const fm_expression *expression,
                             void **learnt);

/* For the kinds' own use. */

/* New columns of zeros, named by the call's label, and if there are several by a number after it.
 */
FM_MUST bool fm_new_columns(fm_scope *scope, const fm_call *call, size_t width, fm_value *out);

/* Changes one record's values in place.  There are `outputs` at each of `points`, and NaN is
 * missing. */
typedef bool fm_curve_change(fm_scope *scope, const void *context, fm_matrix values);

/* The call's first argument with each curve changed; one that is still in its files stays there.
 * A failure is put down to the record's line. */
FM_MUST bool fm_change_curves(fm_scope *scope, const fm_call *call, fm_curve_change *change,
                              const void *context, fm_value *out);

/* Puts the row's line and the call before the recorded message. */
void fm_locate_row(fm_scope *scope, const fm_call *call, size_t row);
#define fm_blame_row(scope, call, row) (fm_locate_row(scope, call, row), false)

#endif
