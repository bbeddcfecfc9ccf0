/* What the residual curves show: their variance at each point, and the rows that stand out. */
#ifndef FM_MODEL_FUNCTION_SCATTER_H
#define FM_MODEL_FUNCTION_SCATTER_H

#include "model/function/fitted.h"

/* Names, in notes, a row that dominates a response. */
FM_MUST bool fm_screen_rows(fm_scope *scope, const fm_function_frame *frame);

/* The same for a fitted model, which gets its scatter, its limits, sigma and r2. */
FM_MUST bool fm_function_summarise(fm_scope *scope, const fm_function_frame *frame,
                                   fm_model *model);

#endif
