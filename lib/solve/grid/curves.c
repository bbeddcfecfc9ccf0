/* A sum over the points of a nearly complete curve is the sum over all points, which is shared by
 * the subjects and done by BLAS, less the few terms of its gaps. */
#include "solve/grid/curves.h"

#include <math.h>
#include <string.h>

#include "base/blas.h"

bool fm_curves_create(fm_scope *scope, fm_matrix values, size_t count, size_t outputs,
                      fm_curves *out)
{
    *out = (fm_curves){.count = count,
                       .outputs = outputs,
                       .values = values,
                       .weight = FM_NEW(scope, double, count),
                       .pattern_of = FM_NEW2(scope, size_t, count, outputs)};
    if (!out->weight || !out->pattern_of || !FM_GROW(scope, out->pattern, out->pattern_capacity, 1))
        return false;
    out->pattern[out->patterns++] = (fm_pattern){0};
    return fm_zeros(scope, outputs, values.cols, &out->reference) &&
           fm_zeros(scope, outputs, values.cols, &out->sum) &&
           fm_zeros(scope, values.rows * outputs, count, &out->scores);
}

/* The numbers below count + others that are not among the `count` ascending ones of `list`. */
static void complement(const size_t *list, size_t count, size_t *other, size_t others)
{
    for (size_t j = 0, at = 0, found = 0; found < others; j++)
        if (at < count && list[at] == j)
            at++;
        else
            other[found++] = j;
}

void fm_pattern_expand(const fm_pattern *pattern, size_t *seen)
{
    if (pattern->gaps)
        complement(pattern->point, pattern->listed, seen, pattern->seen);
    else if (pattern->seen)
        memcpy(seen, pattern->point, pattern->seen * sizeof *seen);
}

bool fm_curves_mark(fm_scope *scope, fm_curves *curves, size_t curve, const size_t *list,
                    size_t count, fm_point_list kind)
{
    const size_t seen = kind == FM_SEEN ? count : curves->values.cols - count;
    if (!seen)
        return true;
    const size_t gaps = curves->values.cols - seen, listed = fm_min(gaps, seen);
    size_t *point = FM_NEW(scope, size_t, listed);
    if (!point || !FM_GROW(scope, curves->pattern, curves->pattern_capacity, curves->patterns + 1))
        return false;
    if ((gaps < seen) == (kind == FM_GAPS))
        memcpy(point, list, count * sizeof *list);
    else
        complement(list, count, point, listed);

    const fm_pattern *last = &curves->pattern[curves->patterns - 1];
    if (last->seen == seen && memcmp(last->point, point, listed * sizeof *point) == 0)
        fm_free(scope, point);
    else
        curves->pattern[curves->patterns++] = (fm_pattern){seen, listed, gaps < seen, point};
    curves->pattern_of[curve] = curves->patterns - 1;
    return true;
}

/* What a listed point adds to a mean over the points seen. */
static double listed_share(const fm_pattern *pattern)
{
    return (pattern->gaps ? -1 : 1) / (double)fm_max(pattern->seen, 1);
}

/* What every point adds to it. */
static double common_share(const fm_pattern *pattern)
{
    return pattern->gaps ? 1 / (double)pattern->seen : 0;
}

/* Sums the weights' powers 0, 1 and 2 for one output, in the rows of `total`. */
static void tally_output(const fm_curves *curves, size_t output, fm_matrix total)
{
    double everywhere[3] = {0};
    fm_fill(total, 0);
    for (size_t i = 0; i < curves->count; i++) {
        const fm_pattern *pattern = fm_pattern_of(curves, i, output);
        const double weight = curves->weight[i] * fabs(listed_share(pattern));
        const double power[3] = {1, weight, weight * weight};
        for (size_t k = 0; k < 3; k++) {
            everywhere[k] += pattern->gaps ? power[k] : 0;
            for (size_t e = 0; e < pattern->listed; e++)
                FM_AT(total, k, pattern->point[e]) += pattern->gaps ? -power[k] : power[k];
        }
    }
    for (size_t j = 0; j < total.cols; j++)
        for (size_t k = 0; k < 3; k++)
            FM_AT(total, k, j) += everywhere[k];
}

bool fm_curves_tally(fm_scope *scope, fm_curves *curves)
{
    FM_SCRATCH(scratch, scope);
    const size_t outputs = curves->outputs, points = curves->values.cols;
    bool *used = FM_NEW(scratch, bool, points);
    fm_matrix total;
    if (!used || !fm_zeros(scratch, 3, points, &total) ||
        !fm_zeros(scope, outputs, points, &curves->mass) ||
        !fm_zeros(scope, outputs, points, &curves->mass_squared))
        return false;
    double grid = 0;
    curves->cells = 0;
    for (size_t l = 0; l < outputs; l++) {
        tally_output(curves, l, total);
        for (size_t j = 0; j < points; j++)
            if (FM_AT(total, 0, j) > 0) {
                curves->cells += FM_AT(total, 0, j);
                FM_AT(curves->mass, l, j) = fmax(FM_AT(total, 1, j), 0);
                FM_AT(curves->mass_squared, l, j) = fmax(FM_AT(total, 2, j), 0);
                grid += used[j] ? 0 : (double)(outputs * curves->count);
                used[j] = true;
            }
    }
    curves->fill = grid > 0 ? curves->cells / grid : 0;
    return true;
}

bool fm_curves_keep(fm_scope *scope, fm_curves *curves, const size_t *rows, size_t count)
{
    const size_t outputs = curves->outputs;
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += curves->weight[rows[i]];
    for (size_t i = 0; i < count; i++) {
        curves->weight[i] = curves->weight[rows[i]] / total;
        if (rows[i] == i)
            continue;
        fm_assign(fm_cols(curves->scores, i, 1), fm_cols(curves->scores, rows[i], 1));
        for (size_t l = 0; l < outputs; l++)
            curves->pattern_of[i * outputs + l] = curves->pattern_of[rows[i] * outputs + l];
    }
    curves->count = curves->scores.cols = count;
    curves->squares /= total;
    fm_scale(curves->sum, 1 / total);
    return fm_curves_tally(scope, curves);
}

/* Zeroes a field where nothing is seen, so that a mask's points can be passed over as gaps. */
static void blank_unseen(const fm_curves *curves, fm_matrix field)
{
    for (size_t j = 0; j < field.cols; j++)
        for (size_t l = 0; l < curves->outputs; l++)
            if (FM_AT(curves->mass, l, j) == 0)
                for (size_t row = l; row < field.rows; row += curves->outputs)
                    FM_AT(field, row, j) = 0;
}

/* One output of a field, or of stacked coefficients, as a matrix with a column for each function.
 */
static fm_matrix output_of(fm_matrix stacked, size_t outputs, size_t output)
{
    return fm_rows(stacked, output * (stacked.rows / outputs), stacked.rows / outputs);
}

static double fitted_at(const fm_curves *curves, fm_matrix field, const double *x, size_t output,
                        size_t point)
{
    double sum = 0;
    for (size_t row = output; row < field.rows; row += curves->outputs)
        sum += *x++ * FM_AT(field, row, point);
    return sum;
}

bool fm_curves_subtract(fm_scope *scope, const fm_curves *curves, fm_matrix field, fm_matrix x,
                        fm_matrix scores)
{
    FM_SCRATCH(scratch, scope);
    const size_t size = curves->values.rows, outputs = curves->outputs;
    fm_matrix whole, shared;
    if (!fm_clone(scratch, field, &field) || !fm_zeros(scratch, x.rows, x.cols, &shared))
        return false;
    blank_unseen(curves, field);
    if (!fm_product(scratch, "NT", curves->values, field, &whole))
        return false;
    whole = fm_recut(whole, size * outputs);
    for (size_t l = 0; l < outputs; l++) {
        fm_fill(shared, 0);
        for (size_t i = 0; i < curves->count; i++) {
            const fm_pattern *pattern = fm_pattern_of(curves, i, l);
            fm_axpy(x.rows, common_share(pattern), fm_col(x, i), fm_col(shared, i));
            for (size_t e = 0; e < pattern->listed; e++) {
                const size_t j = pattern->point[e];
                if (FM_AT(curves->mass, l, j) > 0)
                    fm_axpy(size,
                            -listed_share(pattern) * fitted_at(curves, field, fm_col(x, i), l, j),
                            fm_col(curves->values, j), &FM_AT(scores, l * size, i));
            }
        }
        fm_gemm(scope, "NN", -1, output_of(whole, outputs, l), shared, 1,
                output_of(scores, outputs, l));
    }
    return true;
}

/* Adds what the listed points of one output give to fm_curves_weigh's sum, and gathers the weighted
 * x_i of the curves that have gaps in `shared`. */
static void weigh_listed(const fm_curves *curves, fm_matrix field, fm_matrix x, size_t output,
                         fm_matrix shared, fm_matrix sum)
{
    fm_fill(shared, 0);
    for (size_t i = 0; i < curves->count; i++) {
        const fm_pattern *pattern = fm_pattern_of(curves, i, output);
        const double *covariates = fm_col(x, i), weight = curves->weight[i] * listed_share(pattern);
        fm_axpy(x.rows, curves->weight[i] * common_share(pattern), covariates, fm_col(shared, i));
        for (size_t e = 0; e < pattern->listed; e++) {
            const size_t j = pattern->point[e];
            if (FM_AT(curves->mass, output, j) == 0)
                continue;
            const double value = weight * fitted_at(curves, field, covariates, output, j);
            for (size_t p = 0; p < x.rows; p++)
                FM_AT(sum, p * curves->outputs + output, j) += value * covariates[p];
        }
    }
}

bool fm_curves_weigh(fm_scope *scope, const fm_curves *curves, fm_matrix field, fm_matrix x,
                     fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t outputs = curves->outputs;
    fm_matrix shared, moment, moments;
    if (!fm_zeros(scope, field.rows, field.cols, out) ||
        !fm_zeros(scratch, x.rows, x.cols, &shared) ||
        !fm_zeros(scratch, x.rows, x.rows, &moment) ||
        !fm_zeros(scratch, field.rows, field.rows, &moments))
        return false;
    for (size_t l = 0; l < outputs; l++) {
        weigh_listed(curves, field, x, l, shared, *out);
        fm_gemm(scope, "NT", 1, shared, x, 0, moment);
        for (size_t q = 0; q < x.rows; q++)
            for (size_t p = 0; p < x.rows; p++)
                FM_AT(moments, p * outputs + l, q * outputs + l) = FM_AT(moment, p, q);
    }
    fm_gemm(scope, "NN", 1, moments, field, 1, *out);
    blank_unseen(curves, *out);
    return true;
}

/* As a sum of differences, which is exact for a constant. */
double fm_curves_level(const fm_curves *curves, size_t output)
{
    double origin = 0, sum = 0, mass = 0;
    for (size_t j = 0; j < curves->mass.cols; j++) {
        const double own = FM_AT(curves->mass, output, j),
                     reference = FM_AT(curves->reference, output, j);
        origin = mass > 0 ? origin : reference;
        sum += own * (reference - origin) + FM_AT(curves->sum, output, j);
        mass += own;
    }
    return mass > 0 ? origin + sum / mass : 0;
}

bool fm_curves_refer(fm_scope *scope, fm_curves *curves, fm_matrix reference)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix change, ones;
    if (!fm_clone(scratch, reference, &change) || !fm_zeros(scratch, 1, curves->count, &ones))
        return false;
    fm_fill(ones, 1);
    fm_add(change, -1, curves->reference);
    fm_assign(curves->reference, reference);
    for (size_t at = 0; at < change.rows * change.cols; at++) {
        const double by = change.v[at], moved = by * curves->mass.v[at];
        curves->squares += by * (moved - 2 * curves->sum.v[at]);
        curves->sum.v[at] -= moved;
    }
    return fm_curves_subtract(scope, curves, change, ones, curves->scores);
}

bool fm_curves_centre(fm_scope *scope, fm_curves *curves)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix mean;
    if (!fm_clone(scratch, curves->reference, &mean))
        return false;
    for (size_t at = 0; at < mean.rows * mean.cols; at++)
        if (curves->mass.v[at] > 0)
            mean.v[at] += curves->sum.v[at] / curves->mass.v[at];
    return fm_curves_refer(scope, curves, mean);
}

bool fm_curves_mean_gram(fm_scope *scope, const fm_curves *curves, fm_matrix *out)
{
    enum { BLOCK = 1024 };
    FM_SCRATCH(scratch, scope);
    const fm_matrix values = curves->values;
    fm_matrix room;
    if (!fm_zeros(scope, values.rows, values.rows, out) ||
        !fm_zeros(scratch, values.rows, fm_min(values.cols, BLOCK), &room))
        return false;
    for (size_t first = 0; first < values.cols; first += BLOCK) {
        const fm_matrix block = fm_cols(room, 0, fm_min(values.cols - first, BLOCK));
        fm_fill(block, 0);
        for (size_t j = 0; j < block.cols; j++) {
            double mass = 0;
            for (size_t l = 0; l < curves->outputs; l++)
                mass += FM_AT(curves->mass, l, first + j) / (double)curves->outputs;
            fm_axpy(block.rows, sqrt(mass), fm_col(values, first + j), fm_col(block, j));
        }
        fm_syrk(scope, FM_AS_IS, 1, block, 1, *out);
    }
    return true;
}
