/* The designs `rank` and `graph`: y = alpha_m + integral of x beta_m + noise, where each task's
 * slope mixes a few shared functions, beta_m = sum_r A_mr psi_r.  The loadings A are independent
 * in `rank`, and in `graph` they are waves over a sphere on which the tasks lie. */
#include <math.h>
#include <stdio.h>

#include "sim/process.h"

#define PARAMETERS "tasks, rows, test, points, q, nu, noise, unequal"

enum { WAVES = 128, MOST_DIMENSIONS = 8, NAME_SIZE = 24 };

typedef struct {
    uint64_t seed;
    size_t tasks, rows, test, points;
    fm_process process;
    double nu, noise, unequal;

    size_t shared;    /* functions psi */
    fm_matrix values; /* a column for each: psi at the points, then its share of the intercept */
    fm_matrix moment; /* the same, but the integrals of psi against the points' hat functions */

    size_t dim;      /* of the sphere; 0 in `rank` */
    double smooth;   /* the loadings' Sobolev order on it */
    fm_matrix waves; /* a column for each loading: its wave vector, phase and amplitude */
} study;

static double position(const study *self, size_t point)
{
    return (double)point / (double)(self->points - 1);
}

/* psi = sum_k +-min(1, 2/k)^(nu + 1/2) cos(k pi t), which just fails to have nu derivatives in L2.
 * Against a hat function of half-width h, a cosine integrates to h sinc^2(k pi h / 2) times its
 * value at the peak, and to half of that at either end. */
static void draw_function(const study *self, fm_random *random, double *value, double *moment)
{
    const size_t points = self->points;
    const double h = position(self, 1);
    for (size_t k = 0; k < points; k++) {
        const double size = fm_sign(random) * pow(2 / fmax((double)k, 2), self->nu + 0.5);
        const double angle = M_PI * (double)k * h, sinc = k ? sin(angle / 2) / (angle / 2) : 1;
        for (size_t j = 0; j < points; j++) {
            const double term = size * cos(angle * (double)j);
            value[j] += term;
            moment[j] += term * h * sinc * sinc * (j == 0 || j == points - 1 ? 0.5 : 1);
        }
    }
    value[points] = moment[points] = fm_sign(random);
}

static bool draw_functions(fm_scope *scope, study *self)
{
    if (!fm_zeros(scope, self->points + 1, self->shared, &self->values) ||
        !fm_zeros(scope, self->points + 1, self->shared, &self->moment))
        return false;
    for (size_t r = 0; r < self->shared; r++) {
        fm_random random = fm_sim_random(self->seed, FM_SIM_TRUTH, r + 1);
        draw_function(self, &random, fm_col(self->values, r), fm_col(self->moment, r));
    }
    return true;
}

/* By Weyl's law the r-th frequency on the sphere is about r^(1/dim).  The first wave is flat. */
static bool draw_waves(fm_scope *scope, study *self)
{
    const size_t coordinates = self->dim + 1;
    const double dim = (double)self->dim;
    fm_random random = fm_sim_random(self->seed, FM_SIM_TRUTH, 0);
    if (!fm_zeros(scope, coordinates + 2, WAVES, &self->waves))
        return false;
    for (size_t r = 0; r < WAVES; r++) {
        double *wave = fm_col(self->waves, r);
        fm_sim_direction(&random, coordinates, wave);
        fm_scale(fm_view(wave, coordinates, 1), 1.5 * pow((double)r, 1 / dim));
        wave[coordinates] = r ? 2 * M_PI * fm_uniform(&random) : 0;
        wave[coordinates + 1] = pow(fmax((double)r, 1), -self->smooth / dim - 0.5);
    }
    return true;
}

static void draw_site(const study *self, size_t task, double *site)
{
    fm_random random = fm_sim_random(self->seed, FM_SIM_UNIT, task);
    fm_sim_direction(&random, self->dim + 1, site);
}

/* out = the columns of `functions`, weighted by the task's loadings. */
static void mix(const study *self, size_t task, fm_matrix functions, double *out)
{
    fm_random random = fm_sim_random(self->seed, FM_SIM_UNIT, task);
    const size_t coordinates = self->dim + 1;
    double site[MOST_DIMENSIONS + 1];
    draw_site(self, task, site);
    fm_fill(fm_view(out, functions.rows, 1), 0);
    for (size_t r = 0; r < self->shared; r++) {
        const double *wave = self->dim ? fm_col(self->waves, r) : NULL;
        const double loading =
            wave ? wave[coordinates + 1] * cos(fm_dot(coordinates, wave, site) + wave[coordinates])
                 : fm_normal(&random) / sqrt((double)self->shared);
        fm_axpy(functions.rows, loading, fm_col(functions, r), out);
    }
}

/* Names are padded, so that they sort in the tasks' order. */
static const char *task_name(const study *self, size_t task, char name[NAME_SIZE])
{
    const int digits = snprintf(NULL, 0, "%zu", self->tasks);
    (void)snprintf(name, NAME_SIZE, "t%0*zu", digits, task + 1);
    return name;
}

static void write_row(const study *self, fm_random *random, const char *task, const double *moment,
                      double *x, fm_sink *sink)
{
    fm_process_draw(&self->process, random, self->points, x);
    for (size_t j = 0; j < self->points; j++)
        x[j] = fm_sim_round(x[j]);
    const double signal = moment[self->points] + fm_dot(self->points, moment, x);
    const double noise = self->noise * exp(self->unequal * x[self->points / 2]);

    fm_cell_label(sink, task);
    fm_cell_number(sink, signal + noise * fm_normal(random));
    fm_cell_count(sink, fm_uniform(random) < 1 / (1 + exp(-signal)));
    fm_cell_number(sink, signal);
    for (size_t j = 0; j < self->points; j++)
        fm_cell_number(sink, x[j]);
    fm_end_row(sink);
}

static bool write_table(fm_scope *scope, const study *self, fm_sim_stream stream, size_t rows,
                        fm_sink *sink)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix work;
    if (!fm_zeros(scratch, self->points + 1, 2, &work))
        return false;
    fm_put_text(sink, "task,y,event,signal");
    for (size_t j = 0; j < self->points; j++) {
        fm_put_text(sink, ",");
        fm_put_number(sink, position(self, j));
    }
    fm_end_row(sink);

    for (size_t task = 0; task < self->tasks && rows; task++) {
        fm_random random = fm_sim_random(self->seed, stream, task);
        char name[NAME_SIZE];
        task_name(self, task, name);
        mix(self, task, self->moment, fm_col(work, 0));
        for (size_t row = 0; row < rows; row++)
            write_row(self, &random, name, fm_col(work, 0), fm_col(work, 1), sink);
        fm_progress(scope, "tasks", task + 1, self->tasks);
    }
    return true;
}

static bool write_data(fm_scope *scope, const void *context, fm_sink *sink)
{
    const study *self = context;
    return write_table(scope, self, FM_SIM_ROWS, self->rows, sink);
}

static bool write_test(fm_scope *scope, const void *context, fm_sink *sink)
{
    const study *self = context;
    return write_table(scope, self, FM_SIM_TEST, self->test, sink);
}

static bool write_truth(fm_scope *scope, const void *context, fm_sink *sink)
{
    const study *self = context;
    FM_SCRATCH(scratch, scope);
    double *slope = FM_NEW(scratch, double, self->points + 1);
    if (!slope)
        return false;
    fm_sim_truth_header(sink);
    for (size_t task = 0; task < self->tasks; task++) {
        char name[NAME_SIZE];
        mix(self, task, self->values, slope);
        fm_sim_truth_row(sink, "(Intercept)", task_name(self, task, name), NAN,
                         slope[self->points]);
        for (size_t j = 0; j < self->points; j++)
            fm_sim_truth_row(sink, "x", name, position(self, j), slope[j]);
    }
    return true;
}

static bool write_sites(fm_scope *scope, const void *context, fm_sink *sink)
{
    const study *self = context;
    (void)scope;
    fm_put_text(sink, "task");
    for (size_t i = 0; i <= self->dim; i++)
        fm_put_format(sink, ",s%zu", i + 1);
    fm_end_row(sink);
    for (size_t task = 0; task < self->tasks; task++) {
        char name[NAME_SIZE];
        double site[MOST_DIMENSIONS + 1];
        draw_site(self, task, site);
        fm_cell_label(sink, task_name(self, task, name));
        for (size_t i = 0; i <= self->dim; i++)
            fm_cell_number(sink, site[i]);
        fm_end_row(sink);
    }
    return true;
}

/* Reads the parameters that both designs have. */
static study *plan_common(fm_scope *scope, const fm_sim_request *request)
{
    const fm_params *params = request->params;
    study *self = FM_NEW(scope, study, 1);
    if (!self)
        return NULL;
    *self = (study){.seed = request->seed,
                    .tasks = 30,
                    .rows = 40,
                    .test = 10,
                    .points = 51,
                    .nu = 2,
                    .noise = 0.3};
    const bool read = fm_params_count(scope, params, "tasks", 1, FM_SIM_MOST, &self->tasks) &&
                      fm_params_count(scope, params, "rows", 0, FM_SIM_MOST, &self->rows) &&
                      fm_params_count(scope, params, "test", 0, FM_SIM_MOST, &self->test) &&
                      fm_params_count(scope, params, "points", 2, 2001, &self->points) &&
                      fm_params_within(scope, params, "nu", 0, 20, "", &self->nu) &&
                      fm_params_within(scope, params, "noise", 0, 1e6, "", &self->noise) &&
                      fm_params_within(scope, params, "unequal", 0, 5, "", &self->unequal) &&
                      fm_process_read(scope, request, &self->process);
    return read ? self : NULL;
}

static const void *plan_rank(fm_scope *scope, const fm_sim_request *request)
{
    study *self = plan_common(scope, request);
    if (!self)
        return NULL;
    self->shared = 2;
    const bool planned = fm_params_count(scope, request->params, "rank", 1, 1000, &self->shared) &&
                         fm_params_all_taken(scope, request->params, PARAMETERS ", rank") &&
                         draw_functions(scope, self);
    return planned ? self : NULL;
}

static const void *plan_graph(fm_scope *scope, const fm_sim_request *request)
{
    const fm_params *params = request->params;
    study *self = plan_common(scope, request);
    if (!self)
        return NULL;
    self->shared = WAVES;
    self->dim = 2;
    self->smooth = 2;
    const bool planned = fm_params_count(scope, params, "dim", 1, MOST_DIMENSIONS, &self->dim) &&
                         fm_params_within(scope, params, "smooth", 0, 20, "", &self->smooth) &&
                         fm_params_all_taken(scope, params, PARAMETERS ", dim, smooth") &&
                         draw_functions(scope, self) && draw_waves(scope, self);
    return planned ? self : NULL;
}

const fm_sim_design fm_sim_rank = {
    .name = "rank",
    .takes_process = true,
    .plan = plan_rank,
    .files = {{"data.csv", write_data}, {"test.csv", write_test}, {"truth.csv", write_truth}}};

const fm_sim_design fm_sim_graph = {.name = "graph",
                                    .takes_process = true,
                                    .plan = plan_graph,
                                    .files = {{"data.csv", write_data},
                                              {"test.csv", write_test},
                                              {"truth.csv", write_truth},
                                              {"sites.csv", write_sites}}};
