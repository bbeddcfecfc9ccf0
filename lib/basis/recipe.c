/* From a recipe to its type's builder, and the points that a recipe describes. */
#include "basis/recipe.h"

#include <math.h>

#include "basis/type.h"
#include "io/surface.h"

bool fm_recipe_has_interval(const fm_recipe *recipe)
{
    return fm_params_take(recipe->params, "from") || fm_params_take(recipe->params, "to");
}

static bool read_domain(fm_scope *scope, fm_recipe *recipe)
{
    return recipe->domain.source || fm_domain_read(scope, recipe->source, recipe->axes.name,
                                                   recipe->axes.count, &recipe->domain);
}

static bool apply_mask(fm_scope *scope, fm_source *source, const fm_labels *names, fm_basis *basis)
{
    FM_SCRATCH(scratch, scope);
    const char *name = fm_source_name(source);
    fm_matrix mask;
    if (!fm_mask_read(scratch, source, basis->points, names, &mask))
        return false;
    if (mask.rows != 1)
        return fm_fail(scope, "%s: has %zu columns, but a mask has one", name, mask.rows);
    if (mask.cols != basis->points)
        return fm_fail(scope, "%s: has %zu values, but there are %zu points; give each a 0 or 1",
                       name, mask.cols, basis->points);
    size_t kept = 0;
    for (size_t j = 0; j < basis->points; j++) {
        const double value = FM_AT(mask, 0, j);
        if (value != 0 && value != 1)
            return fm_fail(scope, "%s: point %zu (from 0) has %g, but a mask holds only 0 and 1",
                           name, j, value);
        basis->mass[j] *= value;
        kept += basis->mass[j] == 1;
    }
    fm_detail(scope, "%s leaves %zu of %zu points", name, kept, basis->points);
    return kept >= 2 || fm_fail(scope, "%s: keeps fewer than two points; 1 keeps a point", name);
}

bool fm_recipe_mask(fm_scope *scope, const fm_recipe *recipe, fm_basis *basis)
{
    basis->mass = FM_NEW(scope, double, basis->points);
    if (!basis->mass)
        return false;
    fm_fill(fm_view(basis->mass, 1, basis->points), 1);
    for (size_t m = 0; m < recipe->masks; m++)
        if (!apply_mask(scope, recipe->mask[m], &recipe->domain.names, basis))
            return false;
    return true;
}

bool fm_recipe_points(fm_scope *scope, fm_recipe *recipe, fm_basis *basis)
{
    const fm_domain *domain = &recipe->domain;
    if (!read_domain(scope, recipe))
        return false;
    basis->points = domain->size;
    basis->mesh = domain->mesh;
    basis->dims = domain->mesh.vertices.cols ? domain->mesh.vertices.rows : 0;
    basis->on_globe = domain->on_globe;
    if (basis->points < 2)
        return fm_fail(scope, "%s: a basis needs two or more points", domain->source);
    return fm_recipe_mask(scope, recipe, basis);
}

/* Fixes the shapes that are among the parameters. */
static bool take_shapes(fm_scope *scope, const fm_params *params, fm_basis *basis)
{
    for (fm_shape_parameter *s = basis->shape; s < basis->shape + basis->shapes; s++) {
        if (!fm_params_take(params, s->name))
            continue;
        s->fixed = true;
        if (!fm_params_number(scope, params, s->name, &s->value) ||
            !fm_shape_parameter_check(scope, s))
            return false;
    }
    return true;
}

/* A saved basis, in which the parameters may fix shapes anew. */
static bool reload(fm_scope *scope, const fm_recipe *recipe, fm_basis *out)
{
    FM_SCRATCH(scratch, scope);
    if (recipe->type || recipe->size || recipe->axes.count || recipe->mask || recipe->penalty)
        return fm_misuse(scope, "%s: is a basis already, so -t, -k, -x, -X and -P do not apply",
                         fm_source_name(recipe->source));
    fm_archive archive;
    if (!fm_archive_open(scratch, recipe->source, "basis", &archive) ||
        !fm_basis_fetch(scope, archive, out))
        return false;
    fm_scope_release(scratch);
    return take_shapes(scope, recipe->params, out) &&
           fm_params_all_taken(scope, recipe->params, "the basis's r, nu or rho") &&
           (!recipe->params->count || out->type->reshape(scope, out));
}

static const fm_basis_type *choose_type(fm_scope *scope, fm_recipe *recipe)
{
    if (recipe->type)
        return fm_basis_type_named(scope, FMTR_BAD_USAGE, recipe->type);
    if (recipe->penalty)
        return &fm_matrix_type;
    if (fm_recipe_has_interval(recipe))
        return &fm_bspline_type;
    if (!read_domain(scope, recipe))
        return NULL;
    const bool connected = recipe->domain.mesh.faces || recipe->domain.laplacian.size;
    return connected ? &fm_sobolev_type : &fm_matern_type;
}

bool fm_basis_build(fm_scope *scope, fm_recipe *recipe, fm_basis *out)
{
    if (recipe->source && fm_is_archive(recipe->source))
        return reload(scope, recipe, out);
    const fm_basis_type *type = choose_type(scope, recipe);
    if (!type)
        return false;
    if (recipe->penalty && type != &fm_matrix_type)
        return fm_misuse(scope, "-P is for the type matrix");
    if (!recipe->source && (!type->along || type == &fm_matrix_type))
        return fm_misuse(scope, "the type %s has no parameters from and to", type->name);
    *out = fm_basis_blank(type);
    if (!take_shapes(scope, recipe->params, out) || !type->build(scope, recipe, out))
        return false;
    if (out->size < recipe->size)
        fm_note(scope, "the basis has %zu functions, not %zu: %s", out->size, recipe->size,
                out->shapes && out->shape[0].moves_span ? "that is the kernel's numerical rank"
                                                        : "there are no more");
    return true;
}
