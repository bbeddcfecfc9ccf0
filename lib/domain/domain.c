/* Chooses a reader by a file's content, and a Laplacian by the domain's kind. */
#include "domain/domain.h"

#include <math.h>

#include "domain/laplacian.h"
#include "domain/nodes.h"
#include "domain/readers.h"
#include "io/labelled.h"
#include "io/npy.h"
#include "io/number.h"
#include "io/surface.h"

/* Numbers the vertices, and names their axes. */
static bool label_vertices(fm_scope *scope, fm_domain *out)
{
    const fm_matrix vertices = out->mesh.vertices;
    if (!(out->axes = FM_NEW(scope, const char *, vertices.rows)))
        return false;
    for (size_t a = 0; a < vertices.rows; a++)
        if (!(out->axes[a] = vertices.rows <= 3 ? fm_format(scope, "%c", "xyz"[a])
                                                : fm_format(scope, "x%zu", a + 1)))
            return false;
    return fm_nodes_numbered(scope, vertices.cols, &out->names);
}

static bool read_array(fm_scope *scope, fm_source *source, fm_matrix *points)
{
    fm_labelled array;
    if (!fm_labelled_read(scope, source, FM_NONE, FM_NONE, &array))
        return false;
    *points = array.values;
    for (size_t j = 0; j < points->cols; j++)
        if (!fm_finite(fm_cols(*points, j, 1)))
            return fm_fail(scope, "%s: point %zu (from 0) lacks a coordinate",
                           fm_source_name(source), j);
    return (points->rows && points->cols) ||
           fm_fail(scope, "%s: holds no points", fm_source_name(source));
}

/* A matrix with a positive diagonal and negative entries beside it is a Laplacian already. */
static bool has_laplacian_signs(const fm_listing *list)
{
    bool positive = false, negative = false;
    for (const fm_entry *e = list->entry; e < list->entry + list->count; e++) {
        positive |= e->row == e->col && e->value > 0;
        negative |= e->row != e->col && e->value < 0;
    }
    return positive && negative;
}

static bool copy_names(fm_scope *scope, const fm_labels *names, fm_labels *out)
{
    *out = (fm_labels){0};
    return fm_labels_add_all(scope, out, names->name, names->count);
}

static bool check_names(fm_scope *scope, const fm_labels *names, const char *source)
{
    return (fm_labels_spell_numbers_once(scope, names, (size_t[2]){0}) ||
            fm_blame(scope, source)) &&
           fm_labels_note_lookalikes(scope, names, source);
}

static bool keep_graph(fm_scope *scope, const fm_listing *list, bool is_laplacian, fm_domain *out)
{
    return (is_laplacian ? fm_listing_as_laplacian : fm_listing_as_weights)(scope, list,
                                                                            &out->laplacian) &&
           copy_names(scope, &list->names, &out->names) &&
           (!list->mass || (out->mass = FM_COPY(scope, double, list->mass, list->names.count)));
}

/* Named axes mean points.  Otherwise a table of no known form is points, unless `is_graph`. */
static bool read_table(fm_scope *scope, fm_source *source, const char *const *axes, size_t count,
                       bool is_graph, fm_domain *out)
{
    FM_SCRATCH(scratch, scope);
    fm_table table;
    fm_listing list;
    fm_sheet sheet;
    if (!fm_table_open(scratch, source, true, &table))
        return false;
    if (!count && fm_has_triples(&table))
        return fm_triples_list(scratch, &table, &list) && keep_graph(scope, &list, true, out);
    if (!fm_sheet_read(scratch, &table, &sheet))
        return false;
    if (!count && !fm_has_edges(&table) && fm_is_square(&sheet))
        return fm_square_list(scratch, &sheet, &list) &&
               keep_graph(scope, &list, has_laplacian_signs(&list), out);
    if (!count && (fm_has_edges(&table) || is_graph))
        return fm_edges_list(scratch, sheet, &list) && keep_graph(scope, &list, false, out);
    return fm_points_parse(scope, sheet, axes, count, out);
}

static bool is_table(const fm_source *source)
{
    return !fm_is_mesh(source) && !fm_is_npy(source) && !fm_is_mgh(source);
}

static bool read_domain(fm_scope *scope, fm_source *source, const char *const *axes, size_t count,
                        bool is_graph, fm_domain *out)
{
    *out = (fm_domain){.source = fm_format(scope, "%s", fm_source_name(source))};
    if (!out->source)
        return false;
    if (is_table(source)) {
        if (!read_table(scope, source, axes, count, is_graph, out) ||
            !check_names(scope, &out->names, out->source))
            return false;
    } else if (count || is_graph) {
        return fm_misuse(scope, "%s: is not a table, so it has no %s", out->source,
                         count ? "columns for -x to name" : "list of edges");
    } else if (!(fm_is_npy(source) ? read_array(scope, source, &out->mesh.vertices)
                                   : fm_mesh_read(scope, source, &out->mesh)) ||
               !label_vertices(scope, out)) {
        return false;
    }
    out->size = out->names.count;
    return true;
}

bool fm_domain_read(fm_scope *scope, fm_source *source, const char *const *axes, size_t count,
                    fm_domain *out)
{
    return read_domain(scope, source, axes, count, false, out);
}

bool fm_graph_read(fm_scope *scope, fm_source *source, fm_domain *out)
{
    return read_domain(scope, source, NULL, 0, true, out);
}

static bool list_symmetric(fm_scope *scope, fm_source *source, fm_listing *out)
{
    fm_table table;
    fm_sheet sheet;
    if (is_table(source)) {
        if (!fm_table_open(scope, source, true, &table))
            return false;
        if (fm_has_triples(&table))
            return fm_triples_list(scope, &table, out);
        if (!fm_sheet_read(scope, &table, &sheet))
            return false;
        if (fm_is_square(&sheet))
            return fm_square_list(scope, &sheet, out);
    }
    return fm_fail(scope,
                   "%s: should be a matrix with the same labels along both edges, or the columns "
                   "row,col,value",
                   fm_source_name(source));
}

bool fm_symmetric_read(fm_scope *scope, fm_source *source, fm_labels *names, fm_sparse *out)
{
    FM_SCRATCH(scratch, scope);
    fm_listing list;
    return list_symmetric(scratch, source, &list) && copy_names(scope, &list.names, names) &&
           check_names(scope, names, list.source) &&
           fm_sparse_from(scope, names->count, list.entry, list.count, out);
}

bool fm_domain_embed(fm_scope *scope, const fm_domain *domain, fm_matrix *out)
{
    const fm_matrix points = *out = domain->mesh.vertices;
    if (!domain->on_globe)
        return true;
    if (!fm_zeros(scope, 3, points.cols, out))
        return false;
    for (size_t j = 0; j < points.cols; j++) {
        const double east = FM_AT(points, 0, j) * M_PI / 180;
        const double north = FM_AT(points, 1, j) * M_PI / 180;
        FM_AT(*out, 0, j) = FM_EARTH_RADIUS * cos(north) * cos(east);
        FM_AT(*out, 1, j) = FM_EARTH_RADIUS * cos(north) * sin(east);
        FM_AT(*out, 2, j) = FM_EARTH_RADIUS * sin(north);
    }
    return true;
}

bool fm_domain_connect(fm_scope *scope, fm_domain *domain)
{
    if (domain->laplacian.size)
        return true;
    if (domain->mesh.faces)
        return fm_cotangent(scope, domain->source, &domain->mesh, &domain->laplacian,
                            &domain->mass);
    FM_SCRATCH(scratch, scope);
    fm_matrix points;
    return (fm_domain_embed(scratch, domain, &points) &&
            fm_neighbour_graph(scope, points, 0, &domain->laplacian)) ||
           fm_blame(scope, domain->source);
}
