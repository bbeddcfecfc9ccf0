#include "infer/uncertainty.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "infer/band.h"
#include "infer/maxima.h"
#include "infer/moderate.h"

/* A cell keeps a covariance for so many dimensions of the units' scores. */
enum { SCORES_EACH = 4 };

/* Makes a block of some columns, if what is left of the allowance covers its covariances. */
static bool join(size_t first, size_t count, size_t *allowance, size_t *block)
{
    const size_t cost = count * (count - 1) / 2;
    const bool fits = count <= FM_WIDEST_BLOCK && cost <= *allowance;
    *allowance -= fits ? cost : 0;
    for (size_t p = first; p < first + count; p++)
        block[p] = fits ? first : p;
    return fits;
}

static size_t count_entries(const size_t *block, size_t columns)
{
    size_t entries = 0;
    for (size_t p = 0; p < columns; p++)
        entries += p - block[p] + 1;
    return entries;
}

bool fm_uncertainty_create(fm_scope *scope, const fm_design *design, size_t scores, size_t points,
                           size_t outputs, fm_uncertainty *out)
{
    const size_t columns = design->columns, cells = points * outputs;
    size_t allowance = scores / SCORES_EACH;
    *out = (fm_uncertainty){.outputs = outputs, .block = FM_NEW2(scope, size_t, 2, columns)};
    if (!out->block)
        return false;
    out->kept = join(0, columns, &allowance, out->block) ? columns : 2 * columns;
    for (size_t t = 0; out->kept > columns && t < design->terms; t++)
        (void)join(columns + design->term[t].first, design->term[t].columns, &allowance,
                   out->block);
    if (!fm_zeros(scope, columns, cells, &out->shift) ||
        !fm_zeros(scope, FM_SCATTER_ROWS, cells, &out->scatter))
        return false;
    fm_fill(out->shift, NAN);
    fm_fill(out->scatter, NAN);
    return fm_zeros(scope, count_entries(out->block, out->kept), cells, &out->root) &&
           fm_zeros(scope, 2 * columns, cells, &out->df) &&
           fm_zeros(scope, columns, cells, &out->null);
}

/* The covariance may be singular: a pivot that is rounding error gives a column of zeros. */
void fm_block_cholesky(const fm_uncertainty *uncertainty, double *packed)
{
    double *start = packed, *row = packed;
    for (size_t p = 0; p < uncertainty->kept; p++) {
        const size_t k = p - uncertainty->block[p];
        start = k ? start : row;
        const double *above = start;
        for (size_t c = 0; c < k; above += ++c)
            row[c] = above[c] > 0 ? (row[c] - fm_dot(c, row, above)) / above[c] : 0;
        const double pivot = row[k] - fm_dot(k, row, row);
        row[k] = pivot > 1e-14 * row[k] ? sqrt(pivot) : 0;
        row += k + 1;
    }
}

/* a = root^-1 a, for the fitted coefficients. */
static void divide(const fm_uncertainty *uncertainty, const double *root, fm_matrix a)
{
    for (size_t c = 0; c < a.cols; c++) {
        double *const own = fm_col(a, c);
        const double *row = root + a.rows;
        for (size_t p = 0; p < a.rows; p++) {
            const size_t k = a.rows + p - uncertainty->block[a.rows + p];
            own[p] = row[k] > 0 ? (own[p] - fm_dot(k, row, own + p - k)) / row[k] : 0;
            row += k + 1;
        }
    }
}

bool fm_uncertainty_pool(fm_scope *scope, fm_matrix covariance, fm_uncertainty *out)
{
    FM_SCRATCH(scratch, scope);
    double *root = FM_NEW(scratch, double, out->root.rows);
    if (!root)
        return false;
    for (size_t p = 0, columns = covariance.rows, e = columns; p < columns; p++)
        for (size_t c = out->block[columns + p] - columns; c <= p; c++)
            root[e++] = FM_AT(covariance, p, c);
    fm_block_cholesky(out, root);
    divide(out, root, covariance);
    if (!fm_transposed(scope, covariance, &out->correlation))
        return false;
    divide(out, root, out->correlation);
    for (size_t p = 0; p < covariance.rows; p++)
        FM_AT(out->correlation, p, p) = 1;
    return true;
}

bool fm_uncertainty_trim(fm_uncertainty *uncertainty)
{
    const fm_matrix df = uncertainty->df;
    size_t first = FM_NONE;
    bool same = true;
    for (size_t cell = 0; cell < df.cols; cell++) {
        if (isnan(FM_AT(uncertainty->shift, 0, cell)))
            continue;
        first = fm_min(first, cell);
        for (size_t p = 0; p < df.rows; p++)
            same &= fabs(FM_AT(df, p, cell) / FM_AT(df, p, first) - 1) < 1e-9;
    }
    if (same && first != FM_NONE)
        uncertainty->df = fm_cols(df, first, 1);
    if (!same)
        uncertainty->unscaled.cols = 0;
    if (fm_inner(uncertainty->null, uncertainty->null) == 0)
        uncertainty->null.cols = 0;
    return first != FM_NONE;
}

bool fm_determined(const fm_uncertainty *uncertainty, const double *x, size_t cell)
{
    const fm_matrix null = uncertainty->null;
    return !null.cols ||
           fabs(fm_dot(null.rows, x, fm_col(null, cell))) <= 1e-4 * sqrt(fm_dot(null.rows, x, x));
}

/* A combination of R's coefficients, by those that it involves. */
typedef struct {
    size_t count;
    size_t *column, *row; /* of each: its number, and where its row of a root begins */
    double *weight;
    const double *x; /* the same, of the fitted columns */
} combination;

/* Solves to_user' c = x, unless x is a row of to_user, and drops what is rounding error. */
static bool express(fm_scope *scope, const fm_uncertainty *uncertainty, const fm_design *design,
                    const double *x, combination *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t columns = design->columns;
    const fm_matrix to_user = design->to_user;
    *out = (combination){0, FM_NEW(scope, size_t, columns), FM_NEW(scope, size_t, columns),
                         FM_NEW(scope, double, columns), x};
    bool found = false;
    if (!out->column || !out->row || !out->weight)
        return false;
    for (size_t p = 0; !found && p < columns; p++) {
        size_t same = 0;
        while (same < columns && FM_AT(to_user, p, same) == x[same])
            same++;
        out->weight[p] = found = same == columns;
    }
    fm_matrix system;
    if (!found) {
        fm_axpy(columns, 1, x, out->weight);
        if (!fm_transposed(scratch, to_user, &system) ||
            !fm_lu_solve(scope, system, fm_view(out->weight, columns, 1)))
            return false;
    }
    const double least = 1e-20 * fm_dot(columns, x, x);
    for (size_t p = 0, row = 0; p < columns; row += p - uncertainty->block[p] + 1, p++) {
        const double weight = out->weight[p];
        const fm_matrix own = fm_rows(to_user, p, 1);
        if (weight == 0 || weight * weight * fm_inner(own, own) <= least)
            continue;
        out->column[out->count] = p;
        out->row[out->count] = row;
        out->weight[out->count++] = weight;
    }
    return true;
}

/* x' root correlation root' x, for the fitted coefficients; `t` is room for a column. */
static double pooled_variance(const fm_uncertainty *uncertainty, const double *x, size_t cell,
                              double *t)
{
    const size_t columns = uncertainty->shift.rows;
    const double *row = fm_col(uncertainty->root, cell) + columns;
    double variance = 0;
    fm_fill(fm_view(t, columns, 1), 0);
    for (size_t p = 0; p < columns; p++) {
        const size_t first = uncertainty->block[columns + p] - columns;
        fm_axpy(p - first + 1, x[p], row, t + first);
        row += p - first + 1;
    }
    for (size_t p = 0; p < columns; p++)
        variance += t[p] == 0 ? 0 : t[p] * fm_dot(columns, fm_col(uncertainty->correlation, p), t);
    return fmax(variance, 0);
}

/* The variance of a combination at a cell; `t` is room for a column.  Unless it is one coefficient,
 * its degrees of freedom are the greater of two cautious guesses: the harmonic mean of its
 * coefficients', weighted by their variances, and the least of its fitted columns'.  They are
 * rounded down a little, so that few quantiles are needed. */
static double variance_at(const fm_uncertainty *uncertainty, const combination *c, size_t cell,
                          double *t, double *df)
{
    const size_t columns = uncertainty->shift.rows;
    const double *each = fm_col(uncertainty->df, uncertainty->df.cols > 1 ? cell : 0);
    double total = 0, inverse = 0;
    fm_fill(fm_view(t, columns, 1), 0);
    for (size_t a = 0; a < c->count; a++) {
        const size_t p = c->column[a], first = uncertainty->block[p], length = p - first + 1;
        const double *row = fm_col(uncertainty->root, cell) + c->row[a];
        const double own = c->weight[a] * c->weight[a] * fm_dot(length, row, row);
        fm_axpy(length, c->weight[a], row, t + first);
        total += own;
        inverse += own / each[p];
    }
    const double negligible = 1e-20 * fm_dot(columns, c->x, c->x);
    double least = 1e7;
    for (size_t p = 0; p < columns; p++)
        least = c->x[p] * c->x[p] > negligible ? fmin(least, each[columns + p]) : least;
    const double guess = fmax(total / inverse, least), steps = guess < 30 ? 16 : 1;
    *df = c->count == 1 ? each[*c->column] : floor(guess * steps + 1e-6) / steps;
    return uncertainty->kept == columns || c->count == 1
               ? fm_dot(columns, t, t)
               : pooled_variance(uncertainty, c->x, cell, t);
}

/* The least tail among the terms that a combination involves. */
static double least_tail(const fm_uncertainty *uncertainty, const fm_design *design,
                         const combination *c, size_t output, double level)
{
    const size_t outputs = uncertainty->outputs, fields = uncertainty->maxima.cols / outputs;
    double tail = (1 - level) / 2;
    for (size_t a = 0, t = 0; a < c->count; a++) {
        while (c->column[a] >= design->term[t].first + design->term[t].columns)
            t++;
        tail = fmin(tail,
                    fm_simultaneous_tail(fm_col(uncertainty->maxima, t % fields * outputs + output),
                                         uncertainty->dimensions, level));
    }
    return tail;
}

/* Redoes a simultaneous band's half-widths from moderated variances.  None gets narrower than the
 * pointwise one. */
static bool moderate(fm_scope *scope, const fm_uncertainty *uncertainty, const fm_design *design,
                     const combination *c, size_t output, double level, size_t together, double df,
                     fm_matrix band)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix unscaled = uncertainty->unscaled;
    double *ratio = FM_NEW(scratch, double, band.cols), spread = 0, residual_df = 0;
    if (!ratio)
        return false;
    for (size_t p = 0; p < unscaled.cols; p++)
        spread += c->x[p] * fm_dot(unscaled.rows, c->x, fm_col(unscaled, p));
    for (size_t j = 0; j < band.cols; j++) {
        const double *scatter = fm_col(uncertainty->scatter, j * uncertainty->outputs + output);
        ratio[j] = FM_AT(band, 1, j) * FM_AT(band, 1, j) / (spread * scatter[FM_DISPERSION]);
        residual_df = fmax(residual_df, scatter[FM_DF]);
    }
    const double tests = 0.025 / least_tail(uncertainty, design, c, output, 0.95);
    const double gained =
        fm_moderate(band.cols, ratio, df, residual_df, sqrt(fmin(tests, (double)band.cols)));
    const double least = fm_interval_multiple(level, df);
    const double multiple =
        fm_simultaneous_multiple(level, together, least_tail(uncertainty, design, c, output, level),
                                 uncertainty->dimensions, gained);
    for (size_t j = 0; j < band.cols; j++)
        if (!isnan(ratio[j]))
            FM_AT(band, 2, j) = FM_AT(band, 1, j) * fmax(multiple * sqrt(ratio[j]), least);
    return true;
}

bool fm_uncertainty_band(fm_scope *scope, const fm_uncertainty *uncertainty,
                         const fm_design *design, const double *x, size_t output, double level,
                         size_t together, fm_matrix *out)
{
    enum { REMEMBERED = 251 };
    FM_SCRATCH(scratch, scope);
    const size_t columns = design->columns;
    double *room = FM_NEW(scratch, double, columns), known_df[REMEMBERED] = {0}, known[REMEMBERED];
    combination c;
    if (!room || !fm_zeros(scope, 3, uncertainty->shift.cols / uncertainty->outputs, out))
        return false;
    fm_fill(*out, NAN);
    if (isnan(fm_dot(columns, x, x)))
        return true;
    if (!express(scratch, uncertainty, design, x, &c))
        return false;
    const double tail = together > 1 ? least_tail(uncertainty, design, &c, output, level) : 0;
    double inverse_df = 0, bands = 0;
    for (size_t j = 0, cell = output; j < out->cols; j++, cell += uncertainty->outputs) {
        if (isnan(FM_AT(uncertainty->shift, 0, cell)) || !fm_determined(uncertainty, x, cell))
            continue;
        double shift = 0, df;
        for (size_t a = 0; a < c.count; a++)
            shift += c.weight[a] * FM_AT(uncertainty->shift, c.column[a], cell);
        const double se = sqrt(variance_at(uncertainty, &c, cell, room, &df));
        df = fm_clamp(df, 1, 1e7);
        const size_t slot = (size_t)(df * 16) % REMEMBERED;
        if (known_df[slot] != df)
            known[slot] = fm_simultaneous_multiple(level, together, tail, uncertainty->dimensions,
                                                   known_df[slot] = df);
        FM_AT(*out, 0, j) = shift;
        FM_AT(*out, 1, j) = se;
        FM_AT(*out, 2, j) = se * known[slot];
        inverse_df += 1 / df;
        bands++;
    }
    return together < 2 || !uncertainty->unscaled.cols || bands == 0 ||
           moderate(scope, uncertainty, design, &c, output, level, together, bands / inverse_df,
                    *out);
}

void fm_uncertainty_store(fm_archive archive, const fm_uncertainty *uncertainty)
{
    fm_store_indices(archive, "block", uncertainty->block, uncertainty->kept);
    fm_store_matrix(archive, "shift", uncertainty->shift);
    fm_store_matrix(archive, "root", uncertainty->root);
    fm_store_matrix(archive, "df", uncertainty->df);
    fm_store_matrix(archive, "scatter", uncertainty->scatter);
    fm_store_matrix(archive, "maxima", uncertainty->maxima);
    fm_store_count(archive, "dimensions", uncertainty->dimensions);
    if (uncertainty->correlation.cols)
        fm_store_matrix(archive, "correlation", uncertainty->correlation);
    if (uncertainty->reach.rows)
        fm_store_matrix(archive, "reach", uncertainty->reach);
    if (uncertainty->unscaled.cols)
        fm_store_matrix(archive, "unscaled", uncertainty->unscaled);
    if (uncertainty->null.cols)
        fm_store_matrix(archive, "null", uncertainty->null);
}

bool fm_uncertainty_fetch(fm_scope *scope, fm_archive archive, const fm_design *design,
                          size_t points, size_t outputs, fm_uncertainty *out)
{
    const size_t cells = points * outputs;
    const size_t columns = design->columns;
    const bool pooled = fm_archive_has(archive, "correlation");
    *out = (fm_uncertainty){.outputs = outputs, .kept = pooled ? 2 * columns : columns};
    if (!fm_fetch_indices(scope, archive, "block", out->kept, &out->kept, &out->block))
        return false;
    for (size_t p = 0; p < out->kept; p++)
        if (pooled ? out->block[p] != p && (p <= columns || out->block[p] != out->block[p - 1])
                   : out->block[p] != 0)
            return fm_damaged(scope, archive, "block");
    return fm_fetch_matrix(scope, archive, "shift", columns, cells, &out->shift) &&
           fm_fetch_finite(scope, archive, "root", count_entries(out->block, out->kept), cells,
                           &out->root) &&
           fm_fetch_finite(scope, archive, "df", 2 * columns, FM_ANY, &out->df) &&
           (out->df.cols == 1 || out->df.cols == cells || fm_damaged(scope, archive, "df")) &&
           fm_fetch_matrix(scope, archive, "scatter", FM_SCATTER_ROWS, cells, &out->scatter) &&
           fm_fetch_finite(scope, archive, "maxima", FM_DRAWS, FM_ANY, &out->maxima) &&
           (out->maxima.cols >= outputs || fm_damaged(scope, archive, "maxima")) &&
           fm_fetch_count(scope, archive, "dimensions", FM_MOST_DIMENSIONS, &out->dimensions) &&
           (!pooled ||
            fm_fetch_finite(scope, archive, "correlation", columns, columns, &out->correlation)) &&
           (!fm_archive_has(archive, "reach") ||
            fm_fetch_finite(scope, archive, "reach", FM_ANY, columns + 1, &out->reach)) &&
           (!fm_archive_has(archive, "unscaled") ||
            fm_fetch_finite(scope, archive, "unscaled", columns, columns, &out->unscaled)) &&
           (!fm_archive_has(archive, "null") ||
            fm_fetch_finite(scope, archive, "null", columns, cells, &out->null));
}
