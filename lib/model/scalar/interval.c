/* Scores on an interval.  A curve is linear between its observed points and constant beyond them,
 * so filling its gaps on the common grid changes nothing, and one product scores a whole batch. */
#include "model/scalar/curve.h"

#include <math.h>

#include "base/blas.h"
#include "base/parallel.h"

typedef struct {
    const fm_scoring *scoring;
    fm_matrix integrator;
} grid_job;

/* Copies every stride-th value, with the gaps filled.  Returns the length that was observed, or
 * NaN if no point was. */
static double fill_gaps(const double *grid, size_t count, const double *values, size_t stride,
                        double *filled)
{
    size_t first = FM_NONE, last = FM_NONE;
    for (size_t j = 0; j < count; j++) {
        const double x = filled[j] = values[j * stride];
        if (isnan(x))
            continue;
        for (size_t k = last + 1; k < j; k++)
            filled[k] = last == FM_NONE
                            ? x
                            : filled[last] + (x - filled[last]) * (grid[k] - grid[last]) /
                                                 (grid[j] - grid[last]);
        first = fm_min(first, j);
        last = j;
    }
    if (last == FM_NONE)
        return NAN;
    for (size_t k = last + 1; k < count; k++)
        filled[k] = filled[last];
    return grid[last] - grid[first];
}

static bool score_batch(fm_scope *scope, const grid_job *job, size_t first, fm_matrix filled)
{
    FM_SCRATCH(scratch, scope);
    const fm_scoring *scoring = job->scoring;
    const fm_sample *sample = scoring->sample;
    const size_t size = job->integrator.rows;
    fm_matrix block;
    if (!fm_sample_block(scratch, sample, first, filled.cols, &block))
        return false;
    for (size_t l = 0; l < sample->outputs; l++) {
        for (size_t i = 0; i < filled.cols; i++)
            scoring->cover[first + i] +=
                fill_gaps(sample->positions.v, sample->points, fm_col(block, i) + l,
                          sample->outputs, fm_col(filled, i)) /
                (fm_curve_length(scoring->curve) * (double)sample->outputs);
        fm_gemm(scope, "NN", 1, job->integrator, filled, 0,
                fm_block(scoring->scores, l * size, first, size, filled.cols));
    }
    return true;
}

static bool score_on_common_grid(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const grid_job *job = context;
    const fm_sample *sample = job->scoring->sample;
    fm_matrix filled;
    if (!fm_zeros(scratch, sample->points, fm_min(fm_sample_batch(sample), end - begin), &filled))
        return false;
    for (size_t first = begin; first < end; first += filled.cols)
        if (!score_batch(scratch, job, first, fm_cols(filled, 0, fm_min(filled.cols, end - first))))
            return false;
    return true;
}

static bool score_on_own_grids(fm_scope *scope, void *context, size_t begin, size_t end)
{
    const fm_scoring *scoring = context;
    const fm_sample *sample = scoring->sample;
    for (size_t i = begin; i < end; i++) {
        FM_SCRATCH(scratch, scope);
        const size_t start = sample->start[i], count = sample->start[i + 1] - start;
        scoring->cover[i] = NAN;
        if (!count)
            continue;
        double *grid = FM_NEW(scratch, double, count);
        if (!grid)
            return false;
        for (size_t j = 0; j < count; j++)
            grid[j] = sample->positions.v[sample->point[start + j]];
        fm_matrix integrator;
        if (!fm_basis_integrator(scratch, &scoring->curve->basis, grid, count, &integrator))
            return false;
        fm_gemm(scope, "NN", 1, integrator, fm_view(sample->value + start, count, 1), 0,
                fm_cols(scoring->scores, i, 1));
        scoring->cover[i] = (grid[count - 1] - grid[0]) / fm_curve_length(scoring->curve);
    }
    return true;
}

bool fm_score_on_interval(fm_scope *scope, fm_scoring *scoring)
{
    FM_SCRATCH(scratch, scope);
    const fm_sample *sample = scoring->sample;
    const double *grid = sample->positions.v;
    scoring->whole = (grid[sample->points - 1] - grid[0]) / fm_curve_length(scoring->curve);
    if (fm_sample_is_sparse(sample))
        return fm_parallel(scope, sample->records, 256, score_on_own_grids, scoring);

    const bool streamed = !sample->start && !sample->values.v; /* so it must be read in order */
    const size_t grain = streamed ? sample->records : 8 * fm_sample_batch(sample);
    grid_job job = {.scoring = scoring};
    return fm_basis_integrator(scratch, &scoring->curve->basis, grid, sample->points,
                               &job.integrator) &&
           fm_parallel(scope, sample->records, grain, score_on_common_grid, &job);
}
