/* Out-of-fold predictions, with all computing, scaling and tuning done anew without each fold. */
#ifndef FM_MODEL_HOLD_OUT_H
#define FM_MODEL_HOLD_OUT_H

#include "model/model.h"

/* A line of fmtr-gcv -O.  For a function response, `predicted` is the mean squared error. */
typedef struct {
    size_t record, fold;
    const char *task;
    double observed, predicted;
} fm_held_out;

/* A line for each response that a record has, in the records' order. */
FM_MUST bool fm_hold_out(fm_scope *scope, const fm_request *request, fm_data *data,
                         fm_held_out **out, size_t *count);

#endif
