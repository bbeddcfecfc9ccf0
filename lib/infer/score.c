/* Each point is a regression of its own, on the rows that are seen there.  With c the tested
 * columns, made orthonormal and orthogonal to the null model's, and e the null residuals, the score
 * is c e, and unit g's share of it is c_g e_g (Hemerik, Goeman and Finos, "Robust Testing in
 * Generalized Linear Models by Sign Flipping Score Contributions").
 *
 * The shares would be independent if the null model were known.  Two things make up for fitting it:
 *
 *   - It is fitted with each unit weighted by its precision.  Otherwise a few noisy units shift the
 *     residuals of all the quiet ones together.  The score itself does not depend on these weights.
 *   - Each share is scaled to the variance that it would have had, as in HC2 (MacKinnon and White,
 *     "Some Heteroskedasticity-Consistent Covariance Matrix Estimators with Improved Finite Sample
 *     Properties").
 *
 * Independent rows pool their residuals for the score's variance, as F does.  With sign flips that
 * needs no equal variances, and it withstands skewed errors far better than a sandwich does.
 *
 * With few rows, the null residuals of a strong effect are mostly that effect, and their flips
 * rival the data unless each has an F of its own.  So there the null model is refitted to every
 * draw, in place of the scaling: the restricted wild bootstrap (Davidson and Flachaire, "The Wild
 * Bootstrap, Tamed at Last").  That takes a flipped sum for each null column, and gains nothing
 * with many rows.
 */
#include "infer/score.h"

#include <math.h>
#include <string.h>

#include "base/blas.h"
#include "base/factor.h"
#include "base/parallel.h"
#include "base/sort.h"

/* A share of a sum of squares of the design that is rounding error, and the same for the data. */
#define NEGLIGIBLE 1e-10
#define NO_VARIATION 1e-26

enum { WEIGHING_POINTS = 32, POINTS_A_JOB = 32, FEW_ROWS = 32 };

/* The design on one set of rows.  Each matrix has a column for each row, and is 0 at the others. */
typedef struct fm_projection {
    fm_matrix null, tested; /* orthonormal rows, or projectors' if the rank falls short */
    fm_matrix solve, fit;   /* the weighted null fit of y is (y solve') fit */
    double *enlarge;        /* each unit's share, for its leverage */
    double *room;           /* the variance of that share under the full model's residuals */
    double rank, df, span;
    size_t bearing;
} projection;

typedef struct {
    fm_field whole;
    const size_t *point;
} picked;

static bool read_picked(fm_scope *scope, const fm_field *field, size_t first, fm_matrix to)
{
    const picked *from = field->source;
    const size_t *point = from->point + first, count = to.rows / field->outputs;
    for (size_t j = 0, run; j < count; j += run) {
        for (run = 1; j + run < count && point[j] != FM_NONE && point[j + run] == point[j] + run;)
            run++;
        const fm_matrix own = fm_rows(to, j * field->outputs, run * field->outputs);
        if (point[j] == FM_NONE)
            fm_fill(own, NAN);
        else if (!from->whole.read(scope, &from->whole, point[j], own))
            return false;
    }
    return true;
}

bool fm_field_pick(fm_scope *scope, const fm_field *field, const size_t *point, size_t count,
                   fm_field *out)
{
    const picked from = {*field, point};
    *out = (fm_field){count, field->outputs, read_picked, FM_COPY(scope, picked, &from, 1)};
    return out->source != NULL;
}

static bool grouped(const fm_mixed *design)
{
    return design->units.count < design->x.cols;
}

bool fm_orthonormalise(fm_scope *scope, fm_matrix a, double size, fm_matrix *out, double *rank)
{
    FM_SCRATCH(scratch, scope);
    double *values = FM_NEW(scratch, double, a.rows);
    fm_matrix vectors, root;
    if (!values || !fm_product(scratch, "NT", a, a, &vectors) ||
        (a.rows && !fm_eigen(scratch, vectors, values)))
        return false;
    *rank = 0;
    for (size_t k = 0; k < a.rows; k++) {
        const bool kept = values[k] > NEGLIGIBLE * size;
        fm_scale(fm_cols(vectors, k, 1), kept ? 1 / sqrt(sqrt(values[k])) : 0);
        *rank += kept;
    }
    return fm_product(scratch, "NT", vectors, vectors, &root) &&
           fm_product(scope, "NN", root, a, out);
}

bool fm_remove_fit(fm_scope *scope, fm_matrix solve, fm_matrix fit, fm_matrix y)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix coefficients;
    if (!fm_product(scratch, "NT", y, solve, &coefficients))
        return false;
    fm_gemm(scope, "NN", -1, coefficients, fit, 1, y);
    return true;
}

static void scale_units(const fm_partition *units, const double *factor, bool inverse, fm_matrix a)
{
    for (size_t g = 0; g < units->count; g++) {
        const double root = inverse ? 1 / sqrt(factor[g]) : sqrt(factor[g]);
        for (size_t m = 0; m < fm_part_size(units, g); m++)
            fm_scale(fm_cols(a, fm_part(units, g)[m], 1), root);
    }
}

/* |a_g b_g'|^2, over the rows of unit g. */
static double overlap(const fm_partition *units, size_t g, fm_matrix a, fm_matrix b)
{
    const size_t *member = fm_part(units, g), count = fm_part_size(units, g);
    if (count == 1)
        return fm_dot(a.rows, fm_col(a, *member), fm_col(a, *member)) *
               fm_dot(b.rows, fm_col(b, *member), fm_col(b, *member));
    double squares = 0;
    for (size_t j = 0; j < a.rows; j++)
        for (size_t k = 0; k < b.rows; k++) {
            double sum = 0;
            for (size_t m = 0; m < count; m++)
                sum += FM_AT(a, j, member[m]) * FM_AT(b, k, member[m]);
            squares += sum * sum;
        }
    return squares;
}

/* Fills in what each unit's leverage decides.  `weighted` is the null model's orthonormal basis
 * under the precisions.  A group gives the error as many dimensions as it has tested ones. */
static void find_leverages(const fm_partition *units, fm_matrix weighted, projection *p,
                           double *dimensions)
{
    double room = 0;
    *dimensions = 0;
    for (size_t g = 0; g < units->count; g++) {
        double size = 0;
        for (size_t m = 0; m < fm_part_size(units, g); m++) {
            const double *c = fm_col(p->tested, fm_part(units, g)[m]);
            size += fm_dot(p->tested.rows, c, c);
        }
        if (size < NEGLIGIBLE * NEGLIGIBLE)
            continue;
        const double own = overlap(units, g, p->tested, p->tested);
        const double left = size - overlap(units, g, p->null, p->tested);
        p->enlarge[g] =
            sqrt(size / fmax(size - overlap(units, g, weighted, p->tested), NEGLIGIBLE * size));
        p->room[g] = left - own > sqrt(NEGLIGIBLE) * size ? left - own : 0;
        p->bearing++;
        room += p->room[g];
        *dimensions += size * left / own;
        p->span += size * size / own;
    }
    p->bearing = room > 0 ? p->bearing : 0;
}

static bool project(fm_scope *scope, const fm_hypothesis *h, const bool *seen, projection *p)
{
    FM_SCRATCH(scratch, scope);
    const fm_partition *units = &h->design->units;
    const size_t others = h->columns.rows - h->width;
    double null_rank, rows = 0, dimensions;
    fm_matrix z;
    *p = (projection){.enlarge = FM_NEW(scope, double, units->count),
                      .room = FM_NEW(scope, double, units->count)};
    if (!p->enlarge || !p->room || !fm_clone(scratch, h->columns, &z) ||
        !fm_whiten(scratch, h->design, seen, z, NULL))
        return false;
    const fm_matrix null = fm_rows(z, 0, others), tested = fm_rows(z, others, h->width);
    const double size = fm_inner(z, z) / (double)z.rows;
    if (!fm_orthonormalise(scope, null, size, &p->null, &null_rank) ||
        !fm_remove_fit(scratch, p->null, p->null, tested) ||
        !fm_orthonormalise(scope, tested, size, &p->tested, &p->rank))
        return false;

    p->solve = p->fit = p->null;
    if (h->precision) {
        fm_assign(null, p->null);
        scale_units(units, h->precision, false, null);
        if (!fm_orthonormalise(scope, null, 1, &p->solve, &null_rank) ||
            !fm_clone(scope, p->solve, &p->fit))
            return false;
    }
    find_leverages(units, p->solve, p, &dimensions);
    if (h->precision) {
        scale_units(units, h->precision, false, p->solve);
        scale_units(units, h->precision, true, p->fit);
    }
    for (size_t i = 0; i < z.cols; i++)
        rows += !seen || seen[i];
    p->span = grouped(h->design) ? p->span : rows;
    p->df = grouped(h->design) ? fmax(dimensions - p->rank, 1) : rows - null_rank - p->rank;
    return true;
}

bool fm_hypothesis_from(fm_scope *scope, const fm_mixed *design, fm_matrix l, fm_hypothesis *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t columns = l.cols, others = columns - l.rows;
    double *values = FM_NEW(scratch, double, columns);
    fm_matrix vectors, z, r;
    *out = (fm_hypothesis){design, l.rows, .whole = FM_NEW(scope, projection, 1)};
    out->refitted = !grouped(design) && design->x.cols <= FEW_ROWS ? others : 0;
    if (!values || !out->whole || !fm_product(scratch, "TN", l, l, &vectors) ||
        !fm_eigen(scratch, vectors, values) || !fm_zeros(scratch, columns, columns, &r))
        return false;
    fm_transpose(fm_cols(vectors, others, l.rows), l); /* after the null space of L */
    if (!fm_product(scratch, "TN", design->x, vectors, &z) || !fm_qr(scratch, z, r))
        return false;
    for (size_t k = others; k < columns; k++)
        fm_scale(fm_cols(z, k, 1), copysign(1, FM_AT(r, k, k)));
    if (!fm_transposed(scope, z, &out->columns) || !project(scope, out, NULL, out->whole))
        return false;
    out->bearing = out->whole->bearing;
    out->rank = out->whole->rank;
    out->df = out->whole->df;
    out->span = out->whole->span;
    return true;
}

/* Which rows have all the outputs of each point: one point's, then the next's. */
static bool *find_seen(fm_scope *scope, fm_matrix values, size_t outputs)
{
    const size_t points = values.rows / outputs;
    bool *seen = FM_NEW2(scope, bool, points, values.cols);
    for (size_t i = 0; seen && i < values.cols; i++)
        for (size_t j = 0; j < points; j++)
            seen[j * values.cols + i] = fm_finite(fm_block(values, j * outputs, i, outputs, 1));
    return seen;
}

/* The sum of squares of each row. */
FM_VECTORISED static void add_squares(fm_matrix a, double *sum)
{
    for (size_t i = 0; i < a.cols; i++)
        for (size_t j = 0; j < a.rows; j++)
            sum[j] += FM_AT(a, j, i) * FM_AT(a, j, i);
}

/* Scores the points of a block from `first` on, whose values are y and whose design is p. */
static bool score_run(fm_scope *scope, const fm_hypothesis *h, const projection *p, fm_matrix y,
                      size_t outputs, size_t first, const fm_scores *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_partition *units = &h->design->units;
    const size_t sets = h->width + h->refitted, cells = out->total.rows / sets,
                 cell = first * outputs;
    const bool pooled = !grouped(h->design);
    enum { BEFORE, AFTER, UNEXPLAINED, SCORE, SHARES, SUMS };
    fm_matrix sums, along, total;
    if (!fm_zeros(scratch, y.rows, SUMS, &sums))
        return false;
    add_squares(y, fm_col(sums, BEFORE));
    if (!fm_remove_fit(scratch, p->solve, p->fit, y) ||
        !fm_product(scratch, "NT", y, p->null, &along) ||
        !fm_product(scratch, "NT", y, p->tested, &total))
        return false;
    add_squares(y, fm_col(sums, AFTER));
    add_squares(along, fm_col(sums, UNEXPLAINED));
    add_squares(total, fm_col(sums, SCORE));

    for (size_t k = 0; k < sets; k++) {
        const bool tested = k < h->width;
        const size_t own = tested ? k : k - h->width;
        const fm_matrix columns = tested ? p->tested : p->null;
        const fm_matrix shares = fm_rows(out->units, k * cells + cell, y.rows);
        fm_assign(fm_rows(out->total, k * cells + cell, y.rows),
                  fm_cols(tested ? total : along, own, 1));
        for (size_t g = 0; g < units->count; g++)
            for (size_t m = 0; m < fm_part_size(units, g); m++) {
                const size_t i = fm_part(units, g)[m];
                fm_axpy(y.rows, (h->refitted ? 1 : p->enlarge[g]) * FM_AT(columns, own, i),
                        fm_col(y, i), fm_col(shares, g));
            }
        if (!pooled)
            add_squares(shares, fm_col(sums, SHARES));
    }

    const double share = p->rank / (p->df + p->rank);
    for (size_t j = 0; j < y.rows / outputs; j++) {
        double sum[SUMS];
        for (size_t s = 0; s < SUMS; s++)
            sum[s] = fm_sum(outputs, &FM_AT(sums, j * outputs, s));
        const double variance = pooled ? share * sum[AFTER] : sum[SHARES];
        const double classical = pooled ? share * (sum[AFTER] - sum[UNEXPLAINED]) : variance;
        fm_point_test *point = &out->point[first + j];
        *point = (fm_point_test){0, p->rank, p->df, p->span, NAN};
        if (p->bearing && variance > NO_VARIATION * sum[BEFORE]) {
            point->variance = variance;
            point->f = fm_f_of_ratio(point, sum[SCORE] / classical);
            continue;
        }
        fm_fill(fm_rows(y, j * outputs, outputs), 0);
        for (size_t row = cell + j * outputs; row < out->total.rows; row += cells) {
            fm_fill(fm_rows(out->total, row, outputs), 0);
            fm_fill(fm_rows(out->units, row, outputs), 0);
        }
    }
    if (pooled)
        fm_scale(y, p->bearing ? sqrt(share) : 0);
    return true;
}

typedef struct {
    const fm_hypothesis *hypothesis;
    fm_matrix values;
    size_t outputs;
    const bool *seen;
    const fm_scores *scores;
} gappy;

/* A run of points that have the same gaps has one design. */
static bool score_runs(fm_scope *scope, void *context, size_t begin, size_t points)
{
    const gappy *job = context;
    const fm_hypothesis *h = job->hypothesis;
    const size_t rows = job->values.cols, outputs = job->outputs;
    for (size_t first = begin, end = begin + 1; first < points; first = end++) {
        FM_SCRATCH(scratch, scope);
        const bool *seen = job->seen + first * rows;
        while (end < points && memcmp(seen, job->seen + end * rows, rows * sizeof *seen) == 0)
            end++;
        const fm_matrix y = fm_rows(job->values, first * outputs, (end - first) * outputs);
        projection p = *h->whole;
        if (!fm_whiten(scratch, h->design, seen, y, NULL) ||
            (memchr(seen, false, rows) && !project(scratch, h, seen, &p)) ||
            !score_run(scratch, h, &p, y, outputs, first, job->scores))
            return false;
    }
    return true;
}

bool fm_scores_from(fm_scope *scope, const fm_hypothesis *h, fm_matrix values, size_t outputs,
                    fm_scores *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t points = values.rows / outputs, rows = (h->width + h->refitted) * values.rows;
    if (!(out->point = FM_NEW(scope, fm_point_test, points)) ||
        !fm_zeros(scope, rows, 1, &out->total) ||
        !fm_zeros(scope, rows, h->design->units.count, &out->units))
        return false;
    out->spread = grouped(h->design) ? out->units : values;
    if (fm_finite(values))
        return fm_whiten(scope, h->design, NULL, values, NULL) &&
               score_run(scope, h, h->whole, values, outputs, 0, out);

    gappy job = {h, values, outputs, find_seen(scratch, values, outputs), out};
    return job.seen && fm_parallel(scope, points, POINTS_A_JOB, score_runs, &job);
}

/* Adds each unit's squared share of the score at one point, under the full model's residuals, over
 * what it would be if the units were alike. */
static bool add_variances(fm_scope *scope, const fm_hypothesis *h, fm_matrix y, double *sum,
                          double *count)
{
    FM_SCRATCH(scratch, scope);
    const fm_partition *units = &h->design->units;
    const bool *seen = find_seen(scratch, y, y.rows);
    double *squares = FM_NEW(scratch, double, units->count);
    projection p = *h->whole;
    if (!seen || !squares || (memchr(seen, false, y.cols) && !project(scratch, h, seen, &p)) ||
        !fm_whiten(scratch, h->design, seen, y, NULL))
        return false;
    const double before = fm_inner(y, y);
    if (!fm_remove_fit(scratch, p.null, p.null, y) ||
        !fm_remove_fit(scratch, p.tested, p.tested, y))
        return false;
    for (size_t g = 0; g < units->count; g++)
        squares[g] = overlap(units, g, y, p.tested);
    const double total = fm_sum(units->count, squares), room = fm_sum(units->count, p.room);
    for (size_t g = 0; total > NO_VARIATION * before && g < units->count; g++)
        if (p.room[g] > 0) {
            sum[g] += squares[g] / p.room[g] * room / total;
            count[g]++;
        }
    return true;
}

/* Each unit starts with one point's worth of the common variance, which bounds its precision. */
bool fm_hypothesis_weigh(fm_scope *scope, fm_hypothesis *h, const fm_field *field)
{
    FM_SCRATCH(scratch, scope);
    const size_t units = h->design->units.count, points = fm_min(field->points, WEIGHING_POINTS);
    double *sum = FM_NEW(scratch, double, units), *count = FM_NEW(scope, double, units);
    fm_matrix y;
    if (!sum || !count || !fm_zeros(scratch, field->outputs, h->columns.cols, &y))
        return false;
    for (size_t k = 0; k < points; k++)
        if (!field->read(scratch, field, fm_even_index(k, points, field->points), y) ||
            !add_variances(scratch, h, y, sum, count))
            return false;
    for (size_t g = 0; g < units; g++)
        count[g] = (count[g] + 1) / (sum[g] + 1);
    h->precision = count;
    return (h->whole = FM_NEW(scope, projection, 1)) && project(scope, h, NULL, h->whole);
}
