/* fmtr-laplacian: the Laplacian of points, edges or a mesh, as CSV. */
#include <math.h>
#include <string.h>

#include "common/tool.h"
#include "domain/domain.h"
#include "domain/laplacian.h"

enum { MOST_DIMENSIONS = 100 };

typedef bool builder(fm_scope *scope, const fm_params *params, fm_domain *domain);

typedef struct {
    builder *build; /* NULL to go by the content */
    fm_labels axes;
} settings;

static bool take_points(fm_scope *scope, fm_domain *domain, fm_matrix *points)
{
    if (!domain->mesh.vertices.cols)
        return fm_fail(scope, "%s: holds a graph, not points", domain->source);
    return fm_domain_embed(scope, domain, points);
}

/* A k or an h that the user fixes may leave the graph in pieces. */
static bool note_pieces(fm_scope *scope, const fm_domain *domain, const char *parameter)
{
    size_t *piece, pieces;
    if (!fm_sparse_components(scope, &domain->laplacian, &piece, &pieces))
        return false;
    if (pieces > 1)
        fm_note(scope, "%s: the graph is in %zu pieces; leave %s out to have it joined up",
                domain->source, pieces, parameter);
    return true;
}

static bool build_knn(fm_scope *scope, const fm_params *params, fm_domain *domain)
{
    size_t k = 0;
    fm_matrix points;
    if (!fm_params_count(scope, params, "k", 1, FM_MAX_DIMENSION, &k) ||
        !fm_params_all_taken(scope, params, "k") || !take_points(scope, domain, &points))
        return false;
    if (!fm_neighbour_graph(scope, points, k, &domain->laplacian))
        return fm_blame(scope, domain->source);
    return note_pieces(scope, domain, "k");
}

static bool build_kernel(fm_scope *scope, const fm_params *params, fm_domain *domain)
{
    double h = NAN;
    size_t dim = domain->on_globe ? 2 : 0;
    fm_matrix points;
    if (!fm_params_number(scope, params, "h", &h) ||
        !fm_params_count(scope, params, "dim", 1, MOST_DIMENSIONS, &dim) ||
        !fm_params_all_taken(scope, params, "h, dim") || !take_points(scope, domain, &points))
        return false;
    if (h <= 0)
        return fm_misuse(scope, "-p h must be positive");
    fm_kernel_shape shape = {isnan(h) ? 0 : h, (double)dim, domain->on_globe ? FM_EARTH_RADIUS : 0};
    if (!fm_kernel_graph(scope, points, &shape, &domain->laplacian))
        return fm_blame(scope, domain->source);
    fm_detail(scope, "h=%.15g%s, dim=%g", shape.bandwidth, domain->on_globe ? " km" : "",
              shape.dimension);
    return note_pieces(scope, domain, "h");
}

/* Reading a graph has made its Laplacian. */
static bool build_edges(fm_scope *scope, const fm_params *params, fm_domain *domain)
{
    (void)domain;
    return fm_params_all_taken(scope, params, "none");
}

static bool build_mesh(fm_scope *scope, const fm_params *params, fm_domain *domain)
{
    if (!domain->mesh.faces)
        return fm_fail(scope, "%s: has no faces, which -t mesh needs", domain->source);
    return fm_params_all_taken(scope, params, "none") && fm_domain_connect(scope, domain);
}

static builder *builder_for(const fm_domain *domain)
{
    if (domain->laplacian.size)
        return build_edges;
    return domain->mesh.faces ? build_mesh : build_knn;
}

static void put_laplacian(fm_sink *sink, const fm_domain *domain)
{
    const fm_sparse *a = &domain->laplacian;
    fm_put_text(sink, domain->mass ? "row,col,value,mass\n" : "row,col,value\n");
    for (size_t j = 0; j < a->size; j++)
        for (size_t p = a->start[j]; p < a->start[j + 1]; p++) {
            if (a->value[p] == 0 && a->row[p] != j)
                continue;
            fm_cell_label(sink, domain->names.name[j]);
            fm_cell_label(sink, domain->names.name[a->row[p]]);
            fm_cell_number(sink, a->value[p]);
            if (domain->mass)
                fm_cell_number(sink, a->row[p] == j ? domain->mass[j] : NAN);
            fm_end_row(sink);
        }
}

static bool option(fm_scope *scope, void *context, int letter, const char *argument)
{
    static const struct {
        const char *name;
        builder *build;
    } types[] = {
        {"knn", build_knn}, {"kernel", build_kernel}, {"edges", build_edges}, {"mesh", build_mesh}};
    settings *wanted = context;
    if (letter == 'x')
        return option_names(scope, letter, argument, &wanted->axes);
    for (size_t t = 0; t < FM_COUNT(types); t++)
        if (strcmp(argument, types[t].name) == 0) {
            wanted->build = types[t].build;
            return true;
        }
    return fm_misuse(scope, "-t: no type \"%s\"; there are: knn, kernel, edges, mesh", argument);
}

static bool run(fm_scope *scope, void *context, command *line)
{
    const settings *wanted = context;
    if (wanted->axes.count && (wanted->build == build_edges || wanted->build == build_mesh))
        return fm_misuse(scope, "-x is for the types knn and kernel");
    fm_sink *sink = output_open(scope, line->output, false);
    fm_source *source = sink ? open_operand(scope, line, 0) : NULL;
    fm_domain domain;
    if (!source ||
        !(wanted->build == build_edges
              ? fm_graph_read(scope, source, &domain)
              : fm_domain_read(scope, source, wanted->axes.name, wanted->axes.count, &domain)) ||
        !(wanted->build ? wanted->build : builder_for(&domain))(scope, &line->params, &domain))
        return false;
    put_laplacian(sink, &domain);
    return output_close(scope, sink);
}

int main(int argc, char **argv)
{
    static const tool laplacian = {
        .name = "fmtr-laplacian",
        .synopsis = "[-p parameters] [-t type] [-x columns] [file]",
        .help =
            "Writes the Laplacian of points, edges or a mesh as CSV: row,col,value.\n"
            "\n"
            "  -t type     knn (-p k) or kernel (-p h,dim) for points; edges; mesh.\n"
            "              By default the input's content decides.\n"
            "  -x columns  the points' coordinates.  By default longitude and latitude,\n"
            "              or x, y and z, or else all the numeric columns.\n"
            "\n"
            "  fmtr-laplacian sites.csv | fmtr-fit -g - 'y ~ x() | site' days.csv > model.npz\n",
        .letters = "t:x:p:",
        .formats = "csv",
        .most_operands = 1,
        .option = option,
        .run = run,
    };
    return tool_main(&laplacian, &(settings){0}, argc, argv);
}
