/* A frame's cells as columns of records: labels, numbers, or whichever they turn out to be. */
#ifndef FM_DATA_COLUMNS_H
#define FM_DATA_COLUMNS_H

#include "data/frame.h"

/* A text column as labels, or nothing if `name` is NULL.  NA and its like are missing, unless they
 * are among the `known` labels, which may be NULL.  For a factor or an id, two spellings of
 * one number are an error, and lookalikes are pointed out. */
FM_MUST bool fm_data_frame_labels(fm_scope *scope, const fm_data_frame *frame, const char *name,
                                  const fm_labels *known, fm_column *out);
FM_MUST bool fm_data_frame_factor(fm_scope *scope, const fm_data_frame *frame, const char *name,
                                  const fm_labels *known, fm_column *out);

/* Only an empty id is missing: NA is Namibia. */
FM_MUST bool fm_data_frame_id(fm_scope *scope, const fm_data_frame *frame, const char *name,
                              bool is_long, fm_column *out);

typedef enum { FM_AS_LABELS, FM_AS_NUMBERS, FM_AS_FOUND } fm_column_kind;

/* As found, a text column is numbers, or if it has none a factor.  A mixture is an error. */
FM_MUST bool fm_data_frame_covariate(fm_scope *scope, const fm_data_frame *frame, const char *name,
                                     fm_column_kind kind, fm_column *out);

/* The sum of some columns that were read as numbers, or nothing if there are none. */
FM_MUST bool fm_data_frame_sum(fm_scope *scope, const fm_data_frame *frame,
                               const char *const *names, size_t count, fm_column *out);

#endif
