/* Predictions for new records, and intervals for their means. */
#include "model/scalar/scalar.h"

#include <math.h>

#include "base/sort.h"
#include "infer/band.h"
#include "model/scalar/fitted.h"

/* Each record's (z, scores - centre), as a column. */
static bool covariates(fm_scope *scope, const fm_model *model, const fm_data *data,
                       const fm_gap_errors *gaps, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_fitted *fitted = model->fit;
    const fm_records *records = &data->records;
    const size_t size = fitted->slopes.rows;
    fm_matrix z;
    if (!fm_design_apply(scratch, &model->design, records, NULL, records->count, false, &z) ||
        !fm_zeros(scope, z.rows + size, records->count, out))
        return false;
    const fm_matrix scores = fm_rows(*out, z.rows, size);
    fm_assign(fm_rows(*out, 0, z.rows), z);
    for (size_t f = 0; f < model->formula->functions; f++)
        if (!fm_curve_apply(scope, &fitted->curve[f], &data->function[f], records, scores, gaps))
            return false;
    for (size_t i = 0; i < records->count; i++)
        fm_axpy(size, -1, fitted->centre, fm_col(scores, i));
    return true;
}

const fm_labels *fm_scalar_tasks(const fm_model *model)
{
    return &((const fm_fitted *)model->fit)->tasks;
}

/* The records of each task.  Without a task column, all are in the first bucket. */
static bool sort_by_task(fm_scope *scope, const fm_model *model, const fm_records *records,
                         const size_t **of_response, fm_buckets *out)
{
    const fm_labels *tasks = fm_scalar_tasks(model);
    const size_t responses = model->formula->responses.count;
    size_t *task = FM_NEW(scope, size_t, records->count);
    size_t *each = FM_NEW2(scope, size_t, responses, records->count);
    if (!task || !each)
        return false;
    for (size_t i = 0; model->formula->task && i < records->count; i++) {
        const char *name = fm_label_of(&records->task, i);
        task[i] = name ? fm_labels_find(tasks, name) : FM_NONE;
        if (name && task[i] == FM_NONE) {
            fm_report_stranger(scope, name, tasks, "the model");
            return fm_fail(scope, "%s:%zu: %s", records->origin[i].file, records->origin[i].line,
                           scope->error->message);
        }
    }
    for (size_t e = 0; e < responses * records->count; e++)
        each[e] = model->formula->task ? task[e] : e % responses;
    *of_response = each;
    return fm_bucket(scope, task, records->count, tasks->count, out);
}

typedef struct {
    const fm_fitted *fitted;
    const fm_records *records;
    fm_matrix covariates;
    fm_gap_errors gaps;
    bool linear;
    double level;
    fm_predictions *out;
} predictor;

static bool half_widths(fm_scope *scope, const predictor *p, size_t task, size_t response,
                        const size_t *record, size_t count, double **out)
{
    fm_matrix covariance, picked;
    *out = FM_NEW(scope, double, count);
    if (!*out || !fm_fitted_covariance(scope, p->fitted, task, &covariance) ||
        !fm_pick_cols(scope, p->covariates, record, count, &picked) ||
        !fm_standard_errors(scope, covariance, picked, *out))
        return false;
    for (size_t j = 0; j < count; j++)
        (*out)[j] = hypot((*out)[j], sqrt(FM_AT(p->gaps.variance, response, record[j])));
    fm_scale(fm_view(*out, count, 1),
             fm_interval_multiple(p->level, p->fitted->errors.freedom[task]));
    return true;
}

static bool predict_task(fm_scope *scope, const predictor *p, size_t task, size_t response,
                         const size_t *record, size_t count)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix theta = p->fitted->scalars, b = p->fitted->slopes;
    const fm_loss loss = p->linear ? (fm_loss){.type = &fm_gaussian} : p->fitted->loss[response];
    double *half = NULL;
    if (count && p->level > 0 && !half_widths(scratch, p, task, response, record, count, &half))
        return false;
    for (size_t j = 0; j < count; j++) {
        const size_t i = record[j];
        if (isinf(FM_AT(p->gaps.variance, response, i)))
            continue;
        const double *x = fm_col(p->covariates, i);
        const double u = fm_offset_of(p->records, i) + fm_dot(theta.rows, x, fm_col(theta, task)) +
                         fm_dot(b.rows, x + theta.rows, fm_col(b, task));
        FM_AT(p->out->estimate, response, i) = fm_loss_mean(loss, u);
        if (half) {
            FM_AT(p->out->lower, response, i) = fm_loss_mean(loss, u - half[j]);
            FM_AT(p->out->upper, response, i) = fm_loss_mean(loss, u + half[j]);
        }
    }
    return true;
}

/* Counts the rows whose curves were filled, and those whose curves say too little. */
static bool note_gaps(fm_scope *scope, const fm_records *records, const fm_gap_errors *gaps)
{
    size_t count[2] = {0}, first[2] = {0};
    for (size_t i = records->count; i--;) {
        bool too_little = true;
        for (size_t r = 0; r < gaps->variance.rows; r++)
            too_little &= isinf(FM_AT(gaps->variance, r, i)) != 0;
        if (too_little || gaps->filled[i]) {
            count[too_little]++;
            first[too_little] = i;
        }
    }
    if (count[1] && count[1] == records->count)
        return fm_fail(scope, "%s:%zu: the curves have too few points to predict from",
                       records->origin->file, records->origin->line);
    for (size_t k = 0; k < 2; k++)
        if (count[k])
            fm_note(scope, "%zu of %zu rows have curves with %s; the first is %s:%zu", count[k],
                    records->count,
                    k ? "too few points to predict from" : "gaps, which were filled",
                    records->origin[first[k]].file, records->origin[first[k]].line);
    return true;
}

static bool unknowns(fm_scope *scope, size_t rows, size_t cols, fm_matrix *out)
{
    if (!fm_zeros(scope, rows, cols, out))
        return false;
    fm_fill(*out, NAN);
    return true;
}

bool fm_scalar_predict(fm_scope *scope, const fm_model *model, fm_data *data, bool linear,
                       double level, fm_predictions *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t responses = model->formula->responses.count, records = data->records.count;
    const bool by_column = model->formula->task;
    predictor p = {model->fit, &data->records, .linear = linear, .level = level, .out = out};
    fm_buckets tasks;
    *out = (fm_predictions){0};
    p.gaps = (fm_gap_errors){p.fitted->slopes, .filled = FM_NEW(scratch, bool, records)};
    if (!p.gaps.filled || !fm_zeros(scratch, responses, records, &p.gaps.variance) ||
        !sort_by_task(scratch, model, &data->records, &p.gaps.task, &tasks) ||
        !covariates(scratch, model, data, &p.gaps, &p.covariates) ||
        !note_gaps(scope, &data->records, &p.gaps) ||
        !unknowns(scope, responses, records, &out->estimate) ||
        (level > 0 && !(unknowns(scope, responses, records, &out->lower) &&
                        unknowns(scope, responses, records, &out->upper))))
        return false;
    for (size_t m = 0; m < (by_column ? p.fitted->tasks.count : responses); m++) {
        const size_t *start = &tasks.start[by_column ? m : 0];
        if (!predict_task(scope, &p, m, by_column ? 0 : m, tasks.item + start[0],
                          start[1] - start[0]))
            return false;
    }
    return true;
}
