/* Each subject's mean squared error under a model that was scaled, tuned and fitted without its
 * fold. */
#include <math.h>

#include "model/function/fitted.h"

static bool subject_error(fm_scope *scope, const fm_data *data, size_t f, size_t record,
                          const size_t *site, const fm_effect *prediction, double *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_sample *sample = &data->function[f];
    fm_matrix observed;
    if (!fm_sample_block(scratch, sample, record, 1, &observed))
        return false;
    const double offset = fm_offset_of(&data->records, record);
    double sum = 0, count = 0;
    for (size_t at = 0; at < observed.rows; at++) {
        const size_t j = at / sample->outputs;
        const double error =
            observed.v[at] - offset - prediction[at % sample->outputs].estimate[site ? site[j] : j];
        sum += isnan(error) ? 0 : error * error;
        count += !isnan(error);
    }
    *out = count > 0 ? sum / count : NAN;
    return true;
}

/* Fills the lines, one for each function in turn, of a few records. */
static bool judge(fm_scope *scope, const fm_model *model, const fm_data *data, const size_t *member,
                  size_t count, const size_t *rows, fm_held_out *lines)
{
    FM_SCRATCH(scratch, scope);
    const size_t functions = data->formula->functions;
    size_t *record = FM_NEW(scratch, size_t, count), *site;
    fm_matrix x;
    fm_effects predictions;
    for (size_t i = 0; record && i < count; i++)
        record[i] = rows[member[i]];
    if (!record ||
        !fm_design_apply(scratch, &model->design, &data->records, record, count, true, &x) ||
        !fm_function_combine(scratch, model, x, &(fm_query){0}, &predictions))
        return false;
    for (size_t f = 0, first = 0; f < functions; first += data->function[f++].outputs) {
        if (!fm_sample_place(scratch, &data->function[f],
                             &((const fm_fitted_function *)model->fit)[f].basis, &site))
            return false;
        for (size_t i = 0; i < count; i++)
            if (!subject_error(scope, data, f, record[i], site,
                               &predictions.item[i * predictions.outputs + first],
                               &lines[member[i] * functions + f].predicted))
                return false;
    }
    return true;
}

static bool hold_fold(fm_scope *scope, const fm_cohort *whole, fm_data *data, const size_t *member,
                      size_t count, fm_held_out *lines)
{
    enum { AT_ONCE = 64 };
    FM_SCRATCH(scratch, scope);
    scratch->listener = NULL; /* what there is to say has been said of the whole */
    bool *held = FM_NEW(scratch, bool, data->records.count);
    fm_model model = {.kind = &fm_function_model, .formula = data->formula};
    fm_cohort cohort;
    fm_search_trace trace;
    for (size_t i = 0; held && i < count; i++)
        held[whole->rows[member[i]]] = true;
    bool ok = held && fm_cohort_open(scratch, whole->request, data, held, true, &cohort) &&
              fm_fit_cohort(scratch, &cohort, false, &model, &trace);
    for (size_t first = 0; ok && first < count; first += AT_ONCE)
        ok = judge(scope, &model, data, member + first, fm_min(count - first, AT_ONCE), whole->rows,
                   lines);
    return ok;
}

bool fm_function_hold_out(fm_scope *scope, const fm_request *request, fm_data *data,
                          fm_held_out **out, size_t *count)
{
    const size_t functions = data->formula->functions;
    if (data->summary)
        return fm_misuse(scope, "-O needs the curves themselves, which summaries do not hold");
    for (size_t f = 0; f < functions; f++)
        if (!fm_sample_load(scope, &data->function[f]))
            return false;

    FM_SCRATCH(scratch, scope);
    fm_cohort whole;
    fm_partition folds;
    size_t *fold;
    if (!fm_cohort_open(scratch, request, data, NULL, false, &whole) ||
        !fm_request_folds(scratch, request, &data->records, whole.rows, whole.key, whole.count,
                          &fold, &folds.count) ||
        !fm_bucket(scratch, fold, whole.count, folds.count, &folds.members) ||
        !(*out = FM_NEW2(scope, fm_held_out, whole.count, functions)))
        return false;
    fm_cohort_note_dropped(scope, &whole);
    *count = whole.count * functions;
    for (size_t at = 0; at < *count; at++)
        (*out)[at] = (fm_held_out){whole.rows[at / functions], fold[at / functions],
                                   data->function[at % functions].name, NAN, NAN};
    for (size_t f = 0; f < folds.count; f++) {
        if (!hold_fold(scope, &whole, data, fm_part(&folds, f), fm_part_size(&folds, f), *out)) {
            const char *place = fm_format(scratch, "without fold %zu", f + 1);
            return place && fm_blame(scope, place);
        }
        fm_progress(scope, "folds", f + 1, folds.count);
    }
    return true;
}
