/* A matrix in a file of its own: .npy, bare CSV, or CSV with labels along either edge. */
#ifndef FM_IO_LABELLED_H
#define FM_IO_LABELLED_H

#include "base/labels.h"
#include "base/matrix.h"
#include "io/source.h"

typedef struct {
    fm_matrix values;        /* a column for each of the file's rows; NaN where missing */
    fm_labels rows, columns; /* the file's; empty where it has none */
} fm_labelled;

/* `rows` and `columns` are the counts expected of the file, or FM_NONE.  They settle whether a
 * first row or column of numbers is labels. */
FM_MUST bool fm_labelled_read(fm_scope *scope, fm_source *source, size_t rows, size_t columns,
                              fm_labelled *out);

/* True for the header of a column of row names: none, or what R and pandas make of none. */
bool fm_heads_row_numbers(const char *header);

/* True for labels of one series, such as V1 and V2. */
bool fm_same_stem(const char *a, const char *b);

#endif
