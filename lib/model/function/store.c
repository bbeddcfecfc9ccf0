/* A fitted model in its file: a folder for each response function. */
#include "model/function/fitted.h"

void fm_function_store(fm_archive archive, const fm_model *model)
{
    for (size_t f = 0; f < model->formula->functions; f++) {
        const fm_fitted_function *fit = (const fm_fitted_function *)model->fit + f;
        const fm_archive folder = fm_archive_within(archive, "function%zu", f);
        fm_basis_store(fm_archive_within(folder, "basis"), &fit->basis);
        if (fit->positions.cols)
            fm_store_matrix(folder, "positions", fit->positions);
        fm_store_matrix(folder, "coefficients", fit->coefficients);
        fm_store_numbers(folder, "carrier", fit->template.carrier, fit->coefficients.cols);
        fm_store_numbers(folder, "level", fit->template.level, fit->outputs);
        fm_store_matrix(folder, "detail", fit->template.detail);
        fm_store_matrix(folder, "detail_variance", fit->template.variance);
        if (!fit->sandwich.errors.cols)
            continue;
        fm_store_matrix(folder, "directions", fit->sandwich.directions);
        fm_store_matrix(folder, "errors", fit->sandwich.errors);
        fm_store_matrix(folder, "bias_spread", fit->sandwich.bias.spread);
        fm_store_matrix(folder, "bias_axes", fit->sandwich.bias.axes);
        fm_store_matrix(folder, "levers", fit->sandwich.levers);
        fm_store_matrix(folder, "whole", fit->sandwich.whole);
        fm_store_matrix(folder, "expected", fit->sandwich.expected);
    }
}

static bool fetch_sandwich(fm_scope *scope, fm_archive folder, fm_fitted_function *fit)
{
    const size_t columns = fit->coefficients.cols;
    fm_sandwich *out = &fit->sandwich;
    return fm_fetch_finite(scope, folder, "directions", fit->basis.size, FM_ANY,
                           &out->directions) &&
           fm_fetch_finite(scope, folder, "errors", out->directions.cols * fit->outputs * columns,
                           FM_ANY, &out->errors) &&
           fm_fetch_finite(scope, folder, "bias_spread", out->errors.rows / columns, columns,
                           &out->bias.spread) &&
           fm_fetch_finite(scope, folder, "bias_axes", columns, columns, &out->bias.axes) &&
           fm_fetch_finite(scope, folder, "levers", columns, out->errors.cols - 1, &out->levers) &&
           fm_fetch_finite(scope, folder, "whole", columns, columns, &out->whole) &&
           fm_fetch_finite(scope, folder, "expected", columns, columns, &out->expected);
}

static bool fetch_function(fm_scope *scope, fm_archive folder, size_t columns,
                           fm_fitted_function *fit)
{
    fm_template *template = &fit->template;
    if (!fm_basis_fetch(scope, fm_archive_within(folder, "basis"), &fit->basis) ||
        ((!fit->basis.points || fm_archive_has(folder, "positions")) &&
         !fm_fetch_finite(scope, folder, "positions", fit->basis.dims, FM_ANY, &fit->positions)))
        return false;
    const size_t points = fit->positions.cols ? fit->positions.cols : fit->basis.points;
    if (!fm_fetch_finite(scope, folder, "detail", FM_ANY, points, &template->detail))
        return false;
    fit->outputs = template->detail.rows;
    return fm_fetch_finite(scope, folder, "detail_variance", fit->outputs, points,
                           &template->variance) &&
           fm_fetch_numbers(scope, folder, "carrier", columns, &template->carrier) &&
           fm_fetch_numbers(scope, folder, "level", fit->outputs, &template->level) &&
           fm_fetch_finite(scope, folder, "coefficients", fit->basis.size * fit->outputs, columns,
                           &fit->coefficients) &&
           (!fm_archive_has(folder, "errors") || fetch_sandwich(scope, folder, fit));
}

bool fm_function_fetch(fm_scope *scope, fm_archive archive, fm_model *model)
{
    fm_fitted_function *fit = model->fit =
        FM_NEW(scope, fm_fitted_function, model->formula->functions);
    for (size_t f = 0; fit && f < model->formula->functions; f++)
        if (!fetch_function(scope, fm_archive_within(archive, "function%zu", f),
                            model->design.columns, &fit[f]))
            return false;
    return fit != NULL;
}
