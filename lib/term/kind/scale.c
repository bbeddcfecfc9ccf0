/* scale(x): less its mean, over its standard deviation.  As in R, weights play no part. */
#include <math.h>

#include "term/term.h"

typedef struct {
    double centre, scale;
} scaling;

static bool wanted(const fm_value *flag)
{
    return !flag->text || flag->constant != 0;
}

static bool learn(fm_scope *scope, const fm_call *call, void **learnt)
{
    const double *x = call->argument[0].column->number;
    double count = 0, mean = 0, squares = 0;
    for (size_t a = 1; a < FM_MAX_PARAMETERS; a++)
        if (call->argument[a].constant != 0 && call->argument[a].constant != 1)
            return fm_misuse(scope, "formula: %s: center and scale are TRUE or FALSE", call->label);
    for (size_t i = 0; i < call->rows; i++)
        if (call->training[i] && !isnan(x[i]))
            mean += (x[i] - mean) / ++count;
    const double centre = wanted(&call->argument[1]) ? mean : 0;
    for (size_t i = 0; i < call->rows; i++)
        if (call->training[i] && !isnan(x[i]))
            squares += (x[i] - centre) * (x[i] - centre);

    const scaling found = {centre, wanted(&call->argument[2]) ? sqrt(squares / (count - 1)) : 1};
    if (!(found.scale > 0) || !isfinite(found.scale))
        return fm_fail(scope, "%s: %s: the rows that are fitted have no spread to divide by",
                       call->origin->file, call->label);
    return (*learnt = FM_COPY(scope, scaling, &found, 1));
}

static bool apply(fm_scope *scope, const fm_call *call, const void *learnt, fm_value *out)
{
    const scaling *s = learnt;
    if (!fm_new_columns(scope, call, 1, out))
        return false;
    for (size_t i = 0; i < call->rows; i++)
        out->column->number[i] = (call->argument[0].column->number[i] - s->centre) / s->scale;
    return true;
}

static void store(fm_archive folder, const void *learnt)
{
    const scaling *s = learnt;
    fm_store_number(folder, "centre", s->centre);
    fm_store_number(folder, "scale", s->scale);
}

static bool fetch(fm_scope *scope, fm_archive folder, void **learnt)
{
    scaling *s = *learnt = FM_NEW(scope, scaling, 1);
    return s && fm_fetch_number(scope, folder, "centre", &s->centre) &&
           fm_fetch_number(scope, folder, "scale", &s->scale);
}

const fm_term_kind fm_scale_terms[] = {
    {.name = "scale",
     .usage = "a number, and perhaps center = FALSE or scale = FALSE",
     .parameter = {{"x", FM_OF_NUMBERS, false},
                   {"center", FM_OF_CONSTANT, true},
                   {"scale", FM_OF_CONSTANT, true}},
     .gives = FM_OF_NUMBERS,
     .apply = apply,
     .learn = learn,
     .store = store,
     .fetch = fetch},
    {0}};
