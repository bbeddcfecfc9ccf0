/* The table of points that searches have tried. */
#include "tune/search.h"

#include <math.h>
#include <string.h>

#include "base/sort.h"

static int by_score(const void *context, size_t a, size_t b)
{
    const fm_trials *trials = context;
    const size_t score = trials->parameters + 1;
    const double x = fm_trial(trials, a)[score], y = fm_trial(trials, b)[score];
    return (x > y) - (x < y);
}

bool fm_trials_sort(fm_scope *scope, fm_trials *trials)
{
    FM_SCRATCH(scratch, scope);
    const size_t width = trials->parameters + 2;
    const size_t *order = fm_order(scratch, trials->count, by_score, trials);
    const double *rows = FM_COPY(scratch, double, trials->row, (trials->count * width));
    if (!order || !rows)
        return false;
    for (size_t i = 0; i < trials->count; i++)
        memcpy(fm_trial(trials, i), rows + order[i] * width, width * sizeof *rows);
    return true;
}

fm_verdict fm_best_verdict(const fm_trials *trials)
{
    if (!trials->count)
        return (fm_verdict){NAN, INFINITY};
    return (fm_verdict){trials->row[trials->parameters], trials->row[trials->parameters + 1]};
}

/* The column of that name, which is added if it is new. */
static size_t column_for(fm_trials *trials, const char *name)
{
    size_t j = 0;
    while (j < trials->parameters && strcmp(trials->name[j], name) != 0)
        j++;
    if (j == trials->parameters)
        trials->name[trials->parameters++] = name;
    return j;
}

static void append_rows(fm_trials *to, const fm_trials *from)
{
    for (size_t i = 0; i < from->count; i++) {
        const double *old = fm_trial(from, i);
        double *row = fm_trial(to, to->count++);
        for (size_t j = 0; j < to->parameters; j++)
            row[j] = NAN;
        for (size_t j = 0; j < from->parameters; j++)
            row[column_for(to, from->name[j])] = old[j];
        memcpy(row + to->parameters, old + from->parameters, 2 * sizeof *row);
    }
}

bool fm_trials_merge(fm_scope *scope, fm_trials *all, const fm_trials *part, const char *name,
                     double choice)
{
    fm_trials both = {.name = FM_NEW(scope, const char *, all->parameters + part->parameters + 1)};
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
        fm_trial(&both, i)[column] = choice;
    *all = both;
    return fm_trials_sort(scope, all);
}
