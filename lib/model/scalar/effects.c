/* Coefficients for people to read.  Each is a linear combination of a task's (theta, b). */
#include <math.h>
#include <string.h>

#include "base/blas.h"
#include "base/factor.h"
#include "base/parallel.h"
#include "infer/band.h"
#include "model/scalar/fitted.h"

/* One term's values: combination' times the entries of (theta, b) from `first` on. */
typedef struct {
    const char *term;
    size_t first;
    fm_matrix combination;
    const double *position; /* NULL for a scalar coefficient */
    const double *mass;     /* 0 at a masked point; or NULL */
    fm_matrix draws;        /* for a simultaneous band */
} readout;

typedef struct {
    const fm_model *model;
    const fm_fitted *fitted;
    const fm_query *query;
    fm_matrix coefficients; /* (theta, b) of each task */
    readout *item;
    size_t count, capacity;
    fm_effects *out;
} reader;

static bool wanted(const reader *r, const char *name)
{
    return !r->query->term || strcmp(r->query->term, name) == 0;
}

static bool add_readout(fm_scope *scope, reader *r, readout item)
{
    if (!item.term || !FM_GROW(scope, r->item, r->capacity, r->count + 1))
        return false;
    r->item[r->count++] = item;
    return true;
}

/* The intercept is at a curve of zeros, so it gives back what centring the scores put in it. */
static bool add_scalars(fm_scope *scope, reader *r)
{
    const fm_design *design = &r->model->design;
    const size_t size = r->fitted->slopes.rows;
    for (const fm_design_term *term = design->term; term < design->term + design->terms; term++)
        for (size_t j = term->first; j < term->first + term->columns; j++) {
            if (!wanted(r, term->name) && !wanted(r, design->name[j]))
                continue;
            fm_matrix combination;
            if (!fm_zeros(scope, design->columns + size, 1, &combination))
                return false;
            fm_transpose(fm_rows(combination, 0, design->columns), fm_rows(design->to_user, j, 1));
            fm_axpy(size, -FM_AT(design->to_user, j, 0), r->fitted->centre,
                    combination.v + design->columns);
            if (!add_readout(scope, r, (readout){design->name[j], .combination = combination}))
                return false;
        }
    return true;
}

/* The basis at the query's positions, or else at the data's. */
static bool evaluate(fm_scope *scope, const reader *r, const fm_curve *curve, readout *out)
{
    const fm_basis *basis = &curve->basis;
    const fm_matrix asked = r->query->positions, at = asked.cols ? asked : curve->positions;
    if (basis->points && !asked.cols) {
        out->combination = basis->values;
        out->mass = basis->mass;
        r->out->mesh = basis->mesh.vertices.cols ? &basis->mesh : r->out->mesh;
    } else if (!fm_basis_evaluate(scope, basis, at, &out->combination))
        return false;
    double *position = FM_NEW(scope, double, out->combination.cols);
    for (size_t j = 0; position && j < out->combination.cols; j++)
        position[j] = basis->points ? (double)j : FM_AT(at, 0, j);
    out->position = position;
    return position;
}

/* The outputs of one function are the terms NAME.1, NAME.2 and so on. */
static bool add_curves(fm_scope *scope, reader *r)
{
    for (size_t f = 0; f < r->model->formula->functions; f++) {
        const fm_curve *curve = &r->fitted->curve[f];
        const char *name = r->model->formula->function[f].name;
        readout item = {0};
        for (size_t l = 0; l < curve->outputs; l++) {
            item.term = curve->outputs > 1 ? fm_format(scope, "%s.%zu", name, l + 1) : name;
            item.first = r->fitted->scalars.rows + curve->first + l * curve->basis.size;
            if (!item.term)
                return false;
            if (!wanted(r, name) && !wanted(r, item.term))
                continue;
            if (!item.position && !evaluate(scope, r, curve, &item))
                return fm_blame(scope, name);
            if (r->query->simultaneous && !item.draws.v &&
                !fm_band_draws(scope, curve->basis.size, r->query->seed, &item.draws))
                return false;
            if (!add_readout(scope, r, item))
                return false;
        }
    }
    return true;
}

/* Makes an effect for each readout and each column of the coefficients. */
static bool add_estimates(fm_scope *scope, const reader *r, const char *const *names)
{
    const size_t columns = r->coefficients.cols;
    fm_effects *out = r->out;
    if (!FM_GROW(scope, out->item, out->capacity, out->count + r->count * columns))
        return false;
    for (const readout *item = r->item; item < r->item + r->count; item++) {
        fm_matrix values, bounds = {0};
        if (!fm_product(scope, "TN", item->combination,
                        fm_rows(r->coefficients, item->first, item->combination.rows), &values) ||
            (r->query->level > 0 && !fm_zeros(scope, 3 * values.rows, columns, &bounds)))
            return false;
        for (size_t j = 0; item->mass && j < values.rows; j++)
            if (item->mass[j] == 0)
                fm_fill(fm_rows(values, j, 1), NAN);
        for (size_t m = 0; m < columns; m++) {
            fm_effect *effect = &out->item[out->count++];
            *effect = (fm_effect){item->term, names[m], values.rows, item->position,
                                  .estimate = fm_col(values, m)};
            if (bounds.v) {
                effect->se = fm_col(bounds, m);
                effect->lower = effect->se + values.rows;
                effect->upper = effect->lower + values.rows;
            }
        }
    }
    return true;
}

static bool bound_scalar(fm_scope *scope, const reader *r, const readout *item, size_t task,
                         fm_matrix covariance, const fm_effect *effect)
{
    if (!fm_standard_errors(scope, covariance, item->combination, effect->se))
        return false;
    fm_effect_bound(effect, fm_interval_multiple(r->query->level, r->fitted->errors.freedom[task]),
                    NULL);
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

/* `covariance` is the band's, and ends with the slopes. */
static bool bound_slope(fm_scope *scope, const reader *r, const readout *item, size_t task,
                        fm_matrix covariance, const fm_effect *effect)
{
    const fm_fitted *fitted = r->fitted;
    const size_t size = item->combination.rows, first = item->first - fitted->scalars.rows;
    const size_t corner = covariance.rows - fitted->slopes.rows + first;
    const fm_matrix block = fm_block(covariance, corner, corner, size, size);
    fm_error_field field = {item->combination, .freedom = fitted->band_errors.freedom[task]};
    double multiple = fm_interval_multiple(r->query->level, field.freedom);
    fm_matrix removed, shift;
    if (!fm_clone(scope, fm_block(fitted->slopes, first, task, size, 1), &removed))
        return false;
    fm_add(removed, -1, fm_block(fitted->band_slopes, first, task, size, 1));
    if (!fm_product(scope, "TN", item->combination, removed, &shift) ||
        !(item->draws.v && fm_finite(block)
              ? symmetric_root(scope, block, &field.errors) &&
                    fm_band(scope, &field, r->query->level, item->draws, effect->se, &multiple)
              : fm_standard_errors(scope, block, item->combination, effect->se)))
        return false;
    fm_effect_bound(effect, multiple, shift.v);
    return true;
}

static bool bound_task(fm_scope *scope, const reader *r, size_t task)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix whole = {0}, band = {0};
    /* The scalar coefficients come first, and -T often asks for only one kind. */
    if ((!r->item[0].position && !fm_fitted_covariance(scratch, r->fitted, task, &whole)) ||
        (r->item[r->count - 1].position &&
         !fm_covariance_block(scratch, &r->fitted->band_errors.covariance, task, &band)))
        return false;
    for (size_t t = 0; t < r->count; t++) {
        const readout *item = &r->item[t];
        const fm_effect *effect = &r->out->item[t * r->coefficients.cols + task];
        if (!(item->position ? bound_slope(scratch, r, item, task, band, effect)
                             : bound_scalar(scratch, r, item, task, whole, effect)))
            return false;
    }
    return true;
}

static bool bound_tasks(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    for (size_t m = begin; m < end; m++)
        if (!bound_task(scratch, context, m))
            return false;
    return true;
}

/* B = psi A' with psi orthonormal in L2, from the singular values of root' B.  Each column of A
 * has its largest entry positive.  The psi replace the reader's coefficients. */
static bool factorise(fm_scope *scope, reader *r, fm_matrix *loadings)
{
    const fm_matrix b = r->fitted->slopes;
    const size_t rank = r->fitted->rank;
    fm_matrix root, white, known;
    fm_singular s;
    if (!fm_curves_gram(scope, r->fitted->curve, r->model->formula->functions, &root) ||
        !fm_gram_factor(scope, root) || !fm_clone(scope, b, &known))
        return false;
    for (size_t m = 0; m < b.cols; m++)
        if (isnan(FM_AT(b, 0, m)))
            fm_fill(fm_cols(known, m, 1), 0);
    if (!fm_product(scope, "TN", root, known, &white) || !fm_svd(scope, white, &s) ||
        !fm_zeros(scope, b.cols, rank, loadings))
        return false;
    r->coefficients.cols = rank;
    const fm_matrix psi = fm_rows(r->coefficients, r->fitted->scalars.rows, b.rows);
    fm_assign(psi, fm_cols(s.u, 0, rank));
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
static bool add_factors(fm_scope *scope, reader *r)
{
    const fm_labels *tasks = &r->fitted->tasks;
    const size_t rank = r->fitted->rank;
    fm_effects *out = r->out;
    if (!rank)
        return fm_misuse(scope, "-F needs a model that was fitted with -r");
    if (r->query->level > 0)
        return fm_misuse(scope, "-F has no intervals; leave out -I");
    const char **names = FM_NEW(scope, const char *, rank);
    fm_matrix loadings;
    if (!names || !factorise(scope, r, &loadings))
        return false;
    for (size_t k = 0; k < rank; k++)
        if (!(names[k] = fm_format(scope, "psi%zu", k + 1)))
            return false;
    if (!add_estimates(scope, r, names) ||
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

static bool add_coefficients(fm_scope *scope, reader *r)
{
    return add_estimates(scope, r, r->fitted->tasks.name) &&
           (!(r->query->level > 0) || !r->count ||
            fm_parallel(scope, r->coefficients.cols, 8, bound_tasks, r));
}

bool fm_scalar_effects(fm_scope *scope, const fm_model *model, const fm_query *query,
                       fm_effects *out)
{
    const fm_fitted *fitted = model->fit;
    const fm_matrix theta = fitted->scalars, b = fitted->slopes;
    reader r = {model, fitted, query, .out = out};
    *out = (fm_effects){0};
    if (!fm_zeros(scope, theta.rows + b.rows, b.cols, &r.coefficients))
        return false;
    fm_assign(fm_rows(r.coefficients, 0, theta.rows), theta);
    fm_assign(fm_rows(r.coefficients, theta.rows, b.rows), b);
    if ((!query->factors && !add_scalars(scope, &r)) || !add_curves(scope, &r) ||
        !(query->factors ? add_factors : add_coefficients)(scope, &r))
        return false;
    return out->count ||
           fm_misuse(scope, "-T: no term \"%s\" in %s", query->term, model->formula->text);
}
