/* Mesh files.  The fuzzers' seeds hold one pyramid, and values on it, in every form of each format.
 */
#include "support.h"

#include <math.h>
#include <string.h>

#include "base/vector3.h"
#include "countdown.h"
#include "files.h"
#include "io/array.h"
#include "io/mesh/cursor.h"
#include "io/surface.h"

static double pyramid[] = {0, 0, 0, 2, 0, 0, 2, 2, 0, 0, 2, 0, 1, 1, 1.5};
static size_t pyramid_corners[] = {0, 3, 2, 0, 2, 1, 0, 1, 4, 1, 2, 4, 2, 3, 4, 3, 0, 4};

static const char *const meshes[] = {
    "obj/plain.obj",       "obj/dressed.obj",       "off/plain.off",         "off/coloured.off",
    "ply/text.ply",        "ply/little.ply",        "ply/big.ply",           "vtk/text3.vtk",
    "vtk/binary4.vtk",     "vtk/text5.vtk",         "vtk/grid3.vtk",         "vtk/grid5.vtk",
    "gifti/text.surf.gii", "gifti/packed.surf.gii", "freesurfer/lh.pyramid", "off/bare.off",
    "ply/values.ply",      "vtk/arrays.vtk",        "vtk/arrays_binary.vtk", "gifti/both.gii"};
static const char *const value_files[] = {"curv/lh.values", "mgh/values.mgh", "mgh/frames.mgz",
                                          "gifti/frames.func.gii"};

static fm_source *open_seed(fm_scope *scope, const char *name)
{
    const char *path = fm_format(scope, "tests/fuzz/seeds/%s", name);
    return path ? fm_source_open(scope, path) : NULL;
}

static char *seed_bytes(fm_scope *scope, const char *name, size_t *size)
{
    char *bytes;
    fm_source *source = open_seed(scope, name);
    must(source && fm_source_rest(scope, source, &bytes, size));
    return bytes;
}

static double total_area(fm_mesh mesh)
{
    double area = 0;
    for (size_t f = 0; f < mesh.faces; f++)
        area += fm_length3(fm_area_vector(mesh.vertices, mesh.corner + 3 * f));
    return area;
}

/* The volume comes out only if every face keeps its winding. */
static void assert_pyramid(fm_mesh mesh)
{
    assert_matrix_near(mesh.vertices, fm_view(pyramid, 3, 5), 0);
    assert_int_equal(mesh.faces, 6);
    double volume = 0;
    for (const size_t *corner = mesh.corner; corner < mesh.corner + 3 * mesh.faces; corner += 3) {
        const fm_vector3 from = fm_minus3(fm_get3(mesh.vertices, *corner), (fm_vector3){7, 8, 9});
        volume += fm_dot3(from, fm_area_vector(mesh.vertices, corner)) / 3;
    }
    assert_near(volume, 2, 1e-12);
    assert_near(total_area(mesh), 4 + 4 * sqrt(3.25), 1e-12);
}

TEST(every_format_gives_the_same_mesh)
{
    for (size_t i = 0; i < FM_COUNT(meshes); i++) {
        fm_mesh mesh;
        fm_matrix values;
        fm_source *source = open_seed(scope, meshes[i]);
        must(source && fm_is_mesh(source) && fm_mesh_read(scope, source, &mesh));
        assert_pyramid(mesh);
        must(fm_vertex_values_read(scope, open_seed(scope, meshes[i]), "coordinates", false,
                                   &values));
        assert_matrix_near(values, mesh.vertices, 0);
    }
}

TEST(every_format_gives_the_same_values)
{
    double one[] = {1, 2.5, -3, 4, 5}, two[] = {2, -4, 5, -10, -6, 12, 8, -16, 10, -20};
    fm_matrix values;
    for (size_t i = 0; i < FM_COUNT(value_files); i++) {
        must(fm_vertex_values_read(scope, open_seed(scope, value_files[i]), NULL, false, &values));
        assert_matrix_near(values, i < 2 ? fm_view(one, 1, 5) : fm_view(two, 2, 5), 0);
    }
    const char *const texts[] = {"1\n2.5\n-3\n4\n5\n", "depth\n1\n2.5\n-3\n4\n5", "1,2.5,-3,4,5\n"};
    for (size_t i = 0; i < FM_COUNT(texts); i++) {
        must(fm_vertex_values_read(scope, source_of_text(scope, texts[i]), NULL, false, &values));
        assert_matrix_near(values, fm_view(one, 1, 5), 0);
    }
}

static bool read_array(fm_scope *scope, const char *seed, const char *array, fm_matrix *out)
{
    return fm_vertex_values_read(scope, open_seed(scope, seed), array, false, out);
}

TEST(values_beside_a_mesh_are_read_or_must_be_named)
{
    double one[] = {1, 2.5, -3, 4, 5}, bits[] = {1, 0, 1, 1, 0}, bytes[] = {0, 51, 102, 255, 1};
    const char *const plain[] = {"gifti/both.gii", "ply/values.ply", "curv/lh.values.asc"};
    const char *const several[] = {"vtk/arrays.vtk", "vtk/arrays_binary.vtk"};
    fm_matrix values;
    for (size_t i = 0; i < FM_COUNT(plain); i++) {
        must(read_array(scope, plain[i], NULL, &values));
        assert_matrix_near(values, fm_view(one, 1, 5), 0);
    }
    for (size_t i = 0; i < FM_COUNT(several); i++) {
        refuses(read_array(scope, several[i], NULL, &values),
                "\"area\", \"level\", \"scan#1 depth\", \"kept\"; name one");
        must(read_array(scope, several[i], "scan#1 depth", &values));
        assert_matrix_near(values, fm_view(one, 1, 5), 0);
        must(read_array(scope, several[i], "kept", &values));
        assert_matrix_near(values, fm_view(bits, 1, 5), 0);
        must(read_array(scope, several[i], "level", &values));
        assert_matrix_near(values, fm_view(bytes, 1, 5), 0);
        refuses(read_array(scope, several[i], "area", &values), "on the faces");
    }
    must(read_array(scope, "ply/text.ply", NULL, &values)); /* colours are no measurement */
    assert_matrix_near(values, fm_view(pyramid, 3, 5), 0);
    must(read_array(scope, "gifti/frames.func.gii", "2", &values));
    assert_matrix_near(values, fm_view((double[]){-4, -10, 12, -16, -20}, 1, 5), 0);
    refuses(read_array(scope, "gifti/frames.func.gii", "3", &values), "has no array \"3\"");
    refuses(read_array(scope, "gifti/both.gii", "depth", &values), "it holds \"thickness\"");
}

TEST(a_cohort_is_read_in_runs_of_any_length)
{
    double expected[] = {2, 5, -6, 8, 10, -4, -10, 12, -16, -20}, found[10];
    for (size_t i = 2; i < FM_COUNT(value_files); i++) {
        fm_array array;
        fm_source *source = open_seed(scope, value_files[i]);
        must(source && fm_is_array(source) && fm_array_open(scope, source, &array));
        assert_true(array.shape.length[0] == 2 && fm_npy_count(&array.shape) == 10);
        must(array.read(scope, array.reader, found, 3) &&
             array.read(scope, array.reader, found + 3, 7));
        assert_matrix_near(fm_view(found, 1, 10), fm_view(expected, 1, 10), 0);
    }
}

TEST(a_mask_follows_its_labels)
{
    const fm_matrix expected = fm_view((double[]){1, 0, 1, 1, 0}, 1, 5);
    const char *const sites[] = {"a", "b", "c", "d", "e"};
    fm_labels names = {0};
    fm_matrix mask;
    must(fm_mask_read(scope, open_seed(scope, "label/lh.base.label"), 5, NULL, &mask));
    assert_matrix_near(mask, expected, 0);
    refuses(fm_mask_read(scope, open_seed(scope, "label/lh.base.label"), 3, NULL, &mask),
            "label:3: the label has vertex 3");
    fm_source *table = source_of_text(scope, "site,keep\ne,0\na,1\nb,0\nd,1\nc,1\n");
    must(fm_labels_add_all(scope, &names, sites, 5) &&
         fm_mask_read(scope, table, 5, &names, &mask));
    assert_matrix_near(mask, expected, 0);
}

TEST(points_are_not_taken_for_off_without_its_keyword)
{
    const char *points = "5 5 0\n", *mesh = "1000 1996 0\n";
    assert_false(fm_is_mesh(source_of_text(scope, "2 1 0\n0 0.5 0\n1 0 0\n0 1 1\n")));
    for (size_t v = 0; v < 400; v++)
        must((points = fm_format(scope, "%s%zu.5 1.25 0\n", points, v)) &&
             (mesh = fm_format(scope, "%s%zu.5 1.25 0\n", mesh, v)));
    assert_false(fm_is_mesh(source_of_text(scope, points)));
    assert_true(fm_is_mesh(source_of_text(scope, mesh)));
}

/* A cut may spare the geometry, or fall just after the points.  OBJ has no counts to go by. */
TEST(a_cut_file_never_gives_part_of_a_mesh)
{
    fm_mesh mesh;
    fm_matrix values;
    for (size_t i = 2, size; i < FM_COUNT(meshes); i++)
        for (char *bytes = seed_bytes(scope, meshes[i], &size); size--;) {
            FM_SCRATCH(scratch, scope);
            if (fm_mesh_read(scratch, source_of(scratch, (file){bytes, size}), &mesh))
                assert_true(mesh.faces == 6 || (strstr(meshes[i], "vtk") && mesh.faces % 4 == 0));
        }
    for (size_t i = 0, size; i < 2; i++)
        for (char *bytes = seed_bytes(scope, value_files[i], &size); size-- > 4;)
            refuses(fm_vertex_values_read(scope, source_of(scope, (file){bytes, size}), NULL, false,
                                          &values),
                    "cut off");
}

#define CORNERS "0 0 0\n1 0 0\n0 1 0\n"
#define OBJ "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
#define PLY(vertices)                                                                              \
    "ply\nformat ascii 1.0\nelement vertex " vertices "\nproperty float x\nproperty float y\n"     \
    "property float z\nelement face 1\nproperty list uchar int vertex_index\nend_header\n" CORNERS
#define VTK(kind, points)                                                                          \
    "# vtk DataFile Version 3.0\n\nASCII\nDATASET " kind "\nPOINTS " points " float\n" CORNERS
#define GIFTI(length, encoding, data)                                                              \
    "<GIFTI><DataArray Intent='NIFTI_INTENT_POINTSET' DataType='NIFTI_TYPE_FLOAT32' Dim1='3' "     \
    "Dim0='" length "' Encoding='" encoding "'>\n<Data>" data "</Data></DataArray></GIFTI>"

TEST(faults_are_named_with_their_lines)
{
    static const char *const cases[][2] = {
        {OBJ "f 1 2 7\n", "in:4: a face has vertex 7, but there are 3"},
        {OBJ "f 0 1 2\n", "in:4: a face has vertex 0"},
        {OBJ "f -1 -2 -4\nv 1 1 1\n", "in:4: a face has vertex -4"},
        {OBJ "f 1 2\n", "in:4: a face needs 3"},
        {OBJ "f 1 2 2.5\n", "in:4: \"2.5\""},
        {OBJ "v 1 1 1\nf 1 2 3", "cut off"},
        {OBJ "v 1 1\nv 2 2 2\n", "in:4: the line has too few"},
        {OBJ "v 0,5 1 1\n", "in:4: \"0,5\" is not a number"},
        {OBJ "v 1 nan 1\n", "in:4: a vertex's coordinate"},
        {OBJ "v 1 1e999 1\n", "in:4: \"1e999\""},
        {OBJ "v1 1 1\n", "in:4: \"v1\" is not an OBJ statement"},
        {"OFF\n3 1 0\n" CORNERS "3 0 1 3\n", "in:6: a face has vertex 3"},
        {"OFF\n3 1 0\n" CORNERS "3 0 1 2\n3 2 1 0\n", "in:7: the file goes on"},
        {"OFF\n2000000000 2000000000 0\n" CORNERS, "cut off"},
        {"OFF\n0 0 0\n", "no vertices"},
        {PLY("3") "3 0 1 -1\n", "in:13: a face has vertex -1"},
        {PLY("2000000000"), "cut off"},
        {PLY("1e30"), "in:3: 1e+30 should be a whole number"},
        {VTK("POLYDATA", "3") "POLYGONS 1 4\n3 0 1 9\n", "in:10: a face has vertex 9"},
        {VTK("POLYDATA", "2") "POLYGONS 1 4\n3 0 1 1\n", "more than its counts"},
        {VTK("POLYDATA", "2000000000"), "cut off"},
        {VTK("POLYDATA", "3") "POLYGONS 2 3\nOFFSETS int\n0 4\n", "in:11: offset 4"},
        {VTK("UNSTRUCTURED_GRID", "3") "CELLS 1 5\n4 0 1 2 2\nCELL_TYPES 1\n10\n", "type 10"},
        {VTK("STRUCTURED_GRID", "3"), "only POLYDATA"},
        {GIFTI("4", "ASCII", CORNERS), "in:5:"},
        {GIFTI("2", "ASCII", CORNERS), "in:2: the Data"},
        {GIFTI("2000000000", "GZipBase64Binary", "eJwDAAAAAAE="), "in:2: the Data"},
        {GIFTI("3", "ExternalFileBinary", ""), "is not read"},
        {"<GIFTI><Data>1 2</Data></GIFTI>", "holds no vertices"},
        {"P 0.3 0.3 0.4 10 1 3\n" CORNERS, "CIVET"},
        {"solid s\nfacet normal 0 0 1\n", "no vertex order"},
        {"<?xml version='1.0'?><VTKFile type='PolyData'>", "legacy"},
        {"v,w\n1,2\n", "is not an OBJ"},
        {"v\tw\n1\t2\n", "is not an OBJ"},
    };
    fm_mesh mesh;
    for (size_t i = 0; i < FM_COUNT(cases); i++)
        refuses(fm_mesh_read(scope, source_of_text(scope, cases[i][0]), &mesh), cases[i][1]);
    char binary_stl[84 + 50] = {'s', 'o', 'l', 'i', 'd', [80] = 1};
    refuses(fm_mesh_read(scope, source_of(scope, (file){binary_stl, sizeof binary_stl}), &mesh),
            "STL");
    refuses(fm_mesh_read(scope, open_seed(scope, "curv/lh.values"), &mesh), "not a surface");
}

TEST(a_concave_polygon_keeps_its_area_from_any_first_corner)
{
    const char *ell = "v 0 0 0\nv 2 0 0\nv 2 1 0\nv 1 1 0\nv 1 2 0\nv 0 2 0\nv 0 1 0\nf";
    for (size_t first = 0; first < 7; first++) {
        const char *obj = ell;
        fm_mesh mesh;
        for (size_t i = 0; i < 7; i++)
            must(obj = fm_format(scope, "%s %zu", obj, (first + i) % 7 + 1));
        must(fm_mesh_read(scope, source_of_text(scope, obj), &mesh));
        assert_near(total_area(mesh), 3, 1e-12);
    }
}

typedef bool writer(fm_scope *, fm_sink *, const fm_mesh *, const fm_layer *, size_t);

/* The pyramid with some layers, which must read back. */
static file written(fm_scope *scope, writer *write_mesh)
{
    const fm_mesh mesh = {fm_view(pyramid, 3, 5), 6, pyramid_corners};
    const fm_matrix values = fm_view((double[]){NAN, -2, 0, 1, 2}, 1, 5);
    const fm_layer layers[] = {
        {"(Intercept)", mesh.vertices}, {"sex male:age", values}, {"x", values}, {"é", values}};
    const capture output = start_capture(scope);
    must(write_mesh(scope, output.sink, &mesh, layers, FM_COUNT(layers)));
    const file result = captured(scope, output);
    fm_mesh back;
    must(fm_mesh_read(scope, source_of(scope, result), &back));
    assert_pyramid(back);
    return result;
}

TEST(ply_has_legal_names_and_a_finite_quality)
{
    enum { COLOUR = 24, QUALITY = 27, RECORD = 31 + 6 * 8 };
    const char *bytes = written(scope, fm_ply_write).bytes;
    assert_non_null(strstr(bytes, "Intercept_z\nproperty double sex_male_age\n"
                                  "property double x_2\nproperty double value\n"));
    const char *vertex = strstr(bytes, "end_header\n") + strlen("end_header\n");
    assert_memory_equal(vertex + COLOUR, "\x80\x80\x80", 3);
    assert_near(fm_decode(vertex + QUALITY, FM_FLOAT32, FM_LITTLE_ENDIAN), 0, 0);
    assert_near(fm_decode(vertex + RECORD + QUALITY, FM_FLOAT32, FM_LITTLE_ENDIAN), -2, 0);
}

TEST(vtk_keeps_names_and_missing_values)
{
    const file vtk = written(scope, fm_vtk_write);
    const char heading[] = "SCALARS sex%20male:age double 1\nLOOKUP_TABLE default\n";
    const char *values = memmem(vtk.bytes, vtk.size, heading, strlen(heading));
    must(values && memmem(vtk.bytes, vtk.size, "%C3%A9 1 5 double", 17));
    assert_true(isnan(fm_decode(values + strlen(heading), FM_FLOAT64, FM_BIG_ENDIAN)));
}

static bool read_seed(fm_scope *scope, const void *name)
{
    fm_matrix values;
    fm_source *source = open_seed(scope, name);
    const char *array = strstr(name, "arrays") ? "kept" : NULL;
    return source && fm_vertex_values_read(scope, source, array, true, &values);
}

TEST(want_of_memory_is_reported)
{
    for (size_t i = 0; i < FM_COUNT(meshes); i++)
        starve(scope, read_seed, meshes[i]);
    for (size_t i = 0; i < FM_COUNT(value_files); i++)
        starve(scope, read_seed, value_files[i]);
}

RUN_TESTS(CASE(every_format_gives_the_same_mesh), CASE(every_format_gives_the_same_values),
          CASE(values_beside_a_mesh_are_read_or_must_be_named),
          CASE(a_cohort_is_read_in_runs_of_any_length), CASE(a_mask_follows_its_labels),
          CASE(points_are_not_taken_for_off_without_its_keyword),
          CASE(a_cut_file_never_gives_part_of_a_mesh), CASE(faults_are_named_with_their_lines),
          CASE(a_concave_polygon_keeps_its_area_from_any_first_corner),
          CASE(ply_has_legal_names_and_a_finite_quality), CASE(vtk_keeps_names_and_missing_values),
          CASE(want_of_memory_is_reported))
