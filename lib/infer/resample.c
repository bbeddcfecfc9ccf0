/* With c the term's columns, residualised on the others and whitened, and e a view of the null
 * residuals, the statistic is the cluster-studentised score
 *
 *     |sum_i c_i e_i|^2 / sum_units |sum_{i in unit} c_i e_i|^2.
 *
 * Moving or flipping the residuals (Freedman and Lane, "A Nonstochastic Interpretation of Reported
 * Significance Levels") is the same as moving or flipping c, so a batch of draws is a product of
 * matrices.  Permutations need exchangeable errors and flips symmetric ones.  Where both can be
 * done the larger p-value is given, which holds its level if either assumption does.
 *
 * Flipped residuals f e are refitted, or the test would be liberal under unequal variances.  With u
 * the null model's whitened columns and M a unit's sum of c_i u_i', that adds to the divisor
 *
 *     (sum_i f_i u_i e_i)' (sum_i f_i z_i e_i),    z_i = (sum_units M'M) u_i - 2 M'c_i. */
#include "infer/resample.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "base/random.h"

enum { ROOM = 1 << 22, BLOCK = 512 };

typedef enum { FLIP, PERMUTE } scheme;

typedef struct {
    const fm_hypothesis *hypothesis;
    fm_matrix rows;     /* c, u and z, with a column for each subject */
    size_t width;       /* of c */
    fm_matrix *divisor; /* of each view of each piece of evidence, for the data as they are */
} tester;

/* Draws in a run.  Draw 0 is the data as they are. */
typedef struct {
    scheme how;
    size_t first, count;
    fm_matrix rows;    /* for each draw in turn: all the tester's if flipped, else those of c */
    fm_matrix squares; /* of a permutation: |c_i|^2 for each draw */
    double *total;     /* each draw's sum or maximum */
} batch;

static bool whiten(fm_scope *scope, fm_matrix rows)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix root;
    if (!fm_product(scratch, "NT", rows, rows, &root) || !fm_cholesky(scope, root))
        return false;
    fm_solve_left(scope, FM_AS_IS, root, rows);
    return true;
}

static bool find_refit(fm_scope *scope, const fm_partition *units, fm_matrix c, fm_matrix u,
                       fm_matrix z)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix own, all;
    if (!fm_zeros(scratch, c.rows, u.rows, &own) || !fm_zeros(scratch, u.rows, u.rows, &all))
        return false;
    for (size_t unit = 0; unit < units->count; unit++) {
        const size_t *member = fm_part(units, unit), count = fm_part_size(units, unit);
        for (size_t i = 0; i < count; i++)
            fm_gemm(scope, "NT", 1, fm_cols(c, member[i], 1), fm_cols(u, member[i], 1), i > 0, own);
        for (size_t i = 0; i < count; i++)
            fm_gemm(scope, "TN", -2, own, fm_cols(c, member[i], 1), 0, fm_cols(z, member[i], 1));
        fm_gemm(scope, "TN", 1, own, own, 1, all);
    }
    fm_gemm(scope, "NN", 1, all, u, 1, z);
    return true;
}

/* Adds the divisor of each view, for one output. */
static bool add_divisors(fm_scope *scope, const tester *t, fm_matrix views, fm_matrix residuals,
                         double *sum)
{
    FM_SCRATCH(scratch, scope);
    const fm_partition *units = t->hypothesis->units;
    double *own = FM_NEW(scratch, double, views.cols);
    fm_matrix field;
    if (!own || !fm_product(scratch, "TN", views, residuals, &field))
        return false;
    for (size_t unit = 0; unit < units->count; unit++)
        for (size_t row = 0; row < t->width; row++) {
            for (size_t member = 0; member < fm_part_size(units, unit); member++) {
                const size_t i = fm_part(units, unit)[member];
                fm_axpy(field.rows, FM_AT(t->rows, row, i), fm_col(field, i), own);
            }
            for (size_t j = 0; j < field.rows; j++) {
                sum[j] += own[j] * own[j];
                own[j] = 0;
            }
        }
    return true;
}

static bool find_divisors(fm_scope *scope, const tester *t, const fm_evidence *evidence,
                          fm_matrix *out)
{
    const fm_matrix views = evidence->views;
    bool ok = fm_zeros(scope, views.cols, 1, out);
    for (size_t first = 0; first < views.cols; first += BLOCK)
        for (size_t row = 0; ok && row < evidence->residuals.rows; row += views.rows)
            ok = add_divisors(scope, t, fm_cols(views, first, fm_min(views.cols - first, BLOCK)),
                              fm_rows(evidence->residuals, row, views.rows), out->v + first);
    return ok;
}

static bool prepare(fm_scope *scope, const fm_hypothesis *hypothesis, const fm_evidence *evidence,
                    size_t count, tester *out)
{
    const size_t width = hypothesis->term.rows, others = hypothesis->null->x.rows;
    *out = (tester){
        .hypothesis = hypothesis, .width = width, .divisor = FM_NEW(scope, fm_matrix, count)};
    if (!out->divisor || !fm_zeros(scope, width + 2 * others, hypothesis->term.cols, &out->rows))
        return false;
    const fm_matrix c = fm_rows(out->rows, 0, width), u = fm_rows(out->rows, width, others);
    fm_assign(c, hypothesis->term);
    fm_assign(u, hypothesis->null->rooted);
    bool ok =
        fm_residualise(scope, hypothesis->null, c, NULL) && whiten(scope, c) && whiten(scope, u) &&
        find_refit(scope, hypothesis->units, c, u, fm_rows(out->rows, width + others, others));
    for (size_t e = 0; ok && e < count; e++)
        ok = find_divisors(scope, out, &evidence[e], &out->divisor[e]);
    return ok;
}

static size_t rows_drawn(const tester *t, scheme how)
{
    return how == FLIP ? t->rows.rows : t->width;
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
    for (size_t unit = 0; unit < units->count; unit++) {
        const double sign = how == FLIP && number ? fm_sign(&random) : 1;
        for (size_t member = 0; member < fm_part_size(units, unit); member++)
            for (size_t row = 0; row < to.rows; row++)
                FM_AT(to, row, fm_part(units, unit)[member]) =
                    sign * FM_AT(t->rows, row, fm_part(units, order[unit])[member]);
    }
}

static bool deal(fm_scope *scope, const tester *t, batch *b)
{
    const size_t width = rows_drawn(t, b->how), subjects = t->rows.cols;
    size_t *order = FM_NEW(scope, size_t, subjects);
    if (!order || !fm_zeros(scope, width * b->count, subjects, &b->rows))
        return false;
    for (size_t d = 0; d < b->count; d++)
        draw(t, b->how, b->first + d, order, fm_rows(b->rows, d * width, width));
    if (b->how == FLIP)
        return true;
    if (!fm_residualise(scope, t->hypothesis->null, b->rows, NULL) ||
        !fm_zeros(scope, b->count, subjects, &b->squares))
        return false;
    for (size_t at = 0; at < b->count * subjects; at++)
        for (size_t row = at * width; row < (at + 1) * width; row++)
            b->squares.v[at] += b->rows.v[row] * b->rows.v[row];
    return true;
}

/* Adds the products of a's and b's columns, row by row. */
FM_VECTORISED static void add_products(fm_matrix a, fm_matrix b, double *sum)
{
    for (size_t column = 0; column < a.cols; column++)
        for (size_t j = 0; j < a.rows; j++)
            sum[j] += FM_AT(a, j, column) * FM_AT(b, j, column);
}

/* Adds one output's share to the statistics' two parts, which have a row for each view and a column
 * for each draw.  `sums` are the products of the batch's rows with the residuals. */
static bool add_output(fm_scope *scope, const tester *t, const batch *b, fm_matrix views,
                       fm_matrix residuals, fm_matrix sums, fm_matrix above, fm_matrix below)
{
    FM_SCRATCH(scratch, scope);
    const size_t width = rows_drawn(t, b->how), others = (width - t->width) / 2;
    fm_matrix field, seen;
    if (!fm_product(scratch, "TN", views, sums, &seen))
        return false;
    for (size_t d = 0; d < b->count; d++) {
        const size_t u = d * width + t->width;
        const fm_matrix c = fm_cols(seen, d * width, t->width);
        add_products(c, c, fm_col(above, d));
        add_products(fm_cols(seen, u, others), fm_cols(seen, u + others, others), fm_col(below, d));
    }
    if (b->how == FLIP)
        return true;
    if (!fm_product(scratch, "TN", views, residuals, &field))
        return false;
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
                  const double *divisor, fm_matrix sums, size_t first, size_t end)
{
    FM_SCRATCH(scratch, scope);
    const size_t size = evidence->views.rows, origin = start_of(evidence, first);
    const fm_matrix views = fm_cols(evidence->views, origin, start_of(evidence, end) - origin);
    fm_matrix above, below;
    if (!fm_zeros(scratch, views.cols, b->count, &above) ||
        !fm_zeros(scratch, views.cols, b->count, &below))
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
                bottom += FM_AT(below, j - origin, d) + (b->how == FLIP ? divisor[j] : 0);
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
    const size_t most = fm_max(ROOM / (rows_drawn(t, how) * fm_max(t->rows.cols, 2048)), 4);
    for (size_t first = 0; first < draws; first += most) {
        FM_SCRATCH(scratch, scope);
        batch b = {.how = how, .first = first, .count = fm_min(draws - first, most)};
        b.total = totals + first;
        if (!deal(scratch, t, &b))
            return false;
        for (const fm_evidence *e = evidence; e < evidence + count; e++) {
            fm_matrix sums;
            if (!fm_product(scratch, "NT", e->residuals, b.rows, &sums))
                return false;
            for (size_t f = 0; f < e->features; f += BLOCK) {
                const size_t end = fm_min(f + BLOCK, e->features);
                if (!judge(scope, t, &b, e, t->divisor[e - evidence].v, sums, f, end))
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
    if (!prepare(scratch, hypothesis, evidence, count, &t))
        return false;

    /* Groups cannot be exchanged, and a lone constant is not changed by it. */
    const bool exchange = hypothesis->units->count == t.rows.cols && hypothesis->null->x.rows;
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
