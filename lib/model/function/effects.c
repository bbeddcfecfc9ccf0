/* Coefficient functions and their combinations, with bands, from the model alone. */
#include <math.h>
#include <string.h>

#include "base/blas.h"
#include "infer/band.h"
#include "model/function/fitted.h"

/* A response function at the points that are asked for. */
typedef struct {
    const fm_fitted_function *fit;
    const char **task;
    const double *position;
    fm_matrix values, field;
    fm_matrix detail, variance;
    fm_matrix draws;    /* for simultaneous bands */
    const size_t *site; /* which of the basis's points each is; NULL if they are all, or none */
    bool own_points;
} outlook;

double *fm_report_positions(fm_scope *scope, fm_matrix positions, size_t count)
{
    double *position = FM_NEW(scope, double, count);
    for (size_t j = 0; position && j < count; j++)
        position[j] = positions.rows == 1 ? FM_AT(positions, 0, j) : (double)j;
    return position;
}

static bool name_tasks(fm_scope *scope, const char *name, size_t outputs, const char ***out)
{
    const char **task = *out = FM_NEW(scope, const char *, outputs);
    for (size_t l = 0; task && l < outputs; l++) {
        task[l] = outputs == 1   ? name
                  : outputs == 3 ? fm_format(scope, "%s_%c", name, "xyz"[l])
                                 : fm_format(scope, "%s_%zu", name, l + 1);
        if (!task[l])
            return false;
    }
    return task != NULL;
}

static void borrow_detail(const outlook *view, size_t to, size_t from, double share)
{
    const fm_template *template = &view->fit->template;
    fm_add(fm_cols(view->detail, to, 1), share, fm_cols(template->detail, from, 1));
    fm_add(fm_cols(view->variance, to, 1), share, fm_cols(template->variance, from, 1));
}

/* On a line the detail is interpolated.  Elsewhere it is known only at the data's points. */
static void find_detail(const outlook *view, fm_matrix known, size_t to, const double *position)
{
    size_t below = FM_NONE, above = FM_NONE;
    for (size_t j = 0; j < known.cols; j++) {
        const double *point = fm_col(known, j);
        size_t same = 0;
        while (same < known.rows && point[same] == position[same])
            same++;
        if (same == known.rows) {
            borrow_detail(view, to, j, 1);
            return;
        }
        if (*point < *position && (below == FM_NONE || *point > known.v[below]))
            below = j;
        if (*point > *position && (above == FM_NONE || *point < known.v[above]))
            above = j;
    }
    if (known.rows > 1 || below == FM_NONE || above == FM_NONE)
        return;
    const double share = (*position - known.v[below]) / (known.v[above] - known.v[below]);
    borrow_detail(view, to, below, 1 - share);
    borrow_detail(view, to, above, share);
}

static bool look_at(fm_scope *scope, fm_matrix positions, outlook *view)
{
    const fm_fitted_function *fit = view->fit;
    const fm_basis *basis = &fit->basis;
    const fm_sample asked = {.name = "the query",
                             .source = "-a",
                             .points = positions.cols,
                             .positioning = FM_BY_COLUMN,
                             .positions = positions};
    size_t *site = NULL;
    view->own_points = basis->points && positions.rows == 1 && basis->dims != 1;
    if (!fm_zeros(scope, fit->outputs, positions.cols, &view->detail) ||
        !fm_zeros(scope, fit->outputs, positions.cols, &view->variance) ||
        !(view->own_points
              ? fm_sample_place(scope, &asked, basis, &site) &&
                    fm_pick_cols(scope, basis->values, site, positions.cols, &view->values)
              : fm_basis_evaluate(scope, basis, positions, &view->values)))
        return false;
    view->site = site;
    if (fm_inner(fit->template.detail, fit->template.detail) == 0)
        return true;
    for (size_t j = 0; j < positions.cols; j++)
        if (site && !fit->positions.cols)
            borrow_detail(view, j, site[j], 1);
        else
            find_detail(view, fit->positions.cols ? fit->positions : basis->mesh.vertices, j,
                        site ? fm_col(basis->mesh.vertices, site[j]) : fm_col(positions, j));
    return true;
}

static bool look(fm_scope *scope, const fm_model *model, size_t f, fm_matrix positions,
                 outlook *view)
{
    const fm_fitted_function *fit = (const fm_fitted_function *)model->fit + f;
    *view = (outlook){.fit = fit,
                      .values = fit->basis.values,
                      .detail = fit->template.detail,
                      .variance = fit->template.variance,
                      .own_points = !fit->positions.cols};
    if (positions.cols ? !look_at(scope, positions, view)
                       : !view->own_points &&
                             !fm_basis_evaluate(scope, &fit->basis, fit->positions, &view->values))
        return false;
    view->position =
        fm_report_positions(scope, positions.cols ? positions : fit->positions, view->values.cols);
    return view->position &&
           name_tasks(scope, model->formula->function[f].name, fit->outputs, &view->task) &&
           fm_product(scope, "TN", view->values, fm_recut(fit->coefficients, fit->basis.size),
                      &view->field);
}

/* The band lies about the lighter fit. */
static bool add_band(fm_scope *scope, const outlook *view, const double *x, double carried,
                     size_t output, const fm_query *query, fm_effect *effect)
{
    FM_SCRATCH(scratch, scope);
    const fm_fitted_function *fit = view->fit;
    const fm_sandwich *sandwich = &fit->sandwich;
    const size_t count = effect->count;
    if (!sandwich->errors.cols)
        return fm_fail(scope,
                       "the model was fitted to too few subjects, groups or values for intervals");
    double *variance = FM_NEW(scratch, double, count), multiple = NAN;
    fm_error_field field = {
        view->values, {0}, variance, fm_sandwich_freedom(sandwich, x), sandwich->levers.cols};
    fm_matrix removed, shift;
    effect->se = FM_NEW2(scope, double, 3, count);
    if (!variance || !effect->se ||
        !fm_sandwich_combine(scratch, sandwich, x, output, &field.errors, &removed) ||
        !fm_product(scratch, "TN", view->values, removed, &shift))
        return false;
    for (size_t j = 0; j < count; j++)
        variance[j] = carried * carried * FM_AT(view->variance, output, j);
    if (fm_finite(field.errors) &&
        !fm_band(scope, &field, query->level, view->draws, effect->se, &multiple))
        return false;
    effect->lower = effect->se + count;
    effect->upper = effect->lower + count;
    fm_effect_bound(effect, multiple, shift.v);
    return true;
}

static bool combine_output(fm_scope *scope, const outlook *view, const double *x, size_t output,
                           const fm_query *query, fm_effect *effect)
{
    const fm_fitted_function *fit = view->fit;
    const size_t count = view->values.cols, columns = fit->coefficients.cols;
    const double carried = fm_dot(columns, x, fit->template.carrier);
    *effect = (fm_effect){.task = view->task[output],
                          .count = count,
                          .position = view->position,
                          .estimate = FM_NEW(scope, double, count)};
    if (!effect->estimate)
        return false;
    for (size_t j = 0; j < count; j++) {
        const bool masked =
            view->own_points && fit->basis.mass[view->site ? view->site[j] : j] == 0;
        effect->estimate[j] =
            masked ? NAN : carried * (fit->template.level[output] + FM_AT(view->detail, output, j));
    }
    for (size_t p = 0; p < columns; p++)
        fm_axpy(count, x[p], fm_col(view->field, p * fit->outputs + output), effect->estimate);
    return query->level == 0 || add_band(scope, view, x, carried, output, query, effect);
}

bool fm_function_combine(fm_scope *scope, const fm_model *model, fm_matrix x, const fm_query *query,
                         fm_effects *out)
{
    const fm_fitted_function *fit = model->fit;
    const size_t functions = model->formula->functions;
    *out = (fm_effects){0};
    for (size_t f = 0; f < functions; f++)
        out->outputs += fit[f].outputs;
    out->count = out->capacity = out->outputs * x.cols;
    if (!(out->item = FM_NEW2(scope, fm_effect, out->outputs, x.cols)))
        return false;
    if (!query->positions.cols && !fit->positions.cols && fit->basis.mesh.vertices.cols)
        out->mesh = &fit->basis.mesh;
    for (size_t f = 0, first = 0; f < functions; first += fit[f++].outputs) {
        outlook view;
        if (!look(scope, model, f, query->positions, &view) ||
            (query->simultaneous && !fm_band_draws(scope, fm_sandwich_sources(&fit[f].sandwich),
                                                   query->seed, &view.draws)))
            return false;
        for (size_t c = 0; c < x.cols; c++) {
            for (size_t l = 0; l < fit[f].outputs; l++)
                if (!combine_output(scope, &view, fm_col(x, c), l, query,
                                    &out->item[c * out->outputs + first + l]))
                    return false;
            if (query->level > 0)
                fm_progress(scope, "bands", f * x.cols + c + 1, functions * x.cols);
        }
    }
    return true;
}

void fm_add_offset(const fm_records *records, size_t record, double sign, const fm_effects *to)
{
    for (size_t e = 0; records->offset.name && e < to->count; e++) {
        double *part[] = {to->item[e].estimate, to->item[e].lower, to->item[e].upper};
        for (size_t k = 0; k < FM_COUNT(part) && part[k]; k++)
            for (size_t j = 0; j < to->item[e].count; j++)
                part[k][j] += sign * records->offset.number[record];
    }
}

bool fm_function_effects(fm_scope *scope, const fm_model *model, const fm_query *query,
                         fm_effects *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_design *design = &model->design;
    size_t first = 0, count = design->columns, term, column;
    fm_matrix x;
    if (query->factors)
        return fm_misuse(scope, "-F is for reduced-rank models of scalar responses");
    if (query->term) {
        if (!fm_find_term(scratch, design, query->term, &term, &column))
            return false;
        first = column == FM_NONE ? design->term[term].first : column;
        count = column == FM_NONE ? design->term[term].columns : 1;
    }
    if (!fm_transposed(scratch, fm_rows(design->to_user, first, count), &x) ||
        !fm_function_combine(scope, model, x, query, out))
        return false;
    for (size_t e = 0; e < out->count; e++)
        out->item[e].term = design->name[first + e / out->outputs];
    return true;
}
