/* The simulator's processes and face. */
#include "support.h"

#include <math.h>

#include "base/blas.h"
#include "sim/face.h"
#include "sim/process.h"

enum { POINTS = 21, CURVES = 20000 };

static fm_matrix covariance(fm_scope *scope, const char *name, double q)
{
    fm_param order = {.name = "q", .value = q};
    const fm_params params = {.item = &order, .count = 1};
    fm_process process;
    must(fm_process_read(scope, &(fm_sim_request){.params = &params, .process = name}, &process));
    fm_random random = fm_random_start(1, 0);
    const fm_matrix curves = zeros(scope, POINTS, CURVES), sum = zeros(scope, POINTS, POINTS);
    for (size_t i = 0; i < CURVES; i++)
        fm_process_draw(&process, &random, POINTS, fm_col(curves, i));
    fm_syrk(scope, FM_AS_IS, 1.0 / CURVES, curves, 0, sum);
    return sum;
}

TEST(processes_have_their_covariances)
{
    const double s = 0.3, t = 0.8, integrated = s * s * (3 * t - s) / 6;
    const struct {
        const char *name;
        double q, expected;
    } cases[] = {{"brownian", 1, s},
                 {"sobolev", 1, 1 + s},
                 {"bridge", 1, s - s * t},
                 {"ou", 1, exp(s - t)},
                 {"slepian", 1, 1 - (t - s)},
                 {"brownian", 2, integrated},
                 {"sobolev", 2, 1 + s * t + integrated}};
    for (size_t i = 0; i < FM_COUNT(cases); i++) {
        const fm_matrix found = covariance(scope, cases[i].name, cases[i].q);
        assert_near(FM_AT(found, 6, 16) / cases[i].expected, 1, 0.08);
    }
}

/* A disc's triangles, all wound one way, use each directed edge once, and V - E + F = 1. */
TEST(faces_of_any_size_are_discs)
{
    for (size_t size = FM_FACE_LEAST_VERTICES; size < 300; size += 7) {
        FM_SCRATCH(scratch, scope);
        fm_face face;
        must(fm_face_build(scratch, size, &face));
        const fm_matrix used = zeros(scratch, size, size);
        const size_t *corner = face.mesh.corner;
        size_t edges = 0;
        for (size_t f = 0; f < face.mesh.faces; f++)
            for (size_t i = 0; i < 3; i++) {
                const size_t from = corner[3 * f + i], to = corner[3 * f + (i + 1) % 3];
                assert_true(from < size && from != to && FM_AT(used, from, to) == 0);
                FM_AT(used, from, to) = 1;
                edges += FM_AT(used, to, from) == 0;
            }
        assert_int_equal(size + face.mesh.faces, edges + 1);
    }
}

RUN_TESTS(CASE(processes_have_their_covariances), CASE(faces_of_any_size_are_discs))
