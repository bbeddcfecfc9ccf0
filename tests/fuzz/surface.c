/* Meshes, and values on their vertices.  A target for each format starts from its own seeds. */
#include "harness.h"

#include "domain/domain.h"
#include "io/array.h"
#include "io/surface.h"

static void use_mesh(fm_scope *scope, fm_mesh mesh)
{
    REQUIRE(mesh.vertices.rows == 3 && mesh.vertices.cols && fm_finite(mesh.vertices));
    for (size_t i = 0; i < 3 * mesh.faces; i++)
        REQUIRE(mesh.corner[i] < mesh.vertices.cols);
    fm_domain domain = {.source = "input", .mesh = mesh};
    fm_matrix normals;
    if (mesh.faces && fm_domain_connect(scope, &domain))
        REQUIRE(fm_mesh_normals(scope, &mesh, &normals) && fm_finite(normals) &&
                fm_finite(fm_view(domain.mass, mesh.vertices.cols, 1)));
}

bool fuzz(fm_scope *scope, fm_source *source)
{
    char *bytes;
    size_t size;
    fm_mesh mesh;
    fm_matrix values;
    if (!fm_source_rest(scope, source, &bytes, &size) ||
        !(source = fm_source_memory(scope, "input", bytes, size)))
        return false;
    if (fm_mesh_read(scope, source, &mesh))
        use_mesh(scope, mesh);
    source = fm_source_memory(scope, "input", bytes, size);
    if (source && fm_mask_read(scope, source, 5, NULL, &values))
        REQUIRE(values.rows);
    source = fm_source_memory(scope, "input", bytes, size);
    if (source && fm_vertex_values_read(scope, source, "2", true, &values))
        REQUIRE(values.rows && values.cols);

    fm_array array;
    double first;
    source = fm_source_memory(scope, "input", bytes, size);
    return source && fm_is_array(source) && fm_array_open(scope, source, &array) &&
           fm_npy_count(&array.shape) && array.read(scope, array.reader, &first, 1);
}
