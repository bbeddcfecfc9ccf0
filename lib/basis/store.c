/* A basis in an archive: the members that all types have. */
#include <math.h>

#include "basis/type.h"

enum { MAX_DIMS = 1000 };

static void store_points(fm_archive archive, const fm_basis *basis)
{
    fm_store_numbers(archive, "mass", basis->mass, basis->points);
    fm_store_matrix(archive, "values", basis->values);
    if (basis->dims)
        fm_store_matrix(archive, "vertices", basis->mesh.vertices);
    if (basis->mesh.faces)
        fm_store_indices(archive, "corners", basis->mesh.corner, 3 * basis->mesh.faces);
    if (basis->on_globe)
        fm_store_count(archive, "on_globe", 1);
}

void fm_basis_store(fm_archive archive, const fm_basis *basis)
{
    fm_store_text(archive, "type", basis->type->name);
    fm_store_count(archive, "size", basis->size);
    if (basis->points) {
        store_points(archive, basis);
    } else {
        fm_store_number(archive, "from", basis->from);
        fm_store_number(archive, "to", basis->to);
        fm_store_count(archive, "pieces", basis->pieces);
        fm_store_numbers(archive, "breaks", basis->breaks, basis->pieces + 1);
    }
    if (basis->tau)
        fm_store_numbers(archive, "tau", basis->tau, basis->size);
    for (const fm_shape_parameter *s = basis->shape; s < basis->shape + basis->shapes; s++) {
        const fm_archive folder = fm_archive_within(archive, "%s", s->name);
        fm_store_number(folder, "value", s->value);
        fm_store_number(folder, "low", s->low);
        fm_store_number(folder, "high", s->high);
        fm_store_count(folder, "fixed", s->fixed);
    }
    basis->type->store(archive, basis);
}

static bool fetch_interval(fm_scope *scope, fm_archive archive, fm_basis *basis)
{
    if (!fm_fetch_number(scope, archive, "from", &basis->from) ||
        !fm_fetch_number(scope, archive, "to", &basis->to) ||
        !fm_fetch_count(scope, archive, "pieces", FM_MAX_DIMENSION, &basis->pieces) ||
        !fm_fetch_numbers(scope, archive, "breaks", basis->pieces + 1, &basis->breaks))
        return false;
    basis->dims = 1;
    if (!(basis->from < basis->to && isfinite(basis->to - basis->from)))
        return fm_damaged(scope, archive, "to");
    bool sound = basis->type->along && basis->breaks[0] == 0 && basis->breaks[basis->pieces] == 1;
    for (size_t p = 0; p < basis->pieces; p++)
        sound &= basis->breaks[p] < basis->breaks[p + 1];
    return sound || fm_damaged(scope, archive, "breaks");
}

static bool fetch_geometry(fm_scope *scope, fm_archive archive, fm_basis *basis)
{
    fm_mesh *mesh = &basis->mesh;
    if (!fm_fetch_finite(scope, archive, "vertices", FM_ANY, basis->points, &mesh->vertices))
        return false;
    basis->dims = mesh->vertices.rows;
    basis->on_globe = fm_archive_has(archive, "on_globe");
    if (basis->dims > MAX_DIMS || (basis->on_globe && basis->dims != 2))
        return fm_damaged(scope, archive, "vertices");
    if (!fm_archive_has(archive, "corners"))
        return true;
    size_t corners = FM_ANY;
    if (!fm_fetch_indices(scope, archive, "corners", basis->points, &corners, &mesh->corner))
        return false;
    mesh->faces = corners / 3;
    return (basis->dims == 3 && corners % 3 == 0) || fm_damaged(scope, archive, "corners");
}

static bool fetch_points(fm_scope *scope, fm_archive archive, fm_basis *basis)
{
    if (!fm_fetch_finite(scope, archive, "values", basis->size, FM_ANY, &basis->values) ||
        !fm_fetch_numbers(scope, archive, "mass", basis->values.cols, &basis->mass))
        return false;
    basis->points = basis->values.cols;
    double total = 0;
    for (size_t j = 0; j < basis->points; j++)
        total += basis->mass[j] >= 0 ? basis->mass[j] : INFINITY;
    if (!basis->type->at || fabs(total - 1) > 1e-6)
        return fm_damaged(scope, archive, "mass");
    return !fm_archive_has(archive, "vertices") || fetch_geometry(scope, archive, basis);
}

static bool positive(double x)
{
    return x > 0 && isnormal(x);
}

static bool fetch_shape(fm_scope *scope, fm_archive folder, fm_shape_parameter *s)
{
    size_t fixed;
    if (!fm_fetch_number(scope, folder, "value", &s->value) ||
        !fm_fetch_number(scope, folder, "low", &s->low) ||
        !fm_fetch_number(scope, folder, "high", &s->high) ||
        !fm_fetch_count(scope, folder, "fixed", 1, &fixed))
        return false;
    s->fixed = fixed;
    return (positive(s->value) && positive(s->low) && positive(s->high) && s->low < s->high) ||
           fm_damaged(scope, folder, "value");
}

/* The types that have shapes are those of a kernel. */
static bool fetch_kernel(fm_scope *scope, fm_archive archive, fm_basis *basis)
{
    for (fm_shape_parameter *s = basis->shape; s < basis->shape + basis->shapes; s++)
        if (!fetch_shape(scope, fm_archive_within(archive, "%s", s->name), s))
            return false;
    double *tau;
    if (!fm_fetch_numbers(scope, archive, "tau", basis->size, &tau))
        return false;
    for (size_t k = 0; k < basis->size; k++)
        if (!positive(tau[k]))
            return fm_damaged(scope, archive, "tau");
    return fm_basis_set_spectrum(scope, basis, tau);
}

bool fm_basis_fetch(fm_scope *scope, fm_archive archive, fm_basis *out)
{
    const char *name;
    if (!fm_fetch_text(scope, archive, "type", &name))
        return false;
    const fm_basis_type *type = fm_basis_type_named(scope, FMTR_BAD_DATA, name);
    if (!type)
        return fm_blame(scope, fm_archive_name(archive));
    *out = fm_basis_blank(type);
    if (!fm_fetch_count(scope, archive, "size", FM_MAX_BASIS, &out->size))
        return false;
    if (!out->size)
        return fm_damaged(scope, archive, "size");
    return (fm_archive_has(archive, "mass") ? fetch_points : fetch_interval)(scope, archive, out) &&
           (!out->shapes || fetch_kernel(scope, archive, out)) && type->fetch(scope, archive, out);
}
