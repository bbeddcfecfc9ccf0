/* A fitted model in its file: a folder for each response function. */
#include "model/function/fitted.h"
#include "model/migrate.h"

void fm_function_store(fm_archive archive, const fm_model *model)
{
    for (size_t f = 0; f < model->formula->functions; f++) {
        const fm_fitted_function *fit = (const fm_fitted_function *)model->fit + f;
        const fm_archive folder = fm_archive_within(archive, "function%zu", f);
        fm_basis_store(fm_archive_within(folder, "basis"), &fit->basis);
        if (fit->positions.cols)
            fm_store_matrix(folder, "positions", fit->positions);
        fm_store_matrix(folder, "coefficients", fit->coefficients);
        /* "carrier" is the name of the intercept contrast in every format version. */
        fm_store_numbers(folder, "carrier", fit->intercept, fit->coefficients.cols);
        fm_store_numbers(folder, "level", fit->level, fit->outputs);
        fm_store_matrix(folder, "remainder", fit->remainder);
        if (!fit->bound)
            continue;
        const fm_archive band = fm_archive_within(folder, "band");
        fm_uncertainty_store(band, &fit->uncertainty);
        fm_store_count(band, "extrapolates", fit->extrapolates);
        fm_store_number(band, "limit", fit->limit);
        if (fit->anchors.cols)
            fm_store_matrix(band, "anchors", fit->anchors);
    }
}

static bool fetch_bands(fm_scope *scope, fm_archive band, const fm_design *design,
                        fm_fitted_function *fit)
{
    const fm_matrix positions = fm_fitted_positions(fit);
    size_t extrapolates;
    if (!fm_fetch_count(scope, band, "extrapolates", 1, &extrapolates) ||
        !fm_fetch_number(scope, band, "limit", &fit->limit) ||
        (positions.cols && fm_archive_has(band, "anchors") &&
         !fm_fetch_finite(scope, band, "anchors", positions.rows, FM_ANY, &fit->anchors)))
        return false;
    fit->extrapolates = extrapolates;
    fit->bound = fm_bound_pointwise;
    return fm_uncertainty_fetch(scope, band, design,
                                fit->anchors.cols ? fit->anchors.cols : fit->remainder.cols,
                                fit->outputs, &fit->uncertainty);
}

static bool fetch_function(fm_scope *scope, fm_archive folder, const fm_design *design,
                           fm_fitted_function *fit)
{
    const size_t columns = design->columns;
    if (!fm_basis_fetch(scope, fm_archive_within(folder, "basis"), &fit->basis) ||
        ((!fit->basis.points || fm_archive_has(folder, "positions")) &&
         !fm_fetch_finite(scope, folder, "positions", fit->basis.dims, FM_ANY, &fit->positions)) ||
        !fm_fetch_finite(scope, folder, "coefficients", FM_ANY, columns, &fit->coefficients))
        return false;
    if (fit->coefficients.rows % fit->basis.size)
        return fm_damaged(scope, folder, "coefficients");
    fit->outputs = fit->coefficients.rows / fit->basis.size;
    const size_t points = fit->positions.cols ? fit->positions.cols : fit->basis.points;
    if (!fm_fetch_numbers(scope, folder, "carrier", columns, &fit->intercept) ||
        !fm_fetch_numbers(scope, folder, "level", fit->outputs, &fit->level))
        return false;
    if (fm_archive_has(folder, "detail"))
        return fm_migrate_function(scope, folder, points, fit);
    return fm_fetch_finite(scope, folder, "remainder", columns * fit->outputs, points,
                           &fit->remainder) &&
           (!fm_archive_has(folder, "band.shift") ||
            fetch_bands(scope, fm_archive_within(folder, "band"), design, fit));
}

bool fm_function_fetch(fm_scope *scope, fm_archive archive, fm_model *model)
{
    fm_fitted_function *fit = model->fit =
        FM_NEW(scope, fm_fitted_function, model->formula->functions);
    for (size_t f = 0; fit && f < model->formula->functions; f++)
        if (!fetch_function(scope, fm_archive_within(archive, "function%zu", f), &model->design,
                            &fit[f]))
            return false;
    return fit != NULL;
}
