/* The tested columns, less their fit by the null model, have principal components with variances
 * lambda_k, and each of those has a standardised score z_k.  If the coefficients are independent
 * with the variance s, the log of the likelihood ratio is
 *
 *     sum_k (z_k^2 v_k / (1 + v_k) - log(1 + v_k)) / 2,    v_k = s lambda_k.
 *
 * A small s looks at the leading components, as in Goeman, van de Geer and van Houwelingen,
 * "Testing against a High Dimensional Alternative", and a large one at all alike, as F does.  The
 * statistic averages the ratio over the decades of s, and over tasks that differ and tasks that
 * agree. */
#include "infer/task_scan.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"

#define NEGLIGIBLE 1e-13 /* share of the tested columns' squares */
#define LEAST_SIZE 0.1   /* of v_1 */

enum { DECADES = 10 };

/* The components within one task, or within all together. */
typedef struct {
    fm_matrix total;
    fm_matrix shares; /* in that score, of the units that have rows here */
    size_t *unit;     /* which those are */
    double *factor;   /* one over each score's standard deviation */
    fm_matrix gain;   /* v / (1 + v) / 2, with a row for each decade */
    double cost[DECADES];
} block;

typedef struct {
    const fm_task_rows *rows;
    const size_t *unit;
    size_t *place; /* of each unit in the block that is being built, or FM_NONE */
    bool grouped;
    const fm_null_fit *null;
    fm_matrix tested;
    double *leverage; /* of each unit's mean, in the shared columns */
    double size;      /* of a row of that, before the null model was taken out */
} problem;

/* The shared columns take up a shock that a unit's rows have in all the tasks. */
static bool find_leverages(fm_scope *scope, problem *p, size_t units)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix basis = p->null->basis;
    const fm_matrix shared = fm_rows(basis, p->null->own, basis.rows - p->null->own);
    double *rows = FM_NEW(scratch, double, units);
    fm_matrix sums;
    if (!rows || !(p->leverage = FM_NEW(scope, double, units)) ||
        !fm_zeros(scratch, shared.rows, units, &sums))
        return false;
    for (size_t i = 0; i < shared.cols; i++) {
        fm_axpy(shared.rows, 1, fm_col(shared, i), fm_col(sums, p->unit[i]));
        rows[p->unit[i]]++;
    }
    for (size_t g = 0; g < units; g++)
        p->leverage[g] = fm_dot(sums.rows, fm_col(sums, g), fm_col(sums, g)) / rows[g];
    return true;
}

/* Adds the share of the rows `first` on, which are one unit's in one task, enlarged as in HC2. */
static bool add_share(fm_scope *scope, const problem *p, fm_matrix c, size_t first, double *share,
                      double *total)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix overlap;
    if (!fm_product(scratch, "NT", fm_cols(p->null->basis, first, c.cols), c, &overlap))
        return false;
    for (size_t k = 0; k < c.rows; k++) {
        const fm_matrix own = fm_rows(c, k, 1);
        const double *along = fm_col(overlap, k), *shared = along + p->null->own;
        const double size = fm_inner(own, own);
        const double left = size - fm_dot(p->null->own, along, along) -
                            fmax(fm_dot(overlap.rows - p->null->own, shared, shared),
                                 size * p->leverage[p->unit[first]]);
        const double score = fm_inner(own, fm_cols(p->null->pearson, first, c.cols));
        total[k] += score;
        share[k] += left > 1e-9 * size ? score * sqrt(size / left) : 0;
    }
    return true;
}

/* For tasks `from` to `to` - 1.  It takes no more components than half of the degrees of freedom.
 */
static bool open_block(fm_scope *scope, const problem *p, size_t from, size_t to, block *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t *start = p->rows->start, first = start[from], count = start[to] - first;
    const fm_matrix basis = fm_cols(p->null->basis, first, count);
    const fm_matrix pearson = fm_cols(p->null->pearson, first, count);
    const double df = (double)count - fm_inner(basis, basis);
    size_t kept = 0, units = 0;
    fm_singular svd;
    if (df < 0.99)
        return true;
    if (!fm_svd(scratch, fm_cols(p->tested, first, count), &svd))
        return false;
    while (kept < svd.vt.rows && (double)kept < df / 2 &&
           svd.values[kept] * svd.values[kept] > NEGLIGIBLE * p->size * (double)count)
        kept++;
    if (!(out->unit = FM_NEW(scope, size_t, count)) || !(out->factor = FM_NEW(scope, double, kept)))
        return false;
    for (size_t i = first; i < first + count; i++)
        if (p->place[p->unit[i]] == FM_NONE)
            out->unit[p->place[p->unit[i]] = units++] = p->unit[i];
    bool ok = fm_zeros(scope, kept, units, &out->shares) && fm_zeros(scope, kept, 1, &out->total) &&
              fm_zeros(scope, DECADES, kept, &out->gain);
    for (size_t m = from; m < to; m++)
        for (size_t i = start[m], end = i; ok && i < start[m + 1]; i = end) {
            while (end < start[m + 1] && p->unit[end] == p->unit[i])
                end++;
            ok = add_share(scope, p, fm_block(svd.vt, 0, i - first, kept, end - i), i,
                           fm_col(out->shares, p->place[p->unit[i]]), out->total.v);
        }
    for (size_t g = 0; g < units; g++)
        p->place[out->unit[g]] = FM_NONE;

    for (size_t k = 0; ok && k < kept; k++) {
        const fm_matrix shares = fm_rows(out->shares, k, 1);
        const double squares = fm_inner(shares, shares);
        const double variance = p->grouped ? squares : fm_inner(pearson, pearson) / df;
        const bool judged = squares > 0;
        double v = LEAST_SIZE * pow(svd.values[k] / *svd.values, 2);
        out->factor[k] = judged ? 1 / sqrt(variance) : 0;
        for (size_t s = 0; judged && s < DECADES; s++, v *= 10) {
            FM_AT(out->gain, s, k) = v / (1 + v) / 2;
            out->cost[s] += log1p(v) / 2;
        }
    }
    return ok;
}

/* Adds a block's log ratios, with a row for each decade and a column for each draw. */
static bool add_block(fm_scope *scope, const fm_flips *flips, const block *b, fm_matrix ratios)
{
    FM_SCRATCH(scratch, scope);
    fm_flips own;
    fm_matrix z;
    if (!b->gain.cols)
        return true;
    if (!fm_flips_pick(scratch, flips, b->unit, b->shares.cols, &own) ||
        !fm_flipped_sums(scratch, &own, b->shares, b->total.v, b->factor, &z))
        return false;
    for (size_t at = 0; at < z.rows * z.cols; at++)
        z.v[at] *= z.v[at];
    fm_gemm(scope, "NN", 1, b->gain, z, 1, ratios);
    for (size_t d = 0; d < flips->count; d++)
        fm_axpy(DECADES, -1, b->cost, fm_col(ratios, d));
    return true;
}

static double log_mean_exp(size_t count, const double *x)
{
    double largest = -INFINITY, sum = 0;
    for (size_t k = 0; k < count; k++)
        largest = fmax(largest, x[k]);
    for (size_t k = 0; k < count; k++)
        sum += exp(x[k] - largest);
    return largest + log(sum / (double)count);
}

bool fm_task_scan(fm_scope *scope, const fm_draws *draws, const fm_task_rows *rows,
                  const size_t *unit, size_t units, const fm_null_fit *null, fm_matrix tested,
                  double *statistic)
{
    FM_SCRATCH(scratch, scope);
    const size_t tasks = rows->tasks, kinds = tasks > 1 ? 2 : 1;
    problem p = {
        rows, unit, FM_NEW(scratch, size_t, units), units < tested.cols, null, .tested = tested};
    block *blocks = FM_NEW(scratch, block, tasks + 1);
    for (size_t i = 0; i < tested.cols; i++)
        p.size += pow(null->root[i], 2) * fm_inner(fm_cols(tested, i, 1), fm_cols(tested, i, 1)) /
                  (double)tested.cols;
    if (!p.place || !blocks || !find_leverages(scratch, &p, units) ||
        !fm_null_fit_remove(scratch, rows, null, tested))
        return false;
    for (size_t g = 0; g < units; g++)
        p.place[g] = FM_NONE;
    bool ok = true, judged = false;
    for (size_t b = 0; ok && b < tasks + kinds - 1; b++) {
        ok = open_block(scratch, &p, b % tasks, fm_min(b + 1, tasks), &blocks[b]);
        judged |= blocks[b].cost[0] > 0;
    }
    fm_fill(fm_view(statistic, draws->count, 1), NAN);

    fm_flips flips = {0};
    for (size_t first = 0; ok && judged && first < draws->count; first += flips.count) {
        FM_SCRATCH(run, scope);
        fm_matrix ratios;
        ok = fm_flips_from(run, draws, units, first, units / 16 + 3 * (tested.rows + DECADES),
                           &flips) &&
             fm_zeros(run, kinds * DECADES, flips.count, &ratios);
        for (size_t b = 0; ok && b < tasks + kinds - 1; b++)
            ok = add_block(run, &flips, &blocks[b], fm_rows(ratios, b / tasks * DECADES, DECADES));
        for (size_t d = 0; ok && d < flips.count; d++)
            statistic[first + d] = log_mean_exp(ratios.rows, fm_col(ratios, d));
        fm_progress(scope, draws->name, first + flips.count, draws->count);
    }
    return ok;
}
