/* What the two kinds of model share: their facts and their file. */
#include "model/model.h"

#include <math.h>
#include <string.h>

#include "model/engine.h"
#include "model/migrate.h"
#include "term/absorb.h"
#include "term/compute.h"
#include "term/term.h"

bool fm_model_fit(fm_scope *scope, const fm_request *request, fm_data *data, fm_model *out,
                  fm_search_trace *trace)
{
    *out = (fm_model){
        .engine = fm_engine_of(data->formula), .formula = data->formula, .learnt = data->learnt};
    *trace = (fm_search_trace){0};
    for (size_t c = 0; c < data->records.ids; c++)
        if (!fm_labels_add(scope, &out->ids, data->records.id[c].name, NULL))
            return false;
    if (!(out->point_names = FM_NEW(scope, fm_labels, data->formula->sources)))
        return false;
    for (size_t f = 0; data->formula->responses.count && f < data->formula->functions; f++)
        out->point_names[fm_source_of(data->formula, data->formula->function[f].value)] =
            data->function[f].names;
    const char *groups = data->records.group.name;
    if (!out->engine->fit(scope, request, data, out, trace))
        return false;
    out->formula = out->design.formula; /* without a factor that the fit absorbed */
    return !groups || fm_model_add_word(scope, out, "grouping", groups);
}

bool fm_check_response(fm_scope *scope, const fm_records *records, const fm_column *response,
                       const fm_loss_type *loss)
{
    for (size_t i = 0; loss->responses && response->number && i < records->count; i++)
        if (response->number[i] < loss->least || response->number[i] > loss->most)
            return fm_fail(scope, "%s:%zu: column \"%s\": %s loss needs %s, not %.15g",
                           records->origin[i].file, records->origin[i].line, response->name,
                           loss->name, loss->responses, response->number[i]);
    return true;
}

void fm_note_left_out(const fm_scope *scope, const fm_records *records, const size_t *rows,
                      size_t count)
{
    size_t first = 0;
    while (first < count && rows[first] == first)
        first++;
    if (count < records->count)
        fm_note(scope,
                "left out %zu of %zu rows for want of a response, covariate or weight; the first "
                "is %s:%zu",
                records->count - count, records->count, records->origin[first].file,
                records->origin[first].line);
}

bool fm_model_add_fact(fm_scope *scope, fm_model *model, const char *key, double value)
{
    if (!key || !FM_GROW(scope, model->fact, model->fact_capacity, model->facts + 1))
        return false;
    model->fact[model->facts++] = (fm_fact){key, value, NULL};
    return true;
}

bool fm_model_add_word(fm_scope *scope, fm_model *model, const char *key, const char *word)
{
    if (!fm_model_add_fact(scope, model, key, NAN))
        return false;
    model->fact[model->facts - 1].word = word;
    return true;
}

bool fm_model_add_part(fm_scope *scope, fm_model *model, const char *key, const char *part,
                       double value)
{
    return fm_model_add_fact(scope, model, part ? fm_format(scope, "%s.%s", key, part) : key,
                             value);
}

const fm_fact *fm_model_fact(const fm_model *model, const char *key)
{
    for (size_t i = 0; i < model->facts; i++)
        if (strcmp(model->fact[i].key, key) == 0)
            return &model->fact[i];
    return NULL;
}

bool fm_model_write(fm_scope *scope, const fm_model *model, fm_sink *sink)
{
    FM_SCRATCH(scratch, scope);
    const char **keys = FM_NEW(scratch, const char *, model->facts);
    const char **words = FM_NEW(scratch, const char *, model->facts);
    double *values = FM_NEW(scratch, double, model->facts);
    fm_archive archive;
    if (!keys || !words || !values || !fm_archive_create(scratch, "model", &archive))
        return false;
    for (size_t i = 0; i < model->facts; i++) {
        keys[i] = model->fact[i].key;
        values[i] = model->fact[i].value;
        words[i] = model->fact[i].word ? model->fact[i].word : "";
    }
    if (!fm_formula_store(scope, archive, model->formula))
        return false;
    if (model->formula->absorbed)
        fm_store_count(archive, "absorbed", model->formula->absorbed);
    fm_compute_store(archive, model->formula, model->learnt);
    fm_store_texts(archive, "ids", model->ids.name, model->ids.count);
    fm_store_texts(archive, "keys", keys, model->facts);
    fm_store_numbers(archive, "values", values, model->facts);
    fm_store_texts(archive, "words", words, model->facts);
    for (size_t f = 0; f < model->formula->sources; f++)
        if (model->point_names[f].count)
            fm_store_texts(fm_archive_within(archive, "points%zu", f), "names",
                           model->point_names[f].name, model->point_names[f].count);
    fm_design_store(fm_archive_within(archive, "design"), &model->design);
    model->engine->store(archive, model);
    return fm_archive_write(scratch, archive, sink);
}

static bool fetch_facts(fm_scope *scope, fm_archive archive, fm_model *model)
{
    size_t count = FM_ANY;
    const char **keys, **words;
    double *values;
    if (!fm_fetch_texts(scope, archive, "keys", &count, &keys) ||
        !fm_fetch_numbers(scope, archive, "values", count, &values) ||
        !fm_fetch_texts(scope, archive, "words", &count, &words))
        return false;
    for (size_t i = 0; i < count; i++)
        if (*words[i] ? !fm_model_add_word(scope, model, keys[i], words[i])
                      : !fm_model_add_fact(scope, model, keys[i], values[i]))
            return false;
    return true;
}

static bool fetch_point_names(fm_scope *scope, fm_archive archive, fm_model *model)
{
    model->point_names = FM_NEW(scope, fm_labels, model->formula->sources);
    for (size_t f = 0; model->point_names && f < model->formula->sources; f++) {
        const fm_archive folder = fm_archive_within(archive, "points%zu", f);
        if (fm_archive_has(folder, "names") &&
            !fm_fetch_labels(scope, folder, "names", &model->point_names[f]))
            return false;
    }
    return model->point_names != NULL;
}

bool fm_model_fetch(fm_scope *scope, fm_archive archive, fm_model *out)
{
    fm_formula *whole = FM_NEW(scope, fm_formula, 1);
    const fm_formula *formula = whole;
    size_t absorbed = 0;
    if (!whole || !fm_migrate(scope, archive) || !fm_formula_fetch(scope, archive, whole) ||
        (fm_archive_has(archive, "absorbed") &&
         !fm_fetch_count(scope, archive, "absorbed", whole->variables, &absorbed)))
        return false;
    if (absorbed && !(formula = fm_formula_absorb(scope, whole, absorbed - 1)))
        return fm_blame(scope, fm_archive_name(archive));
    *out = (fm_model){.engine = fm_engine_of(formula), .formula = formula};
    return fm_fetch_labels(scope, archive, "ids", &out->ids) && fetch_facts(scope, archive, out) &&
           fetch_point_names(scope, archive, out) &&
           fm_compute_fetch(scope, archive, formula, &out->learnt) &&
           fm_design_fetch(scope, fm_archive_within(archive, "design"), formula, &out->design) &&
           out->engine->fetch(scope, archive, out);
}

bool fm_model_read(fm_scope *scope, fm_source *source, fm_model *out)
{
    fm_archive archive;
    return fm_archive_open(scope, source, "model", &archive) && fm_model_fetch(scope, archive, out);
}
