/* The table of points that searches have tried. */
#include "tune/search.h"

#include <math.h>
#include <string.h>

#include "base/sort.h"

static int by_score(const void *context, size_t a, size_t b)
{
    const fm_search_trace *trace = context;
    const size_t score = trace->parameters + 1;
    const double x = fm_trace_row(trace, a)[score], y = fm_trace_row(trace, b)[score];
    return (x > y) - (x < y);
}

bool fm_trace_sort(fm_scope *scope, fm_search_trace *trace)
{
    FM_SCRATCH(scratch, scope);
    const size_t width = trace->parameters + 2;
    const size_t *order = fm_order(scratch, trace->count, by_score, trace);
    const double *rows = FM_COPY(scratch, double, trace->row, (trace->count * width));
    if (!order || !rows)
        return false;
    for (size_t i = 0; i < trace->count; i++)
        memcpy(fm_trace_row(trace, i), rows + order[i] * width, width * sizeof *rows);
    return true;
}

fm_score fm_trace_best(const fm_search_trace *trace)
{
    if (!trace->count)
        return (fm_score){NAN, INFINITY};
    return (fm_score){trace->row[trace->parameters], trace->row[trace->parameters + 1]};
}

/* The column of that name, which is added if it is new. */
static size_t column_for(fm_search_trace *trace, const char *name)
{
    size_t j = 0;
    while (j < trace->parameters && strcmp(trace->name[j], name) != 0)
        j++;
    if (j == trace->parameters)
        trace->name[trace->parameters++] = name;
    return j;
}

static void append_rows(fm_search_trace *to, const fm_search_trace *from)
{
    for (size_t i = 0; i < from->count; i++) {
        const double *old = fm_trace_row(from, i);
        double *row = fm_trace_row(to, to->count++);
        for (size_t j = 0; j < to->parameters; j++)
            row[j] = NAN;
        for (size_t j = 0; j < from->parameters; j++)
            row[column_for(to, from->name[j])] = old[j];
        memcpy(row + to->parameters, old + from->parameters, 2 * sizeof *row);
    }
}

bool fm_trace_merge(fm_scope *scope, fm_search_trace *all, const fm_search_trace *part,
                    const char *name, double choice)
{
    fm_search_trace both = {
        .name = FM_NEW(scope, const char *, all->parameters + part->parameters + 1)};
    if (!both.name)
        return false;
    for (size_t j = 0; j < all->parameters; j++)
        column_for(&both, all->name[j]);
    for (size_t j = 0; j < part->parameters; j++)
        column_for(&both, part->name[j]);
    const size_t column = name ? column_for(&both, name) : FM_NONE;
    if (!FM_GROW(scope, both.row, both.capacity,
                 (all->count + part->count) * (both.parameters + 2)))
        return false;
    append_rows(&both, all);
    append_rows(&both, part);
    for (size_t i = all->count; name && i < both.count; i++)
        fm_trace_row(&both, i)[column] = choice;
    *all = both;
    return fm_trace_sort(scope, all);
}
