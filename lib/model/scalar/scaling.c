/* Centres and units for responses and scores, so that no result depends on the user's. */
#include "model/scalar/problem.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "base/parallel.h"
#include "base/spill.h"

/* Variation below this share of a number's size is rounding error. */
static const double ROUNDING = 1e-13;

static double offset_of(const fm_records *records, size_t record)
{
    const double offset = fm_offset_of(records, record);
    return isnan(offset) ? 0 : offset;
}

/* The mean and standard deviation of a continuous response, less its offset.  For a robust loss
 * the wild responses are winsorised first, and the deviance is capped if there are any. */
static bool measure_response(fm_scope *scope, fm_problem *problem, size_t r, fm_loss *loss)
{
    FM_SCRATCH(scratch, scope);
    const fm_records *records = problem->frame->records;
    double *y = FM_NEW(scratch, double, records->count), low = -INFINITY, high = INFINITY;
    for (size_t i = 0; y && i < records->count; i++)
        y[i] = FM_AT(problem->multitask.response, i, r) - offset_of(records, i);
    if (!y || (!loss->type->likelihood && !fm_tame_range(scratch, y, records->count, &low, &high)))
        return false;
    double total = 0, mean = 0, squares = 0;
    for (size_t i = 0; i < records->count; i++)
        if (!isnan(y[i])) {
            const double w = fm_problem_weight(problem, i), gap = fm_clamp(y[i], low, high) - mean;
            total += w;
            mean += gap * w / total;
            squares += w * gap * gap * (1 - w / total);
            if (y[i] < low || y[i] > high)
                loss->cap = 2 * (high - low);
        }
    const double spread = sqrt(squares / total);
    if (!problem->frame->request->as_written) {
        problem->response_centre[r] = problem->frame->formula->intercept ? mean : 0;
        problem->response_unit[r] = spread > ROUNDING * fabs(mean) ? spread : 1;
    }
    return true;
}

/* A weight is a number of trials, or an exposure, if weight times response is a count of events.
 * The weights of responses that are all 0 or 1 may well be a survey's, so those count as one trial
 * on average. */
static double implied_dispersion(const fm_problem *problem, size_t r)
{
    const fm_column *weight = &problem->frame->records->weight;
    const double *y = fm_col(problem->multitask.response, r);
    bool binary = problem->frame->loss[r].type == &fm_binomial, counts = true;
    double dispersion = 1;
    for (const size_t *i = problem->row; i < problem->row + problem->rows; i++) {
        if (isnan(y[*i]))
            continue;
        const double w = weight->name ? weight->number[*i] : 1, events = w * y[*i];
        binary &= y[*i] == 0 || y[*i] == 1;
        counts &= fabs(events - round(events)) <= (weight->name ? 0.2 : 0);
        dispersion = fm_problem_weight(problem, *i) / w;
    }
    return binary ? 1 : counts ? fmin(dispersion, 1) : 0;
}

/* A manifold holds the slopes to one norm in the user's units, so the responses share a unit. */
static void share_unit(fm_problem *problem)
{
    const fm_scalar_frame *frame = problem->frame;
    const size_t responses = frame->response.cols;
    double logs = 0;
    bool scalable = true;
    for (size_t r = 0; r < responses; r++) {
        logs += log(problem->response_unit[r]);
        scalable &= frame->loss[r].type->degree > 0;
    }
    fm_fill(fm_view(problem->response_unit, responses, 1),
            scalable ? exp(logs / (double)responses) : 1);
}

static bool scale_responses(fm_scope *scope, fm_problem *problem, const fm_loss *given)
{
    const fm_scalar_frame *frame = problem->frame;
    const fm_records *records = frame->records;
    fm_multitask *p = &problem->multitask;
    double *centre = problem->response_centre = FM_NEW(scope, double, records->responses);
    double *unit = problem->response_unit = FM_NEW(scope, double, records->responses);
    fm_loss *loss = FM_NEW(scope, fm_loss, p->tasks);
    if (!centre || !unit || !loss ||
        (records->offset.name && !fm_zeros(scope, records->count, p->response.cols, &p->offset)))
        return false;
    for (size_t r = 0; r < records->responses; r++) {
        unit[r] = 1;
        loss[r] = given[r];
        if (!loss[r].type->degree)
            loss[r].dispersion = implied_dispersion(problem, r);
        else if (!measure_response(scope, problem, r, &loss[r]))
            return false;
    }
    if (frame->request->manifold)
        share_unit(problem);
    for (size_t r = 0; r < records->responses; r++)
        for (size_t i = 0; i < records->count; i++) {
            FM_AT(p->response, i, r) = (FM_AT(p->response, i, r) - centre[r]) / unit[r];
            if (p->offset.v)
                FM_AT(p->offset, i, r) = offset_of(records, i) / unit[r];
        }
    for (size_t r = 0; r < records->responses; r++) {
        loss[r].cap /= unit[r];
        if (loss[r].type == &fm_huber)
            loss[r].parameter /= unit[r];
    }
    for (size_t m = records->responses; m < p->tasks; m++)
        loss[m] = loss[fm_response_of(frame, m)];
    p->loss = loss;
    return true;
}

/* The scores' weighted mean in each task, and over all of them. */
static bool average_scores(fm_scope *scope, fm_problem *problem, fm_matrix means)
{
    const fm_multitask *p = &problem->multitask;
    double *total = FM_NEW(scope, double, p->tasks);
    if (!total)
        return false;
    for (size_t r = 0; r < p->response.cols; r++)
        for (const size_t *i = problem->row; i < problem->row + problem->rows; i++)
            if (!isnan(FM_AT(p->response, *i, r))) {
                const size_t m = fm_problem_task(problem, *i, r);
                total[m] += fm_problem_weight(problem, *i);
                fm_axpy(means.rows, fm_problem_weight(problem, *i), fm_col(p->scores, *i),
                        fm_col(means, m));
                fm_passed(p->scores, *i);
            }
    for (size_t m = 0; m < p->tasks; m++) {
        fm_axpy(means.rows, 1 / (double)problem->pairs, fm_col(means, m), problem->score_centre);
        fm_scale(fm_cols(means, m, 1), total[m] > 0 ? 1 / total[m] : 0);
    }
    return true;
}

typedef struct {
    const fm_problem *problem;
    fm_matrix means;
    size_t grain;
    fm_matrix sums; /* a square for each run */
} scatter_job;

/* Sums w (x - mean)(x - mean)' over a run of rows, and their responses. */
static bool scatter(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    enum { BATCH = 512 };
    const scatter_job *job = context;
    const fm_problem *problem = job->problem;
    const fm_multitask *p = &problem->multitask;
    const size_t size = p->scores.rows;
    const fm_matrix sum = fm_cols(job->sums, begin / job->grain * size, size);
    fm_matrix batch;
    size_t filled = 0;
    if (!fm_zeros(scratch, size, fm_min(BATCH, end - begin), &batch))
        return false;
    for (const size_t *i = problem->row + begin; i < problem->row + end; i++)
        for (size_t r = 0; r < p->response.cols; r++) {
            if (isnan(FM_AT(p->response, *i, r)))
                continue;
            const double root = sqrt(fm_problem_weight(problem, *i));
            const double *mean = fm_col(job->means, fm_problem_task(problem, *i, r));
            for (size_t k = 0; k < size; k++)
                FM_AT(batch, k, filled) = root * (FM_AT(p->scores, k, *i) - mean[k]);
            fm_passed(p->scores, *i);
            if (++filled == batch.cols) {
                fm_syrk(scratch, FM_AS_IS, 1, batch, 1, sum);
                filled = 0;
            }
        }
    fm_syrk(scratch, FM_AS_IS, 1, fm_cols(batch, 0, filled), 1, sum);
    return true;
}

static bool pool_covariance(fm_scope *scope, fm_problem *problem)
{
    FM_SCRATCH(scratch, scope);
    const size_t size = problem->multitask.scores.rows;
    scatter_job job = {problem, .grain = fm_share(scope, problem->rows, 4096)};
    const size_t runs = (problem->rows + job.grain - 1) / job.grain;
    problem->score_centre = FM_NEW(scope, double, size);
    if (!problem->score_centre || !fm_zeros(scope, size, size, &problem->covariance) ||
        !fm_zeros(scratch, size, problem->multitask.tasks, &job.means) ||
        !fm_zeros(scratch, size, size * runs, &job.sums) ||
        !average_scores(scratch, problem, job.means) ||
        !fm_parallel(scope, problem->rows, job.grain, scatter, &job))
        return false;
    for (size_t run = 0; run < runs; run++)
        fm_add(problem->covariance, 1 / (double)problem->pairs,
               fm_cols(job.sums, run * size, size));
    return true;
}

/* The unit that gives the curve's domain measure 1, and its projection on the basis a variance of
 * 1 within tasks: unit^2 = length tr(gram^-1 covariance) / outputs. */
static bool measure_curve(fm_scope *scope, const fm_problem *problem, size_t f, double *unit)
{
    FM_SCRATCH(scratch, scope);
    const fm_curve *curve = &problem->curve[f];
    const char *source = f < problem->frame->formula->functions
                             ? problem->frame->sample[f].source
                             : problem->frame->records->origin->file;
    const char *brackets = curve->of_smooth ? "" : "()";
    const size_t first = curve->first, size = fm_curve_size(curve);
    const double *centre = problem->score_centre + first;
    fm_matrix gram, covariance;
    if (!fm_clone(scratch, fm_block(problem->gram, first, first, size, size), &gram) ||
        !fm_clone(scratch, fm_block(problem->covariance, first, first, size, size), &covariance))
        return false;
    if (!isfinite(fm_trace(covariance)))
        return fm_fail(scope, "%s: %s%s is too large to square; use other units", source,
                       curve->name, brackets);
    if (fm_trace(covariance) <= ROUNDING * ROUNDING * fm_dot(size, centre, centre))
        return fm_fail(scope, "%s: %s%s %s, so its slope cannot be estimated", source, curve->name,
                       brackets,
                       problem->multitask.task ? "does not vary within any task (one row a task?)"
                                               : "is the same in every row");
    if (!fm_cholesky_semidefinite(scope, gram))
        return false;
    fm_cholesky_solve(scope, gram, covariance);
    *unit = sqrt(fm_curve_length(curve) * fm_trace(covariance) / (double)curve->outputs);
    return true;
}

static bool rescale(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    (void)scratch;
    const fm_problem *problem = context;
    const fm_matrix scores = problem->multitask.scores;
    for (size_t i = begin; i < end; i++) {
        for (size_t k = 0; problem->known[i] && k < scores.rows; k++)
            FM_AT(scores, k, i) =
                (FM_AT(scores, k, i) - problem->score_centre[k]) / problem->score_unit[k];
        fm_passed(scores, i);
    }
    fm_evict(fm_cols(scores, begin, end - begin));
    return true;
}

/* Centring only moves the intercepts, so it is done even for the objective as written. */
static bool scale_scores(fm_scope *scope, fm_problem *problem)
{
    const fm_scalar_frame *frame = problem->frame;
    const fm_matrix scores = problem->multitask.scores;
    double *units = problem->score_unit = FM_NEW(scope, double, scores.rows);
    if (!units || !pool_covariance(scope, problem))
        return false;
    for (size_t f = 0; f < problem->curves; f++) {
        const fm_curve *curve = &problem->curve[f];
        double unit;
        if (!measure_curve(scope, problem, f, &unit))
            return false;
        fm_fill(fm_view(units + curve->first, fm_curve_size(curve), 1),
                frame->request->as_written ? 1 : unit);
    }
    if (!frame->formula->intercept)
        fm_fill(fm_view(problem->score_centre, scores.rows, 1), 0);
    for (size_t j = 0; j < scores.rows; j++)
        for (size_t k = 0; k < scores.rows; k++)
            FM_AT(problem->covariance, k, j) /= units[k] * units[j];
    problem->variation = problem->covariance;
    return fm_parallel(scope, scores.cols, 16384, rescale, problem);
}

bool fm_problem_scale(fm_scope *scope, fm_problem *problem, const fm_loss *loss)
{
    return scale_responses(scope, problem, loss) && scale_scores(scope, problem);
}

bool fm_problem_slopes(fm_scope *scope, const fm_problem *problem, fm_matrix slopes, fm_matrix *out)
{
    if (!(problem->directions.v
              ? fm_product(scope, "NN", fm_cols(problem->directions, 0, slopes.rows), slopes, out)
              : fm_clone(scope, slopes, out)))
        return false;
    for (size_t m = 0; m < out->cols; m++) {
        const double unit = problem->response_unit[fm_response_of(problem->frame, m)];
        for (size_t k = 0; k < out->rows; k++)
            FM_AT(*out, k, m) *= unit / problem->score_unit[k];
    }
    return true;
}
