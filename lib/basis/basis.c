/* The table of types, and what is the same for all of them. */
#include <math.h>
#include <string.h>

#include "base/blas.h"
#include "base/random.h"
#include "basis/bspline.h"
#include "basis/interval.h"
#include "basis/matern.h"

static const fm_basis_type *const types[] = {
    &fm_bspline_type, &fm_fourier_type, &fm_matern_type, &fm_sobolev_type, &fm_matrix_type,
};

const fm_basis_type *fm_basis_type_named(fm_scope *scope, fmtr_status status, const char *name)
{
    for (size_t t = 0; t < FM_COUNT(types); t++)
        if (strcmp(types[t]->name, name) == 0)
            return types[t];
    FM_SCRATCH(scratch, scope);
    const char *known = types[0]->name;
    for (size_t t = 1; known && t < FM_COUNT(types); t++)
        known = fm_format(scratch, "%s, %s", known, types[t]->name);
    if (known)
        fm_report(scope, status, "no basis of type \"%s\"; there are: %s", name, known);
    return NULL;
}

const char *fm_basis_name(const fm_basis *basis)
{
    return basis->type->name;
}

fm_basis fm_basis_blank(const fm_basis_type *type)
{
    fm_basis basis = {.type = type, .penalty_unit = 1, .shapes = type->shapes};
    memcpy(basis.shape, type->shape, sizeof basis.shape);
    return basis;
}

bool fm_basis_set_spectrum(fm_scope *scope, fm_basis *basis, double *tau)
{
    basis->tau = tau;
    if (!fm_zeros(scope, basis->size, basis->size, &basis->penalty))
        return false;
    for (size_t k = 0; k < basis->size; k++)
        FM_AT(basis->penalty, k, k) = 1 / tau[k];
    return true;
}

double fm_basis_normalise_mass(const fm_basis *basis)
{
    const double total = fm_sum(basis->points, basis->mass);
    for (size_t j = 0; j < basis->points; j++)
        basis->mass[j] /= total;
    return total;
}

bool fm_shape_parameter_check(fm_scope *scope, const fm_shape_parameter *shape)
{
    return (shape->value > 0 && isnormal(shape->value)) ||
           fm_misuse(scope, "%s must be positive", shape->name);
}

void fm_shape_parameter_suggest(fm_shape_parameter *shape, double low, double start, double high)
{
    shape->low = low;
    shape->high = high;
    if (!shape->fixed)
        shape->value = start;
}

bool fm_basis_embed(fm_scope *scope, const fm_basis *basis, fm_matrix positions, fm_matrix *out)
{
    const fm_domain domain = {.mesh.vertices = positions, .on_globe = basis->on_globe};
    return fm_domain_embed(scope, &domain, out);
}

bool fm_basis_refuse_position(fm_scope *scope, fm_matrix position)
{
    FM_SCRATCH(scratch, scope);
    const char *text = "";
    for (size_t axis = 0; text && axis < position.rows; axis++)
        text = fm_format(scratch, "%s%s%.10g", text, axis ? ", " : "", position.v[axis]);
    return text && fm_fail(scope, "position (%s) is far outside the basis's domain", text);
}

bool fm_basis_default(fm_scope *scope, fm_matrix positions, size_t size, fm_basis *out)
{
    if (size > FM_MAX_BASIS)
        return fm_misuse(scope, "a basis has at most %d functions", FM_MAX_BASIS);
    if (positions.cols < 2 || !positions.rows)
        return fm_fail(scope, "a function must be observed at two or more positions");
    return positions.rows == 1 ? fm_bspline_default(scope, positions, size, out)
                               : fm_matern_default(scope, positions, size, out);
}

bool fm_basis_reshape(fm_scope *scope, const fm_basis *basis, const double *values, fm_basis *out)
{
    bool changed = false;
    *out = *basis;
    for (size_t s = 0; s < out->shapes; s++) {
        changed |= values[s] != out->shape[s].value;
        out->shape[s].value = values[s];
        if (!fm_shape_parameter_check(scope, &out->shape[s]))
            return false;
    }
    return !changed || out->type->reshape(scope, out);
}

bool fm_basis_evaluate(fm_scope *scope, const fm_basis *basis, fm_matrix positions, fm_matrix *out)
{
    if (!basis->dims)
        return fm_fail(scope, "the basis has no coordinates, so its points go only by number");
    if (positions.rows != basis->dims)
        return fm_fail(scope, "positions have %zu coordinates, but those of the basis have %zu",
                       positions.rows, basis->dims);
    if (!basis->points)
        return fm_interval_evaluate(scope, basis, positions, out);
    if (!fm_finite(positions))
        return fm_fail(scope, "a position lacks one of its coordinates");
    return basis->type->at(scope, basis, positions, out);
}

bool fm_basis_gram(fm_scope *scope, const fm_basis *basis, fm_matrix *out)
{
    enum { BLOCK = 2048 };
    FM_SCRATCH(scratch, scope);
    if (!basis->points)
        return fm_interval_gram(scope, basis, out);
    if (basis->tau) /* a kernel's eigenfunctions */
        return fm_identity(scope, basis->size, out);
    fm_matrix block;
    if (!fm_zeros(scope, basis->size, basis->size, out) ||
        !fm_zeros(scratch, basis->size, fm_min(BLOCK, basis->points), &block))
        return false;
    for (size_t first = 0; first < basis->points; first += BLOCK) {
        block.cols = fm_min(BLOCK, basis->points - first);
        fm_assign(block, fm_cols(basis->values, first, block.cols));
        fm_weigh_cols(block, basis->mass + first);
        fm_syrk(scope, FM_AS_IS, 1, block, 1, *out);
    }
    return true;
}

static uint64_t hash_numbers(uint64_t seed, const double *numbers, size_t count)
{
    return numbers ? fm_hash(seed, numbers, count * sizeof *numbers) : seed;
}

/* A roughness matrix is computed anew on each machine, and its last bits may differ.  Its trace
 * in single precision is enough to tell one derivative from another. */
uint64_t fm_basis_checksum(const fm_basis *basis)
{
    const size_t size = basis->size;
    const double scalars[] = {(double)size, basis->from, basis->to,
                              (float)(basis->penalty_unit * fm_trace(basis->penalty))};
    uint64_t sum = fm_hash(0, basis->type->name, strlen(basis->type->name));
    sum = hash_numbers(sum, scalars, FM_COUNT(scalars));
    sum = hash_numbers(sum, basis->breaks, basis->pieces + 1);
    sum = hash_numbers(sum, basis->mass, basis->points);
    sum = hash_numbers(sum, basis->values.v, size * basis->values.cols);
    if (basis->tau)
        return hash_numbers(sum, basis->tau, size);
    return basis->values.v ? hash_numbers(sum, basis->penalty.v, size * size) : sum;
}
