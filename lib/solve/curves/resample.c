/* With c the term's columns, residualised on the others and whitened, and e a view of the null
 * residuals, the statistic is the cluster-studentised score
 *
 *     |sum_i c_i e_i|^2 / sum_units |sum_{i in unit} c_i e_i|^2.
 *
 * Moving or flipping the residuals (Freedman and Lane, "A Nonstochastic Interpretation of Reported
 * Significance Levels") is the same as moving or flipping c, so a batch of draws is a product of
 * matrices.  Permutations need exchangeable errors and flips symmetric ones.  Where both can be
 * done the larger p-value is given, which holds its level if either assumption does. */
#include "solve/curves/resample.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "base/random.h"

enum { ROOM = 1 << 22, BLOCK = 512 };

typedef enum { FLIP, PERMUTE } scheme;

typedef struct {
    const fm_hypothesis *hypothesis;
    fm_matrix contrast; /* c, with a column for each subject */
    fm_matrix restored; /* c, scaled up for what fitting the null model took from the residuals */
} tester;

/* Draws in a run.  Draw 0 is the data as they are. */
typedef struct {
    size_t first, count;
    fm_matrix contrasts; /* the rows of c, for each draw in turn */
    fm_matrix squares;   /* |c_i|^2 for each draw; none for flips, which leave the divisor alone */
    double *total;       /* each draw's sum or maximum */
} batch;

static bool prepare(fm_scope *scope, const fm_hypothesis *hypothesis, tester *out)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix root;
    out->hypothesis = hypothesis;
    if (!fm_clone(scope, hypothesis->term, &out->contrast) ||
        !fm_residualise(scope, hypothesis->null, out->contrast, NULL) ||
        !fm_product(scratch, "NT", out->contrast, out->contrast, &root) ||
        !fm_cholesky(scope, root))
        return false;
    fm_solve_left(scope, FM_AS_IS, root, out->contrast);
    return fm_clone(scope, out->contrast, &out->restored) &&
           fm_undo_leverage(scope, hypothesis->null, hypothesis->units, 0.5, out->restored);
}

/* `order` has room for the units. */
static void draw(const tester *t, scheme how, size_t number, size_t *order, fm_matrix to)
{
    const fm_partition *units = t->hypothesis->units;
    fm_random random = fm_random_start(t->hypothesis->seed, 2 * number + how);
    for (size_t unit = 0; unit < units->count; unit++)
        order[unit] = unit;
    if (how == PERMUTE && number)
        fm_shuffle(&random, order, units->count);
    const fm_matrix from = how == FLIP && number ? t->restored : t->contrast;
    for (size_t unit = 0; unit < units->count; unit++) {
        const double sign = how == FLIP && number ? fm_sign(&random) : 1;
        for (size_t member = 0; member < fm_part_size(units, unit); member++)
            for (size_t row = 0; row < to.rows; row++)
                FM_AT(to, row, fm_part(units, unit)[member]) =
                    sign * FM_AT(from, row, fm_part(units, order[unit])[member]);
    }
}

static bool deal(fm_scope *scope, const tester *t, scheme how, batch *b)
{
    const size_t width = t->contrast.rows, subjects = t->contrast.cols;
    size_t *order = FM_NEW(scope, size_t, subjects);
    if (!order || !fm_zeros(scope, width * b->count, subjects, &b->contrasts))
        return false;
    for (size_t d = 0; d < b->count; d++)
        draw(t, how, b->first + d, order, fm_rows(b->contrasts, d * width, width));
    if (how == FLIP)
        return true;
    if (!fm_residualise(scope, t->hypothesis->null, b->contrasts, NULL) ||
        !fm_zeros(scope, b->count, subjects, &b->squares))
        return false;
    for (size_t at = 0; at < b->count * subjects; at++)
        for (size_t row = at * width; row < (at + 1) * width; row++)
            b->squares.v[at] += b->contrasts.v[row] * b->contrasts.v[row];
    return true;
}

/* Adds the divisor of each view, whose values are a row of `field`, to `sum`. */
static bool add_clustered(fm_scope *scope, const tester *t, fm_matrix field, double *sum)
{
    const fm_partition *units = t->hypothesis->units;
    double *own = FM_NEW(scope, double, field.rows);
    for (size_t unit = 0; own && unit < units->count; unit++)
        for (size_t row = 0; row < t->contrast.rows; row++) {
            for (size_t member = 0; member < fm_part_size(units, unit); member++) {
                const size_t i = fm_part(units, unit)[member];
                fm_axpy(field.rows, FM_AT(t->contrast, row, i), fm_col(field, i), own);
            }
            for (size_t j = 0; j < field.rows; j++) {
                sum[j] += own[j] * own[j];
                own[j] = 0;
            }
        }
    return own != NULL;
}

/* Adds one output's share to the statistics' two parts, which have a row for each view and a column
 * for each draw.  `sums` are the contrasts' products with the residuals. */
static bool add_output(fm_scope *scope, const tester *t, const batch *b, fm_matrix views,
                       fm_matrix residuals, fm_matrix sums, fm_matrix above, fm_matrix below)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix field, seen;
    if (!fm_product(scratch, "TN", views, residuals, &field) ||
        !fm_product(scratch, "TN", views, sums, &seen))
        return false;
    for (size_t column = 0; column < seen.cols; column++) {
        double *sum = fm_col(above, column / t->contrast.rows);
        for (size_t j = 0; j < seen.rows; j++)
            sum[j] += FM_AT(seen, j, column) * FM_AT(seen, j, column);
    }
    if (!b->squares.v)
        return add_clustered(scratch, t, field, below.v);
    for (size_t at = 0; at < field.rows * field.cols; at++)
        field.v[at] *= field.v[at];
    fm_gemm(scope, "NT", 1, field, b->squares, 1, below);
    return true;
}

static size_t start_of(const fm_evidence *evidence, size_t feature)
{
    return evidence->start ? evidence->start[feature] : feature;
}

/* Takes features `first` to `end` - 1 into the batch's totals. */
static bool judge(fm_scope *scope, const tester *t, const batch *b, const fm_evidence *evidence,
                  fm_matrix sums, size_t first, size_t end)
{
    FM_SCRATCH(scratch, scope);
    const size_t size = evidence->views.rows, origin = start_of(evidence, first);
    const fm_matrix views = fm_cols(evidence->views, origin, start_of(evidence, end) - origin);
    fm_matrix above, below;
    if (!fm_zeros(scratch, views.cols, b->count, &above) ||
        !fm_zeros(scratch, views.cols, b->squares.v ? b->count : 1, &below))
        return false;
    for (size_t row = 0; row < sums.rows; row += size)
        if (!add_output(scope, t, b, views, fm_rows(evidence->residuals, row, size),
                        fm_rows(sums, row, size), above, below))
            return false;
    for (size_t d = 0; d < b->count; d++)
        for (size_t f = first; f < end; f++) {
            double top = 0, bottom = 0;
            for (size_t j = start_of(evidence, f); j < start_of(evidence, f + 1); j++) {
                top += FM_AT(above, j - origin, d);
                bottom += FM_AT(below, j - origin, b->squares.v ? d : 0);
            }
            const double ratio = bottom > 0 ? top / bottom : 0;
            b->total[d] = evidence->weight ? b->total[d] + evidence->weight[f] * ratio
                                           : fmax(b->total[d], ratio);
            if (b->first + d == 0)
                evidence->statistic[f] = bottom > 0 ? ratio : NAN;
        }
    return true;
}

/* The totals of all the draws of one scheme.  Progress counts features times draws. */
static bool run(fm_scope *scope, const tester *t, scheme how, const fm_evidence *evidence,
                size_t count, double *totals, size_t *done, size_t work)
{
    const size_t draws = t->hypothesis->draws + 1;
    const size_t most = fm_max(ROOM / (t->contrast.rows * fm_max(t->contrast.cols, 2048)), 32);
    for (size_t first = 0; first < draws; first += most) {
        FM_SCRATCH(scratch, scope);
        batch b = {.first = first, .count = fm_min(draws - first, most)};
        b.total = totals + first;
        if (!deal(scratch, t, how, &b))
            return false;
        for (const fm_evidence *e = evidence; e < evidence + count; e++) {
            fm_matrix sums;
            if (!fm_product(scratch, "NT", e->residuals, b.contrasts, &sums))
                return false;
            for (size_t f = 0; f < e->features; f += BLOCK) {
                const size_t end = fm_min(f + BLOCK, e->features);
                if (!judge(scope, t, &b, e, sums, f, end))
                    return false;
                fm_progress(scope, t->hypothesis->name, *done += (end - f) * b.count, work);
            }
        }
    }
    return true;
}

static double share_beyond(const double *totals, size_t draws, double statistic)
{
    size_t beyond = 0;
    for (size_t d = 0; d < draws; d++)
        beyond += totals[d] >= statistic * (1 - 1e-9);
    return (double)beyond / (double)draws;
}

bool fm_resample(fm_scope *scope, const fm_hypothesis *hypothesis, fm_evidence *evidence,
                 size_t count, double *statistic, double *p)
{
    FM_SCRATCH(scratch, scope);
    const size_t draws = hypothesis->draws + 1;
    tester t;
    if (!prepare(scratch, hypothesis, &t))
        return false;

    /* Groups cannot be exchanged, and a lone constant is not changed by it. */
    const bool exchange = hypothesis->units->count == t.contrast.cols && hypothesis->null->x.rows;
    size_t done = 0, work = 0;
    for (size_t e = 0; e < count; e++)
        work += evidence[e].features * draws * (exchange ? 2 : 1);
    *p = 0;
    for (scheme how = FLIP; how <= (exchange ? PERMUTE : FLIP); how++) {
        double *totals = FM_NEW(scratch, double, draws);
        if (!totals || !run(scope, &t, how, evidence, count, totals, &done, work))
            return false;
        *statistic = totals[0];
        *p = fmax(*p, share_beyond(totals, draws, totals[0]));
        for (const fm_evidence *e = evidence; e < evidence + count; e++)
            for (size_t f = 0; e->p && f < e->features; f++)
                e->p[f] = isnan(e->statistic[f])
                              ? NAN
                              : fmax(e->p[f], share_beyond(totals, draws, e->statistic[f]));
    }
    return true;
}
