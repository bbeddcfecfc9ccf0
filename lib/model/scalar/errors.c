/* Standard errors, and the multiples of them that make intervals and bands. */
#include <math.h>

#include <gsl/gsl_cdf.h>

#include "base/blas.h"
#include "base/factor.h"
#include "base/random.h"
#include "base/sort.h"
#include "model/scalar/fitted.h"

static double spare_rows(const fm_multitask_fit *fit, size_t task)
{
    return fmax((double)fit->task_rows[task] - fit->task_edf[task], 0);
}

/* The degrees of freedom that the pooled variance is worth to each task, by how much more the
 * tasks' variances differ than chance would have it (Smyth, "Linear Models and Empirical Bayes
 * Methods for Assessing Differential Expression in Microarray Experiments"). */
static double pooling(const fm_multitask_fit *fit, size_t tasks)
{
    double count = 0, sum = 0, squares = 0, chance = 0;
    for (size_t m = 0; m < tasks; m++) {
        const double spare = spare_rows(fit, m);
        if (spare < 1 || !(fit->task_deviance[m] > 0))
            continue;
        const double logarithm = log(fit->task_deviance[m] / spare) + 1 / spare;
        count += 1;
        sum += logarithm;
        squares += logarithm * logarithm;
        chance += 2 / spare * (1 + 1 / spare);
    }
    const double all = fmax((double)fit->rows - fit->edf, 1);
    const double excess =
        count < 2 ? 0 : (squares - sum * sum / count) / (count - 1) - chance / count;
    return excess > 0 ? fmin(2 / excess + 1, all) : all;
}

/* Tasks of one response share what they know of its variance; response columns do not. */
static void estimate_dispersions(const fm_candidate *c, double *dispersion, double *freedom)
{
    const fm_multitask *p = &c->problem.multitask;
    const fm_multitask_fit *fit = &c->fit;
    const double all = fmax((double)fit->rows - fit->edf, 1), pooled = fit->deviance / all;
    const double prior = p->task ? pooling(fit, p->tasks) : 0;
    for (size_t m = 0; m < p->tasks; m++) {
        const fm_loss_type *loss = p->loss[m].type;
        const double spare = spare_rows(fit, m) + prior;
        dispersion[m] = !loss->quadratic ? 1
                        : spare > 0      ? (fit->task_deviance[m] + prior * pooled) / spare
                                         : pooled;
        freedom[m] = loss->likelihood && !loss->quadratic ? INFINITY
                     : loss->quadratic                    ? fmax(fmin(spare, all), 1)
                                                          : fmax(spare_rows(fit, m), 1);
    }
}

/* What the groups of -G do to one task. */
typedef struct {
    size_t groups, last; /* the last group seen, from 1 */
    double sum;          /* of that group's residuals so far */
} grouping;

/* Counts each task's groups, and returns the design effect: the squares of the groups' summed
 * residuals, over those of the residuals. */
static double measure_groups(const fm_candidate *c, fm_buckets members, grouping *task)
{
    const fm_multitask *p = &c->problem.multitask;
    double squares = 0, products = 0;
    for (size_t g = 0; g < c->problem.study->records->group.levels.count; g++)
        for (const size_t *i = members.item + members.start[g];
             i < members.item + members.start[g + 1]; i++)
            for (size_t r = 0; r < p->response.cols; r++) {
                const size_t m = fm_problem_task(&c->problem, *i, r);
                const double y = FM_AT(p->response, *i, r);
                if (isnan(y))
                    continue;
                const double mean =
                    fm_loss_mean(p->loss[m], fm_problem_predict(&c->problem, &c->fit, *i, r));
                const double residual = fm_problem_weight(&c->problem, *i) * (y - mean);
                if (task[m].last != g + 1)
                    task[m] = (grouping){task[m].groups + 1, g + 1, 0};
                squares += residual * residual;
                products += 2 * residual * task[m].sum;
                task[m].sum += residual;
            }
    return products > 0 ? 1 + products / squares : 1;
}

/* Under -G the sandwich gives the noise, and the dispersion only sizes the allowance for bias,
 * which grows with the design effect.  A task has no more degrees of freedom than its groups. */
static bool allow_for_groups(fm_scope *scope, const fm_candidate *c, double *dispersion,
                             double *freedom, size_t **group)
{
    const fm_records *records = c->problem.study->records;
    const size_t tasks = c->problem.multitask.tasks;
    grouping *task = FM_NEW(scope, grouping, tasks);
    fm_buckets members;
    *group = FM_NEW(scope, size_t, records->count);
    if (!*group || !task ||
        !fm_bucket(scope, records->group.level, records->count, records->group.levels.count,
                   &members))
        return false;
    for (size_t i = 0; i < records->count; i++)
        (*group)[i] = records->group.level[i] == FM_NONE ? 0 : records->group.level[i];
    const double effect = measure_groups(c, members, task);
    size_t most = 0;
    for (size_t m = 0; m < tasks; m++)
        most = fm_max(most, task[m].groups);
    if (most < 2) { /* each task's intercept has taken up what its rows share */
        *group = NULL;
        return true;
    }
    for (size_t m = 0; m < tasks; m++) {
        const double groups = (double)task[m].groups;
        dispersion[m] *= effect;
        freedom[m] = fmin(freedom[m], fmax(groups - fmin(c->fit.task_edf[m], groups / 2), 1));
    }
    return true;
}

/* How far the observed tasks' scalars lie from their neighbours' average. */
static bool measure_borrowing(fm_scope *scope, const fm_sparse *laplacian, fm_fitted *fitted)
{
    FM_SCRATCH(scratch, scope);
    const fm_matrix theta = fitted->scalars;
    fm_matrix gaps;
    size_t count = 0;
    if (!fm_zeros(scope, theta.rows, theta.rows, &fitted->borrowing) ||
        !fm_zeros(scratch, theta.rows, theta.cols, &gaps))
        return false;
    if (!laplacian || !theta.rows)
        return true;
    fm_sparse_apply(laplacian, theta, gaps);
    for (size_t m = 0; m < theta.cols; m++) {
        const double degree = laplacian->value[fm_sparse_find(laplacian, m, m)];
        if (fitted->task_rows[m] && degree > 0) {
            fm_assign(fm_cols(gaps, count, 1), fm_cols(gaps, m, 1));
            fm_scale(fm_cols(gaps, count++, 1), 1 / degree);
        }
    }
    if (count)
        fm_syrk(scope, FM_AS_IS, 1 / (double)count, fm_cols(gaps, 0, count), 0, fitted->borrowing);
    return true;
}

/* A tuned eta1 suits prediction, which hardly feels a slope's finer shape, and weak data often
 * tune it to a straight line.  The posterior under that weight would vouch for the line.  So the
 * covariance is that of a fit that is a degree of freedom less smooth. */
static bool refit_lighter(fm_scope *scope, const fm_candidate *c)
{
    const fm_weight *weights =
        fm_dials_lighter(scope, &c->problem, c->judge.solver, &c->dials, c->point);
    fm_multitask_fit unused;
    return weights &&
           fm_multitask_solve(scope, c->judge.solver, weights,
                              (fm_effort){.tolerance = FM_LOOSE, .whole = true}, &unused);
}

bool fm_fitted_learn_errors(fm_scope *scope, const fm_candidate *candidate, fm_fitted *fitted)
{
    FM_SCRATCH(scratch, scope);
    const fm_problem *problem = &candidate->problem;
    const fm_column *groups = &problem->study->records->group;
    const size_t tasks = fitted->tasks.count;
    fm_covariance *covariance = &fitted->covariance;
    double *dispersion = FM_NEW(scratch, double, tasks);
    size_t *group = NULL;
    if (!dispersion || !(fitted->freedom = FM_NEW(scope, double, tasks)))
        return false;
    estimate_dispersions(candidate, dispersion, fitted->freedom);
    if ((groups->name &&
         !allow_for_groups(scratch, candidate, dispersion, fitted->freedom, &group)) ||
        !refit_lighter(scratch, candidate) ||
        !fm_multitask_covariance(scope, candidate->judge.solver, dispersion, group,
                                 groups->levels.count, covariance) ||
        !fm_clone(scope, covariance->basis, &covariance->basis))
        return false;
    for (size_t k = 0; k < covariance->basis.rows; k++)
        fm_scale(fm_rows(covariance->basis, k, 1), 1 / problem->score_unit[k]);
    for (size_t m = 0; m < tasks; m++) {
        const double unit = problem->response_unit[fm_response_of(problem->study, m)];
        fm_scale(fm_cols(covariance->dense, m, 1), unit * unit);
        fm_scale(fm_cols(covariance->tail, m, 1), unit * unit);
        if (!fitted->task_rows[m])
            fitted->freedom[m] = INFINITY;
    }
    return measure_borrowing(scope, problem->study->neighbours, fitted);
}

bool fm_fitted_covariance(fm_scope *scope, const fm_fitted *fitted, size_t task, fm_matrix *out)
{
    const size_t scalars = fitted->scalars.rows, size = scalars + fitted->slopes.rows;
    if (!fm_zeros(scope, size, size, out) ||
        !fm_covariance_block(scope, &fitted->covariance, task, *out))
        return false;
    if (!fitted->task_rows[task])
        fm_add(fm_block(*out, 0, 0, scalars, scalars), 1, fitted->borrowing);
    return true;
}

bool fm_standard_errors(fm_scope *scope, fm_matrix covariance, fm_matrix combination, double *out)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix product;
    if (!fm_product(scratch, "NN", covariance, combination, &product))
        return false;
    for (size_t j = 0; j < product.cols; j++) {
        const double variance = fm_dot(product.rows, fm_col(product, j), fm_col(combination, j));
        out[j] = variance < 0 ? 0 : sqrt(variance);
    }
    return true;
}

double fm_fitted_quantile(const fm_fitted *fitted, size_t task, double level)
{
    const double tail = (1 - level) / 2, freedom = fitted->freedom[task];
    return freedom > 1e6 ? gsl_cdf_ugaussian_Qinv(tail) : gsl_cdf_tdist_Qinv(tail, freedom);
}

/* A matrix whose column j, times independent normals, is point j's error in standard errors. */
static bool standard_loadings(fm_scope *scope, fm_matrix covariance, fm_matrix combination,
                              const double *se, fm_matrix *out)
{
    double *value = FM_NEW(scope, double, covariance.rows);
    fm_matrix vectors, root, symmetric;
    if (!value || !fm_clone(scope, covariance, &vectors) || !fm_eigen(scope, vectors, value) ||
        !fm_clone(scope, vectors, &root))
        return false;
    for (size_t k = 0; k < root.cols; k++)
        fm_scale(fm_cols(root, k, 1), sqrt(fmax(value[k], 0)));
    /* The symmetric root does not depend on the signs of the eigenvectors. */
    if (!fm_product(scope, "NT", root, vectors, &symmetric) ||
        !fm_product(scope, "NN", symmetric, combination, out))
        return false;
    for (size_t j = 0; j < out->cols; j++)
        fm_scale(fm_cols(*out, j, 1), se[j] > 0 ? 1 / se[j] : 0);
    return true;
}

bool fm_pointwise_level(fm_scope *scope, fm_matrix covariance, fm_matrix combination,
                        const double *se, double level, uint64_t seed, double *out)
{
    enum { DRAWS = 2000, BATCH = 100 };
    FM_SCRATCH(scratch, scope);
    fm_random random = fm_random_start(seed, 0);
    double *largest = FM_NEW(scratch, double, DRAWS);
    fm_matrix loadings, normals, errors;
    if (!largest || !standard_loadings(scratch, covariance, combination, se, &loadings) ||
        !fm_zeros(scratch, loadings.rows, BATCH, &normals) ||
        !fm_zeros(scratch, loadings.cols, BATCH, &errors))
        return false;
    for (size_t first = 0; first < DRAWS; first += BATCH) {
        for (size_t e = 0; e < normals.rows * BATCH; e++)
            normals.v[e] = fm_normal(&random);
        fm_gemm(scope, "TN", 1, loadings, normals, 0, errors);
        for (size_t d = 0; d < BATCH; d++)
            for (size_t j = 0; j < errors.rows; j++)
                if (fabs(FM_AT(errors, j, d)) > largest[first + d])
                    largest[first + d] = fabs(FM_AT(errors, j, d));
    }
    const size_t *order = fm_order_numbers(scratch, largest, DRAWS);
    if (order)
        *out = fmax(level, erf(largest[order[(size_t)(level * DRAWS)]] / M_SQRT2));
    return order;
}
