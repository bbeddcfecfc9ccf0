#include "fitting.h"

#include <string.h>

#include "domain/domain.h"
#include "io/labelled.h"
#include "model/summary.h"
#include "term/compute.h"

enum { MAX_FOLDS = 1000000 };

static bool option_losses(fm_scope *scope, const char *argument, fitting *self)
{
    char *rest = fm_format(scope, "%s", argument);
    self->losses.count = 0;
    for (const char *loss; rest && (loss = strsep(&rest, ","));) {
        self->inputs.labelled_response |= strcmp(loss, "binomial") == 0;
        if (!add_word(scope, &self->losses, loss))
            return false;
    }
    return self->losses.count > 0;
}

static bool option_criterion(fm_scope *scope, const char *argument, fitting *self)
{
    static const char *const names[] = {
        [FM_DEFAULT_CRITERION] = "reml", [FM_GCV] = "gcv", [FM_PLAIN] = "plain", [FM_CV] = "cv"};
    if (strncmp(argument, "cv", 2) == 0) { /* any other leaves earlier folds to fmtr-gcv -O */
        self->inputs.fold = NULL;
        self->request.folds = 0;
    }
    for (fm_criterion c = FM_DEFAULT_CRITERION; c <= FM_CV; c++)
        if (strcmp(argument, names[c]) == 0) {
            self->request.criterion = c;
            return true;
        }
    if (strncmp(argument, "cv:", 3) != 0 || !argument[3])
        return fm_misuse(scope, "-c takes reml, gcv, plain, cv, cv:FOLDS or cv:COLUMN, not \"%s\"",
                         argument);
    const char *folds = argument + 3;
    self->request.criterion = FM_CV;
    if (folds[strspn(folds, "0123456789")])
        return (self->inputs.fold = folds);
    return option_count(scope, 'c', folds, 2, MAX_FOLDS, &self->request.folds);
}

bool fitting_option(fm_scope *scope, void *settings, int letter, const char *argument)
{
    fitting *self = settings;
    if (strchr("grMPl", letter))
        self->scalar_option = letter;
    switch (letter) {
    case 'b':
        return add_word(scope, &self->bases, argument);
    case 'c':
        return option_criterion(scope, argument, self);
    case 'G':
        self->inputs.independent = strcmp(argument, "none") == 0;
        self->inputs.group = self->inputs.independent ? NULL : argument;
        return true;
    case 'g':
        return (self->graph = argument);
    case 'i':
        return option_names(scope, letter, argument, &self->inputs.ids);
    case 'k':
        return option_count(scope, letter, argument, 1, FM_MAX_BASIS, &self->request.size);
    case 'l':
        return option_losses(scope, argument, self);
    case 'M':
        return (self->request.manifold = argument);
    case 'm':
        return option_matrix(scope, argument, &self->inputs);
    case 'P':
        return add_word(scope, &self->penalties, argument);
    case 'r':
        self->request.rank = FM_AUTO_RANK;
        return strcmp(argument, "auto") == 0 ||
               option_count(scope, letter, argument, 1, FM_MAX_BASIS, &self->request.rank);
    case 'u':
        return self->request.as_written = true;
    default:
        return (self->inputs.weight = argument);
    }
}

/* FILE, or NAME=FILE where NAME is one of the formula's functions. */
static bool read_basis(fm_scope *scope, const fm_formula *formula, const char *argument,
                       fm_basis_spec *out)
{
    for (size_t f = 0; f < formula->functions && !out->function; f++) {
        const char *name = formula->function[f].name;
        if (strncmp(argument, name, strlen(name)) == 0 && argument[strlen(name)] == '=') {
            out->function = name;
            argument += strlen(name) + 1;
        }
    }
    fm_source *source = open_input(scope, argument);
    FM_SCRATCH(scratch, scope);
    fm_archive archive;
    return source && (out->source = fm_source_name(source)) &&
           fm_archive_open(scratch, source, "basis", &archive) &&
           fm_basis_fetch(scope, archive, &out->basis);
}

static bool read_graph(fm_scope *scope, const char *path, fm_task_matrix *out)
{
    fm_source *source = open_input(scope, path);
    fm_domain domain;
    if (!source || !fm_graph_read(scope, source, &domain))
        return false;
    *out = (fm_task_matrix){fm_source_name(source), domain.names, domain.laplacian};
    return true;
}

static bool read_left(fm_scope *scope, const char *word, fm_penalty_spec *out)
{
    static const char *const names[] = {
        [FM_ROUGHNESS] = "roughness", [FM_COVARIANCE] = "covariance", [FM_L2] = "l2"};
    for (out->kind = 0; out->kind < FM_OWN_MATRIX; out->kind++)
        if (strcmp(word, names[out->kind]) == 0)
            return true;
    fm_source *source = open_input(scope, word);
    fm_labelled matrix;
    if (!source || !fm_labelled_read(scope, source, FM_NONE, FM_NONE, &matrix))
        return false;
    out->source = fm_source_name(source);
    out->left = matrix.values;
    return true;
}

static bool read_penalty(fm_scope *scope, const char *argument, fm_penalty_spec *out)
{
    char *right = fm_format(scope, "%s", argument);
    const char *left = strsep(&right, ":");
    if (left && (!*left || !right || !*right))
        return fm_misuse(scope, "-P takes LEFT:RIGHT, such as l2:identity, not \"%s\"", argument);
    if (!left || !read_left(scope, left, out))
        return false;
    if (strcmp(right, "identity") == 0)
        return true;
    fm_source *source = open_input(scope, right);
    return source && (out->right.source = fm_source_name(source)) &&
           fm_symmetric_read(scope, source, &out->right.names, &out->right.matrix);
}

/* fmtr-gcv's table says whether its weights belong to the scaled problem. */
static bool check_scaling(fm_scope *scope, const fm_request *r)
{
    size_t scaled = !r->as_written;
    return fm_params_count(scope, &r->params, "scaled", 0, 1, &scaled) &&
           (scaled != r->as_written ||
            fm_misuse(scope,
                      "-p: the table was tuned %s -u, and its weights mean something else %s it",
                      scaled ? "without" : "with", scaled ? "with" : "without"));
}

static bool read_request(fm_scope *scope, fitting *self, const command *line)
{
    fm_request *r = &self->request;
    r->params = line->params;
    r->seed = line->seed;
    r->loss = self->losses.item;
    r->losses = self->losses.count;
    r->basis = FM_NEW(scope, fm_basis_spec, self->bases.count);
    r->penalty = FM_NEW(scope, fm_penalty_spec, self->penalties.count);
    if (!r->basis || !r->penalty || !check_scaling(scope, r))
        return false;
    for (; r->bases < self->bases.count; r->bases++) {
        if (!read_basis(scope, &self->formula, self->bases.item[r->bases], &r->basis[r->bases]))
            return false;
        if (r->size && (!r->basis[r->bases].function || self->formula.functions == 1))
            return fm_misuse(scope, "-k sizes the default basis, which -b replaces");
    }
    for (; r->penalties < self->penalties.count; r->penalties++)
        if (!read_penalty(scope, self->penalties.item[r->penalties], &r->penalty[r->penalties]))
            return false;
    return !self->graph || read_graph(scope, self->graph, &r->graph);
}

typedef struct {
    fitting *self;
    const command *line;
    bool presumed; /* the answer for summaries, which have no header to look in */
    bool asked;
} reading;

static bool has_data(fm_scope *scope, void *context, const char *name, bool *out)
{
    reading *r = context;
    fm_inputs *inputs = &r->self->inputs;
    if (!inputs->table && !open_tables(scope, r->line, inputs))
        return false;
    r->asked = !inputs->opened && fm_is_archive(inputs->table[0]);
    *out = r->presumed;
    return r->asked || fm_inputs_have(scope, inputs, name, out);
}

/* Beside summaries, a call such as log(t) is computed if that leaves a curve to regress on, and is
 * otherwise long data. */
static bool parse(fm_scope *scope, fitting *self, const command *line)
{
    reading r = {self, line, false, false};
    const fm_data_names names = {has_data, &r};
    const bool parsed = fm_formula_parse_for(scope, line->operand[0], names, &self->formula);
    if (!r.asked || (parsed && self->formula.responses.count && self->formula.functions))
        return parsed;
    r.presumed = true;
    return fm_formula_parse_for(scope, line->operand[0], names, &self->formula);
}

/* The vertices of each function's first basis, which align() takes as its target. */
static fm_matrix *find_patterns(fm_scope *scope, const fitting *self)
{
    fm_matrix *pattern = FM_NEW(scope, fm_matrix, self->formula.functions);
    for (size_t f = 0; pattern && f < self->formula.functions; f++) {
        const fm_basis_spec *chosen = NULL;
        for (size_t b = self->request.bases; b--;) {
            const fm_basis_spec *spec = &self->request.basis[b];
            if (spec->function ? spec->function == self->formula.function[f].name
                               : !chosen || !chosen->function)
                chosen = spec;
        }
        if (chosen && chosen->basis.mesh.vertices.rows > 1)
            pattern[f] = chosen->basis.mesh.vertices;
    }
    return pattern;
}

bool fitting_read(fm_scope *scope, fitting *self, const command *line)
{
    if (!parse(scope, self, line))
        return false;
    const bool scalar = self->formula.responses.count > 0;
    if (self->scalar_option && !scalar)
        return fm_misuse(scope, "-%c is for scalar responses", self->scalar_option);
    if (!read_request(scope, self, line) ||
        (!self->inputs.table && !open_tables(scope, line, &self->inputs)))
        return false;
    self->inputs.fitted_once = true;
    self->inputs.tasks = &self->request.graph.names;
    const fm_matrix *pattern = find_patterns(scope, self);
    return pattern &&
           (!self->inputs.opened && fm_is_archive(self->inputs.table[0])
                ? fm_summaries_read(scope, &self->formula, &self->inputs, &self->request,
                                    &self->data)
                : fm_data_read(scope, &self->formula, &self->inputs, &self->data)) &&
           fm_compute_learn(scope, pattern, self->shard, &self->data);
}
