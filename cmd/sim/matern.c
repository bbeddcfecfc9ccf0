/* The design `matern`: Section 5.2 of Reimherr, Sriperumbudur and Kang, "Optimal Function-on-Scalar
 * Regression over Complex Domains".  With (tau_k, v_k) the eigenpairs of a Matern kernel K,
 *
 *     y(u) = x beta(u) + sum_k tau_k z_k v_k(u) + noise,    beta = sum_k c_k v_k,
 *
 * where c_k is 1 for the leading k and tau_k after them.  The measure is equal weights on G nodes.
 * Then sum_k tau_k a_k v_k(u) = sum_g K(u, g) w_g, with w = sum_k a_k e_k / sqrt(G) for the unit
 * eigenvectors e_k of the kernel's matrix; so independent z_k give independent weights. */
#include <math.h>

#include "base/factor.h"
#include "basis/kernel.h"
#include "sim/common.h"

/* The paper leaves out its third setting; this one continues the pattern. */
static const struct setting {
    size_t dims, nodes;
    double nu;
    size_t leading;
} settings[] = {{1, 101, 1.5, 7}, {1, 101, 3.5, 5}, {1, 101, 5.5, 3},
                {2, 233, 5.5, 7}, {2, 233, 7.5, 5}, {2, 233, 9.5, 3}};

typedef struct {
    fm_sim_cohort cohort;
    const struct setting *setting;
    size_t points, scatter;
    const fm_kernel *kernel;
    fm_matrix nodes, node_rows; /* a column for each node, and a row for each */
    fm_matrix gram;             /* the kernel between them */
    fm_matrix beta;             /* as weights w */
} study;

/* Equal steps on the interval, and a golden-ratio lattice on the square. */
static void spread_evenly(fm_matrix points)
{
    for (size_t j = 0; j < points.cols; j++) {
        FM_AT(points, 0, j) = (double)j / (double)(points.cols - 1);
        if (points.rows > 1)
            FM_AT(points, 1, j) = fmod(0.5 + (double)j * (sqrt(5) - 1) / 2, 1);
    }
}

/* The eigenfunctions' signs at the first node run + + - -, so that they pile up at no corner. */
static bool weigh_beta(fm_scope *scope, const study *self)
{
    const size_t nodes = self->nodes.cols;
    FM_SCRATCH(scratch, scope);
    double *values = FM_NEW(scratch, double, nodes);
    fm_matrix vectors;
    if (!values || !fm_clone(scratch, self->gram, &vectors) || !fm_eigen(scratch, vectors, values))
        return false;
    for (size_t k = 0; k < nodes; k++) {
        const double *e = fm_col(vectors, nodes - 1 - k);
        const double tau = values[nodes - 1 - k] / (double)nodes;
        const double a = k < self->setting->leading ? 1 / tau : 1;
        fm_axpy(nodes, copysign(a, k / 2 % 2 ? -e[0] : e[0]) / sqrt((double)nodes), e,
                self->beta.v);
    }
    return true;
}

typedef struct {
    fm_matrix points, kernel, weights;
} workspace;

static void write_scan(const study *self, size_t scan, workspace work, fm_sink *sink)
{
    const fm_sim_cohort *cohort = &self->cohort;
    const size_t nodes = self->nodes.cols, dims = self->nodes.rows;
    fm_random subject = fm_sim_random(cohort->seed, FM_SIM_UNIT, scan / cohort->scans);
    fm_random random = fm_sim_random(cohort->seed, FM_SIM_ROWS, scan);
    const double x = fm_sim_round(1 + fm_normal(&subject));
    const double null = fm_sim_round(fm_normal(&subject)), scale = exp(cohort->unequal * (x - 1));

    const double size = scale * cohort->deviation / sqrt((double)nodes);
    for (size_t g = 0; g < nodes; g++)
        work.weights.v[g] = x * self->beta.v[g] + size * fm_sim_cohort_score(&subject, &random);
    if (self->scatter) {
        for (size_t i = 0; i < dims * self->points; i++)
            work.points.v[i] = fm_uniform(&random);
        fm_kernel_fill(self->kernel, self->node_rows, work.points, work.kernel);
    }
    for (size_t j = 0; j < self->points; j++) {
        fm_sim_cohort_cells(sink, cohort, scan);
        fm_cell_number(sink, x);
        fm_cell_number(sink, null);
        for (size_t i = 0; i < dims; i++)
            fm_cell_number(sink, FM_AT(work.points, i, j));
        fm_cell_number(sink, fm_dot(nodes, fm_col(work.kernel, j), work.weights.v) +
                                 scale * cohort->noise * fm_normal(&random));
        fm_end_row(sink);
    }
}

static const char *axes(const study *self)
{
    return self->setting->dims == 1 ? "u" : "u,v";
}

static bool write_data(fm_scope *scope, const void *context, fm_sink *sink)
{
    const study *self = context;
    const size_t scans = self->cohort.subjects * self->cohort.scans;
    FM_SCRATCH(scratch, scope);
    workspace work;
    if (!fm_zeros(scratch, self->nodes.rows, self->points, &work.points) ||
        !fm_zeros(scratch, self->nodes.cols, self->points, &work.kernel) ||
        !fm_zeros(scratch, self->nodes.cols, 1, &work.weights))
        return false;
    spread_evenly(work.points);
    fm_kernel_fill(self->kernel, self->node_rows, work.points, work.kernel);
    fm_put_format(sink, "id,subject,x,null,%s,y\n", axes(self));
    for (size_t scan = 0; scan < scans; scan++) {
        write_scan(self, scan, work, sink);
        fm_progress(scope, "scans", scan + 1, scans);
    }
    return true;
}

static bool write_nodes(fm_scope *scope, const void *context, fm_sink *sink)
{
    const study *self = context;
    (void)scope;
    fm_put_format(sink, "%s\n", axes(self));
    for (size_t g = 0; g < self->nodes.cols; g++) {
        for (size_t i = 0; i < self->nodes.rows; i++)
            fm_cell_number(sink, FM_AT(self->nodes, i, g));
        fm_end_row(sink);
    }
    return true;
}

static bool write_truth(fm_scope *scope, const void *context, fm_sink *sink)
{
    const study *self = context;
    (void)scope;
    fm_sim_truth_header(sink);
    for (size_t g = 0; g < self->nodes.cols; g++)
        fm_sim_truth_row(sink, "x", "y", self->nodes.rows == 1 ? self->nodes.v[g] : (double)g,
                         fm_dot(self->nodes.cols, fm_col(self->gram, g), self->beta.v));
    return true;
}

static bool write_formula(fm_scope *scope, const void *context, fm_sink *sink)
{
    (void)scope;
    fm_put_format(sink, "y(%s) ~ x - 1\n", axes(context));
    return true;
}

static bool build(fm_scope *scope, study *self)
{
    const size_t nodes = self->setting->nodes;
    self->kernel = fm_kernel_make(scope, self->setting->nu, 1);
    if (!self->kernel || !fm_zeros(scope, self->setting->dims, nodes, &self->nodes) ||
        !fm_zeros(scope, nodes, nodes, &self->gram) || !fm_zeros(scope, nodes, 1, &self->beta))
        return false;
    spread_evenly(self->nodes);
    if (!fm_transposed(scope, self->nodes, &self->node_rows))
        return false;
    fm_kernel_fill(self->kernel, self->node_rows, self->nodes, self->gram);
    return weigh_beta(scope, self);
}

static const void *plan(fm_scope *scope, const fm_sim_request *request)
{
    const fm_params *params = request->params;
    study *self = FM_NEW(scope, study, 1);
    size_t number = 1;
    if (!self)
        return NULL;
    self->cohort = (fm_sim_cohort){.subjects = 50, .scans = 1, .noise = sqrt(0.1), .deviation = 1};
    self->points = 25;
    if (!fm_sim_cohort_read(scope, request, &self->cohort) ||
        !fm_params_count(scope, params, "setting", 1, FM_COUNT(settings), &number) ||
        !fm_params_count(scope, params, "points", 2, 100000, &self->points) ||
        !fm_params_count(scope, params, "scatter", 0, 1, &self->scatter) ||
        !fm_params_all_taken(scope, params, FM_SIM_COHORT_PARAMETERS ", setting, points, scatter"))
        return NULL;
    self->setting = &settings[number - 1];
    return build(scope, self) ? self : NULL;
}

const fm_sim_design fm_sim_matern = {.name = "matern",
                                     .plan = plan,
                                     .files = {{"data.csv", write_data},
                                               {"nodes.csv", write_nodes},
                                               {"truth.csv", write_truth},
                                               {"formula.txt", write_formula}}};
