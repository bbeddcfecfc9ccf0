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

double fm_trace_value(const fm_search_trace *trace, const char *name)
{
    for (size_t j = 0; trace->count && j < trace->parameters; j++)
        if (strcmp(trace->name[j], name) == 0)
            return trace->row[j];
    return NAN;
}

/* Adds the rows of `from`, whose parameter j is column[j]. */
static void append_rows(fm_search_trace *to, const fm_search_trace *from, const size_t *column)
{
    for (size_t i = 0; i < from->count; i++) {
        const double *old = fm_trace_row(from, i);
        double *row = fm_trace_row(to, to->count++);
        for (size_t j = 0; j < to->parameters; j++)
            row[j] = NAN;
        for (size_t j = 0; j < from->parameters; j++)
            row[column[j]] = old[j];
        memcpy(row + to->parameters, old + from->parameters, 2 * sizeof *row);
    }
}

bool fm_trace_merge(fm_scope *scope, fm_search_trace *all, const fm_search_trace *part,
                    const char *name, double choice)
{
    FM_SCRATCH(scratch, scope);
    const size_t both = all->parameters + part->parameters;
    size_t *column = FM_NEW(scratch, size_t, both + 1);
    fm_labels names = {0};
    for (size_t j = 0; column && j < both; j++)
        if (!fm_labels_add(scope, &names,
                           j < all->parameters ? all->name[j] : part->name[j - all->parameters],
                           &column[j]))
            return false;
    if (!column || (name && !fm_labels_add(scope, &names, name, &column[both])))
        return false;
    fm_search_trace merged = {names.count, .name = names.name};
    if (!FM_GROW(scope, merged.row, merged.capacity,
                 (all->count + part->count) * (names.count + 2)))
        return false;
    append_rows(&merged, all, column);
    append_rows(&merged, part, column + all->parameters);
    for (size_t i = all->count; name && i < merged.count; i++)
        fm_trace_row(&merged, i)[column[both]] = choice;
    *all = merged;
    return fm_trace_sort(scope, all);
}
