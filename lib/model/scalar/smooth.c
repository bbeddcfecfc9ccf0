#include "model/scalar/smooth.h"

#include <math.h>

#include "base/spill.h"
#include "model/scalar/nonlinear.h"

static bool is_rough(const fm_design *design, size_t column)
{
    return design->penalty && design->penalty[column] > 0;
}

/* Its basis is orthonormal on as many points as it has functions. */
bool fm_curve_of_columns(fm_scope *scope, const char *name, const double *penalty, size_t size,
                         fm_curve *out)
{
    *out = (fm_curve){.name = name, .outputs = 1, .of_smooth = true};
    fm_basis *basis = &out->basis;
    *basis = (fm_basis){.size = size,
                        .points = size,
                        .mass = FM_NEW(scope, double, size),
                        .tau = FM_NEW(scope, double, size),
                        .penalty_unit = 1};
    if (!basis->mass || !basis->tau || !fm_zeros(scope, size, size, &basis->values) ||
        !fm_zeros(scope, size, size, &basis->penalty))
        return false;
    for (size_t k = 0; k < size; k++) {
        basis->mass[k] = 1 / (double)size;
        FM_AT(basis->values, k, k) = sqrt((double)size);
        FM_AT(basis->penalty, k, k) = penalty ? penalty[k] : 1;
        basis->tau[k] = 1 / FM_AT(basis->penalty, k, k);
    }
    return true;
}

bool fm_smooth_curves(fm_scope *scope, const fm_design *design, fm_curve **curve, size_t *count)
{
    FM_SCRATCH(scratch, scope);
    fm_curve *all = FM_NEW(scope, fm_curve, *count + design->terms);
    double *penalty = FM_NEW(scratch, double, design->columns);
    if (!all || !penalty)
        return false;
    for (size_t f = 0; f < *count; f++)
        all[f] = (*curve)[f];
    for (const fm_design_term *term = design->term; term < design->term + design->terms; term++) {
        size_t size = 0;
        for (size_t j = term->first; j < term->first + term->columns; j++)
            if (is_rough(design, j))
                penalty[size++] = design->penalty[j];
        if (size && !fm_curve_of_columns(scope, term->name, penalty, size, &all[(*count)++]))
            return false;
    }
    for (size_t f = 0, first = 0; f < *count; first += fm_curve_size(&all[f++]))
        all[f].first = first;
    *curve = all;
    return true;
}

size_t fm_smooth_scalars(const fm_design *design)
{
    size_t count = 0;
    for (size_t j = 0; j < design->columns; j++)
        count += !is_rough(design, j);
    return count;
}

/* Adds each row of z to the scalars, or if it is rough to the last rows of the scores. */
static void split(const fm_design *design, fm_matrix z, fm_matrix scalars, fm_matrix scores)
{
    for (size_t i = 0; i < z.cols; i++) {
        double *plain = fm_col(scalars, i),
               *rough = fm_col(scores, i) + scores.rows + scalars.rows - z.rows;
        for (size_t j = 0; j < z.rows; j++)
            *(is_rough(design, j) ? rough++ : plain++) += FM_AT(z, j, i);
        fm_passed(scores, i);
    }
}

bool fm_smooth_arrange(fm_scope *scope, const fm_design *design, fm_matrix *x)
{
    const fm_matrix given = *x;
    const size_t scalars = fm_smooth_scalars(design), size = given.rows - design->columns;
    if (!design->penalty)
        return true;
    if (!fm_zeros(scope, scalars + size, given.cols, x))
        return false;
    fm_assign(fm_rows(*x, scalars, size), fm_rows(given, design->columns, size));
    split(design, fm_rows(given, 0, design->columns), fm_rows(*x, 0, scalars),
          fm_rows(*x, scalars, size));
    return true;
}

static bool split_design(fm_scope *scope, fm_problem *problem)
{
    const fm_design *design = &problem->design;
    fm_multitask *p = &problem->multitask;
    const fm_matrix z = p->scalars;
    const char **name = FM_NEW(scope, const char *, design->columns);
    if (!name || !fm_zeros(scope, fm_smooth_scalars(design), z.cols, &p->scalars))
        return false;
    for (size_t t = 0, plain = 0; t < design->terms; t++)
        for (size_t j = design->term[t].first; j < design->term[t].first + design->term[t].columns;
             j++)
            if (!is_rough(design, j))
                name[plain++] = design->term[t].penalised ? design->term[t].name : design->name[j];
    p->scalar_name = name;
    split(design, z, p->scalars, p->scores);
    return true;
}

bool fm_problem_smooth(fm_scope *scope, fm_problem *problem)
{
    FM_SCRATCH(scratch, scope);
    const fm_scalar_frame *frame = problem->frame;
    const size_t functions = frame->formula->functions;
    const fm_design *design = frame->testing ? &(fm_design){0} : &problem->design;
    fm_multitask *p = &problem->multitask;
    fm_matrix *own = FM_NEW(scratch, fm_matrix, functions);
    bool any = design->penalty;
    for (size_t f = 0; f < functions; f++)
        any |= frame->formula->function[f].nonlinear;
    if (!own || !any)
        return own != NULL;
    if (frame->request->manifold)
        return fm_misuse(scope, "-M fixes the norms of slopes, and s() has none");
    if (frame->request->rank && design->penalty)
        return fm_misuse(scope, "-r would tie a covariate's s() to the slopes; use poly() for it");

    for (size_t f = 0; f < functions; f++) {
        fm_curve *curve = &problem->curve[f];
        own[f] = fm_rows(p->scores, curve->first, fm_curve_size(curve));
        if (frame->formula->function[f].nonlinear &&
            !fm_nonlinear_learn(scope, problem, curve, &own[f]))
            return false;
    }
    double *linear = p->scores.v;
    if (!fm_smooth_curves(scope, design, &problem->curve, &problem->curves) ||
        !fm_spill_zeros(scope, fm_slopes_size(problem->curve, problem->curves), p->scores.cols,
                        &p->scores))
        return false;
    for (size_t i = 0; i < p->scores.cols; i++) {
        for (size_t f = 0; problem->known[i] && f < functions; f++) {
            fm_assign(fm_block(p->scores, problem->curve[f].first, i, own[f].rows, 1),
                      fm_cols(own[f], i, 1));
            fm_passed(own[f], i);
        }
        fm_passed(p->scores, i);
    }
    for (size_t f = 0; f < functions; f++)
        fm_free(scope, problem->curve[f].nonlinear ? own[f].v : NULL);
    fm_free(scope, linear);
    return !design->penalty || split_design(scope, problem);
}
