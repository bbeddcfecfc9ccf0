#include "effects.h"

#include <string.h>

#include "domain/domain.h"
#include "io/npy.h"
#include "model/shape.h"

bool begin_array(fm_scope *scope, fm_sink *sink, size_t rows, const fm_effects *effects)
{
    const size_t points = effects->item->count;
    for (size_t l = 0; l < effects->outputs; l++)
        if (effects->item[l].count != points)
            return fm_misuse(scope, "%s and %s differ in their points, so only CSV can hold both",
                             effects->item->task, effects->item[l].task);
    fm_npy_begin(sink,
                 &(fm_npy_shape){effects->outputs > 1 ? 3 : 2, {rows, points, effects->outputs}});
    return true;
}

bool put_array(fm_scope *scope, fm_sink *sink, const fm_effects *effects)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix row;
    if (!fm_zeros(scratch, effects->outputs, effects->item->count, &row))
        return false;
    for (size_t e = 0; e < effects->count; e++) {
        fm_assign(fm_rows(row, e % row.rows, 1), fm_view(effects->item[e].estimate, 1, row.cols));
        if ((e + 1) % row.rows == 0)
            fm_put(sink, row.v, row.rows * row.cols * sizeof *row.v);
    }
    return true;
}

static bool find_mesh(fm_scope *scope, const char *path, const fm_effects *effects, fm_mesh *out)
{
    if (!path) {
        const fm_effect *e = effects->item;
        while (e + 1 < effects->item + effects->count && !e->position)
            e++;
        *out = e->basis ? e->basis->mesh : (fm_mesh){0};
        return true;
    }
    fm_source *source = open_input(scope, path);
    fm_domain domain;
    if (!source || !fm_domain_read(scope, source, NULL, 0, &domain))
        return false;
    *out = domain.mesh;
    const size_t points = effects->item[effects->count - 1].count;
    return !effects->outputs || out->vertices.cols == points ||
           fm_fail(scope, "%s has %zu vertices, but the model has %zu points", domain.source,
                   out->vertices.cols, points);
}

/* Three outputs are a vector if they are one function's, or are named NAME_x, NAME_y, NAME_z. */
static bool name_vector(fm_scope *scope, const fm_formula *formula, const char **name)
{
    const char *first = formula->function->name;
    if (formula->functions == 1)
        return (*name = first);
    const size_t stem = strlen(first) - 1;
    for (size_t d = 0; d < 3; d++)
        if (formula->functions != 3 || strncmp(formula->function[d].name, first, stem) != 0 ||
            strcmp(formula->function[d].name + stem, (const char *[]){"x", "y", "z"}[d]) != 0)
            return true;
    const int length = (int)stem - (stem && first[stem - 1] == '_');
    return (*name = length ? fm_format(scope, "%.*s", length, first) : "shape");
}

bool find_geometry(fm_scope *scope, const fm_model *model, const char *path,
                   const fm_effects *typical, bool apart, geometry *out)
{
    fm_mesh pattern;
    if (!find_mesh(scope, path, typical, &pattern))
        return false;
    *out = (geometry){.mesh = pattern, .own = !path && apart && model->formula->functions > 1};
    bool vectors = typical->outputs == 3 && !(apart && model->formula->functions > 1);
    for (size_t d = 0; vectors && d < 3; d++)
        vectors = typical->item[d].count == pattern.vertices.cols;
    if (vectors && !name_vector(scope, model->formula, &out->name))
        return false;
    if (!out->name)
        return true;
    if (!fm_shape_resembles(scope, &pattern, typical->item, &out->is_shape) ||
        (out->is_shape && !fm_shape_mesh(scope, &pattern, typical->item, &out->mesh)))
        return false;
    if (!out->is_shape)
        fm_note(scope, "%s is not a shape like the mesh, so it is taken as vectors on the mesh",
                out->name);
    return !out->mesh.faces || fm_mesh_normals(scope, &out->mesh, &out->normals);
}

typedef struct {
    map_writer *to;
    const char *prefix, *function;
    const fm_mesh *mesh;
} destination;

static bool add_map(fm_scope *scope, destination where, const char *task, const char *suffix,
                    fm_matrix values)
{
    if (!values.v)
        return true;
    const char *name = fm_format(scope, "%s%s%s%s", where.prefix ? where.prefix : "",
                                 where.prefix ? "_" : "", task, suffix);
    return name && maps_add(scope, where.to, where.function, where.mesh, name, values);
}

static bool add_vectors(fm_scope *scope, destination where, const geometry *on,
                        const fm_effect *xyz, bool outward)
{
    fm_matrix vectors;
    fm_effect along;
    if (outward && on->normals.v &&
        (!fm_shape_outward(scope, on->name, on->normals, xyz, &along) ||
         !add_map(scope, where, along.task, "", fm_view(along.estimate, 1, along.count))))
        return false;
    return fm_shape_vectors(scope, xyz, &vectors) && add_map(scope, where, on->name, "", vectors);
}

bool add_effects(fm_scope *scope, map_writer *to, const geometry *on, const fm_effects *effects,
                 const char *prefix, bool outward)
{
    static const char *const suffix[] = {"", "_se", "_lower", "_upper"};
    for (size_t k = 0; k < effects->count; k++) {
        const fm_effect *e = &effects->item[k];
        if (!e->position) /* a scalar coefficient */
            continue;
        const fm_mesh *mesh = on->own && e->basis ? &e->basis->mesh : &on->mesh;
        const destination where = {to, prefix ? prefix : e->term, e->function,
                                   mesh->vertices.cols ? mesh : NULL};
        if (on->name && k % 3 == 0 && !add_vectors(scope, where, on, e, outward))
            return false;
        double *const values[] = {e->estimate, e->se, e->lower, e->upper};
        for (size_t b = on->name != NULL; b < FM_COUNT(values); b++)
            if (!add_map(scope, where, e->task, suffix[b], fm_view(values[b], 1, e->count)))
                return false;
    }
    return true;
}
