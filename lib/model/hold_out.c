#include "model/hold_out.h"

#include <math.h>

#include "model/engine.h"
#include "term/compute.h"

/* The mean squared error of a record's function, whose outputs are predicted from `effect` on. */
static bool function_error(fm_scope *scope, const fm_sample *sample, size_t record,
                           const fm_effect *effect, double *out)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix observed;
    size_t *site = NULL;
    if (!fm_sample_block(scratch, sample, record, 1, &observed) ||
        (effect->basis && !fm_sample_place(scratch, sample, effect->basis, &site)))
        return false;
    double sum = 0, count = 0;
    for (size_t at = 0; at < observed.rows; at++) {
        const size_t j = at / sample->outputs;
        const double error =
            observed.v[at] - effect[at % sample->outputs].estimate[site ? site[j] : j];
        sum += isnan(error) ? 0 : error * error;
        count += !isnan(error);
    }
    *out = count > 0 ? sum / count : NAN;
    return true;
}

/* Fills a record's lines from the predictions of its outputs. */
static bool fill_lines(fm_scope *scope, const fm_data *data, const fm_effect *effect,
                       fm_held_out *line)
{
    for (size_t r = 0; r < data->formula->responses.count; r++) { /* scale(y) is the fold's own */
        line[r].observed = fm_number_of(&data->records.response[r], line->record);
        line[r].predicted = *effect[r].estimate;
    }
    for (size_t f = 0; !data->formula->responses.count && f < data->formula->functions; f++) {
        if (!function_error(scope, &data->function[f], line->record, effect, &line[f].predicted))
            return false;
        effect += data->function[f].outputs;
    }
    return true;
}

/* Fits without fold k, and fills that fold's lines, of which each row has `width`. */
static bool hold_fold(fm_scope *scope, const fm_request *request, const fm_data *data,
                      const fm_folds *folds, size_t k, size_t width, fm_held_out *lines)
{
    enum { AT_ONCE = 64 };
    FM_SCRATCH(scratch, scope);
    scratch->listener = NULL; /* what there is to say has been said of the whole */
    bool *held = FM_NEW(scratch, bool, data->records.count);
    size_t *member = FM_NEW(scratch, size_t, folds->rows), count = 0;
    size_t *record = FM_NEW(scratch, size_t, folds->rows);
    if (!held || !member || !record)
        return false;
    for (size_t j = 0; j < folds->rows; j++)
        if (folds->fold[j] == k) {
            held[record[count] = folds->row[j]] = true;
            member[count++] = j;
        }

    fm_data rest;
    fm_model model;
    fm_combinations all, own;
    if (!fm_compute_without(scratch, data, held, &rest))
        return false;
    rest.records.held = held;
    rest.cells = NULL; /* the next fold reads them again */
    if (!fm_model_fit(scratch, request, &rest, &model, &(fm_search_trace){0}) ||
        !fm_model_rows(scratch, &model, &rest, true, &all) ||
        !fm_combinations_pick(scratch, &all, record, count, &own))
        return false;
    for (size_t first = 0; first < count; first += AT_ONCE) {
        FM_SCRATCH(batch, scratch);
        const size_t some = fm_min(count - first, AT_ONCE);
        fm_effects found;
        if (!fm_model_predict(batch, &model, &own, first, some,
                              &(fm_query){.sample = rest.function}, &found))
            return false;
        for (size_t i = 0; i < some; i++)
            if (!fill_lines(batch, &rest, &found.item[i * found.outputs],
                            &lines[member[first + i] * width]))
                return false;
    }
    return true;
}

/* Drops the lines of missing responses, and counts those that no fit could predict. */
static bool keep_observed(fm_scope *scope, const fm_records *records, fm_held_out *line,
                          size_t *count)
{
    size_t kept = 0, unknown = 0;
    const fm_origin *first = NULL;
    for (size_t e = 0; e < *count; e++)
        if (!records->responses || !isnan(line[e].observed)) {
            if (isnan(line[e].predicted) && !unknown++)
                first = &records->origin[line[e].record];
            line[kept++] = line[e];
        }
    *count = kept;
    if (first && unknown == kept)
        return fm_fail(scope,
                       "%s: each fold holds whole tasks or levels, which no fit without it can "
                       "predict; choose other folds or groups",
                       first->file);
    if (first)
        fm_note(scope,
                "%zu of %zu values cannot be predicted from the other folds; the first is %s:%zu",
                unknown, kept, first->file, first->line);
    return true;
}

bool fm_hold_out(fm_scope *scope, const fm_request *request, fm_data *data, fm_held_out **out,
                 size_t *count)
{
    const fm_formula *formula = data->formula;
    const fm_records *records = &data->records;
    const size_t width = records->responses ? records->responses : formula->functions;
    if (data->summarised)
        return fm_misuse(scope, "-O needs the curves themselves, which summaries do not hold");
    for (size_t f = 0; f < formula->functions; f++)
        if (!(records->responses && data->function[f].start) &&
            !fm_sample_load(scope, &data->function[f]))
            return false;

    fm_folds folds;
    if (!fm_engine_of(formula)->folds(scope, request, data, &folds) ||
        !(*out = FM_NEW2(scope, fm_held_out, folds.rows, width)))
        return false;
    fm_note_left_out(scope, records, folds.row, folds.rows);
    *count = folds.rows * width;
    for (size_t e = 0; e < *count; e++) {
        const size_t i = folds.row[e / width], r = e % width;
        const char *name = records->responses ? formula->responses.name[r] : data->function[r].name;
        if (formula->task &&
            !(name = fm_task_label(scope, formula, r, fm_label_of(&records->task, i))))
            return false;
        (*out)[e] =
            (fm_held_out){i, folds.fold[e / width], name,
                          records->responses ? fm_number_of(&records->response[r], i) : NAN, NAN};
    }
    for (size_t k = 0; k < folds.count; k++) {
        if (!hold_fold(scope, request, data, &folds, k, width, *out)) {
            if (scope->error->status != FMTR_BAD_USAGE)
                fm_report(scope, scope->error->status, "without fold %zu: %s", k + 1,
                          scope->error->message);
            return false;
        }
        fm_progress(scope, "folds", k + 1, folds.count);
    }
    return keep_observed(scope, records, *out, count);
}
