/* Changing a function's curves one by one, whatever form the sample has. */
#include "base/parallel.h"
#include "data/attach.h"
#include "term/term.h"

enum { GRAIN = 1 << 15 /* values for a thread */ };

typedef struct {
    struct fm_sample_stream stream;
    const fm_call *call;
    fm_curve_change *change;
    const void *context;

    size_t first; /* the record in the block's first column */
    fm_matrix block;
} changer;

static bool change_columns(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const changer *c = context;
    const fm_sample *given = &c->call->argument[0].curves;
    for (size_t i = begin; i < end; i++)
        if (!c->change(scratch, c->context,
                       fm_view(fm_col(c->block, i), given->outputs, given->points)))
            return fm_blame_row(scratch, c->call, c->first + i);
    return true;
}

static bool read_changed(fm_scope *scope, struct fm_sample_stream *stream, size_t first,
                         fm_matrix to)
{
    FM_SCRATCH(scratch, scope);
    changer c = *(changer *)stream;
    fm_matrix values;
    if (!fm_sample_block(scratch, &c.call->argument[0].curves, first, to.cols, &values))
        return false;
    fm_assign(to, values);
    c.first = first;
    c.block = to;
    return fm_parallel(scope, to.cols, GRAIN / to.rows + 1, change_columns, &c);
}

bool fm_change_curves(fm_scope *scope, const fm_call *call, fm_curve_change *change,
                      const void *context, fm_value *out)
{
    const fm_sample *given = &call->argument[0].curves;
    fm_sample *own = &out->curves;
    *out = (fm_value){.curves = *given};
    if (given->start) {
        if (!(own->value = FM_COPY(scope, double, given->value, given->start[given->records])))
            return false;
        for (size_t i = 0; i < own->records; i++)
            if (!change(scope, context,
                        fm_view(own->value + own->start[i], 1, own->start[i + 1] - own->start[i])))
                return fm_blame_row(scope, call, i);
        return true;
    }
    const changer c = {{.read = read_changed}, call, change, context, 0, {0}};
    own->values = (fm_matrix){0};
    own->stream = (struct fm_sample_stream *)FM_COPY(scope, changer, &c, 1);
    return own->stream && (!given->values.v || fm_sample_load(scope, own));
}

void fm_locate_row(fm_scope *scope, const fm_call *call, size_t row)
{
    fm_report(scope, scope->error->status, "%s:%zu: %s: %s", call->origin[row].file,
              call->origin[row].line, call->label, scope->error->message);
}
