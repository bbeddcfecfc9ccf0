/* Scores on a mesh or point set where records share too few points to learn components from.
 *
 * With d = x - mean, and dbar its average over the record's observed points,
 *
 *     score = integral of (mean + dbar) phi  +  sum w (d - dbar) phi / sum w.
 *
 * For a complete record that is sum w x phi, whatever the mean.  With gaps it still does not
 * depend on the origin of x. */
#include "model/scalar/curve.h"

#include <math.h>

#include "base/blas.h"

typedef struct {
    fm_scoring *scoring;
    const size_t *own;  /* the column of phi for each of the sample's points, or NULL if the same */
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

static bool score_batches(fm_scope *scope, const quadrature *q)
{
    const fm_sample *sample = q->scoring->sample;
    const size_t size = q->phi.rows, batch = fm_batch(sample->points * sample->outputs);
    for (size_t first = 0; first < sample->records; first += batch) {
        FM_SCRATCH(scratch, scope);
        const size_t count = fm_min(batch, sample->records - first);
        fm_matrix block, columns, product;
        if (!fm_sample_block(scratch, sample, first, count, &block) ||
            !fm_zeros(scratch, q->phi.cols, count * sample->outputs, &columns))
            return false;
        for (size_t i = 0; i < count; i++)
            for (size_t l = 0; l < sample->outputs; l++)
                spread(q, (observed){first + i, l, sample->points, fm_col(block, i), NULL},
                       fm_col(columns, i * sample->outputs + l));
        if (!fm_product(scratch, "NN", q->phi, columns, &product))
            return false;
        fm_add(fm_cols(q->scoring->scores, first, count), 1,
               fm_view(product.v, size * sample->outputs, count));
    }
    return true;
}

/* Points that are not the basis's own weigh equally. */
static bool choose_rule(fm_scope *scope, quadrature *q)
{
    const fm_curve *curve = q->scoring->curve;
    const fm_sample *sample = q->scoring->sample;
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

bool fm_score_observed(fm_scope *scope, fm_scoring *scoring, const size_t *own)
{
    FM_SCRATCH(scratch, scope);
    const fm_sample *sample = scoring->sample;
    quadrature q = {.scoring = scoring, .own = own};
    if (!choose_rule(scratch, &q))
        return false;
    if (fm_sample_is_sparse(sample)) {
        for (size_t i = 0; i < sample->records; i++) {
            const size_t start = sample->start[i], count = sample->start[i + 1] - start;
            spread(&q, (observed){i, 0, count, sample->value + start, sample->point + start}, NULL);
        }
        return true;
    }
    return score_batches(scratch, &q);
}
