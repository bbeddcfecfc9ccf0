/* B-splines with repeated end knots.  See de Boor, A Practical Guide to Splines. */
#include "basis/bspline.h"

#include <math.h>

#include "basis/interval.h"

enum { USUAL_SIZE = 30, USUAL_ORDER = 4, USUAL_DERIVATIVE = 2, MAX_ORDER = FM_MAX_GAUSS_POINTS };

typedef struct {
    size_t order, derivative;
    double *knots; /* the breaks, with order - 1 more copies of each end */
} spline;

/* A derivative of the `order` splines that are not 0 at t, where knot[0] <= t <= knot[1].  Each
 * pass raises the order by one; the last `derivative` passes differentiate as they do so. */
static inline void de_boor(const double *knot, double t, size_t order, size_t derivative, double *b)
{
    b[0] = 1;
    for (size_t k = 1; k < order; k++) {
        const bool plain = k + derivative < order;
        const double *below = knot + 1 - k;
        double carried = 0;
        for (size_t i = 0; i < k; i++) {
            const double part = b[i] / (knot[i + 1] - below[i]);
            b[i] = carried + part * (plain ? knot[i + 1] - t : -(double)k);
            carried = part * (plain ? t - below[i] : (double)k);
        }
        b[k] = carried;
    }
}

static bool derivatives(fm_scope *scope, const fm_basis *basis, const double *fractions,
                        size_t count, size_t derivative, fm_banded *out)
{
    const spline *s = basis->detail;
    out->first = FM_NEW(scope, size_t, count);
    if (!out->first || !fm_zeros(scope, s->order, count, &out->values))
        return false;
    for (size_t j = 0, piece = 0; j < count; j++) {
        out->first[j] = piece = fm_interval_piece(basis, fractions[j], piece);
        de_boor(s->knots + piece + s->order - 1, fractions[j], s->order, derivative,
                fm_col(out->values, j));
    }
    return true;
}

static bool along(fm_scope *scope, const fm_basis *basis, const double *fractions, size_t count,
                  fm_banded *out)
{
    return derivatives(scope, basis, fractions, count, 0, out);
}

static size_t gauss_points(const fm_basis *basis)
{
    return ((const spline *)basis->detail)->order;
}

/* Puts splines on an interval that is already cut into pieces. */
static bool set_functions(fm_scope *scope, fm_basis *basis, size_t order, size_t derivative)
{
    FM_SCRATCH(scratch, scope);
    basis->size = basis->pieces + order - 1;
    spline *s = basis->detail = FM_NEW(scope, spline, 1);
    double *knots = FM_NEW(scope, double, basis->size + order);
    if (!s || !knots)
        return false;
    *s = (spline){order, derivative, knots};
    for (size_t i = order; i < basis->size + order; i++)
        knots[i] = basis->breaks[fm_min(i + 1 - order, basis->pieces)];

    fm_rule rule;
    fm_banded band;
    return fm_interval_rule(scratch, basis, &rule) &&
           derivatives(scratch, basis, rule.node, rule.count, derivative, &band) &&
           fm_banded_gram(scope, basis->size, &rule, 1, band, &basis->penalty) &&
           fm_interval_scale_roughness(scope, basis, derivative);
}

bool fm_bspline(fm_scope *scope, double from, double to, size_t size, size_t order,
                size_t derivative, fm_basis *out)
{
    *out = fm_basis_blank(&fm_bspline_type);
    if (size < order)
        return fm_misuse(scope, "there must be at least %zu B-splines of order %zu", order, order);
    if (derivative >= order)
        return fm_misuse(scope, "derivative=%zu needs B-splines of order %zu or more", derivative,
                         derivative + 1);
    return fm_interval_set(scope, out, from, to) && fm_interval_cut(scope, out, size - order + 1) &&
           set_functions(scope, out, order, derivative);
}

static double fraction_at(fm_matrix positions, size_t j)
{
    const double from = FM_AT(positions, 0, 0), to = FM_AT(positions, 0, positions.cols - 1);
    return (FM_AT(positions, 0, j) - from) / (to - from);
}

/* True if some stretch as long as a piece holds so many times its share of the positions that
 * equal pieces would blur what the data resolve. */
static bool crowded(fm_matrix positions, size_t pieces)
{
    const size_t crowd = 4 * ((positions.cols + pieces - 1) / pieces);
    for (size_t j = crowd; j < positions.cols; j++)
        if ((fraction_at(positions, j) - fraction_at(positions, j - crowd)) * (double)pieces <
            0.999)
            return true;
    return false;
}

/* Moves the breaks to quantiles of the positions.  Roughness grows as the inverse cube of a
 * piece's length, so a break that would leave a tiny piece is dropped. */
static void move_breaks(fm_matrix positions, fm_basis *basis)
{
    const double shortest = 1.0 / 509; /* a prime, so that no round position is a close call */
    size_t kept = 0;
    for (size_t p = 1; p < basis->pieces; p++) {
        const double next = fraction_at(positions, p * (positions.cols - 1) / basis->pieces);
        if (next - basis->breaks[kept] > shortest && 1 - next > shortest)
            basis->breaks[++kept] = next;
    }
    basis->pieces = kept + 1;
    basis->breaks[basis->pieces] = 1;
}

bool fm_bspline_default(fm_scope *scope, fm_matrix positions, size_t size, fm_basis *out)
{
    const size_t count = size ? size : fm_min(USUAL_SIZE, positions.cols);
    const size_t order = fm_min(USUAL_ORDER, count);
    *out = fm_basis_blank(&fm_bspline_type);
    if (!fm_interval_set(scope, out, FM_AT(positions, 0, 0),
                         FM_AT(positions, 0, positions.cols - 1)) ||
        !fm_interval_cut(scope, out, count - order + 1))
        return false;
    if (!size && crowded(positions, out->pieces)) {
        move_breaks(positions, out);
        fm_detail(scope, "the positions are very uneven, so the knots follow their quantiles");
    }
    return set_functions(scope, out, order, fm_min(USUAL_DERIVATIVE, order - 1));
}

/* The fraction of the interval at which lies the k-th of `size` evenly ranked positions. */
static double quantile(fm_matrix positions, size_t k, size_t size)
{
    const size_t rank = k * (positions.cols - 1), j = rank / (size - 1);
    const double share = (double)(rank % (size - 1)) / (double)(size - 1);
    return (1 - share) * fraction_at(positions, j) +
           (share > 0 ? share * fraction_at(positions, j + 1) : 0);
}

/* Cubics, with de Boor's "not-a-knot" ends.  They would overshoot in a gap that is much longer than
 * the next, so then the pieces are straight. */
bool fm_bspline_resolving(fm_scope *scope, fm_matrix positions, size_t most, fm_basis *out)
{
    const size_t size = fm_min(most, positions.cols);
    size_t order = size < 4 ? 2 : 4;
    for (size_t k = 1; k + 1 < size; k++) {
        const double here = quantile(positions, k, size);
        const double ratio =
            (quantile(positions, k + 1, size) - here) / (here - quantile(positions, k - 1, size));
        order = ratio > 0.4 && ratio < 2.5 ? order : 2;
    }
    *out = fm_basis_blank(&fm_bspline_type);
    if (!fm_interval_set(scope, out, FM_AT(positions, 0, 0),
                         FM_AT(positions, 0, positions.cols - 1)) ||
        !fm_interval_cut(scope, out, size - order + 1))
        return false;
    for (size_t p = 1; p < out->pieces; p++)
        out->breaks[p] = quantile(positions, p + order / 2 - 1, size);
    return set_functions(scope, out, order, 1);
}

static bool build(fm_scope *scope, fm_recipe *recipe, fm_basis *basis)
{
    size_t order = USUAL_ORDER;
    if (!fm_params_count(scope, recipe->params, "order", 1, MAX_ORDER, &order))
        return false;
    size_t derivative = fm_min(USUAL_DERIVATIVE, order - 1);
    fm_matrix positions;
    if (!fm_params_count(scope, recipe->params, "derivative", 0, MAX_ORDER - 1, &derivative) ||
        !fm_recipe_interval(scope, recipe, basis, &positions) ||
        !fm_params_all_taken(scope, recipe->params, "from, to, order, derivative"))
        return false;
    if (!recipe->params->count)
        return fm_bspline_default(scope, positions, recipe->size, basis);
    return fm_bspline(scope, basis->from, basis->to, recipe->size ? recipe->size : USUAL_SIZE,
                      order, derivative, basis);
}

static void store(fm_archive archive, const fm_basis *basis)
{
    const spline *s = basis->detail;
    fm_store_count(archive, "order", s->order);
    fm_store_count(archive, "derivative", s->derivative);
}

static bool fetch(fm_scope *scope, fm_archive archive, fm_basis *basis)
{
    size_t order, derivative;
    if (!fm_fetch_count(scope, archive, "order", MAX_ORDER, &order) ||
        !fm_fetch_count(scope, archive, "derivative", MAX_ORDER, &derivative))
        return false;
    if (basis->points || derivative >= order || basis->size != basis->pieces + order - 1)
        return fm_damaged(scope, archive, "order");
    return set_functions(scope, basis, order, derivative);
}

const fm_basis_type fm_bspline_type = {
    .name = "bspline",
    .build = build,
    .along = along,
    .gauss_points = gauss_points,
    .store = store,
    .fetch = fetch,
};
