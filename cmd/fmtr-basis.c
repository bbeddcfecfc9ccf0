/* fmtr-basis: a basis of functions on a domain, as a basis file, its values or its spectrum. */
#include <math.h>

#include "basis/recipe.h"
#include "common/tool.h"
#include "io/npy.h"
#include "solve/pencil.h"

typedef struct {
    fm_recipe recipe;
    size_t mask_capacity;
    const char *penalty;
    bool spectrum;
} settings;

/* The tau of the kernel that a roughness penalty stands for; NaN for a function that goes free. */
static bool implied_spectrum(fm_scope *scope, const fm_basis *basis, double **tau, size_t *count)
{
    fm_matrix gram;
    fm_pencil pencil;
    if (!fm_basis_gram(scope, basis, &gram) ||
        !fm_pencil_from(scope, gram, basis->penalty, &pencil))
        return false;
    *tau = pencil.gram;
    *count = pencil.basis.cols;
    const double total_mass = basis->points ? 1 : basis->to - basis->from;
    for (size_t k = 0; k < *count; k++)
        pencil.gram[k] = k < pencil.free ? NAN : pencil.gram[k] / total_mass;
    return true;
}

static bool put_spectrum(fm_scope *scope, fm_sink *sink, const fm_basis *basis)
{
    const double *xi = fm_basis_laplacian_spectrum(basis);
    double *tau = basis->tau;
    size_t count = basis->size;
    if (!tau && !implied_spectrum(scope, basis, &tau, &count))
        return false;
    fm_put_text(sink, xi ? "k,tau,xi\n" : "k,tau\n");
    for (size_t k = 0; k < count; k++) {
        fm_cell_count(sink, k + 1);
        fm_cell_number(sink, tau[k]);
        if (xi)
            fm_cell_number(sink, xi[k]);
        fm_end_row(sink);
    }
    return true;
}

/* The functions at a basis's points, or along its interval finely enough to draw them. */
static bool tabulate(fm_scope *scope, const fm_basis *basis, fm_matrix *at, fm_matrix *values)
{
    const size_t steps = basis->points ? 0 : basis->pieces * fm_max(200 / basis->pieces, 4);
    if (!fm_zeros(scope, 1, basis->points ? basis->points : steps + 1, at))
        return false;
    for (size_t j = 0; j < at->cols; j++)
        at->v[j] = basis->points
                       ? (double)j
                       : basis->from + (basis->to - basis->from) * (double)j / (double)steps;
    if (!basis->points) {
        at->v[steps] = basis->to;
        return fm_basis_evaluate(scope, basis, *at, values);
    }
    *values = basis->values;
    for (size_t j = 0; j < basis->points; j++)
        if (basis->mass[j] == 0)
            fm_fill(fm_cols(*values, j, 1), NAN);
    return true;
}

static bool put_values(fm_scope *scope, fm_sink *sink, const fm_basis *basis, bool as_npy)
{
    fm_matrix at, values;
    if (!tabulate(scope, basis, &at, &values))
        return false;
    if (as_npy) {
        fm_npy_begin(sink, &(fm_npy_shape){2, {values.cols, values.rows}});
        fm_put(sink, values.v, values.rows * values.cols * sizeof *values.v);
        return true;
    }
    fm_put_text(sink, "position");
    for (size_t k = 0; k < values.rows; k++)
        fm_put_format(sink, ",v%zu", k + 1);
    fm_end_row(sink);
    for (size_t j = 0; j < values.cols; j++) {
        fm_cell_number(sink, at.v[j]);
        for (size_t k = 0; k < values.rows; k++)
            fm_cell_number(sink, FM_AT(values, k, j));
        fm_end_row(sink);
    }
    return true;
}

static bool put_archive(fm_scope *scope, fm_sink *sink, const fm_basis *basis)
{
    fm_archive archive;
    if (!fm_archive_create(scope, "basis", &archive))
        return false;
    fm_basis_store(archive, basis);
    return fm_archive_write(scope, archive, sink);
}

static bool option(fm_scope *scope, void *context, int letter, const char *argument)
{
    settings *wanted = context;
    switch (letter) {
    case 'k':
        return option_count(scope, letter, argument, 1, FM_MAX_BASIS, &wanted->recipe.size);
    case 'x':
        return option_names(scope, letter, argument, &wanted->recipe.axes);
    case 't':
        wanted->recipe.type = argument;
        return true;
    case 'X':
        return FM_GROW(scope, wanted->recipe.mask, wanted->mask_capacity,
                       wanted->recipe.masks + 1) &&
               (wanted->recipe.mask[wanted->recipe.masks++] = open_input(scope, argument));
    case 'P':
        wanted->penalty = argument;
        return true;
    default:
        wanted->spectrum = true;
        return true;
    }
}

static bool open_inputs(fm_scope *scope, settings *wanted, const command *line)
{
    fm_recipe *recipe = &wanted->recipe;
    recipe->params = &line->params;
    const bool has_ends =
        fm_params_take(&line->params, "from") && fm_params_take(&line->params, "to");
    if (has_ends && line->operands)
        return fm_misuse(scope, "-p from and to are the whole domain, so %s has no use",
                         line->operand[0]);
    return (!wanted->penalty || (recipe->penalty = open_input(scope, wanted->penalty))) &&
           (has_ends || (recipe->source = open_operand(scope, line, 0)));
}

static bool run(fm_scope *scope, void *context, command *line)
{
    settings *wanted = context;
    const bool as_npy = format_is(line, "npy"), as_archive = format_is(line, "npz");
    if (wanted->spectrum && as_npy)
        return fm_misuse(scope, "-e writes only CSV");
    fm_sink *sink = output_open(scope, line->output, !wanted->spectrum && (as_npy || as_archive));
    fm_basis basis;
    if (!sink || !open_inputs(scope, wanted, line) ||
        !fm_basis_build(scope, &wanted->recipe, &basis))
        return false;
    fm_detail(scope, "%s basis of %zu functions", fm_basis_name(&basis), basis.size);
    return (wanted->spectrum ? put_spectrum(scope, sink, &basis)
            : as_archive     ? put_archive(scope, sink, &basis)
                             : put_values(scope, sink, &basis, as_npy)) &&
           output_close(scope, sink);
}

static const tool basis_tool = {
    .name = "fmtr-basis",
    .synopsis = "[-e] [-f format] [-k size] [-P penalty] [-p parameters] [-t type] [-X mask] "
                "[-x columns] [domain]",
    .help =
        "Writes a basis of functions on an interval, points, a mesh or a Laplacian.\n\n"
        "  -t type     bspline (-p from,to,order,derivative), fourier (-p from,to,derivative),\n"
        "              matern (-p nu,rho), sobolev (-p r) or matrix.  By default the domain "
        "decides.\n"
        "  -k size     the number of functions\n"
        "  -x columns  the coordinates, in a table\n"
        "  -X mask     leave out the points that have 0, or are not in a .label\n"
        "  -P penalty  the penalty matrix of your own functions\n"
        "  -e          write the spectrum as CSV instead\n"
        "  -f format   npz for a basis file; csv or npy for the functions' values\n\n"
        "  fmtr-basis -k 500 face.obj > basis.npz\n",
    .letters = "et:k:x:X:P:p:",
    .formats = "npz csv npy",
    .most_operands = 1,
    .option = option,
    .run = run,
};

int main(int argc, char **argv)
{
    return tool_main(&basis_tool, &(settings){0}, argc, argv);
}
