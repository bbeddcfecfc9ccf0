/* Reading what a formula needs from tables and the matrices beside them. */
#ifndef FM_DATA_DATA_H
#define FM_DATA_DATA_H

#include "data/records.h"
#include "data/sample.h"
#include "io/table.h"

/* NAME=FILE, or NAME=@COLUMN. */
typedef struct {
    const char *function, *path;
} fm_attachment;

typedef struct {
    fm_source **table;
    fm_table *opened; /* their headers, once those have been read */
    fm_attachment *matrix;
    size_t tables, matrices, matrix_capacity;
    fm_labels ids;                     /* empty for the default, `id` if it is there */
    const char *group, *weight, *fold; /* columns, or NULL */
    const fm_labels *tasks; /* the graph's or the model's, or NULL; NA is a name if it is there */
    bool independent;       /* no column is to be recognised as the groups */
    bool labelled_response; /* a response may be a two-level factor */
    bool fitted_once;       /* a fit may give back the memory of the functions' values */
    size_t part, parts;     /* keep only this part, from 1, of the records; or 0 */

    /* To predict: whether each covariate was fitted as a factor.  Responses are then not read,
     * unless they are `observed`. */
    const bool *fitted;
    bool observed;
    const fm_labels *point_names; /* and for each function, the names that its matrix had */
} fm_inputs;

typedef struct fm_data {
    const fm_formula *formula;
    bool observed; /* the responses were read */
    fm_records records;
    size_t sources;            /* how many of the formula's were read */
    fm_sample *function;       /* those, or after term/compute.h the formula's functions */
    bool summarised;           /* summaries were read in place of tables */
    struct fm_curves *summary; /* then, for each function that is a response */
    size_t whole;              /* the records of all the parts, if these are one part */

    /* From term/compute.h. */
    void **learnt;
    const fm_matrix *pattern;
    const struct fm_data *as_read; /* NULL unless something was learnt from the records */

    /* The numbers of the tables, which wide functions are views of, and who owns them; NULL unless
     * they may be dropped. */
    double *cells;
    fm_scope *owner;
} fm_data;

/* Whether -m, or a column of the first table, has that name. */
FM_MUST bool fm_inputs_have(fm_scope *scope, fm_inputs *inputs, const char *name, bool *out);

/* No record is dropped here.  Groups are recognised, unless these are one part of the records. */
FM_MUST bool fm_data_read(fm_scope *scope, const fm_formula *formula, const fm_inputs *inputs,
                          fm_data *out);

/* Gives back the memory of the tables' numbers.  After that, the values of data that are
 * `fitted_once` must not be read again. */
void fm_data_drop_cells(fm_data *data);

#endif
