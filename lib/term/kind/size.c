/* size(shape()): the centroid size, which is the root of the summed squared distances of the points
 * from their centre.  A shape that lacks a point has none. */
#include <math.h>

#include "term/term.h"

static bool apply(fm_scope *scope, const fm_call *call, const void *learnt, fm_value *out)
{
    (void)learnt;
    const fm_sample *shapes = &call->argument[0].curves;
    if (!fm_new_columns(scope, call, 1, out))
        return false;
    for (size_t i = 0; i < call->rows; i++) {
        FM_SCRATCH(scratch, scope);
        fm_matrix values;
        if (!fm_sample_block(scratch, shapes, i, 1, &values))
            return false;
        const fm_matrix shape = fm_view(values.v, shapes->outputs, shapes->points);
        double squares = 0;
        for (size_t d = 0; d < shape.rows; d++) {
            double centre = 0;
            for (size_t j = 0; j < shape.cols; j++)
                centre += FM_AT(shape, d, j) / (double)shape.cols;
            for (size_t j = 0; j < shape.cols; j++)
                squares += (FM_AT(shape, d, j) - centre) * (FM_AT(shape, d, j) - centre);
        }
        out->column->number[i] = sqrt(squares);
    }
    return true;
}

const fm_term_kind fm_size_terms[] = {{"size",
                                       "one function, such as shape()",
                                       {{"x", FM_OF_CURVES, false}},
                                       FM_OF_NUMBERS,
                                       .apply = apply},
                                      {0}};
