/* A CSV matrix beside the table, with the labels along its edges set against the table's ids. */
#ifndef FM_DATA_LABELLED_MATRIX_H
#define FM_DATA_LABELLED_MATRIX_H

#include "data/records.h"
#include "io/table.h"

/* The labels along one edge of the matrix. */
typedef struct {
    const char **label; /* NULL if the edge has none */
    size_t count;
    size_t matches; /* with the table's ids */
} fm_margin;

typedef struct {
    fm_table table;
    const fm_records *records;
    const fm_labels *fitted; /* see attach.h */
    fm_column ids;           /* the table's, as one column, which has no levels if there are none */
    bool named;              /* the matrix has the table's id columns */
    fm_margin down, across;
    fm_cells cells; /* the columns that label the rows as text, and those across as numbers */
} fm_labelled_matrix;

/* The header settles which columns label the rows, and which are the function's values. */
FM_MUST bool fm_labelled_matrix_read(fm_scope *scope, fm_source *source, const fm_records *records,
                                     const char *function, fm_labelled_matrix *m);

/* True if the header has ids that cannot be positions. */
bool fm_labelled_matrix_heads_ids(const fm_labelled_matrix *m);

/* What the header is, from column `first` on. */
typedef struct {
    bool numeric, monotonic, even;
} fm_header_pattern;
fm_header_pattern fm_header_pattern_of(const fm_table *table, size_t first);

#endif
