/* Out-of-fold predictions, with all scaling and tuning done anew without each fold. */
#include <math.h>

#include "model/scalar/fitted.h"

typedef struct {
    const fm_study *study;
    size_t *fold_of; /* each record's, or FM_NONE */
    size_t folds;
    fm_matrix predicted; /* like the study's responses */
} holding;

/* The folds depend on the scores, so they come from a problem of all the rows. */
static bool assign_folds(fm_scope *scope, holding *h)
{
    FM_SCRATCH(scratch, scope);
    const fm_study *study = h->study;
    fm_basis *bases = FM_NEW(scratch, fm_basis, study->formula->functions);
    fm_problem whole;
    size_t *fold;
    if (!bases)
        return false;
    for (size_t f = 0; f < study->formula->functions; f++)
        bases[f] = study->choice[f].basis[0];
    if (!fm_problem_build(scratch, study, bases, study->loss, NULL, &whole) ||
        !fm_problem_folds(scratch, &whole, &fold, &h->folds))
        return false;
    fm_note_dropped(scope, &whole);
    for (size_t i = 0; i < study->records->count; i++)
        h->fold_of[i] = FM_NONE;
    for (size_t j = 0; j < whole.rows; j++)
        h->fold_of[whole.row[j]] = fold[j];
    return true;
}

static bool predict_fold(fm_scope *scope, const holding *h, size_t k)
{
    FM_SCRATCH(scratch, scope);
    const fm_study *study = h->study;
    const size_t records = study->records->count;
    bool *wanted = FM_NEW(scratch, bool, records);
    fm_candidate *best;
    fm_search_trace trace;
    if (!wanted)
        return false;
    for (size_t i = 0; i < records; i++)
        wanted[i] = h->fold_of[i] != k && h->fold_of[i] != FM_NONE;
    scratch->listener = NULL;
    if (!fm_tune(scratch, study, wanted, &trace, &best)) {
        if (scope->error->status != FMTR_BAD_USAGE)
            fm_report(scope, scope->error->status, "without fold %zu: %s", k + 1,
                      scope->error->message);
        return false;
    }
    const fm_problem *problem = &best->problem;
    for (size_t i = 0; i < records; i++)
        for (size_t r = 0; h->fold_of[i] == k && r < h->predicted.cols; r++)
            FM_AT(h->predicted, i, r) =
                fm_loss_mean(study->loss[r], problem->response_centre[r] +
                                                 problem->response_unit[r] *
                                                     fm_problem_predict(problem, &best->fit, i, r));
    return true;
}

bool fm_scalar_hold_out(fm_scope *scope, const fm_request *request, fm_data *data,
                        fm_held_out **out, size_t *count)
{
    const size_t records = data->records.count, responses = data->records.responses;
    fm_study study;
    holding h = {&study, .fold_of = FM_NEW(scope, size_t, records)};
    *count = 0;
    *out = FM_NEW2(scope, fm_held_out, records, responses);
    if (!*out || !h.fold_of || !fm_study_open(scope, request, data, true, &study) ||
        !fm_zeros(scope, records, responses, &h.predicted) || !assign_folds(scope, &h))
        return false;
    for (size_t k = 0; k < h.folds; k++) {
        if (!predict_fold(scope, &h, k))
            return false;
        fm_progress(scope, "folds", k + 1, h.folds);
    }
    for (size_t i = 0; i < records; i++)
        for (size_t r = 0; h.fold_of[i] != FM_NONE && r < responses; r++)
            if (!isnan(FM_AT(study.response, i, r)))
                (*out)[(*count)++] =
                    (fm_held_out){i, h.fold_of[i], study.tasks.name[study.task ? study.task[i] : r],
                                  FM_AT(study.response, i, r), FM_AT(h.predicted, i, r)};
    return true;
}
