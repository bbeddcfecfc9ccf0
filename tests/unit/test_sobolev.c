/* Bases on meshes, points and graphs, and the files of every type. */
#include "support.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/blas.h"
#include "countdown.h"
#include "recipes.h"

enum { SIDE = 17, POINTS = SIDE * SIDE };

static void assert_orthonormal(fm_scope *scope, const fm_basis *basis)
{
    fm_matrix weighted, gram, identity;
    must(fm_clone(scope, basis->values, &weighted) && fm_identity(scope, basis->size, &identity));
    for (size_t j = 0; j < basis->points; j++)
        fm_scale(fm_cols(weighted, j, 1), basis->mass[j]);
    must(fm_product(scope, "NT", weighted, basis->values, &gram));
    assert_matrix_near(gram, identity, 1e-10);
}

/* Keeps the columns of the square up to its middle. */
static const char *left_half(fm_scope *scope)
{
    char *text = FM_NEW(scope, char, 2 * POINTS + 1);
    for (size_t j = 0; j < POINTS; j++) {
        text[2 * j] = j % SIDE <= SIDE / 2 ? '1' : '0';
        text[2 * j + 1] = '\n';
    }
    return text;
}

TEST(square_has_its_natural_spectrum)
{
    const double multiples[] = {0, 1, 1, 2, 4, 4, 5, 5};
    const fm_basis basis =
        built(scope, &(wish){.size = 8, .params = "r=1.5", .domain = square_mesh(scope, SIDE)});
    const double *xi = fm_basis_laplacian_spectrum(&basis);
    assert_orthonormal(scope, &basis);
    fm_basis other;
    must(fm_basis_reshape(scope, &basis, &(double){3}, &other));
    for (size_t k = 0; k < 8; k++) {
        assert_near(xi[k] / (M_PI * M_PI), multiples[k], 0.02 * multiples[k]);
        assert_near(basis.tau[k], k ? pow(xi[1] / xi[k], 1.5) : 1, 1e-15);
        assert_near(FM_AT(other.penalty, k, k) * basis.tau[k] * basis.tau[k], 1, 1e-14);
    }
    refuses(fm_basis_reshape(scope, &basis, &(double){1}, &other), "r must exceed 1");
}

TEST(mask_makes_a_natural_boundary)
{
    const fm_basis basis = built(
        scope, &(wish){.size = 3, .domain = square_mesh(scope, SIDE), .mask = left_half(scope)});
    const double *xi = fm_basis_laplacian_spectrum(&basis);
    assert_orthonormal(scope, &basis);
    assert_near(xi[1] / (M_PI * M_PI), 1, 0.01);
    assert_near(xi[2] / (M_PI * M_PI), 4, 0.08);
    for (size_t j = 0; j < POINTS; j++) {
        assert_int_equal(basis.mass[j] > 0, j % SIDE <= SIDE / 2);
        assert_near(FM_AT(basis.values, 0, j), basis.mass[j] > 0, 1e-14);
    }
    fm_matrix values;
    refuses(fm_basis_evaluate(scope, &basis, fm_view((double[]){0.95, 0.5, 0}, 3, 1), &values),
            "far outside");
}

TEST(each_piece_has_a_constant_and_loose_vertices_have_nothing)
{
    const char *mesh = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 9 9 9\nv 0 0 5\nv 2 0 5\nv 0 2 5\n"
                       "f 1 2 3\nf 5 6 7\n";
    fm_basis basis = built(scope, &(wish){.domain = mesh});
    assert_int_equal(basis.size, 6);
    assert_orthonormal(scope, &basis);
    assert_true(basis.mass[3] == 0 && basis.tau[2] == 1 && basis.tau[3] < 1);
    assert_near(FM_AT(basis.values, 0, 0), sqrt(5), 1e-14);
    assert_near(FM_AT(basis.values, 1, 0), 0, 0);
    refuses(try_to_build(scope, &(wish){.size = 1, .domain = mesh}, &basis), "2 pieces");
}

TEST(link_too_weak_to_measure_is_a_gap)
{
    const char *edges = "from,to,weight\na,b,1\nb,c,2\nc,d,1e-17\nd,e,1\ne,f,3\n";
    const fm_basis basis = built(scope, &(wish){.domain = edges});
    assert_orthonormal(scope, &basis);
    assert_true(basis.tau[2] == 1 && basis.tau[5] > 1e-3);
    fm_matrix values;
    refuses(fm_basis_evaluate(scope, &basis, zeros(scope, 1, 1), &values), "no coordinates");
}

/* With the coordinates as its functions, a basis gives each position's nearest point. */
TEST(meshes_interpolate_on_the_nearest_face)
{
    fm_basis basis = built(scope, &(wish){.size = 3, .domain = square_mesh(scope, SIDE)});
    basis.values = basis.mesh.vertices;
    fm_random random = fm_random_start(1, 0);
    const fm_matrix positions = zeros(scope, 3, 300), nearest = zeros(scope, 3, 300);
    for (size_t i = 0; i < 900; i++) {
        const bool height = i % 3 == 2;
        positions.v[i] = (height ? 0.1 : 1.1) * fm_uniform(&random) - 0.05;
        nearest.v[i] = height ? 0 : fmin(fmax(positions.v[i], 0), 1);
    }
    fm_matrix values;
    must(fm_basis_evaluate(scope, &basis, positions, &values));
    assert_matrix_near(values, nearest, 1e-14);
    FM_AT(positions, 2, 7) = 1;
    refuses(fm_basis_evaluate(scope, &basis, positions, &values), ", 1) is far outside");
}

TEST(points_interpolate_among_their_neighbours)
{
    fm_basis basis = built(scope, &(wish){.size = 6, .domain = square_mesh(scope, SIDE)});
    fm_matrix between, on_faces, among_points;
    must(fm_clone(scope, basis.mesh.vertices, &between));
    fm_scale(between, 0.97);
    must(fm_basis_evaluate(scope, &basis, between, &on_faces));
    basis.mesh.faces = 0;
    must(fm_basis_evaluate(scope, &basis, between, &among_points));
    assert_matrix_near(among_points, on_faces, 0.06);
    must(fm_basis_evaluate(scope, &basis, basis.mesh.vertices, &among_points));
    assert_matrix_near(among_points, basis.values, 0);
}

static const char triangle[] = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 1 1\nf 1 2 3\nf 2 4 3\n";
static const char globe[] = "lon,lat\n179,10\n-179,10\n178,12\n-177,9\n";

static const wish every_kind[] = {
    {"bspline", 7, .params = "from=1,to=2,order=3,derivative=1"},
    {"bspline", 7, .params = "from=1,to=2,order=3,derivative=2"},
    {"bspline", .domain = "id,x_1,x_2,x_4\n"},
    {"fourier", 5, .axis = "t", .domain = "t\n3\n1\nNA\n2\n"},
    {"matern", 3, .domain = triangle, .mask = "1\n1\n0\n1\n"},
    {"matern", 3, .params = "nu=1", .domain = globe},
    {"sobolev", 3, .domain = globe},
    {"sobolev", 3, .domain = triangle, .mask = "1\n1\n1\n0\n"},
    {"sobolev", 3, .domain = "from,to\na,b\nb,c\n", .mask = "1\n1\n0\n"},
    {"matrix", .domain = "a,b\n1,2\n3,5\n4,4\n", .penalty = "b,a\n2,1\n1,3\n"},
    {"matrix", .axis = "t", .domain = "t,a,b\n4,1,0\n-3,2,1\n0.5,-1,7\n"},
};

static bool save_and_load(fm_scope *scope, const fm_basis *basis, int file, fm_basis *out)
{
    fm_archive archive;
    fm_sink *sink = fm_sink_open(scope, file, "memory");
    if (!sink || ftruncate(file, 0) || lseek(file, 0, SEEK_SET) ||
        !fm_archive_create(scope, "basis", &archive))
        return false;
    fm_basis_store(archive, basis);
    if (!fm_archive_write(scope, archive, sink) || !fm_sink_flush(scope, sink))
        return false;
    const size_t size = (size_t)lseek(file, 0, SEEK_CUR);
    char *bytes = FM_NEW(scope, char, size);
    if (!bytes || pread(file, bytes, size, 0) != (ssize_t)size)
        return false;
    fm_source *source = fm_source_memory(scope, "memory", bytes, size);
    return source && fm_archive_open(scope, source, "basis", &archive) &&
           fm_basis_fetch(scope, archive, out);
}

static bool sample(fm_scope *scope, const fm_basis *basis, fm_matrix *out)
{
    double ends[] = {basis->from, (basis->from + basis->to) / 2, basis->to};
    *out = basis->values;
    return !basis->dims || fm_basis_evaluate(scope, basis,
                                             basis->points ? fm_cols(basis->mesh.vertices, 0, 2)
                                                           : fm_view(ends, 1, 3),
                                             out);
}

TEST(every_kind_survives_its_file)
{
    const int file = memfd_create("basis", 0);
    uint64_t sums[FM_COUNT(every_kind)];
    for (size_t w = 0; w < FM_COUNT(every_kind); w++) {
        fm_basis basis = built(scope, &every_kind[w]), loaded;
        must(save_and_load(scope, &basis, file, &loaded));
        sums[w] = fm_basis_checksum(&basis);
        for (size_t other = 0; other <= w; other++)
            assert_int_equal(fm_basis_checksum(&loaded) == sums[other], other == w);
        const double shapes[] = {1.7, 2 * basis.shape[1].value};
        for (int pass = 0; pass < 2; pass++) {
            fm_matrix before, after;
            must(sample(scope, &basis, &before) && sample(scope, &loaded, &after));
            assert_matrix_near(after, before, 0);
            assert_matrix_near(loaded.penalty, basis.penalty, 0);
            assert_int_equal(loaded.shape[0].fixed, basis.shape[0].fixed);
            must(fm_basis_reshape(scope, &basis, shapes, &basis) &&
                 fm_basis_reshape(scope, &loaded, shapes, &loaded));
        }
    }
    close(file);
}

TEST(contradictions_in_a_file_are_refused)
{
    const int file = memfd_create("basis", 0);
    fm_basis basis = built(scope, &every_kind[0]), loaded;
    basis.size++;
    refuses(save_and_load(scope, &basis, file, &loaded), "order");
    basis.breaks[2] = 0;
    refuses(save_and_load(scope, &basis, file, &loaded), "breaks");
    basis = built(scope, &(wish){.domain = triangle});
    basis.tau[1] = 0;
    refuses(save_and_load(scope, &basis, file, &loaded), "tau");
    basis.mesh.corner[4] = 4;
    refuses(save_and_load(scope, &basis, file, &loaded), "corners");
    basis.mass[0] = 2;
    refuses(save_and_load(scope, &basis, file, &loaded), "mass");
    close(file);
}

static bool build_and_use(fm_scope *scope, const void *context)
{
    fm_basis basis;
    fm_matrix values;
    return try_to_build(scope, context, &basis) && sample(scope, &basis, &values) &&
           fm_basis_gram(scope, &basis, &values);
}

TEST(want_of_memory_is_reported)
{
    for (size_t w = 0; w < FM_COUNT(every_kind); w++)
        starve(scope, build_and_use, &every_kind[w]);
}

RUN_TESTS(CASE(square_has_its_natural_spectrum), CASE(mask_makes_a_natural_boundary),
          CASE(each_piece_has_a_constant_and_loose_vertices_have_nothing),
          CASE(link_too_weak_to_measure_is_a_gap), CASE(meshes_interpolate_on_the_nearest_face),
          CASE(points_interpolate_among_their_neighbours), CASE(every_kind_survives_its_file),
          CASE(contradictions_in_a_file_are_refused), CASE(want_of_memory_is_reported))
