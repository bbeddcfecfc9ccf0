/* The DATA files as one table, with just the columns that a formula needs. */
#ifndef FM_DATA_FRAME_H
#define FM_DATA_FRAME_H

#include "data/records.h"
#include "data/sample.h"
#include "io/position.h"

/* A function whose values are columns of the table. */
typedef struct {
    const char *name;
    size_t first; /* its place among the frame's numbers */
    fm_positions columns;
} fm_wide;

typedef struct {
    /* What to read.  The wide functions' values follow the named numbers. */
    fm_labels texts, numbers;
    fm_wide *wide;
    size_t wides;
    size_t required; /* of the texts; the others may vary within an id */

    size_t rows;
    fm_origin *origin;
    const fm_table **table; /* of each row, for its decimal mark */
    const char **text;      /* text[row * texts.count + j] */
    bool *varies;           /* once collapsed, whether each text varies within an id */
    fm_matrix values;       /* a column for each row */
} fm_data_frame;

FM_MUST bool fm_data_frame_read(fm_scope *scope, const fm_table *tables, size_t count,
                                fm_data_frame *frame);

/* A cell of a column that was read as text. */
static inline const char *fm_data_frame_text(const fm_data_frame *frame, size_t row, size_t column)
{
    return frame->text[row * frame->texts.count + column];
}

/* Long data.  Rows that agree in the text columns `keys` are one record, in order of first
 * appearance; `record` gets each row's.  Only the numbers in `varying` may differ within one. */
FM_MUST bool fm_data_frame_collapse(fm_scope *scope, const fm_data_frame *frame,
                                    const fm_labels *keys, const fm_labels *varying, size_t *record,
                                    fm_data_frame *out);

/* A long function's sample, from the frame before it was collapsed. */
FM_MUST bool fm_data_frame_gather(fm_scope *scope, const fm_data_frame *frame,
                                  const fm_function *function, const size_t *record, size_t records,
                                  fm_sample *out);

#endif
