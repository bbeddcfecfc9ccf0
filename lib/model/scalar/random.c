/* From a formula's random terms to a mixed model, and from hyperparameters to its prior. */
#include "model/scalar/random.h"

#include <math.h>
#include <string.h>

#include "base/blas.h"
#include "base/factor.h"
#include "data/groups.h"
#include "solve/pencil.h"

/* A site departs in at most so many directions, and many sites in fewer, down to the least. */
enum { MOST_DIRECTIONS = 20, LEAST_DIRECTIONS = 6, ALL_DIRECTIONS = 20000, ALL_ON_GRAPH = 800 };

enum { MOST_CENTRED = 10, MOST_ABSORBED = 50 }; /* sites */

/* The shared columns: the scalars, and the scores in the basis that diagonalises their covariance
 * and the sum of the penalties, at the weights that are fixed or where their search starts. */
static bool share_columns(fm_scope *scope, fm_random_model *model, const fm_weight *weights)
{
    const fm_problem *problem = model->problem;
    const fm_multitask *p = &problem->multitask;
    const size_t rows = problem->rows, scalars = p->scalars.rows;
    fm_matrix sum, numbers, picked;
    fm_pencil pencil;
    if (!fm_zeros(scope, p->scores.rows, p->scores.rows, &sum) ||
        !fm_zeros(scope, rows, 3, &numbers) ||
        !(model->penalty = FM_NEW(scope, fm_matrix, p->terms)))
        return false;
    for (size_t j = 0; j < p->terms; j++) {
        const fm_param *given = problem->weighting[j].by.given;
        fm_add(sum, given && given->kind == FM_FIXED ? given->value : weights[j].value,
               p->term[j].left);
    }
    if (!fm_pencil_from(scope, problem->covariance, sum, &pencil) ||
        !fm_pick_cols(scope, p->scores, problem->row, rows, &picked))
        return false;
    fm_glmm *mixed = &model->mixed;
    const size_t size = pencil.basis.cols;
    model->basis = pencil.basis;
    fm_add(sum, 1, problem->covariance);
    if (!fm_product(scope, "TN", pencil.basis, sum, &model->dual))
        return false;
    for (size_t k = 0; k < size; k++)
        fm_scale(fm_rows(model->dual, k, 1), 1 / (pencil.gram[k] + pencil.penalty[k]));
    *mixed = (fm_glmm){.y = fm_col(numbers, 0),
                       .offset = fm_col(numbers, 1),
                       .weight = fm_col(numbers, 2),
                       .loss = *p->loss,
                       .free = scalars + pencil.free};
    if (!fm_zeros(scope, scalars + size, rows, &mixed->x) ||
        !fm_zeros(scope, scalars + size, scalars + size, &mixed->penalty))
        return false;
    fm_gemm(scope, "TN", 1, pencil.basis, picked, 0, fm_rows(mixed->x, scalars, size));
    fm_free(scope, picked.v);
    for (size_t j = 0; j < rows; j++) {
        const size_t i = problem->row[j];
        fm_assign(fm_block(mixed->x, 0, j, scalars, 1), fm_cols(p->scalars, i, 1));
        FM_AT(numbers, j, 0) = p->response.v[i];
        FM_AT(numbers, j, 1) = p->offset.v ? p->offset.v[i] : 0;
        FM_AT(numbers, j, 2) = fm_problem_weight(problem, i);
    }
    for (size_t j = 0; j < p->terms; j++)
        if (!fm_congruence(scope, fm_cols(pencil.basis, pencil.free, size - pencil.free),
                           p->term[j].left, &model->penalty[j]))
            return false;
    return true;
}

/* Numbers the groups that have rows, or else all the nodes of the graph.  Sites end with one that
 * has no rows and no neighbours, and stands for any new one. */
static bool number_levels(fm_scope *scope, const fm_problem *problem, const fm_random_term *term,
                          bool sites, fm_labels *names, fm_random_effects *out)
{
    const fm_scalar_frame *frame = problem->frame;
    const fm_task_matrix *graph = &frame->request->graph;
    const bool on_graph = sites && graph->source;
    size_t *level = FM_NEW(scope, size_t, problem->rows);
    fm_column groups;
    if (!level || !fm_random_groups(scope, term, frame->records, &groups))
        return false;
    bool *seen = FM_NEW(scope, bool, groups.levels.count);
    size_t observed = 0;
    for (size_t j = 0; seen && j < problem->rows; j++) {
        const size_t i = problem->row[j];
        if (on_graph && fm_labels_find(&graph->names, fm_label_of(&groups, i)) == FM_NONE) {
            fm_report_stranger(scope, fm_label_of(&groups, i), &graph->names, graph->source);
            return false;
        }
        observed += !seen[groups.level[i]];
        seen[groups.level[i]] = true;
    }
    if (!seen || (on_graph && !fm_graph_of_sites(scope, frame, names, &out->graph)))
        return false;
    if (observed < 2)
        return fm_fail(scope, "\"%s\" has one group, so its variance cannot be identified",
                       term->name);
    for (size_t l = 0; l < groups.levels.count; l++)
        if (seen[l] && !fm_labels_add(scope, names, groups.levels.name[l], NULL))
            return false;
    for (size_t j = 0; j < problem->rows; j++)
        level[j] = fm_labels_find(names, fm_label_of(&groups, problem->row[j]));
    if (sites && !fm_labels_add(scope, names, FM_NEW_SITE, NULL))
        return false;
    out->level = level;
    out->levels = names->count;
    return true;
}

/* Columns that span the slopes which are 0 outside the curves in the brackets.  With M the mask of
 * those, a learned prior's directions D make it the range of the projector D^-1 M D.  Its singular
 * values are 0 or at least 1, and nearly so without the directions that no data can move. */
static bool span_varying(fm_scope *scope, const fm_problem *problem, const fm_random_term *term,
                         fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t kept = problem->multitask.scores.rows;
    fm_matrix d = problem->directions, masked;
    bool all = true;
    if (!(d.v ? fm_clone(scratch, d, &d) && fm_clone(scratch, fm_cols(d, 0, kept), &masked)
              : fm_identity(scratch, kept, &masked)))
        return false;
    for (size_t f = 0; f < problem->curves; f++)
        if (f >= problem->frame->formula->functions || !term->varies[f]) {
            fm_fill(fm_rows(masked, problem->curve[f].first, fm_curve_size(&problem->curve[f])), 0);
            all = false;
        }
    if (all || !d.v)
        return all ? fm_identity(scope, kept, out) : fm_clone(scope, masked, out);
    fm_singular svd;
    size_t rank = 0;
    if (!fm_lu_solve(scope, d, masked) || !fm_svd(scratch, fm_rows(masked, 0, kept), &svd))
        return false;
    while (rank < kept && svd.values[rank] > 0.5)
        rank++;
    return fm_clone(scope, fm_cols(svd.u, 0, fm_max(rank, 1)), out);
}

/* The directions in which a site's slopes may depart, in the shared basis: those of the curves in
 * the brackets, in order of rising roughness, each with scores of variance 1. */
static bool find_directions(fm_scope *scope, const fm_random_model *model,
                            const fm_random_term *term, size_t most, fm_matrix *directions,
                            double **roughness)
{
    const fm_problem *problem = model->problem;
    const fm_multitask *p = &problem->multitask;
    fm_matrix within, sum, covariance;
    fm_pencil pencil;
    if (!span_varying(scope, problem, term, &within) ||
        !fm_zeros(scope, within.rows, within.rows, &sum))
        return false;
    for (size_t j = 0; j < p->terms; j++)
        fm_add(sum, problem->weighting[j].by_task, p->term[j].left);
    if (!fm_congruence(scope, within, problem->covariance, &covariance) ||
        !fm_congruence(scope, within, sum, &sum) ||
        !fm_pencil_from(scope, covariance, sum, &pencil))
        return false;
    size_t count = pencil.free;
    while (count < fm_min(most, pencil.basis.cols) &&
           pencil.gram[count] > 1e-12 * pencil.gram[pencil.free])
        count++;
    *roughness = pencil.penalty;
    for (size_t k = 0; k < count; k++) {
        fm_scale(fm_cols(pencil.basis, k, 1), 1 / sqrt(pencil.gram[k]));
        pencil.penalty[k] *= pencil.gram[fm_min(pencil.free, count - 1)] / pencil.gram[k];
    }
    return fm_product(scope, "NN", within, fm_cols(pencil.basis, 0, count), &within) &&
           fm_product(scope, "NN", model->dual, within, directions);
}

/* What a few sites' departures have in common cannot be told from the shared slope, and REML would
 * enlarge their variance to fit that slope better.  So their mean over the rows is held at 0. */
static bool centre_departures(fm_scope *scope, fm_random_effects *t, size_t scalars)
{
    fm_sparse *outer = FM_NEW(scope, fm_sparse, 1);
    fm_entry *entries = FM_NEW2(scope, fm_entry, t->levels, t->levels);
    double *share = FM_NEW(scope, double, t->levels);
    size_t count = 0;
    if (!outer || !entries || !share)
        return false;
    for (size_t j = 0; j < t->z.cols; j++)
        share[t->level[j]] += 1 / (double)t->z.cols;
    for (size_t m = 0; m < t->levels; m++)
        for (size_t l = 0; l <= m; l++)
            entries[count++] = (fm_entry){l, m, share[l] * share[m]};
    t->graph = outer;
    t->untied = scalars;
    return fm_sparse_from(scope, t->levels, entries, count, outer);
}

static bool declare(fm_scope *scope, const fm_params *params, fm_hypers *hypers, const char *name,
                    double start, double low, double high)
{
    return name &&
           fm_hypers_put(scope, hypers,
                         (fm_hyper){name, start, low, high, .given = fm_params_take(params, name)});
}

/* In the order that fill_precision reads them. */
static bool declare_variances(fm_scope *scope, const fm_params *params, const char *term,
                              const fm_random_effects *t, fm_random_columns *columns,
                              fm_hypers *hypers)
{
    const size_t scalars = columns->design.columns;
    const char *name = term;
    for (size_t again = 2; fm_hypers_find(hypers, fm_format(scope, "v1.%s", name)); again++)
        if (!(name = fm_format(scope, "%s.%zu", term, again)))
            return false;
    columns->hyper = hypers->count;
    for (size_t i = 0; i < scalars; i++) {
        if (!declare(scope, params, hypers, fm_format(scope, "v%zu.%s", i + 1, name), 1, 1e-6, 1e8))
            return false;
        for (size_t j = 0; j < i; j++)
            if (!declare(scope, params, hypers, fm_format(scope, "c%zu.%zu.%s", i + 1, j + 1, name),
                         1, 1e-3, 1e3))
                return false;
    }
    return (t->z.rows == scalars ||
            (declare(scope, params, hypers, fm_format(scope, "size.%s", name), 1, 1e-7, 1e6) &&
             declare(scope, params, hypers, fm_format(scope, "rough.%s", name), 1e-2, 1e-12,
                     1e4))) &&
           (!columns->on_graph || declare(scope, params, hypers, "eta2", 1, 1e-3, 1e5));
}

static bool has_curve(const fm_formula *formula, const fm_random_term *term)
{
    bool any = false;
    for (size_t f = 0; f < formula->functions; f++)
        any |= term->varies[f];
    return any;
}

size_t fm_site_term(const fm_formula *formula)
{
    size_t r = formula->randoms - 1;
    while (r && !has_curve(formula, &formula->random[r]))
        r--;
    return r;
}

size_t fm_absorbed_sites(const fm_scalar_frame *frame)
{
    const fm_formula *formula = frame->formula;
    const size_t groups = frame->records->group.levels.count;
    if (!formula->randoms || !frame->records->group.name || groups > MOST_ABSORBED)
        return 0;
    const fm_random_term *sites = &formula->random[fm_site_term(formula)];
    return has_curve(formula, sites) && strcmp(sites->name, frame->records->group.name) == 0
               ? groups
               : 0;
}

bool fm_random_open(fm_scope *scope, const fm_problem *problem, const fm_weight *weights,
                    fm_hypers *hypers, fm_random_model **out)
{
    const fm_scalar_frame *frame = problem->frame;
    const fm_formula *formula = frame->formula;
    const bool graph = frame->request->graph.source;
    fm_random_model *model = *out = FM_NEW(scope, fm_random_model, 1);
    if (!model)
        return false;
    *model = (fm_random_model){problem, .term = FM_NEW(scope, fm_random_columns, formula->randoms),
                               .df = INFINITY};
    fm_glmm *mixed = &model->mixed;
    if (!model->term || !share_columns(scope, model, weights) ||
        !(mixed->random = FM_NEW(scope, fm_random_effects, formula->randoms)) ||
        !fm_labels_add(scope, &model->tasks, frame->tasks.name[0], NULL))
        return false;
    mixed->randoms = formula->randoms;
    size_t sites = fm_site_term(formula);
    for (size_t r = 0; r < sites; r++)
        if (has_curve(formula, &formula->random[r]))
            return fm_misuse(scope, "only one random term can have curves");
    sites = graph || has_curve(formula, &formula->random[sites]) ? sites : FM_NONE;

    const size_t scalars = problem->multitask.scalars.rows, size = model->basis.cols;
    for (size_t r = 0; r < formula->randoms; r++) {
        const fm_random_term *term = &formula->random[r];
        fm_random_effects *t = &mixed->random[r];
        fm_design *design = &model->term[r].design;
        fm_labels names = {0};
        fm_matrix own = {0}, directions = {.rows = size};
        if (!number_levels(scope, problem, term, r == sites, &names, t))
            return false;
        model->term[r].on_graph = t->graph;
        const size_t most =
            fm_min(fm_max((t->graph ? ALL_ON_GRAPH : ALL_DIRECTIONS) / fm_max(t->levels, 1),
                          LEAST_DIRECTIONS),
                   MOST_DIRECTIONS);
        if (((term->effects->intercept || term->effects->terms) &&
             !(fm_design_learn(scope, term->effects, frame->records, problem->row, problem->rows,
                               false, design) &&
               fm_design_apply(scope, design, frame->records, problem->row, problem->rows, true,
                               &own))) ||
            (has_curve(formula, term) &&
             !find_directions(scope, model, term, most, &directions, &model->term[r].roughness)) ||
            !fm_zeros(scope, own.rows + directions.cols, problem->rows, &t->z) ||
            !fm_zeros(scope, t->z.rows, t->z.rows, &t->precision))
            return false;
        fm_assign(fm_block(t->z, 0, 0, own.rows, own.cols), own);
        if (r == sites) {
            model->sites = t;
            if (fm_labels_find(&names, frame->tasks.name[0]) != FM_NONE)
                return fm_fail(
                    scope,
                    "a \"%s\" has the name of the response, which is kept for the shared part",
                    term->name);
            if (!fm_labels_add_all(scope, &model->tasks, names.name, names.count) ||
                !fm_zeros(scope, scalars + size, t->z.rows, &model->map) ||
                !fm_map_scalars(scope, model, design, term->name))
                return false;
        }
        if (directions.cols) {
            if (!t->graph && t->levels - 1 <= MOST_CENTRED &&
                !centre_departures(scope, t, own.rows))
                return false;
            fm_assign(fm_block(model->map, scalars, own.rows, size, directions.cols), directions);
            fm_gemm(scope, "TN", 1, directions, fm_rows(mixed->x, scalars, size), 0,
                    fm_rows(t->z, own.rows, directions.cols));
        }
        if (!declare_variances(scope, &frame->request->params, term->name, t, &model->term[r],
                               hypers))
            return false;
    }
    if (!fm_glmm_prepare(scope, mixed))
        return false;
    for (size_t r = 0; r < formula->randoms; r++)
        if (!fm_random_identify(scope, model, r))
            return false;
    return true;
}

/* The scalars' covariance is L L', where row i of L has the length sqrt(v_i), and its direction
 * comes from the partial correlations (c - 1) / (c + 1): Lewandowski, Kurowicka and Joe,
 * "Generating Random Correlation Matrices Based on Vines and Extended Onion Method". */
static bool fill_precision(fm_scope *scope, const fm_random_columns *columns, const fm_hyper *h,
                           fm_random_effects *t)
{
    const size_t scalars = columns->design.columns;
    const fm_matrix l = fm_block(t->precision, 0, 0, scalars, scalars);
    for (size_t i = 0; i < scalars; i++) {
        double length = sqrt(fmax(h++->value, 1e-14));
        for (size_t j = 0; j < i; j++, h++) {
            const double correlation =
                fm_clamp((h->value - 1) / (h->value + 1), -1 + 1e-9, 1 - 1e-9);
            FM_AT(l, i, j) = length * correlation;
            length *= sqrt(1 - correlation * correlation);
        }
        FM_AT(l, i, i) = length;
    }
    for (size_t k = scalars; k < t->z.rows; k++)
        FM_AT(t->precision, k, k) =
            fmax(h[0].value + h[1].value * columns->roughness[k - scalars], 1e-14);
    t->tie = columns->on_graph ? h[t->z.rows > scalars ? 2 : 0].value : 1e6;
    return !scalars || fm_cholesky_invert(scope, l);
}

bool fm_random_solve(fm_scope *scope, fm_random_model *model, const fm_weight *weights,
                     const fm_hypers *hypers, fm_glmm_fit *out)
{
    fm_glmm *mixed = &model->mixed;
    const size_t held = mixed->x.rows - mixed->free;
    /* The weights are those of a mean loss, and a count's deviance is twice its loss. */
    const double scale = (double)mixed->x.cols * (mixed->loss.type->quadratic ? 1 : 2);
    fm_fill(mixed->penalty, 0);
    for (size_t j = 0; j < model->problem->multitask.terms; j++)
        fm_add(fm_block(mixed->penalty, mixed->free, mixed->free, held, held),
               scale * weights[j].value, model->penalty[j]);
    for (size_t r = 0; r < mixed->randoms; r++)
        if (!fill_precision(scope, &model->term[r], hypers->item + model->term[r].hyper,
                            &mixed->random[r]))
            return false;
    return fm_glmm_solve(scope, mixed, out);
}
