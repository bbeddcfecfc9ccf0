/* Scores on a mesh or point set, by the basis's quadrature.
 *
 * With d = x - mean, and dbar its average over the record's observed points,
 *
 *     score = integral of (mean + dbar) phi  +  sum w (d - dbar) phi / sum w.
 *
 * For a complete record that is sum w x phi, whatever the mean.  With gaps it still does not
 * depend on the origin of x. */
#include "model/scalar/curve.h"

#include <math.h>
#include <string.h>

#include "base/blas.h"

typedef struct {
    fm_scoring *scoring;
    size_t *own;        /* the column of phi for each of the sample's points, or NULL if the same */
    fm_matrix phi;      /* size by points */
    double *weight;     /* for each column of phi */
    fm_matrix mean;     /* outputs by points, or none */
    fm_matrix integral; /* of phi, and then of mean phi for each output */
} quadrature;

/* One output of one record. */
typedef struct {
    size_t record, output, count;
    const double *value; /* with the outputs interleaved */
    const size_t *point; /* NULL for all of them */
} observed;

static size_t column_of(const quadrature *q, const observed *x, size_t e)
{
    const size_t point = x->point ? x->point[e] : e;
    return q->own ? q->own[point] : point;
}

/* NaN if the value is missing, or its point masked. */
static double deviation(const quadrature *q, const observed *x, size_t e)
{
    const size_t j = column_of(q, x, e);
    const double value = x->value[e * q->scoring->sample->outputs + x->output];
    return q->weight[j] > 0 ? value - (q->mean.v ? FM_AT(q->mean, x->output, j) : 0) : NAN;
}

/* Adds the formula's first term to the score.  The second is added too, unless there is a `column`
 * to take its coefficients for a later product. */
static void spread(const quadrature *q, observed x, double *column)
{
    const size_t size = q->phi.rows;
    double mass = 0, sum = 0;
    for (size_t e = 0; e < x.count; e++) {
        const double d = deviation(q, &x, e), w = q->weight[column_of(q, &x, e)];
        mass += isnan(d) ? 0 : w;
        sum += isnan(d) ? 0 : w * d;
    }
    const double average = sum / mass;
    double *score = fm_col(q->scoring->scores, x.record) + x.output * size;
    q->scoring->cover[x.record] += mass > 0 ? mass / (double)q->scoring->sample->outputs : NAN;
    for (size_t k = 0; k < size; k++)
        score[k] = average * FM_AT(q->integral, k, 0) + FM_AT(q->integral, k, 1 + x.output);
    for (size_t e = 0; e < x.count; e++) {
        const size_t j = column_of(q, &x, e);
        const double coefficient = q->weight[j] * (deviation(q, &x, e) - average) / mass;
        if (isnan(coefficient))
            continue;
        if (column)
            column[j] = coefficient;
        else
            fm_axpy(size, coefficient, fm_col(q->phi, j), score);
    }
}

/* Scores, or scores anew, the records whose values are the block's columns. */
static bool score_block(fm_scope *scope, const quadrature *q, fm_matrix block, const size_t *record)
{
    FM_SCRATCH(scratch, scope);
    const fm_sample *sample = q->scoring->sample;
    const size_t size = q->phi.rows;
    fm_matrix columns, product;
    if (!fm_zeros(scratch, q->phi.cols, block.cols * sample->outputs, &columns))
        return false;
    for (size_t i = 0; i < block.cols; i++) {
        q->scoring->cover[record[i]] = 0;
        for (size_t l = 0; l < sample->outputs; l++)
            spread(q, (observed){record[i], l, sample->points, fm_col(block, i), NULL},
                   fm_col(columns, i * sample->outputs + l));
    }
    if (!fm_product(scratch, "NN", q->phi, columns, &product))
        return false;
    for (size_t i = 0; i < block.cols; i++)
        fm_axpy(size * sample->outputs, 1, fm_col(product, i * sample->outputs),
                fm_col(q->scoring->scores, record[i]));
    return true;
}

static bool integrate(fm_scope *scope, quadrature *q)
{
    const fm_basis *basis = &q->scoring->curve->basis;
    fm_matrix weighted;
    if (!fm_zeros(scope, 1 + q->scoring->sample->outputs, basis->points, &weighted))
        return false;
    for (size_t j = 0; j < basis->points; j++) {
        FM_AT(weighted, 0, j) = basis->mass[j];
        for (size_t l = 0; q->mean.v && l < q->mean.rows; l++)
            FM_AT(weighted, 1 + l, j) = basis->mass[j] * FM_AT(q->mean, l, j);
    }
    return fm_product(scope, "NT", basis->values, weighted, &q->integral);
}

/* What one pass over the data gathers: sums for the mean, and the records that wait for it. */
typedef struct {
    fm_matrix sum, count;
    double *value;
    size_t *record, waiting, value_capacity, record_capacity;
} gathered;

static bool gather(fm_scope *scope, const quadrature *q, const double *values, size_t record,
                   bool used, gathered *g)
{
    const fm_sample *sample = q->scoring->sample;
    const size_t width = sample->points * sample->outputs;
    for (size_t j = 0; used && j < sample->points; j++)
        for (size_t l = 0; l < sample->outputs; l++)
            if (!isnan(values[j * sample->outputs + l])) {
                FM_AT(g->sum, l, q->own[j]) += values[j * sample->outputs + l];
                FM_AT(g->count, l, q->own[j]) += 1;
            }
    if (!(q->scoring->cover[record] < 1 - 1e-9))
        return true;
    if (!FM_GROW(scope, g->value, g->value_capacity, (g->waiting + 1) * width) ||
        !FM_GROW(scope, g->record, g->record_capacity, g->waiting + 1))
        return false;
    memcpy(g->value + g->waiting * width, values, width * sizeof *values);
    g->record[g->waiting++] = record;
    return true;
}

/* Turns sums into means.  A point that no record has takes the average of the others. */
static void average_sums(const gathered *g)
{
    for (size_t l = 0; l < g->sum.rows; l++) {
        double sum = 0, count = 0;
        for (size_t j = 0; j < g->sum.cols; j++) {
            sum += FM_AT(g->sum, l, j);
            count += FM_AT(g->count, l, j);
        }
        for (size_t j = 0; j < g->sum.cols; j++)
            FM_AT(g->sum, l, j) = FM_AT(g->count, l, j) > 0
                                      ? FM_AT(g->sum, l, j) / FM_AT(g->count, l, j)
                                      : sum / fmax(count, 1);
    }
}

/* Gathers too, unless `used` is NULL. */
static bool score_batches(fm_scope *scope, const quadrature *q, const bool *used, gathered *g)
{
    const fm_sample *sample = q->scoring->sample;
    const size_t batch = fm_sample_batch(sample);
    for (size_t first = 0; first < sample->records; first += batch) {
        FM_SCRATCH(scratch, scope);
        const size_t count = fm_min(batch, sample->records - first);
        size_t *record = FM_NEW(scratch, size_t, count);
        fm_matrix block;
        if (!record || !fm_sample_block(scratch, sample, first, count, &block))
            return false;
        for (size_t i = 0; i < count; i++)
            record[i] = first + i;
        if (!score_block(scratch, q, block, record))
            return false;
        for (size_t i = 0; used && i < count; i++)
            if (!gather(scope, q, fm_col(block, i), record[i], used[record[i]], g))
                return false;
    }
    return true;
}

/* The data may be a stream, so the records with gaps are kept until the mean is known. */
static bool score_and_learn(fm_scope *scope, quadrature *q, const bool *used, fm_matrix mean)
{
    const fm_sample *sample = q->scoring->sample;
    const size_t width = sample->points * sample->outputs, batch = fm_sample_batch(sample);
    gathered g = {.sum = mean};
    if (!fm_zeros(scope, mean.rows, mean.cols, &g.count) || !score_batches(scope, q, used, &g))
        return false;
    average_sums(&g);
    q->mean = mean;
    if (!integrate(scope, q))
        return false;
    for (size_t first = 0; first < g.waiting; first += batch)
        if (!score_block(scope, q,
                         fm_view(g.value + first * width, width, fm_min(batch, g.waiting - first)),
                         g.record + first))
            return false;
    return true;
}

/* Points that are not the basis's own weigh equally. */
static bool choose_rule(fm_scope *scope, quadrature *q)
{
    const fm_curve *curve = q->scoring->curve;
    const fm_sample *sample = q->scoring->sample;
    if (!fm_sample_place(scope, sample, &curve->basis, &q->own))
        return false;
    if (q->own) {
        q->phi = curve->basis.values;
        q->weight = curve->basis.mass;
        q->mean = curve->mean;
    } else {
        if (!fm_basis_evaluate(scope, &curve->basis, sample->positions, &q->phi))
            return fm_blame(scope, sample->source);
        if (!(q->weight = FM_NEW(scope, double, sample->points)))
            return false;
        fm_fill(fm_view(q->weight, sample->points, 1), 1 / (double)sample->points);
    }
    for (size_t j = 0; j < sample->points; j++)
        q->scoring->whole += q->weight[q->own ? q->own[j] : j];
    return integrate(scope, q);
}

bool fm_score_on_points(fm_scope *scope, fm_scoring *scoring, const bool *used, fm_matrix *mean)
{
    FM_SCRATCH(scratch, scope);
    const fm_sample *sample = scoring->sample;
    quadrature q = {.scoring = scoring};
    if (!choose_rule(scratch, &q))
        return false;
    if (fm_sample_is_sparse(sample)) {
        for (size_t i = 0; i < sample->records; i++) {
            const size_t start = sample->start[i], count = sample->start[i + 1] - start;
            spread(&q, (observed){i, 0, count, sample->value + start, sample->point + start}, NULL);
        }
        return true;
    }
    if (!used || !q.own)
        return score_batches(scratch, &q, NULL, NULL);
    return fm_zeros(scope, sample->outputs, q.phi.cols, mean) &&
           score_and_learn(scratch, &q, used, *mean);
}
