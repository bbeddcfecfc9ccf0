#include "effects.h"

#include <string.h>

#include "domain/domain.h"
#include "io/npy.h"
#include "io/surface.h"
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
        *out = effects->mesh ? *effects->mesh : (fm_mesh){0};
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

bool set_stage(fm_scope *scope, const fm_model *model, const char *path, const fm_effects *typical,
               stage *out)
{
    fm_mesh pattern;
    if (!find_mesh(scope, path, typical, &pattern))
        return false;
    *out = (stage){.mesh = pattern};
    bool vectors = typical->outputs == 3;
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

bool wants_mesh(const command *line)
{
    return format_is(line, "ply") || format_is(line, "vtk");
}

typedef struct {
    fm_layer *item;
    size_t count, capacity;
} layer_list;

static bool add_layer(fm_scope *scope, layer_list *layers, const char *term, const char *task,
                      const char *suffix, fm_matrix values)
{
    if (!values.v)
        return true;
    const char *name =
        fm_format(scope, "%s%s%s%s", term ? term : "", term ? "_" : "", task, suffix);
    if (!name || !FM_GROW(scope, layers->item, layers->capacity, layers->count + 1))
        return false;
    layers->item[layers->count++] = (fm_layer){name, values};
    return true;
}

static bool add_vectors(fm_scope *scope, layer_list *layers, const stage *on, const fm_effect *xyz,
                        bool outward)
{
    fm_matrix vectors;
    fm_effect along;
    if (outward && on->normals.v &&
        (!fm_shape_outward(scope, on->name, on->normals, xyz, &along) ||
         !add_layer(scope, layers, along.term, along.task, "",
                    fm_view(along.estimate, 1, along.count))))
        return false;
    return fm_shape_vectors(scope, xyz, &vectors) &&
           add_layer(scope, layers, xyz->term, on->name, "", vectors);
}

static bool add_effect(fm_scope *scope, layer_list *layers, const fm_effect *e, bool estimate)
{
    static const char *const suffix[] = {"", "_se", "_lower", "_upper"};
    double *const values[] = {e->estimate, e->se, e->lower, e->upper};
    for (size_t k = !estimate; k < FM_COUNT(values); k++)
        if (!add_layer(scope, layers, e->term, e->task, suffix[k], fm_view(values[k], 1, e->count)))
            return false;
    return true;
}

bool put_mesh(fm_scope *scope, fm_sink *sink, const command *line, const stage *on,
              const fm_effects *effects, bool outward)
{
    FM_SCRATCH(scratch, scope);
    if (!on->mesh.vertices.cols)
        return fm_misuse(scope, "the model has no geometry for -f %s; give -d MESH", line->format);
    layer_list layers = {0};
    for (size_t k = 0; k < effects->count; k++) {
        const fm_effect *e = &effects->item[k];
        if (!e->position) /* a scalar coefficient */
            continue;
        if (e->count != on->mesh.vertices.cols)
            return fm_fail(scope, "%s has %zu points, but the mesh has %zu vertices", e->task,
                           e->count, on->mesh.vertices.cols);
        if ((on->name && k % 3 == 0 && !add_vectors(scratch, &layers, on, e, outward)) ||
            !add_effect(scratch, &layers, e, !on->name))
            return false;
    }
    return (format_is(line, "ply") ? fm_ply_write : fm_vtk_write)(scope, sink, &on->mesh,
                                                                  layers.item, layers.count);
}
