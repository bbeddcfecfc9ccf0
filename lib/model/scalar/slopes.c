/* The slopes of the curves with their bands, or the functions that slopes of a low rank share. */
#include <math.h>
#include <string.h>

#include "base/blas.h"
#include "base/factor.h"
#include "base/parallel.h"
#include "infer/band.h"
#include "model/scalar/fitted.h"
#include "model/scalar/nonlinear.h"
#include "model/scalar/smooth.h"

/* One output of a curve, at the points that are asked for. */
typedef struct {
    fm_effect like;   /* its effects, but for their task and numbers */
    size_t first;     /* its first row in B */
    fm_matrix values; /* of the basis */
    fm_matrix draws;  /* for a simultaneous band */
} slope;

typedef struct {
    const fm_model *model;
    const fm_fitted *fitted;
    const fm_query *query;
    slope *item;
    size_t count, capacity;
    fm_effects *out;
} reader;

static bool wanted(const reader *r, const char *name)
{
    return !r->query->term || strcmp(r->query->term, name) == 0;
}

/* The basis at the query's positions, or else at the data's. */
static bool evaluate(fm_scope *scope, const reader *r, const fm_curve *curve, slope *out)
{
    const fm_basis *basis = &curve->basis;
    const fm_matrix asked = r->query->positions, at = asked.cols ? asked : curve->positions;
    if (basis->points && !asked.cols) {
        out->values = basis->values;
        out->like.basis = basis;
    } else if (!fm_basis_evaluate(scope, basis, at, &out->values))
        return false;
    double *position = FM_NEW(scope, double, out->values.cols);
    for (size_t j = 0; position && j < out->values.cols; j++)
        position[j] = basis->points ? (double)j : FM_AT(at, 0, j);
    out->like.count = out->values.cols;
    return (out->like.position = position);
}

/* The outputs of one function are the terms NAME.1, NAME.2 and so on.  The slope of s(curve) is its
 * mean over the fitted curves. */
static bool list_slopes(fm_scope *scope, reader *r)
{
    for (size_t f = 0; f < r->model->formula->functions; f++) {
        const fm_curve *block = &r->fitted->curve[f];
        const fm_curve *curve = block->nonlinear ? &block->nonlinear->linear : block;
        const char *name = r->model->formula->function[f].name;
        const size_t size = curve->basis.size;
        slope item = {.like.function = name};
        for (size_t l = 0; l < curve->outputs; l++) {
            item.like.term = curve->outputs > 1 ? fm_format(scope, "%s.%zu", name, l + 1) : name;
            item.first = block->first + (block->nonlinear ? 0 : l * size);
            if (!item.like.term || !FM_GROW(scope, r->item, r->capacity, r->count + 1))
                return false;
            if (!wanted(r, name) && !wanted(r, item.like.term))
                continue;
            if (!item.like.position && !evaluate(scope, r, curve, &item))
                return fm_blame(scope, name);
            if (!item.draws.v && r->query->simultaneous &&
                !fm_band_draws(scope, block->basis.size, r->query->seed, &item.draws))
                return false;
            r->item[r->count++] = item;
            if (block->nonlinear &&
                !fm_product(scope, "TN", fm_rows(block->nonlinear->gradient, l * size, size),
                            item.values, &r->item[r->count - 1].values))
                return false;
        }
    }
    return true;
}

/* Makes an effect for each slope and each column of b. */
static bool add_estimates(fm_scope *scope, const reader *r, fm_matrix b, const char *const *names)
{
    fm_effects *out = r->out;
    if (!FM_GROW(scope, out->item, out->capacity, out->count + r->count * b.cols))
        return false;
    for (const slope *item = r->item; item < r->item + r->count; item++) {
        fm_matrix values, bounds = {0};
        if (!fm_product(scope, "TN", item->values, fm_rows(b, item->first, item->values.rows),
                        &values) ||
            (r->query->level > 0 && !fm_zeros(scope, 3 * values.rows, b.cols, &bounds)))
            return false;
        for (size_t j = 0; item->like.basis && j < values.rows; j++)
            if (item->like.basis->mass[j] == 0)
                fm_fill(fm_rows(values, j, 1), NAN);
        for (size_t m = 0; m < b.cols; m++) {
            fm_effect *effect = &out->item[out->count++];
            *effect = item->like;
            effect->task = names[m];
            effect->estimate = fm_col(values, m);
            if (bounds.v) {
                effect->se = fm_col(bounds, m);
                effect->lower = effect->se + values.rows;
                effect->upper = effect->lower + values.rows;
            }
        }
    }
    return true;
}

/* The symmetric root does not depend on the signs of the eigenvectors. */
static bool symmetric_root(fm_scope *scope, fm_matrix covariance, fm_matrix *out)
{
    double *value = FM_NEW(scope, double, covariance.rows);
    fm_matrix vectors, scaled;
    if (!value || !fm_clone(scope, covariance, &vectors) || !fm_eigen(scope, vectors, value) ||
        !fm_clone(scope, vectors, &scaled))
        return false;
    for (size_t k = 0; k < scaled.cols; k++)
        fm_scale(fm_cols(scaled, k, 1), sqrt(fmax(value[k], 0)));
    return fm_product(scope, "NT", scaled, vectors, out);
}

/* Bounds a function whose coefficients have this covariance: at all points together if there are
 * `draws`.  `removed` is as in fm_effect_bound. */
static bool bound_function(fm_scope *scope, fm_error_field field, fm_matrix covariance,
                           double level, fm_matrix draws, const double *removed,
                           const fm_effect *effect)
{
    double multiple = fm_interval_multiple(level, field.df);
    if (!(draws.v && fm_finite(covariance)
              ? symmetric_root(scope, covariance, &field.errors) &&
                    fm_band(scope, &field, level, draws, effect->se, &multiple)
              : fm_standard_errors(scope, covariance, field.values, effect->se)))
        return false;
    fm_effect_bound(effect, multiple, removed);
    return true;
}

/* `covariance` is the band's, and ends with the slopes. */
static bool bound_slope(fm_scope *scope, const reader *r, const slope *item, size_t task,
                        fm_matrix covariance, const fm_effect *effect)
{
    const fm_fitted *fitted = r->fitted;
    const size_t size = item->values.rows, first = item->first;
    const size_t corner = covariance.rows - fitted->slopes.rows + first;
    const fm_matrix block = fm_block(covariance, corner, corner, size, size);
    const fm_error_field field = {item->values, .df = fitted->band_errors.df[task]};
    fm_matrix removed, shift;
    if (!fm_clone(scope, fm_block(fitted->slopes, first, task, size, 1), &removed))
        return false;
    fm_add(removed, -1, fm_block(fitted->band_slopes, first, task, size, 1));
    return fm_product(scope, "TN", item->values, removed, &shift) &&
           bound_function(scope, field, block, r->query->level, item->draws, shift.v, effect);
}

/* The slopes' effects are the last of the result. */
static bool bound_tasks(fm_scope *scope, void *context, size_t begin, size_t end)
{
    const reader *r = context;
    const size_t tasks = r->fitted->tasks.count;
    const fm_effect *effect = r->out->item + r->out->count - r->count * tasks;
    for (size_t m = begin; m < end; m++) {
        FM_SCRATCH(scratch, scope);
        fm_matrix covariance;
        if (!fm_covariance_block(scratch, &r->fitted->band_errors.covariance, m, &covariance))
            return false;
        for (size_t t = 0; t < r->count; t++)
            if (!bound_slope(scratch, r, &r->item[t], m, covariance, &effect[t * tasks + m]))
                return false;
    }
    return true;
}

/* A smooth over its range, or at the query's positions if it is asked for by name.  It is measured
 * from its middle knot, so the curves and the intercept have no part in it. */
static bool add_smooth(fm_scope *scope, const reader *r, size_t t)
{
    FM_SCRATCH(scratch, scope);
    const fm_fitted *fitted = r->fitted;
    const fm_design *design = &r->model->design;
    const size_t scalars = fitted->scalars.rows;
    fm_matrix at =
        r->query->term && r->query->positions.rows == 1 ? r->query->positions : (fm_matrix){0};
    fm_matrix z, x, draws = {0};
    if (!fm_design_smooth(scope, design, t, &at, &z) ||
        !fm_zeros(scratch, z.rows + fitted->slopes.rows, z.cols, &x) ||
        !FM_GROW(scope, r->out->item, r->out->capacity, r->out->count + fitted->tasks.count))
        return false;
    fm_assign(fm_rows(x, 0, z.rows), z);
    if (!fm_smooth_arrange(scratch, design, &x) ||
        (r->query->simultaneous && !fm_band_draws(scratch, x.rows, r->query->seed, &draws)))
        return false;
    for (size_t m = 0; m < fitted->tasks.count; m++) {
        FM_SCRATCH(own, scope);
        const char *name = design->term[t].name;
        fm_effect *effect = &r->out->item[r->out->count++];
        fm_matrix values, covariance;
        if (!fm_zeros(scope, x.cols, 4, &values))
            return false;
        *effect =
            (fm_effect){name, fitted->tasks.name[m], x.cols, at.v, values.v, .function = name};
        fm_gemm(scope, "TN", 1, fm_rows(x, 0, scalars), fm_cols(fitted->scalars, m, 1), 0,
                fm_cols(values, 0, 1));
        fm_gemm(scope, "TN", 1, fm_rows(x, scalars, fitted->slopes.rows),
                fm_cols(fitted->slopes, m, 1), 1, fm_cols(values, 0, 1));
        if (!(r->query->level > 0))
            continue;
        effect->se = fm_col(values, 1);
        effect->lower = fm_col(values, 2);
        effect->upper = fm_col(values, 3);
        const fm_error_field field = {x, .df = fitted->errors.df[m]};
        if (!fm_fitted_covariance(own, fitted, m, &covariance) ||
            !bound_function(own, field, covariance, r->query->level, draws, NULL, effect))
            return false;
    }
    return true;
}

/* B = psi A' with psi orthonormal in L2, from the singular values of root' B.  Each column of A
 * has its largest entry positive. */
static bool factorise(fm_scope *scope, const reader *r, fm_matrix *shared, fm_matrix *loadings)
{
    const fm_matrix b = r->fitted->slopes;
    const size_t rank = r->fitted->rank;
    fm_matrix root, white, known;
    fm_singular s;
    if (!fm_slopes_gram(scope, r->fitted->curve, r->fitted->curves, &root) ||
        !fm_cholesky_semidefinite(scope, root) || !fm_clone(scope, b, &known))
        return false;
    for (size_t m = 0; m < b.cols; m++)
        if (isnan(FM_AT(b, 0, m)))
            fm_fill(fm_cols(known, m, 1), 0);
    if (!fm_product(scope, "TN", root, known, &white) || !fm_svd(scope, white, &s) ||
        !fm_zeros(scope, b.cols, rank, loadings))
        return false;
    const fm_matrix psi = *shared = fm_cols(s.u, 0, rank);
    fm_solve_left(scope, FM_TRANSPOSED, root, psi);
    for (size_t k = 0; k < rank; k++) {
        double largest = 0;
        for (size_t m = 0; m < b.cols; m++)
            largest = fabs(FM_AT(s.vt, k, m)) > fabs(largest) ? FM_AT(s.vt, k, m) : largest;
        const double sign = copysign(1, largest);
        fm_scale(fm_cols(psi, k, 1), sign);
        for (size_t m = 0; m < b.cols; m++)
            FM_AT(*loadings, m, k) =
                isnan(FM_AT(b, 0, m)) ? NAN : sign * s.values[k] * FM_AT(s.vt, k, m);
    }
    return true;
}

/* The shared functions take the place of tasks, as psi1, psi2...; the terms loading1, loading2...
 * have a value for each task. */
static bool add_factors(fm_scope *scope, const reader *r)
{
    const fm_labels *tasks = &r->fitted->tasks;
    const size_t rank = r->fitted->rank;
    fm_effects *out = r->out;
    if (!rank)
        return fm_misuse(scope, "-F needs a model that was fitted with -r");
    if (r->query->level > 0)
        return fm_misuse(scope, "-F has no intervals; leave out -I");
    const char **names = FM_NEW(scope, const char *, rank);
    fm_matrix psi, loadings;
    if (!names || !factorise(scope, r, &psi, &loadings))
        return false;
    for (size_t k = 0; k < rank; k++)
        if (!(names[k] = fm_format(scope, "psi%zu", k + 1)))
            return false;
    if (!add_estimates(scope, r, psi, names) ||
        !FM_GROW(scope, out->item, out->capacity, out->count + rank * tasks->count))
        return false;
    for (size_t k = 0; k < rank; k++) {
        const char *term = fm_format(scope, "loading%zu", k + 1);
        if (!term)
            return false;
        for (size_t m = 0; wanted(r, term) && m < tasks->count; m++)
            out->item[out->count++] =
                (fm_effect){term, tasks->name[m], 1, .estimate = &FM_AT(loadings, m, k)};
    }
    return true;
}

bool fm_scalar_slopes(fm_scope *scope, const fm_model *model, const fm_query *query,
                      fm_effects *out)
{
    const fm_fitted *fitted = model->fit;
    reader r = {model, fitted, query, .out = out};
    if (!list_slopes(scope, &r))
        return false;
    if (query->factors)
        return add_factors(scope, &r);
    for (size_t t = 0; t < model->design.terms; t++)
        if (model->design.term[t].is_smooth && wanted(&r, model->design.term[t].name) &&
            !add_smooth(scope, &r, t))
            return false;
    return add_estimates(scope, &r, fitted->slopes, fitted->tasks.name) &&
           (!(query->level > 0) || !r.count ||
            fm_parallel(scope, fitted->tasks.count, 8, bound_tasks, &r));
}
