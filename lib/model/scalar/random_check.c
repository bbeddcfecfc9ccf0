/* What the design must allow for a random term's variances and sites to mean anything. */
#include "model/scalar/random.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"

/* The least-squares coefficients of the columns of `cross` = scalars' y, in place. */
static bool regress(fm_scope *scope, fm_matrix scalars, fm_matrix cross)
{
    fm_matrix gram;
    return !scalars.rows ||
           (fm_product(scope, "NT", scalars, scalars, &gram) && fm_lu_solve(scope, gram, cross));
}

/* Whether row k of `a` differs between two rows of one level. */
static bool varies_within(fm_matrix a, size_t k, const fm_random_effects *t, const size_t *first)
{
    for (size_t j = 0; j < a.cols; j++)
        if (fabs(FM_AT(a, k, j) - FM_AT(a, k, first[t->level[j]])) > 1e-10)
            return true;
    return false;
}

bool fm_random_identify(fm_scope *scope, fm_random_model *model, size_t number)
{
    FM_SCRATCH(scratch, scope);
    const fm_random_effects *t = &model->mixed.random[number];
    const fm_design *design = &model->term[number].design;
    const fm_random_term *terms = model->problem->frame->formula->random;
    const fm_matrix scalars = fm_rows(model->mixed.x, 0, model->problem->multitask.scalars.rows);
    const char *name = terms[number].name;
    size_t *first = FM_NEW(scratch, size_t, t->levels), *rows = FM_NEW(scratch, size_t, t->levels),
           groups = 0, largest = 0;
    if (!first || !rows)
        return false;
    for (size_t j = scalars.cols; j--;) {
        first[t->level[j]] = j;
        groups += !rows[t->level[j]];
        largest = fm_max(largest, ++rows[t->level[j]]);
    }
    if (largest < 2 && !model->term[number].on_graph &&
        !(model->mixed.loss.type->degree == 0 && !model->mixed.binary))
        return fm_fail(
            scope,
            "each group of \"%s\" has one row, so its variance cannot be told from the noise",
            name);

    for (size_t k = 0; k < design->columns; k++) {
        if (k && !varies_within(t->z, k, t, first))
            return fm_fail(scope,
                           "\"%s\" is constant within each \"%s\", so the variance of its slope "
                           "cannot be identified",
                           design->name[k], name);
        /* The scalars hold every group's own column if projecting on them loses nothing. */
        fm_matrix cross, solved;
        double whole = 0;
        if (groups > scalars.rows)
            continue;
        if (!fm_zeros(scratch, scalars.rows, t->levels, &cross))
            return false;
        for (size_t j = 0; j < scalars.cols; j++) {
            fm_axpy(scalars.rows, FM_AT(t->z, k, j), fm_col(scalars, j),
                    fm_col(cross, t->level[j]));
            whole += FM_AT(t->z, k, j) * FM_AT(t->z, k, j);
        }
        if (!fm_clone(scratch, cross, &solved) || !regress(scratch, scalars, solved))
            return false;
        if (fm_inner(cross, solved) > (1 - 1e-8) * whole)
            return fm_fail(scope,
                           "other terms already give each \"%s\" its own %s, so that variance "
                           "cannot be identified",
                           name, design->name[k]);
    }
    for (size_t other = 0; other < number; other++) {
        const fm_random_effects *s = &model->mixed.random[other];
        bool same = s->levels - (s == model->sites) == t->levels - (t == model->sites) &&
                    model->term[other].on_graph == model->term[number].on_graph &&
                    terms[other].effects->intercept && terms[number].effects->intercept;
        for (size_t j = 0; same && j < scalars.cols; j++)
            same = s->level[j] == s->level[first[t->level[j]]];
        if (same)
            return fm_fail(
                scope,
                "\"%s\" and \"%s\" have the same groups, so their variances cannot be told apart",
                terms[other].name, name);
    }

    double df = (double)groups;
    for (size_t k = 0; k < scalars.rows; k++)
        df -= !varies_within(scalars, k, t, first);
    model->df = fmax(fmin(model->df, df), 1);
    return true;
}

/* A site's own coefficients are the shared ones plus its effects, so those must be shared too. */
bool fm_map_scalars(fm_scope *scope, fm_random_model *model, const fm_design *design,
                    const char *name)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix scalars = fm_rows(model->mixed.x, 0, model->problem->multitask.scalars.rows);
    const fm_matrix map = fm_block(model->map, 0, 0, scalars.rows, design->columns);
    fm_matrix rest;
    if (!fm_clone(scratch, fm_rows(model->sites->z, 0, design->columns), &rest))
        return false;
    fm_gemm(scope, "NT", 1, scalars, rest, 0, map);
    if (!regress(scratch, scalars, map))
        return false;
    fm_gemm(scope, "TN", -1, map, scalars, 1, rest);
    for (size_t k = 0; k < rest.rows; k++)
        if (fm_inner(fm_rows(rest, k, 1), fm_rows(rest, k, 1)) > 1e-10 * (double)rest.cols)
            return fm_misuse(
                scope, "each \"%s\" departs from a shared %s; give that outside the brackets too",
                name, design->name[k]);
    for (size_t k = 0; k < map.cols; k++) /* so that what is shared stays exactly so */
        for (size_t j = 0; j < map.rows; j++)
            FM_AT(map, j, k) *= fabs(FM_AT(map, j, k)) > 1e-9;
    return true;
}
