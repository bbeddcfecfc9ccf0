#include "sim/process.h"

#include <math.h>
#include <string.h>

/* Covariance min(s, t). */
static void brownian(fm_random *random, size_t points, double *x)
{
    const double step = 1 / sqrt((double)(points - 1));
    x[0] = 0;
    for (size_t j = 1; j < points; j++)
        x[j] = x[j - 1] + step * fm_normal(random);
}

/* Covariance min(s, t) - s t. */
static void bridge(fm_random *random, size_t points, double *x)
{
    brownian(random, points, x);
    for (size_t j = 0; j < points; j++)
        x[j] -= x[points - 1] * (double)j / (double)(points - 1);
}

/* Covariance exp(-|s - t|). */
static void ornstein_uhlenbeck(fm_random *random, size_t points, double *x)
{
    const double kept = exp(-1 / (double)(points - 1)), fresh = sqrt(1 - kept * kept);
    x[0] = fm_normal(random);
    for (size_t j = 1; j < points; j++)
        x[j] = kept * x[j - 1] + fresh * fm_normal(random);
}

/* Covariance 1 - |s - t|: one Brownian motion run forward, and another backward. */
static void slepian(fm_random *random, size_t points, double *x)
{
    const double step = 1 / sqrt((double)(points - 1));
    double backward = 0;
    brownian(random, points, x);
    for (size_t j = points - 1; j--;)
        x[j] += backward += step * fm_normal(random);
}

bool fm_process_read(fm_scope *scope, const fm_sim_request *request, fm_process *out)
{
    static const struct {
        const char *name;
        fm_process process;
    } known[] = {{"sobolev", {brownian, 1, 1}},
                 {"brownian", {brownian, 1, 0}},
                 {"bridge", {bridge, 1, 0}},
                 {"ou", {ornstein_uhlenbeck, 1, 0}},
                 {"slepian", {slepian, 1, 0}}};
    for (size_t i = 0; i < FM_COUNT(known); i++)
        if (!request->process || strcmp(known[i].name, request->process) == 0) {
            *out = known[i].process;
            return fm_params_count(scope, request->params, "q", 1, 4, &out->q);
        }
    return fm_misuse(scope, "no process \"%s\"; there are: sobolev, brownian, bridge, ou, slepian",
                     request->process);
}

/* Replaces x by its integral from 0, by the trapezoidal rule. */
static void integrate(size_t points, double *x)
{
    double previous = x[0];
    x[0] = 0;
    for (size_t j = 1; j < points; j++) {
        const double area = (previous + x[j]) / (2 * (double)(points - 1));
        previous = x[j];
        x[j] = x[j - 1] + area;
    }
}

void fm_process_draw(const fm_process *process, fm_random *random, size_t points, double *x)
{
    process->path(random, points, x);
    for (size_t order = 0; order < process->q; order++) {
        if (order)
            integrate(points, x);
        const double constant = process->start * fm_normal(random);
        for (size_t j = 0; j < points; j++)
            x[j] += constant;
    }
}
