#include "model/engine.h"

#include <math.h>
#include <string.h>

#include "model/scatter.h"
#include "term/compute.h"
#include "term/contrast.h"

void fm_effect_bound(const fm_effect *effect, double multiple, const double *removed)
{
    for (size_t j = 0; j < effect->count; j++) {
        effect->se[j] = isnan(effect->estimate[j]) || isnan(multiple) ? NAN : effect->se[j];
        const double reach = multiple * effect->se[j], shift = removed ? removed[j] : 0;
        effect->lower[j] = effect->estimate[j] - (reach + shift < 0 ? 0 : reach + shift);
        effect->upper[j] = effect->estimate[j] + (reach - shift < 0 ? 0 : reach - shift);
    }
}

/* Simultaneous intervals hold for a whole family at once, by Sidak's inequality. */
static bool add_contrasts(fm_scope *scope, const fm_model *model, const fm_contrasts *list,
                          const fm_query *query, fm_effects *out)
{
    for (size_t first = 0, end; first < list->count; first = end) {
        const fm_contrast *run = &list->item[first];
        for (end = first; end < list->count && list->item[end].family == run->family;)
            end++;
        fm_combinations of = {0};
        fm_query own = *query;
        fm_effects found;
        if (!fm_zeros(scope, model->design.columns, end - first, &of.x))
            return false;
        for (size_t c = 0; c < of.x.cols; c++)
            memcpy(fm_col(of.x, c), run[c].x, of.x.rows * sizeof *of.x.v);
        if (query->simultaneous)
            own.level = pow(query->level, 1 / (double)run->family);
        if (!model->engine->combine(scope, model, &of, &own, &found) ||
            !FM_GROW(scope, out->item, out->capacity, out->count + found.count))
            return false;
        for (size_t e = 0; e < found.count; e++) {
            found.item[e].term = run[e / found.outputs].name;
            out->item[out->count++] = found.item[e];
        }
        out->outputs = model->engine->slopes ? 0 : found.outputs;
    }
    return true;
}

bool fm_model_effects(fm_scope *scope, const fm_model *model, const fm_query *query,
                      fm_effects *out)
{
    const fm_engine *engine = model->engine;
    fm_contrasts coefficients = {0}, contrasts;
    *out = (fm_effects){0};
    if (query->factors && !engine->slopes)
        return fm_misuse(scope, "-F is for reduced-rank models of scalar responses");
    if (!fm_contrasts_select(scope, &model->design, query->contrast, query->contrasts, query->term,
                             &contrasts))
        return false;
    const bool only_contrasts = query->term && contrasts.count;
    if ((!only_contrasts && !query->factors &&
         !fm_coefficients_select(scope, &model->design, query->term, &coefficients)) ||
        !add_contrasts(scope, model, &coefficients, query, out) ||
        (!only_contrasts && engine->slopes && !engine->slopes(scope, model, query, out)) ||
        !add_contrasts(scope, model, &contrasts, query, out))
        return false;
    if (model->tasks)
        fm_drop_shared(model, out);
    return out->count || fm_no_such_term(scope, &model->design, query->term);
}

bool fm_model_read_data(fm_scope *scope, const fm_model *model, fm_inputs *inputs, fm_data *out)
{
    inputs->ids = model->ids;
    inputs->point_names = model->point_names;
    inputs->fitted = model->design.is_factor;
    inputs->tasks = model->formula->task ? model->tasks : NULL;
    return fm_data_read(scope, model->formula, inputs, out) &&
           fm_compute_apply(scope, model->learnt, out);
}

bool fm_model_rows(fm_scope *scope, const fm_model *model, const fm_data *data, bool lenient,
                   fm_combinations *out)
{
    const fm_records *records = &data->records;
    const fm_fact *mean = records->weight.name ? fm_model_fact(model, "mean_weight") : NULL;
    double *weight = mean ? FM_NEW(scope, double, records->count) : NULL;
    if (mean && !weight)
        return false;
    if (mean)
        fm_axpy(records->count, 1 / mean->value, records->weight.number, weight);
    *out = (fm_combinations){.offset = records->offset.number, .weight = weight};
    return fm_design_apply(scope, &model->design, records, NULL, records->count, lenient,
                           &out->x) &&
           (!model->engine->extend || model->engine->extend(scope, model, data, lenient, out));
}

bool fm_combinations_pick(fm_scope *scope, const fm_combinations *all, const size_t *column,
                          size_t count, fm_combinations *out)
{
    const size_t responses = all->variance.rows;
    double *offset = FM_NEW(scope, double, count);
    size_t *task = FM_NEW2(scope, size_t, responses, count);
    if (!offset || !task)
        return false;
    for (size_t c = 0; c < count; c++) {
        offset[c] = all->offset ? all->offset[column[c]] : 0;
        for (size_t r = 0; r < responses; r++)
            task[c * responses + r] = all->task[column[c] * responses + r];
    }
    *out = (fm_combinations){.offset = offset, .task = all->task ? task : NULL};
    return fm_pick_cols(scope, all->x, column, count, &out->x) &&
           (!all->task || fm_pick_cols(scope, all->variance, column, count, &out->variance));
}

bool fm_model_predict(fm_scope *scope, const fm_model *model, const fm_combinations *rows,
                      size_t first, size_t count, const fm_query *query, fm_effects *out)
{
    if (query->observation && !fm_model_has_scatter(model))
        return fm_fail(scope, "-n: " FM_NO_SCATTER);
    fm_combinations some = {.x = fm_cols(rows->x, first, count)};
    if (rows->task) {
        some.task = rows->task + first * rows->variance.rows;
        some.variance = fm_cols(rows->variance, first, count);
    }
    if (!model->engine->combine(scope, model, &some, query, out))
        return false;
    for (size_t e = 0; e < out->count; e++) {
        const fm_effect *effect = &out->item[e];
        const size_t row = first + e / out->outputs;
        const fm_loss *loss = model->loss && !query->linear ? &model->loss[e % out->outputs] : NULL;
        double *const part[] = {effect->estimate, effect->lower, effect->upper};
        const size_t parts = effect->se && !query->observation ? FM_COUNT(part) : 1;
        for (size_t k = 0; rows->offset && k < parts; k++)
            for (size_t j = 0; j < effect->count; j++)
                part[k][j] += rows->offset[row];
        if (query->observation &&
            !fm_bound_observation(scope, loss, effect, rows->weight ? rows->weight[row] : 1,
                                  query->level))
            return false;
        for (size_t k = 0; loss && k < parts; k++)
            *part[k] = fm_loss_mean(*loss, *part[k]);
    }
    return true;
}
