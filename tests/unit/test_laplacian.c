/* Laplacians and normals, against all-pairs searches and identities of calculus. */
#include "support.h"

#include <math.h>
#include <string.h>

#include "base/sort.h"
#include "base/vector3.h"
#include "countdown.h"
#include "domain/domain.h"
#include "domain/laplacian.h"

static fm_matrix dense(fm_scope *scope, const fm_sparse *a)
{
    const fm_matrix full = zeros(scope, a->size, a->size);
    for (size_t j = 0; j < a->size; j++)
        for (size_t p = a->start[j]; p < a->start[j + 1]; p++)
            FM_AT(full, a->row[p], j) = a->value[p];
    return full;
}

static size_t pieces(fm_scope *scope, const fm_sparse *a)
{
    size_t *piece, count;
    must(fm_sparse_components(scope, a, &piece, &count));
    return count;
}

static fm_matrix distances(fm_scope *scope, fm_matrix points)
{
    const fm_matrix d = zeros(scope, points.cols, points.cols);
    for (size_t j = 0; j < points.cols; j++)
        for (size_t i = 0; i < points.cols; i++)
            for (size_t a = 0; a < points.rows; a++)
                FM_AT(d, i, j) = hypot(FM_AT(d, i, j), FM_AT(points, a, i) - FM_AT(points, a, j));
    return d;
}

/* Whole coordinates, which give many ties and duplicates, in five clusters far apart. */
static fm_matrix lattice_clusters(fm_scope *scope, fm_random *random, size_t dims, size_t count)
{
    const fm_matrix points = zeros(scope, dims, count);
    for (size_t j = 0; j < count; j++)
        for (size_t a = 0; a < dims; a++)
            FM_AT(points, a, j) = (double)(fm_below(random, 6) + (a ? 0 : j % 5 * 50));
    return points;
}

TEST(neighbours_equal_those_of_all_pairs)
{
    fm_random random = fm_random_start(1, 0);
    for (size_t trial = 0; trial < 8; trial++) {
        const size_t dims = 1 + trial / 2, k = 1 + 2 * trial, count = 150;
        const fm_matrix points = trial % 2 ? normals(scope, &random, dims, count)
                                           : lattice_clusters(scope, &random, dims, count);
        const fm_matrix d = distances(scope, points), expected = zeros(scope, count, count);
        for (size_t j = 0; j < count; j++) {
            const size_t *order = fm_order_numbers(scope, fm_col(d, j), count);
            must(order);
            for (size_t i = 0; i < count; i++)
                if (i != j && FM_AT(d, i, j) <= FM_AT(d, order[k], j) + 1e-12)
                    FM_AT(expected, i, j) = FM_AT(expected, j, i) = -1;
        }
        for (size_t j = 0; j < count; j++)
            FM_AT(expected, j, j) = fm_dot(count, fm_col(expected, j), fm_col(expected, j));
        fm_sparse graph;
        must(fm_neighbour_graph(scope, points, k, &graph));
        assert_matrix_near(dense(scope, &graph), expected, 0);
    }
}

TEST(the_default_graph_is_joined_whatever_the_order_units_and_origin)
{
    enum { COUNT = 200 };
    fm_random random = fm_random_start(2, 0);
    const fm_matrix points = lattice_clusters(scope, &random, 2, COUNT);
    const fm_matrix moved = zeros(scope, 2, COUNT);
    for (size_t j = 0; j < COUNT; j++)
        for (size_t a = 0; a < 2; a++)
            FM_AT(moved, 1 - a, COUNT - 1 - j) = 0.1 * FM_AT(points, a, j) + 5e6;
    fm_sparse fixed, graph, other;
    must(fm_neighbour_graph(scope, points, 6, &fixed) &&
         fm_neighbour_graph(scope, points, 0, &graph) &&
         fm_neighbour_graph(scope, moved, 0, &other));
    assert_true(pieces(scope, &fixed) >= 5 && pieces(scope, &graph) == 1);
    const fm_matrix a = dense(scope, &graph), b = dense(scope, &other);
    for (size_t i = 0; i < a.rows * a.cols; i++)
        assert_near(b.v[a.rows * a.cols - 1 - i], a.v[i], 0);
}

TEST(the_default_bandwidth_only_just_connects)
{
    fm_random random = fm_random_start(3, 0);
    const fm_matrix points = normals(scope, &random, 3, 400);
    for (size_t j = 0; j < points.cols; j++)
        fm_set3(points, j, fm_times3(1 / fm_length3(fm_get3(points, j)), fm_get3(points, j)));
    fm_kernel_shape shape = {0};
    fm_sparse graph;
    must(fm_kernel_graph(scope, points, &shape, &graph));
    assert_near(shape.dimension, 2, 0);
    assert_int_equal(pieces(scope, &graph), 1);
    shape.bandwidth *= 1 - 1e-6;
    must(fm_kernel_graph(scope, points, &shape, &graph));
    assert_int_equal(pieces(scope, &graph), 2);
}

/* A side by side grid on the unit square, lifted to a height of bulge (1 - r^2) about its middle,
 * with each face wound at random. */
static fm_mesh sheet(fm_scope *scope, size_t side, double bulge)
{
    fm_random random = fm_random_start(4, side);
    fm_mesh mesh = {zeros(scope, 3, side * side), 0, FM_NEW2(scope, size_t, 6 * side, side)};
    must(mesh.corner);
    for (size_t v = 0; v < side * side; v++) {
        const size_t row = v / side, col = v % side;
        const double x = (double)col / (double)(side - 1), y = (double)row / (double)(side - 1);
        fm_set3(mesh.vertices, v,
                (fm_vector3){x, y, bulge * (1 - pow(x - 0.5, 2) - pow(y - 0.5, 2))});
        for (size_t half = 0; half < 2 && row && col; half++) {
            size_t corner[3] = {v, v - side - 1, half ? v - 1 : v - side};
            fm_shuffle(&random, corner, 3);
            memcpy(mesh.corner + 3 * mesh.faces++, corner, sizeof corner);
        }
    }
    return mesh;
}

/* With density 1, the graph takes x^2 to minus its Laplacian, -2, away from the boundary. */
TEST(kernel_weights_tend_to_the_laplacian)
{
    enum { SIDE = 31, MIDDLE = SIDE * SIDE / 2 };
    const fm_matrix points = fm_rows(sheet(scope, SIDE, 0).vertices, 0, 2);
    fm_scale(points, (SIDE - 1.0) / SIDE);
    fm_sparse graph;
    must(fm_kernel_graph(scope, points, &(fm_kernel_shape){.bandwidth = 8.2 / SIDE}, &graph));
    double sum = 0;
    for (size_t p = graph.start[MIDDLE]; p < graph.start[MIDDLE + 1]; p++)
        sum += graph.value[p] * pow(FM_AT(points, 0, graph.row[p]), 2);
    assert_near(sum, -2, 0.06);
}

/* The squared gradients of x, y and z on any surface add up to 2. */
TEST(cotangent_energy_of_the_coordinates_is_twice_the_area)
{
    const fm_mesh mesh = sheet(scope, 9, 2);
    const fm_matrix image = zeros(scope, 3, 81);
    fm_sparse stiffness;
    double *mass, area = 0, total = 0;
    must(fm_cotangent(scope, "sheet", &mesh, &stiffness, &mass));
    for (size_t f = 0; f < mesh.faces; f++)
        area += fm_length3(fm_area_vector(mesh.vertices, mesh.corner + 3 * f));
    for (size_t v = 0; v < 81; v++)
        total += mass[v];
    fm_sparse_apply(&stiffness, mesh.vertices, image);
    assert_near(fm_inner(image, mesh.vertices), 2 * area, 1e-12);
    assert_near(total, area, 1e-12);
}

TEST(flat_faces_still_tie_their_corners_together)
{
    double xyz[] = {0, 0, 0, 1, 0, 0, 0, 1, 0, 2, 0, 0, 2, 0, 0, 9, 9, 9};
    size_t corner[] = {0, 1, 2, 0, 1, 3, 1, 3, 4, 2, 2, 2};
    fm_mesh mesh = {fm_view(xyz, 3, 6), 4, corner};
    fm_sparse stiffness;
    double *mass;
    must(fm_cotangent(scope, "flawed", &mesh, &stiffness, &mass));
    assert_true(fm_finite(dense(scope, &stiffness)) && pieces(scope, &stiffness) == 2);
    assert_true(mass[4] > 0 && mass[4] < 1e-3 && mass[5] == 0);
    mesh = (fm_mesh){mesh.vertices, 2, corner + 3};
    refuses(fm_cotangent(scope, "flawed", &mesh, &stiffness, &mass), "no face has any area");
}

TEST(normals_face_the_way_that_a_sheet_bulges)
{
    for (int bulge = -1; bulge <= 1; bulge++) {
        const fm_mesh mesh = sheet(scope, 21, bulge);
        fm_matrix found;
        must(fm_mesh_normals(scope, &mesh, &found));
        for (size_t v = 0; v < found.cols; v++) {
            const fm_vector3 at = fm_get3(mesh.vertices, v);
            const fm_vector3 up = {bulge * (2 * at.x - 1), bulge * (2 * at.y - 1), 1};
            assert_near(fm_dot3(fm_get3(found, v), up) / fm_length3(up), bulge < 0 ? -1 : 1, 0.01);
        }
    }
}

/* On the inner side of a torus, outward is toward the centre. */
TEST(normals_leave_a_torus)
{
    enum { SIDE = 24 };
    const fm_mesh mesh = sheet(scope, SIDE + 1, 0);
    const fm_matrix expected = zeros(scope, 3, mesh.vertices.cols);
    for (size_t i = 0; i < 3 * mesh.faces; i++)
        mesh.corner[i] =
            mesh.corner[i] / (SIDE + 1) % SIDE * (SIDE + 1) + mesh.corner[i] % (SIDE + 1) % SIDE;
    for (size_t v = 0; v < expected.cols; v++) {
        const fm_vector3 angle = fm_times3(2 * M_PI, fm_get3(mesh.vertices, v));
        const fm_vector3 ring = {cos(angle.x), sin(angle.x), 0};
        fm_set3(expected, v, fm_step3((fm_vector3){0, 0, sin(angle.y)}, cos(angle.y), ring));
        fm_set3(mesh.vertices, v, fm_step3(fm_get3(expected, v), 3, ring));
    }
    fm_matrix found;
    must(fm_mesh_normals(scope, &mesh, &found));
    for (const size_t *v = mesh.corner; v < mesh.corner + 3 * mesh.faces; v++)
        assert_near(fm_dot3(fm_get3(found, *v), fm_get3(expected, *v)), 1, 0.01);
}

TEST(a_symmetric_matrix_keeps_its_diagonal)
{
    const char *const files[] = {",a,b\na,2,-1\nb,-1,3\n", "id,b,a\na,,2\nb,3,-1\n",
                                 "row,col,value\na,a,2\nb,a,-1\nb,b,3\na,b,-1\n"};
    for (size_t i = 0; i < FM_COUNT(files); i++) {
        fm_labels names;
        fm_sparse a;
        must(fm_symmetric_read(scope, fm_source_memory(scope, "in", files[i], strlen(files[i])),
                               &names, &a));
        assert_string_equal(names.name[1], "b");
        assert_matrix_near(dense(scope, &a), fm_view((double[]){2, -1, -1, 3}, 2, 2), 0);
    }
}

static bool use_domain(fm_scope *scope, const void *seed)
{
    const char *path = fm_format(scope, "tests/fuzz/seeds/%s", (const char *)seed);
    fm_source *source = path ? fm_source_open(scope, path) : NULL;
    fm_domain domain;
    fm_matrix outward;
    fm_sparse graph;
    return source && fm_domain_read(scope, source, NULL, 0, &domain) &&
           fm_domain_connect(scope, &domain) &&
           (!domain.mesh.faces ||
            (fm_mesh_normals(scope, &domain.mesh, &outward) &&
             fm_kernel_graph(scope, domain.mesh.vertices, &(fm_kernel_shape){0}, &graph)));
}

TEST(want_of_memory_is_reported)
{
    const char *const seeds[] = {"domain/sites.csv",  "domain/points.txt",    "domain/edges.csv",
                                 "domain/square.csv", "domain/laplacian.csv", "obj/plain.obj"};
    for (size_t i = 0; i < FM_COUNT(seeds); i++)
        starve(scope, use_domain, seeds[i]);
}

RUN_TESTS(CASE(neighbours_equal_those_of_all_pairs),
          CASE(the_default_graph_is_joined_whatever_the_order_units_and_origin),
          CASE(the_default_bandwidth_only_just_connects),
          CASE(kernel_weights_tend_to_the_laplacian),
          CASE(cotangent_energy_of_the_coordinates_is_twice_the_area),
          CASE(flat_faces_still_tie_their_corners_together),
          CASE(normals_face_the_way_that_a_sheet_bulges), CASE(normals_leave_a_torus),
          CASE(a_symmetric_matrix_keeps_its_diagonal), CASE(want_of_memory_is_reported))
