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
    fm_labels axes; /* those of the numbers that are positions, and so may be dates or times */
    fm_wide *wide;
    size_t wides;
    size_t required; /* of the texts; the others may vary within an id */

    size_t rows;
    fm_origin *origin;
    const fm_table **table; /* of each row, for its decimal mark */
    const char **text;      /* text[row * texts.count + j] */
    bool *varies;           /* once collapsed, whether each text varies within an id */
    bool clock;             /* some axis holds clock times */
    fm_matrix values;       /* a column for each row */
} fm_data_frame;

FM_MUST bool fm_data_frame_read(fm_scope *scope, const fm_table *tables, size_t count,
                                fm_data_frame *frame);

/* Refuses a second header of positions, and rows that are given twice over.  Rows that are
 * `identified` will be grouped, and so may repeat, but not as a second file or under a second
 * header. */
FM_MUST bool fm_data_frame_refuse_strays(fm_scope *scope, const fm_data_frame *frame,
                                         bool identified);

/* A cell of a column that was read as text. */
static inline const char *fm_data_frame_text(const fm_data_frame *frame, size_t row, size_t column)
{
    return frame->text[row * frame->texts.count + column];
}

/* Refuses long data whose text column `name` is empty on some row. */
FM_MUST bool fm_data_frame_need_ids(fm_scope *scope, const fm_data_frame *frame, const char *name);

/* Long data.  Rows that agree in the text columns `keys` are one record, in order of first
 * appearance; `record` gets each row's.  Only the numbers in `varying` may differ within one. */
FM_MUST bool fm_data_frame_collapse(fm_scope *scope, const fm_data_frame *frame,
                                    const fm_labels *keys, const fm_labels *varying, size_t *record,
                                    fm_data_frame *out);

/* A long function's sample, from the frame before it was collapsed.  Rows whose record is FM_NONE
 * are left out, and a record's values at one position are averaged. */
FM_MUST bool fm_data_frame_gather(fm_scope *scope, const fm_data_frame *frame,
                                  const fm_function *function, const size_t *record, size_t records,
                                  fm_sample *out);

#endif
