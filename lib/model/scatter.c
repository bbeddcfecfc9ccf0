#include "model/scatter.h"

#include <math.h>
#include <string.h>

#include "infer/band.h"
#include "infer/outliers.h"

bool fm_model_has_scatter(const fm_model *model)
{
    bool has = false;
    for (size_t i = 0; i < model->facts; i++)
        has |= strncmp(model->fact[i].key, "r2", 2) == 0;
    return has;
}

/* A proportion that varies as much as a single trial is one. */
static bool is_binary(const fm_loss *loss, const double *scatter)
{
    return loss && loss->type == &fm_binomial && scatter[FM_DISPERSION] >= 1;
}

static double variance_of(const fm_loss *loss, const fm_effect *effect, size_t j, double weight)
{
    const double *scatter = fm_col(effect->scatter, j);
    const double v = loss && loss->type->mean
                         ? loss->type->expand((fm_loss_point){.u = effect->estimate[j]}).curvature
                         : 1;
    weight = is_binary(loss, scatter) ? 1 : weight > 0 ? weight : NAN;
    return scatter[FM_DISPERSION] / weight +
           v * (effect->se[j] * effect->se[j] + scatter[FM_BETWEEN]);
}

double fm_standardise(const fm_loss *loss, const fm_effect *effect, size_t j, double weight,
                      double y)
{
    const double u = effect->estimate[j], variance = variance_of(loss, effect, j, weight);
    if (loss && loss->type->mean)
        return copysign(sqrt(fabs(fm_loss_deviance(*loss, y, u)) / variance),
                        y - fm_loss_mean(*loss, u));
    return y == u && variance == 0 ? 0 : (y - u) / sqrt(variance);
}

/* The response between the mean and `end` that has this deviance, or else `end`. */
static double invert_deviance(fm_loss loss, double u, double deviance, double end)
{
    double inside = fm_loss_mean(loss, u);
    if (isinf(end)) /* a count's deviance is at least (y - mean)^2 / y */
        end = inside + deviance + sqrt(deviance * inside);
    for (int step = 0; step < 50 && fm_loss_deviance(loss, end, u) > deviance; step++) {
        const double middle = (inside + end) / 2;
        *(fm_loss_deviance(loss, middle, u) > deviance ? &end : &inside) = middle;
    }
    return isnan(deviance + u) ? NAN : end;
}

bool fm_bound_observation(fm_scope *scope, const fm_loss *loss, const fm_effect *effect,
                          double weight, double level)
{
    if (!effect->scatter.v) /* the row has no task, and so no prediction */
        return true;
    if (loss && loss->type == &fm_quantile)
        return fm_misuse(scope, "-n: quantile loss says nothing of the spread; fit the two "
                                "quantiles that you want as bounds");
    if (is_binary(loss, effect->scatter.v))
        return fm_misuse(scope,
                         "-n: under binomial loss a new %s is 0 or 1, and its prediction "
                         "is the chance of 1",
                         effect->task);
    double df = NAN, multiple = NAN;
    for (size_t j = 0; j < effect->count; j++) {
        if (FM_AT(effect->scatter, FM_DF, j) != df) {
            df = FM_AT(effect->scatter, FM_DF, j);
            multiple = df >= 1 ? fm_interval_multiple(level, df) : NAN;
        }
        const double u = effect->estimate[j];
        const double reach = multiple * sqrt(variance_of(loss, effect, j, weight));
        const bool count = loss && loss->type->mean;
        effect->lower[j] =
            count ? invert_deviance(*loss, u, reach * reach, loss->type->least) : u - reach;
        effect->upper[j] =
            count ? invert_deviance(*loss, u, reach * reach, loss->type->most) : u + reach;
    }
    return true;
}

bool fm_want_weights(fm_scope *scope, const fm_model *model, fm_inputs *inputs)
{
    const fm_fact *column = fm_model_fact(model, "weights");
    bool there = false;
    if (!column || !column->word)
        return true;
    if (!fm_inputs_have(scope, inputs, column->word, &there))
        return false;
    if (there)
        inputs->weight = column->word;
    else
        fm_note(scope, "the rows have no column \"%s\", so they get the fitted rows' mean weight",
                column->word);
    return true;
}

bool fm_add_weight_facts(fm_scope *scope, const fm_records *records, double mean, fm_model *model)
{
    return !records->weight.name ||
           (fm_model_add_word(scope, model, "weights", records->weight.name) &&
            fm_model_add_fact(scope, model, "mean_weight", mean));
}

void fm_note_dominant(const fm_scope *scope, const fm_records *records, const size_t *rows,
                      size_t count, const double *squares, const double *leverage, double columns,
                      const char *what)
{
    const fm_dominant found = fm_find_dominant(count, squares, leverage, columns);
    if (found.row == FM_NONE)
        return;
    const fm_origin at = records->origin[rows[found.row]];
    const char *id = records->ids ? fm_label_of(records->id, rows[found.row]) : NULL;
    fm_note(scope,
            "%s:%zu: this row%s%s%s dominates %s, with %.0f%% of the sum of squares and a Cook's "
            "distance of %.2g; check its values and units",
            at.file, at.line, id ? " (" : "", id ? id : "", id ? ")" : "", what, 100 * found.share,
            found.cook);
}
