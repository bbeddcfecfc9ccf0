/* The design `shapes`: faces, with the thirteen predictors of Section 5.3 in Reimherr,
 * Sriperumbudur and Kang, "Optimal Function-on-Scalar Regression over Complex Domains".  The
 * effects of sex, age, height and weight follow anatomy loosely, and the rest are arbitrary. */
#include <math.h>

#include "base/blas.h"
#include "io/npy.h"
#include "sim/common.h"
#include "sim/face.h"

enum {
    ONE,
    MALE,
    AGE,
    HEIGHT,
    WEIGHT,
    ANCESTRY,
    ANCESTRIES = 5,
    VARIABLES = ANCESTRY + ANCESTRIES
};
enum { TERMS = VARIABLES + 3, WAVES = 96, BATCH = 64 };

static const double centre[VARIABLES] = {[MALE] = 0.5, [AGE] = 45, [HEIGHT] = 170, [WEIGHT] = 72};

/* A term multiplies two centred variables.  The first terms are the variables themselves. */
static const struct {
    const char *name;
    size_t left, right;
    double unit; /* the change in the term that the bumps show */
    fm_bump bumps[8];
} terms[TERMS] = {
    /* clang-format off */
    {"(Intercept)", ONE, ONE, 1, {{.height = 0}}},
    /* A heavier brow, nose, chin and jaw, and flatter cheeks. */
    {"sexmale", MALE, ONE, 1,
     {{2, 18, 42, 20, 7, 0}, {2.2, 0, -3, 8, 16, 0}, {2.8, 0, -78, 18, 12, 0},
      {1.5, 48, -55, 12, 14, 0.6}, {-2.2, 38, -6, 15, 14, 0}, {-1.2, 31, 25, 12, 7, 0}}},
    /* Jowls, bags under the eyes, hollow cheeks, thinner lips and a longer nose. */
    {"age", AGE, ONE, 30,
     {{2.2, 40, -58, 11, 12, 0.5}, {1.2, 32, 13, 11, 5, 0}, {-1.4, 44, -14, 12, 11, 0},
      {-2, 0, -48, 15, 7, 0}, {1.2, 0, -17, 9, 8, 0}, {-1, 58, 42, 10, 12, 0}}},
    {"height", HEIGHT, ONE, 10,
     {{1, 0, -88, 30, 16, 0}, {0.8, 0, 85, 40, 20, 0}, {0.6, 0, 0, 9, 18, 0}}},
    /* Fuller cheeks and jaw. */
    {"weight", WEIGHT, ONE, 15,
     {{2.5, 52, -32, 20, 26, 0}, {1.2, 0, -92, 28, 10, 0}, {-0.5, 0, -40, 16, 20, 0}}},
    {"ancestry1", ANCESTRY, ONE, 1, {{-3, 0, 10, 9, 16, 0}, {2.5, 48, 0, 16, 16, 0}}},
    {"ancestry2", ANCESTRY + 1, ONE, 1, {{2.5, 15, -18, 7, 8, 0}, {-2, 0, -78, 18, 12, 0}}},
    {"ancestry3", ANCESTRY + 2, ONE, 1, {{2.5, 0, -47, 18, 9, 0}, {-1.5, 25, 42, 18, 8, 0}}},
    {"ancestry4", ANCESTRY + 3, ONE, 1, {{2, 0, 66, 32, 16, 0}, {-1.5, 55, -40, 14, 18, 0}}},
    {"ancestry5", ANCESTRY + 4, ONE, 1, {{2, 30, 25, 14, 9, 0}, {1.5, 0, -12, 9, 10, 0}}},
    {"sexmale:age", MALE, AGE, 30, {{0.8, 0, -14, 10, 11, 0}, {-0.8, 40, -58, 12, 13, 0}}},
    {"age:weight", AGE, WEIGHT, 30 * 15, {{0.7, 40, -62, 14, 14, 0.5}}},
    {"height:weight", HEIGHT, WEIGHT, 10 * 15, {{-0.3, 52, -32, 20, 26, 0}}},
    /* clang-format on */
};

typedef struct {
    fm_sim_cohort cohort;
    fm_face face;
    fm_matrix fields; /* a shape in each column: the terms' coefficients, then the errors' waves */
} study;

static fm_matrix field(const study *self, size_t column)
{
    return fm_view(fm_col(self->fields, column), 3, self->face.oval.cols);
}

/* The truth is for raw variables: (a - a0)(b - b0) = a b - b0 a - a0 b + a0 b0. */
static void shape_effects(const study *self)
{
    fm_assign(field(self, ONE), self->face.mesh.vertices);
    for (size_t t = 1; t < TERMS; t++) {
        const size_t a = terms[t].left, b = terms[t].right;
        fm_face_swell(&self->face, terms[t].bumps, field(self, t));
        fm_scale(field(self, t), 1 / terms[t].unit);
        if (b != ONE)
            fm_add(field(self, a), -centre[b], field(self, t));
        fm_add(field(self, b), -centre[a], field(self, t));
        fm_add(field(self, ONE), centre[a] * centre[b], field(self, t));
    }
}

/* Plane waves from 600 mm long down to 40 mm, whose variances sum to 1 in each coordinate. */
static void shape_waves(const study *self)
{
    fm_random random = fm_sim_random(self->cohort.seed, FM_SIM_TRUTH, 0);
    for (size_t w = 0; w < WAVES; w++) {
        const double frequency = 0.01 * pow(15, (double)w / (WAVES - 1));
        const double phase = 2 * M_PI * fm_uniform(&random);
        double travel[3], motion[3];
        fm_sim_direction(&random, 3, travel);
        fm_sim_direction(&random, 3, motion);
        for (size_t v = 0; v < self->face.oval.cols; v++) {
            const double along = fm_dot(3, travel, fm_col(self->face.oval, v));
            fm_axpy(3, sqrt(6.0 / WAVES) * cos(frequency * along + phase), motion,
                    fm_col(field(self, TERMS + w), v));
        }
    }
}

typedef struct {
    double variable[VARIABLES], null;
    fm_random random; /* for the lasting part of the errors */
} person;

static person draw_person(const fm_sim_cohort *cohort, size_t scan)
{
    person who = {.random = fm_sim_random(cohort->seed, FM_SIM_UNIT, scan / cohort->scans)};
    double *x = who.variable, total = 0, share[ANCESTRIES + 1];
    x[ONE] = 1;
    x[MALE] = fm_uniform(&who.random) < 0.5;
    x[AGE] = (double)(18 + fm_below(&who.random, 55) + scan % cohort->scans);
    x[HEIGHT] = rint(163 + 14 * x[MALE] + 7 * fm_normal(&who.random));
    x[WEIGHT] = rint(24.5e-4 * x[HEIGHT] * x[HEIGHT] * exp(0.15 * fm_normal(&who.random)));
    for (size_t i = 0; i <= ANCESTRIES; i++)
        total += share[i] = exp(2 * fm_normal(&who.random));
    for (size_t i = 0; i < ANCESTRIES; i++)
        x[ANCESTRY + i] = fm_sim_round(share[i] / total);
    who.null = fm_sim_round(fm_normal(&who.random));
    return who;
}

static bool write_people(fm_scope *scope, const void *context, fm_sink *sink)
{
    const fm_sim_cohort *cohort = &((const study *)context)->cohort;
    (void)scope;
    fm_put_text(sink, "id,subject,sex");
    for (size_t i = AGE; i < VARIABLES; i++)
        fm_put_format(sink, ",%s", terms[i].name);
    fm_put_text(sink, ",null\n");
    for (size_t scan = 0; scan < cohort->subjects * cohort->scans; scan++) {
        const person who = draw_person(cohort, scan);
        fm_sim_cohort_cells(sink, cohort, scan);
        fm_cell_label(sink, who.variable[MALE] != 0 ? "male" : "female");
        for (size_t i = AGE; i < VARIABLES; i++)
            fm_cell_number(sink, who.variable[i]);
        fm_cell_number(sink, who.null);
        fm_end_row(sink);
    }
    return true;
}

/* A sum of four uniform numbers: close to normal, and ten times as quick to draw. */
static double nearly_normal(fm_random *random)
{
    const uint64_t bits = fm_random_bits(random);
    const uint64_t sum =
        (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
    return ((double)sum - 2 * 0xffff) * (sqrt(3) / 0x10000);
}

/* Fills in the scan's weights on the fields, and its independent errors. */
static void draw_scan(const fm_sim_cohort *cohort, size_t scan, double *weight, fm_matrix errors)
{
    person who = draw_person(cohort, scan);
    fm_random random = fm_sim_random(cohort->seed, FM_SIM_ROWS, scan);
    const double scale = exp(cohort->unequal * (who.variable[AGE] - centre[AGE]) / 16);
    for (size_t t = 0; t < TERMS; t++)
        weight[t] = who.variable[terms[t].left] * who.variable[terms[t].right];
    for (size_t w = 0; w < WAVES; w++)
        weight[TERMS + w] = scale * cohort->deviation * fm_sim_cohort_score(&who.random, &random);
    for (size_t i = 0; i < errors.rows; i++)
        errors.v[i] = scale * cohort->noise * nearly_normal(&random);
}

static bool write_scans(fm_scope *scope, const void *context, fm_sink *sink)
{
    const study *self = context;
    const size_t scans = self->cohort.subjects * self->cohort.scans;
    FM_SCRATCH(scratch, scope);
    fm_matrix weights, shapes;
    if (!fm_zeros(scratch, self->fields.cols, BATCH, &weights) ||
        !fm_zeros(scratch, self->fields.rows, BATCH, &shapes))
        return false;
    fm_npy_begin(sink, &(fm_npy_shape){3, {scans, self->face.oval.cols, 3}});
    for (size_t first = 0; first < scans; first += BATCH) {
        const size_t count = fm_min(BATCH, scans - first);
        for (size_t i = 0; i < count; i++)
            draw_scan(&self->cohort, first + i, fm_col(weights, i), fm_cols(shapes, i, 1));
        fm_gemm(scratch, "NN", 1, self->fields, fm_cols(weights, 0, count), 1,
                fm_cols(shapes, 0, count));
        fm_put(sink, shapes.v, count * shapes.rows * sizeof(double));
        if (!fm_sink_flush(scope, sink))
            return false;
        fm_progress(scope, "scans", first + count, scans);
    }
    return true;
}

static bool write_mesh(fm_scope *scope, const void *context, fm_sink *sink)
{
    const fm_mesh *mesh = &((const study *)context)->face.mesh;
    (void)scope;
    for (size_t v = 0; v < mesh->vertices.cols; v++) {
        fm_put_text(sink, "v");
        for (size_t i = 0; i < 3; i++) {
            fm_put_text(sink, " ");
            fm_put_number(sink, FM_AT(mesh->vertices, i, v));
        }
        fm_put_text(sink, "\n");
    }
    for (const size_t *c = mesh->corner; c < mesh->corner + 3 * mesh->faces; c += 3)
        fm_put_format(sink, "f %zu %zu %zu\n", c[0] + 1, c[1] + 1, c[2] + 1);
    return true;
}

static bool write_truth(fm_scope *scope, const void *context, fm_sink *sink)
{
    static const char *const outputs[] = {"shape_x", "shape_y", "shape_z"};
    const study *self = context;
    (void)scope;
    fm_sim_truth_header(sink);
    for (size_t t = 0; t < TERMS; t++)
        for (size_t i = 0; i < 3; i++)
            for (size_t v = 0; v < self->face.oval.cols; v++)
                fm_sim_truth_row(sink, terms[t].name, outputs[i], (double)v,
                                 FM_AT(field(self, t), i, v));
    return true;
}

static bool write_formula(fm_scope *scope, const void *context, fm_sink *sink)
{
    (void)scope, (void)context;
    fm_put_text(sink, "shape() ~ sex + age + height + weight + ancestry1 + ancestry2 + ancestry3"
                      " + ancestry4 + ancestry5 + sex:age + age:weight + height:weight\n");
    return true;
}

static const void *plan(fm_scope *scope, const fm_sim_request *request)
{
    study *self = FM_NEW(scope, study, 1);
    size_t points = 2000;
    if (!self)
        return NULL;
    self->cohort = (fm_sim_cohort){.subjects = 200, .scans = 1, .noise = 0.5, .deviation = 1};
    if (!fm_sim_cohort_read(scope, request, &self->cohort) ||
        !fm_params_count(scope, request->params, "points", FM_FACE_LEAST_VERTICES, 1000000,
                         &points) ||
        !fm_params_all_taken(scope, request->params, FM_SIM_COHORT_PARAMETERS ", points") ||
        !fm_face_build(scope, points, &self->face) ||
        !fm_zeros(scope, 3 * points, TERMS + WAVES, &self->fields))
        return NULL;
    shape_effects(self);
    shape_waves(self);
    return self;
}

const fm_sim_design fm_sim_shapes = {.name = "shapes",
                                     .plan = plan,
                                     .files = {{"face.obj", write_mesh},
                                               {"people.csv", write_people},
                                               {"faces.npy", write_scans},
                                               {"truth.csv", write_truth},
                                               {"formula.txt", write_formula}}};
