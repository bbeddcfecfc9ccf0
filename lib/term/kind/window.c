/* nir(900:1000): the positions from one end to the other, as if there were no others. */
#include <math.h>

#include "data/attach.h"
#include "term/term.h"

typedef struct {
    struct fm_sample_stream stream;
    fm_sample whole;
    size_t first; /* value, of each record's */
} window_stream;

static bool read_window(fm_scope *scope, struct fm_sample_stream *stream, size_t first,
                        fm_matrix to)
{
    FM_SCRATCH(scratch, scope);
    const window_stream *self = (const window_stream *)stream;
    fm_matrix all;
    if (!fm_sample_block(scratch, &self->whole, first, to.cols, &all))
        return false;
    fm_assign(to, fm_rows(all, self->first, to.rows));
    return true;
}

static bool narrow_long(fm_scope *scope, const fm_sample *whole, size_t first, fm_sample *out)
{
    const size_t entries = whole->start[whole->records] - whole->start[0];
    out->start = FM_NEW(scope, size_t, whole->records + 1);
    out->point = FM_NEW(scope, size_t, entries);
    out->value = FM_NEW(scope, double, entries);
    if (!out->start || !out->point || !out->value)
        return false;
    for (size_t i = 0, kept = 0; i < whole->records; out->start[++i] = kept)
        for (size_t e = whole->start[i]; e < whole->start[i + 1]; e++)
            if (whole->point[e] >= first && whole->point[e] < first + out->points) {
                out->point[kept] = whole->point[e] - first;
                out->value[kept++] = whole->value[e];
            }
    return true;
}

static bool apply(fm_scope *scope, const fm_call *call, const void *learnt, fm_value *out)
{
    (void)learnt;
    const fm_sample *whole = &call->argument[0].curves;
    const double from = fmin(call->argument[1].constant, call->argument[2].constant);
    const double to = fmax(call->argument[1].constant, call->argument[2].constant);
    size_t first = 0, count = 0;
    for (size_t j = 0; j < whole->points; j++) {
        first += FM_AT(whole->positions, 0, j) < from;
        count += FM_AT(whole->positions, 0, j) >= from && FM_AT(whole->positions, 0, j) <= to;
    }
    if (count < 2)
        return fm_fail(scope,
                       "%s: %s holds fewer than two of the positions, which go from %.15g to %.15g",
                       whole->source, call->label, whole->positions.v[0],
                       FM_AT(whole->positions, 0, whole->points - 1));

    *out = (fm_value){.curves = *whole};
    fm_sample *own = &out->curves;
    own->points = count;
    own->positions = fm_cols(whole->positions, first, count);
    if (whole->start)
        return narrow_long(scope, whole, first, own);
    if (whole->values.v) {
        own->values = fm_rows(whole->values, first * own->outputs, count * own->outputs);
        return true;
    }
    const window_stream stream = {{.read = read_window}, *whole, first * own->outputs};
    return (own->stream = (struct fm_sample_stream *)FM_COPY(scope, window_stream, &stream, 1));
}

const fm_term_kind fm_window_term = {.name = ":", .gives = FM_OF_CURVES, .apply = apply};
