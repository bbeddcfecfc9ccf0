/* Predictions for new records, and intervals for their means. */
#include "model/scalar/scalar.h"

#include <math.h>

#include "base/sort.h"
#include "infer/band.h"
#include "model/scalar/fitted.h"

/* Each record's (z, scores - centre), as a column. */
static bool covariates(fm_scope *scope, const fm_model *model, const fm_data *data, fm_matrix *out)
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
        if (!fm_curve_apply(scope, &fitted->curve[f], &data->function[f], records, scores))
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
                         fm_buckets *out)
{
    const fm_labels *tasks = fm_scalar_tasks(model);
    size_t *task = FM_NEW(scope, size_t, records->count);
    if (!task)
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
    return fm_bucket(scope, task, records->count, tasks->count, out);
}

typedef struct {
    const fm_fitted *fitted;
    const fm_records *records;
    fm_matrix covariates;
    bool linear;
    double level;
    fm_predictions *out;
} predictor;

static bool half_widths(fm_scope *scope, const predictor *p, size_t task, const size_t *record,
                        size_t count, double **out)
{
    fm_matrix covariance, picked;
    *out = FM_NEW(scope, double, count);
    if (!*out || !fm_fitted_covariance(scope, p->fitted, task, &covariance) ||
        !fm_pick_cols(scope, p->covariates, record, count, &picked) ||
        !fm_standard_errors(scope, covariance, picked, *out))
        return false;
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
    if (count && p->level > 0 && !half_widths(scratch, p, task, record, count, &half))
        return false;
    for (size_t j = 0; j < count; j++) {
        const size_t i = record[j];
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
    if (!sort_by_task(scratch, model, &data->records, &tasks) ||
        !covariates(scratch, model, data, &p.covariates) ||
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
