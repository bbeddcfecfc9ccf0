#include "term/compute.h"

#include "term/term.h"

/* The first call within an expression that learns, or NULL. */
static const fm_expression *learner(const fm_expression *e)
{
    const fm_expression *found = e && e->kind && e->kind->learn ? e : NULL;
    for (size_t a = 0; e && !found && a < FM_MAX_PARAMETERS; a++)
        found = learner(e->argument[a]);
    return found;
}

/* Expression k of all that are computed here: functions, responses, offsets and covariates.  It is
 * NULL for a covariate that is only read. */
static const fm_expression *expression_at(const fm_formula *f, size_t k)
{
    if (k < f->functions)
        return f->function[k].value;
    if ((k -= f->functions) < f->responses.count)
        return f->response[k];
    return (k -= f->responses.count) < f->offsets ? f->offset[k]
                                                  : f->covariate[k - f->offsets].measure;
}

static size_t expressions(const fm_formula *f)
{
    return f->functions + f->responses.count + f->offsets + f->covariates;
}

/* A stream can be read once, so one that has two uses is brought into memory. */
static bool load_sources(fm_scope *scope, const fm_data *data, bool all)
{
    const fm_formula *f = data->formula;
    for (size_t s = 0; s < data->sources; s++) {
        size_t uses = 0;
        for (size_t k = 0; k < f->functions; k++)
            uses += fm_source_of(f, f->function[k].value) == s;
        for (size_t c = 0; c < f->covariates; c++)
            uses += !data->records.covariate[c].name && f->covariate[c].measure &&
                    fm_source_of(f, f->covariate[c].measure) == s;
        if ((all || uses > 1) && !fm_sample_load(scope, &data->function[s]))
            return false;
    }
    return true;
}

static bool evaluate_column(fm_scope *scope, const fm_evaluation *on, const fm_expression *e,
                            fm_column *out)
{
    fm_value value;
    if (!fm_evaluate(scope, scope, on, e, &value))
        return false;
    *out = *value.column;
    return !e->kind || !out->number ||
           fm_check_magnitude(scope, on->records->origin->file, e->label,
                              fm_view(out->number, on->rows, 1));
}

static bool compute_scalars(fm_scope *scope, fm_evaluation on, fm_records *r)
{
    const fm_formula *f = on.formula;
    fm_records raw = *r;
    on.records = &raw;
    if (!(raw.covariate = r->covariate = FM_COPY(scope, fm_column, r->covariate, r->covariates)))
        return false;
    for (size_t c = 0; c < f->covariates; c++)
        if (f->covariate[c].measure && !r->covariate[c].name &&
            !evaluate_column(scope, &on, f->covariate[c].measure, &r->covariate[c]))
            return false;

    r->responses = raw.responses ? f->responses.count : 0;
    if (!(r->response = FM_NEW(scope, fm_column, r->responses)))
        return false;
    for (size_t k = 0; k < r->responses; k++)
        if (!evaluate_column(scope, &on, f->response[k], &r->response[k]))
            return false;

    for (size_t k = 0; k < f->offsets; k++) {
        fm_column sum;
        if (!evaluate_column(scope, &on, f->offset[k], &sum) ||
            !(sum.number = FM_COPY(scope, double, sum.number, r->count)))
            return false;
        if (r->offset.name)
            fm_axpy(r->count, 1, r->offset.number, sum.number);
        r->offset = sum;
    }
    return true;
}

static bool compute(fm_scope *scope, const bool *training, fm_data *data)
{
    const fm_formula *f = data->formula;
    fm_evaluation on = {.formula = f,
                        .records = &data->records,
                        .source = data->function,
                        .rows = data->records.count,
                        .learnt = data->learnt,
                        .training = training};
    if (!compute_scalars(scope, on, &data->records))
        return false;
    data->function = NULL;
    if (!training && !data->observed && !f->responses.count) /* the functions are to be predicted */
        return true;
    if (!(data->function = FM_NEW(scope, fm_sample, f->functions)))
        return false;
    for (size_t k = 0; k < f->functions; k++) {
        fm_value value;
        on.pattern = data->pattern ? data->pattern[k] : (fm_matrix){0};
        if (!fm_evaluate(scope, scope, &on, f->function[k].value, &value))
            return false;
        data->function[k] = value.curves;
        data->function[k].name = f->function[k].name;
    }
    return true;
}

bool fm_compute_apply(fm_scope *scope, void **learnt, fm_data *data)
{
    data->learnt = learnt;
    return load_sources(scope, data, false) && compute(scope, NULL, data);
}

/* Summaries were computed when they were made, and learnt only from the patterns. */
static bool learn_patterns(fm_scope *scope, const fm_data *data)
{
    for (size_t k = 0; k < data->formula->functions; k++)
        for (const fm_expression *e = data->formula->function[k].value; e->kind; e = e->argument[0])
            if (e->kind->learn &&
                !e->kind->learn(scope, &(fm_call){e->kind, e->label, .pattern = data->pattern[k]},
                                &data->learnt[e->index]))
                return false;
    return true;
}

static bool learn(fm_scope *scope, const bool *held, fm_data *data)
{
    bool *training = FM_NEW(scope, bool, data->records.count);
    if (!training || !(data->learnt = FM_NEW(scope, void *, data->formula->calls)))
        return false;
    for (size_t i = 0; i < data->records.count; i++)
        training[i] = !(held && held[i]) && fm_record_complete(&data->records, i);
    return data->summarised ? learn_patterns(scope, data) : compute(scope, training, data);
}

bool fm_compute_learn(fm_scope *scope, const fm_matrix *pattern, bool shard, fm_data *data)
{
    const fm_formula *f = data->formula;
    const fm_expression *from_rows = NULL;
    for (size_t k = 0; !from_rows && k < expressions(f); k++)
        from_rows = k < f->functions && pattern[k].v ? NULL : learner(expression_at(f, k));
    if (from_rows && (shard || data->summarised))
        return fm_misuse(
            scope, "%s learns from all the rows, which no shard has%s", from_rows->label,
            from_rows->type == FM_OF_CURVES ? "; give a basis on a mesh of the shape" : "");
    data->pattern = pattern;
    return load_sources(scope, data, from_rows) &&
           (!from_rows || (data->as_read = FM_COPY(scope, fm_data, data, 1))) &&
           learn(scope, NULL, data);
}

bool fm_compute_without(fm_scope *scope, const fm_data *data, const bool *held, fm_data *out)
{
    *out = data->as_read ? *data->as_read : *data;
    return !data->as_read || learn(scope, held, out);
}

void fm_compute_store(fm_archive archive, const fm_formula *formula, void *const *learnt)
{
    for (size_t k = 0; k < expressions(formula); k++)
        fm_learnt_store(archive, expression_at(formula, k), learnt);
}

bool fm_compute_fetch(fm_scope *scope, fm_archive archive, const fm_formula *formula,
                      void ***learnt)
{
    bool ok = (*learnt = FM_NEW(scope, void *, formula->calls));
    for (size_t k = 0; ok && k < expressions(formula); k++)
        ok = fm_learnt_fetch(scope, archive, expression_at(formula, k), *learnt);
    return ok;
}
