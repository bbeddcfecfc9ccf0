/* align(shape()): Procrustes superimposition (Dryden and Mardia, "Statistical Shape Analysis").
 * Each shape is moved, turned and scaled, never mirrored, onto a target: the vertices of its basis,
 * or else the Procrustes mean of the training shapes, of centroid size 1 and along its principal
 * axes.  A shape takes the centre and size that the target has over the points that it has. */
#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "term/term.h"

enum { MAX_DIMS = 3, MAX_ROUNDS = 200 };

#define CONVERGED 1e-10

static bool is_placed(fm_matrix shape, size_t j)
{
    return !isnan(fm_sum(shape.rows, fm_col(shape, j)));
}

static double determinant(fm_matrix a)
{
    if (a.rows == 2)
        return FM_AT(a, 0, 0) * FM_AT(a, 1, 1) - FM_AT(a, 0, 1) * FM_AT(a, 1, 0);
    double sum = 0;
    for (size_t j = 0; j < 3; j++)
        sum += FM_AT(a, 0, j) * (FM_AT(a, 1, (j + 1) % 3) * FM_AT(a, 2, (j + 2) % 3) -
                                 FM_AT(a, 1, (j + 2) % 3) * FM_AT(a, 2, (j + 1) % 3));
    return sum;
}

/* A copy of `points` less their centre, with 0 where `shape` has no place.  Returns how many
 * places it has, in *count. */
static bool centred(fm_scope *scope, fm_matrix points, fm_matrix shape, double *centre,
                    size_t *count, fm_matrix *out)
{
    if (!fm_zeros(scope, points.rows, points.cols, out))
        return false;
    *count = 0;
    for (size_t j = 0; j < shape.cols; j++)
        if (is_placed(shape, j)) {
            ++*count;
            for (size_t d = 0; d < shape.rows; d++)
                centre[d] += FM_AT(points, d, j);
        }
    fm_scale(fm_view(centre, shape.rows, 1), 1 / (double)*count);
    for (size_t j = 0; j < shape.cols; j++)
        for (size_t d = is_placed(shape, j) ? 0 : shape.rows; d < shape.rows; d++)
            FM_AT(*out, d, j) = FM_AT(points, d, j) - centre[d];
    return true;
}

/* With T X' = U D V', the best rotation of X is U V', or where that would mirror it, the same with
 * U's last column negated. */
static bool superimpose(fm_scope *scope, const void *context, fm_matrix shape)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix *target = context;
    double own_centre[MAX_DIMS] = {0}, centre[MAX_DIMS] = {0};
    size_t count;
    fm_matrix x, t, cross, rotation;
    fm_singular svd;
    if (!centred(scratch, shape, shape, own_centre, &count, &x) ||
        !centred(scratch, *target, shape, centre, &count, &t))
        return false;
    const double scale = sqrt(fm_inner(t, t) / fm_inner(x, x));
    if (count && (count < 3 || !isfinite(scale)))
        return fm_fail(scope, "the shape has fewer than three points, or no size");
    if (!fm_product(scratch, "NT", t, x, &cross) || !fm_svd(scratch, cross, &svd))
        return false;
    if (determinant(svd.u) * determinant(svd.vt) < 0)
        fm_scale(fm_cols(svd.u, shape.rows - 1, 1), -1);
    if (!fm_product(scratch, "NN", svd.u, svd.vt, &rotation))
        return false;
    fm_gemm(scratch, "NN", scale, rotation, x, 0, t);
    for (size_t j = 0; j < shape.cols; j++) {
        const bool placed = is_placed(shape, j);
        for (size_t d = 0; d < shape.rows; d++)
            FM_AT(shape, d, j) = placed ? centre[d] + FM_AT(t, d, j) : NAN;
    }
    return true;
}

/* Centres a whole shape, and gives it size 1. */
static bool normalise(fm_scope *scope, fm_matrix shape)
{
    FM_SCRATCH(scratch, scope);
    double centre[MAX_DIMS] = {0};
    size_t count;
    fm_matrix x;
    if (!centred(scratch, shape, shape, centre, &count, &x))
        return false;
    fm_assign(shape, x);
    fm_scale(shape, 1 / sqrt(fm_inner(x, x)));
    return true;
}

/* Turns a centred shape so that its longest axis is the first.  Each axis but the last points
 * toward the later points, with weights of the root of their number, which no symmetry cancels. */
static bool orient(fm_scope *scope, fm_matrix shape)
{
    FM_SCRATCH(scratch, scope);
    fm_singular svd;
    if (!fm_svd(scratch, shape, &svd))
        return false;
    double handedness = determinant(svd.u);
    for (size_t d = 0; d < shape.rows; d++) {
        double lean = 0;
        for (size_t j = 0; j < shape.cols; j++)
            lean += sqrt((double)j) * FM_AT(svd.vt, d, j);
        const double sign = copysign(1, d + 1 < shape.rows ? lean : handedness);
        handedness *= sign;
        for (size_t j = 0; j < shape.cols; j++)
            FM_AT(shape, d, j) = sign * svd.values[d] * FM_AT(svd.vt, d, j);
    }
    return true;
}

static bool copy_shape(fm_scope *scope, const fm_sample *shapes, size_t i, fm_matrix to)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix values;
    if (!fm_sample_block(scratch, shapes, i, 1, &values))
        return false;
    fm_assign(to, fm_view(values.v, to.rows, to.cols));
    return true;
}

/* Gower's generalised Procrustes analysis, from the first whole shape. */
static bool procrustes_mean(fm_scope *scope, const fm_call *call, fm_matrix *mean)
{
    FM_SCRATCH(scratch, scope);
    const fm_sample *shapes = &call->argument[0].curves;
    fm_matrix shape, next, count;
    if (!fm_zeros(scope, shapes->outputs, shapes->points, mean) ||
        !fm_clone(scratch, *mean, &shape) || !fm_clone(scratch, *mean, &next) ||
        !fm_clone(scratch, *mean, &count))
        return false;
    bool begun = false;
    for (size_t i = 0; !begun && i < call->rows; i++) {
        if (!copy_shape(scratch, shapes, i, *mean) || !normalise(scratch, *mean))
            return false;
        begun = call->training[i] && fm_finite(*mean);
    }
    if (!begun)
        return fm_fail(scope, "%s: %s needs one shape that has all its points", shapes->source,
                       call->label);

    double change = INFINITY;
    for (size_t round = 0; round < MAX_ROUNDS && change > CONVERGED; round++) {
        fm_fill(next, 0);
        fm_fill(count, 0);
        for (size_t i = 0; i < call->rows; i++) {
            if (!call->training[i])
                continue;
            if (!copy_shape(scratch, shapes, i, shape) ||
                !(superimpose(scratch, mean, shape) || fm_blame_row(scope, call, i)))
                return false;
            for (size_t at = 0; at < shape.rows * shape.cols; at++)
                if (!isnan(shape.v[at]))
                    next.v[at] += (shape.v[at] - next.v[at]) / ++count.v[at];
        }
        if (!normalise(scratch, next) || !superimpose(scratch, mean, next))
            return false;
        fm_add(*mean, -1, next);
        change = sqrt(fm_inner(*mean, *mean));
        fm_assign(*mean, next);
    }
    return orient(scope, *mean);
}

static bool learn(fm_scope *scope, const fm_call *call, void **learnt)
{
    const fm_sample *shapes = &call->argument[0].curves;
    fm_matrix *target = *learnt = FM_COPY(scope, fm_matrix, &call->pattern, 1);
    if (!target || target->v)
        return target != NULL;
    if (shapes->outputs < 2 || shapes->outputs > MAX_DIMS || shapes->points < 3)
        return fm_fail(scope,
                       "%s: %s needs three or more points of 2 or 3 coordinates, as in an array of "
                       "rows by points by coordinates",
                       shapes->source, call->label);
    return procrustes_mean(scope, call, target);
}

static bool apply(fm_scope *scope, const fm_call *call, const void *learnt, fm_value *out)
{
    const fm_matrix *target = learnt;
    const fm_sample *shapes = &call->argument[0].curves;
    if (shapes->outputs != target->rows || shapes->points != target->cols || target->rows < 2 ||
        target->rows > MAX_DIMS)
        return fm_fail(scope, "%s: %s has %zu points of %zu coordinates, and its target %zu of %zu",
                       shapes->source, call->label, shapes->points, shapes->outputs, target->cols,
                       target->rows);
    if (!fm_change_curves(scope, call, superimpose, target, out))
        return false;
    out->curves.places = *target;
    return true;
}

static void store(fm_archive folder, const void *learnt)
{
    fm_store_matrix(folder, "target", *(const fm_matrix *)learnt);
}

static bool fetch(fm_scope *scope, fm_archive folder, void **learnt)
{
    fm_matrix *target = *learnt = FM_NEW(scope, fm_matrix, 1);
    return target && fm_fetch_finite(scope, folder, "target", FM_ANY, FM_ANY, target);
}

const fm_term_kind fm_align_terms[] = {{.name = "align",
                                        .usage = "one function, such as shape()",
                                        .parameter = {{"x", FM_OF_CURVES, false}},
                                        .gives = FM_OF_CURVES,
                                        .apply = apply,
                                        .learn = learn,
                                        .store = store,
                                        .fetch = fetch},
                                       {0}};
