/* The table of tests of a scalar response.  A curve that is not under test enters the null model by
 * its leading principal components, as in Kong, Staicu and Maity, "Classical Testing in Functional
 * Linear Models": as many as the rows can afford, since one that is left out could confound. */
#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "data/groups.h"
#include "infer/task_scan.h"
#include "model/scalar/fitted.h"
#include "model/scalar/problem.h"
#include "model/test.h"

enum { ROWS_A_COMPONENT = 4, MOST_CROSSED = 4096 };

/* The rows that have one response, in order of task and then of unit. */
typedef struct {
    const fm_problem *problem;
    size_t *record, *unit, *task, count;
    fm_task_rows rows;
    fm_mixed scalars;
    fm_singular *curve; /* of each one's scores */
    fm_matrix crossed;  /* the columns of random terms whose groups join several units */
    const fm_random_term *crossing; /* the last such term, or NULL */
    bool *departs;                  /* for each curve: such a term gives it slopes */
    double worth;                   /* of a row, in affording components */
} response;

static int by_task_and_unit(const void *context, size_t a, size_t b)
{
    const response *r = context;
    const size_t *key = r->task[a] != r->task[b] ? r->task : r->unit;
    return (key[a] > key[b]) - (key[a] < key[b]);
}

/* Units are numbered by their content, so that labels and the order of rows change nothing. */
static bool order_rows(fm_scope *scope, size_t column, response *r)
{
    FM_SCRATCH(scratch, scope);
    const fm_problem *problem = r->problem;
    const fm_multitask *p = &problem->multitask;
    const fm_column *group = &problem->frame->records->group;
    size_t *number = FM_NEW(scratch, size_t, fm_max(group->levels.count, problem->rows));
    double *key = FM_NEW(scratch, double, problem->rows);
    if (!number || !key || !(r->record = FM_NEW2(scope, size_t, 3, problem->rows)))
        return false;
    r->unit = r->record + problem->rows;
    r->task = r->unit + problem->rows;
    for (const size_t *i = problem->row; i < problem->row + problem->rows; i++) {
        const fm_matrix x = fm_cols(p->scores, *i, 1), z = fm_cols(p->scalars, *i, 1);
        key[r->count] = FM_AT(p->response, *i, column) + fm_inner(x, x) + fm_inner(z, z);
        r->record[r->count] = *i;
        r->count += isnan(key[r->count]) ? 0 : 1;
    }
    const size_t *order = fm_order_numbers(scratch, key, r->count);
    for (size_t rank = 0; order && rank < r->count; rank++) {
        const size_t k = order[rank], level = group->name ? group->level[r->record[k]] : k;
        number[level] = number[level] ? number[level] : ++r->scalars.units.count;
        r->unit[k] = number[level] - 1;
        r->task[k] = p->task ? p->task[r->record[k]] : 0;
    }
    const size_t *old = FM_COPY(scratch, size_t, r->record, 3 * problem->rows);
    if (!order || !old || !(order = fm_order(scratch, r->count, by_task_and_unit, r)))
        return false;
    for (size_t list = 0; list < 3 * problem->rows; list += problem->rows)
        for (size_t k = 0; k < r->count; k++)
            r->record[list + k] = old[list + order[k]];
    return true;
}

/* Numbers the groups of a random term that the rows have, and says if one is in two units. */
static bool number_groups(fm_scope *scope, const response *r, const fm_random_term *term,
                          size_t *group, size_t *groups, bool *crosses)
{
    FM_SCRATCH(scratch, scope);
    fm_column column;
    if (!fm_random_groups(scratch, term, r->problem->frame->records, &column))
        return false;
    size_t *first = FM_NEW(scratch, size_t, column.levels.count); /* its first row, from 1 */
    *groups = 0;
    *crosses = false;
    for (size_t k = 0; first && k < r->count; k++) {
        size_t *seen = &first[column.level[r->record[k]]];
        group[k] = *seen ? group[*seen - 1] : (*groups)++;
        *crosses |= *seen && r->unit[*seen - 1] != r->unit[k];
        *seen = *seen ? *seen : k + 1;
    }
    return first != NULL;
}

/* Flips keep a unit's own random effects together.  Those that units share would tie them, so they
 * become fixed effects of the null model. */
static bool fix_crossed_effects(fm_scope *scope, response *r)
{
    FM_SCRATCH(scratch, scope);
    const fm_scalar_frame *frame = r->problem->frame;
    const fm_formula *formula = frame->formula;
    size_t *group = FM_NEW(scratch, size_t, r->count), groups;
    for (const fm_random_term *term = formula->random;
         group && term < formula->random + formula->randoms; term++) {
        const fm_matrix before = r->crossed;
        fm_design design;
        fm_matrix z = {0};
        bool crosses;
        if (!number_groups(scope, r, term, group, &groups, &crosses))
            return false;
        if (!crosses)
            continue;
        r->crossing = term;
        for (size_t f = 0; f < formula->functions; f++)
            r->departs[f] |= term->varies[f];
        if ((term->effects->intercept || term->effects->terms) &&
            !(fm_design_learn(scratch, term->effects, frame->records, r->record, r->count, false,
                              &design) &&
              fm_design_apply(scratch, &design, frame->records, r->record, r->count, true, &z)))
            return false;
        if (before.rows + groups * z.rows > MOST_CROSSED)
            return fm_misuse(scope,
                             "\"%s\" has too many levels to be held fixed in a test; give -G %s",
                             term->name, term->name);
        if (!fm_zeros(scope, before.rows + groups * z.rows, r->count, &r->crossed))
            return false;
        fm_assign(fm_block(r->crossed, 0, 0, before.rows, before.cols), before);
        for (size_t k = 0; k < z.cols; k++)
            fm_assign(fm_block(r->crossed, before.rows + group[k] * z.rows, k, z.rows, 1),
                      fm_cols(z, k, 1));
    }
    return group != NULL;
}

static bool open_response(fm_scope *scope, const fm_problem *problem, size_t column, response *r)
{
    const fm_multitask *p = &problem->multitask;
    const size_t curves = problem->frame->formula->functions;
    *r = (response){.problem = problem,
                    .curve = FM_NEW(scope, fm_singular, curves),
                    .departs = FM_NEW(scope, bool, curves)};
    size_t *start = FM_NEW(scope, size_t, p->tasks + 1), tasks = 0;
    double *y = FM_NEW2(scope, double, 3, problem->rows), mean = 0;
    if (!r->curve || !r->departs || !start || !y || !order_rows(scope, column, r))
        return false;
    if (r->scalars.units.count < 2 || r->count <= p->scalars.rows)
        return fm_fail(scope, "%s: too few rows or groups for a test",
                       problem->frame->records->origin->file);
    double *offset = y + r->count, *weight = offset + r->count;
    for (size_t k = 0; k < r->count; k++) {
        y[k] = FM_AT(p->response, r->record[k], column);
        offset[k] = p->offset.v ? FM_AT(p->offset, r->record[k], column) : 0;
        weight[k] = fm_problem_weight(problem, r->record[k]);
        mean += y[k] / (double)r->count;
        tasks += !k || r->task[k] != r->task[k - 1];
        start[tasks] = k + 1;
    }
    const fm_loss loss = p->loss[column];
    const double rarer = loss.type == &fm_binomial   ? fmin(mean, 1 - mean)
                         : loss.type == &fm_quantile ? fmin(loss.parameter, 1 - loss.parameter)
                                                     : 1;
    r->worth = fmin(rarer, 2 * (double)r->scalars.units.count / (double)r->count);
    r->rows = (fm_task_rows){tasks,
                             start,
                             y,
                             offset,
                             weight,
                             loss,
                             (double)(tasks * fm_max(p->scalars.rows, 1)) / (double)r->count};
    r->scalars.weight = weight;
    bool ok =
        fix_crossed_effects(scope, r) &&
        fm_pick_cols(scope, p->scalars, r->record, r->count, &r->scalars.x) &&
        fm_bucket(scope, r->unit, r->count, r->scalars.units.count, &r->scalars.units.members);
    for (size_t f = 0; ok && f < curves; f++) {
        FM_SCRATCH(scratch, scope);
        const fm_curve *curve = &problem->curve[f];
        fm_matrix scores;
        ok = fm_pick_cols(scratch, fm_rows(p->scores, curve->first, fm_curve_size(curve)),
                          r->record, r->count, &scores) &&
             fm_svd(scope, scores, &r->curve[f]);
    }
    return ok;
}

/* How many components of each curve `rows` rows afford. */
static size_t afforded(const response *r, size_t rows, size_t curves)
{
    return (size_t)(r->worth * (double)rows / ROWS_A_COMPONENT) / fm_max(curves, 1);
}

/* Fits the scalars x, and all the curves, or all but one, or with `without` past the last, none.
 * The tasks share the components that they cannot afford each for itself. */
static bool fit_model(fm_scope *scope, const response *r, fm_matrix x, size_t without,
                      fm_null_fit *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t all = r->problem->frame->formula->functions, tasks = r->rows.tasks;
    const size_t curves = without == FM_NONE ? all : without < all ? all - 1 : 0;
    size_t *width = FM_NEW(scratch, size_t, tasks), depth = 0, own = 0;
    for (size_t f = 0; f < all; f++)
        depth = fm_max(depth, fm_min(r->curve[f].vt.rows, afforded(r, r->count, all)));
    const size_t scalars = x.rows + (without == all ? 0 : r->crossed.rows);
    fm_matrix columns;
    if (!width || !fm_zeros(scratch, scalars + depth * curves, r->count, &columns))
        return false;
    for (size_t j = 0; j < scalars; j++) {
        const fm_matrix row = j < x.rows ? fm_rows(x, j, 1) : fm_rows(r->crossed, j - x.rows, 1);
        const double squares = fm_inner(row, row);
        fm_add(fm_rows(columns, j, 1), squares > 0 ? 1 / sqrt(squares) : 0, row);
    }
    for (size_t k = 0, row = scalars; curves && k < depth; k++)
        for (size_t f = 0; f < all; row += f++ != without)
            if (f != without && k < r->curve[f].vt.rows &&
                r->curve[f].values[k] > 1e-9 * *r->curve[f].values)
                fm_assign(fm_rows(columns, row, 1), fm_rows(r->curve[f].vt, k, 1));
    for (size_t m = 0; m < tasks; m++) {
        const size_t rows = r->rows.start[m + 1] - r->rows.start[m];
        width[m] = scalars + curves * fm_min(afforded(r, rows, all), depth);
        own = fm_max(own, width[m]);
    }
    const fm_task_columns model = {
        fm_rows(columns, 0, own), fm_rows(columns, scalars, tasks > 1 ? depth * curves : 0), width};
    return fm_null_fit_from(scope, &r->rows, &model, out);
}

/* Tests a restriction on the scalars, or else a curve.  r2 discounts what the tested coefficients
 * would explain by chance, if there are more of them than the formula shows. */
static bool test_one(fm_scope *scope, const response *r, const fm_restriction *restriction,
                     size_t curve, const fm_null_fit *full, fm_draws draws, double *statistic,
                     fm_test *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_scalar_frame *frame = r->problem->frame;
    fm_hypothesis hypothesis = {.bearing = r->scalars.units.count};
    fm_matrix others = r->scalars.x, tested;
    fm_null_fit null;
    out->name = draws.name = restriction ? restriction->name : frame->formula->function[curve].name;
    if (restriction) {
        if (!fm_hypothesis_from(scratch, &r->scalars, restriction->l, &hypothesis))
            return false;
        others = fm_null_columns(&hypothesis);
        tested = fm_rows(hypothesis.columns, others.rows, hypothesis.width);
    } else {
        if (!fm_clone(scratch, r->curve[curve].vt, &tested))
            return false;
        for (size_t k = 0; k < tested.rows; k++)
            fm_scale(fm_rows(tested, k, 1), r->curve[curve].values[k]);
    }
    fm_fill(fm_view(statistic, draws.count, 1), NAN);
    if (!fit_model(scratch, r, others, curve, &null) ||
        (hypothesis.bearing && (restriction || !r->departs[curve]) &&
         !fm_task_scan(scratch, &draws, &r->rows, r->unit, r->scalars.units.count, &null, tested,
                       statistic)))
        return false;
    const bool tied = isnan(*statistic) && hypothesis.bearing && r->crossing;
    if (tied)
        fm_note(scope,
                "%s gets NA: it varies with the effects of \"%s\"; -G with that column tests it, "
                "unless a crossed term has it too, and fmtr-coef -I gives its interval",
                out->name, r->crossing->name);
    else
        fm_note_few_units(scope, frame->records, out->name,
                          isnan(*statistic) ? 0 : hypothesis.bearing);
    const double chance = restriction && r->rows.tasks == 1 ? 1 : null.df / fmax(full->df, 1);
    out->r2 = tied ? NAN : fmax(null.deviance - chance * full->deviance, 0);
    return true;
}

/* The terms, then the curves, then the contrasts. */
static bool test_response(fm_scope *scope, const response *r, const fm_test_query *query,
                          const fm_restriction *restriction, size_t count, fm_test *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_formula *formula = r->problem->frame->formula;
    const size_t terms = r->problem->design.terms - formula->intercept, curves = formula->functions;
    const fm_draws draws =
        fm_draws_for(r->scalars.units.count, query->draws, r->problem->frame->request->seed, NULL);
    fm_null_fit full, constant;
    bool ok =
        fit_model(scratch, r, r->scalars.x, FM_NONE, &full) &&
        fit_model(scratch, r, fm_rows(r->scalars.x, 0, formula->intercept), curves, &constant);
    for (size_t first = 0, family; ok && first < count; first += family) {
        FM_SCRATCH(inner, scope);
        const bool is_curve = first >= terms && first < terms + curves;
        const fm_restriction *own = &restriction[first < terms + curves ? first : first - curves];
        fm_matrix statistics;
        family = is_curve ? 1 : own->family;
        ok = fm_zeros(inner, draws.count, family, &statistics);
        for (size_t k = 0; ok && k < family; k++) {
            ok = test_one(scope, r, is_curve ? NULL : own + k, is_curve ? first - terms : FM_NONE,
                          &full, draws, fm_col(statistics, k), &out[first + k]);
            const double r2 = out[first + k].r2;
            out[first + k].r2 = isnan(r2) ? r2 : fmin(r2 / constant.deviance, 1);
        }
        ok = ok && fm_correct_tests(scope, statistics, out + first);
    }
    return ok;
}

bool fm_scalar_tests(fm_scope *scope, const fm_request *request, fm_data *data,
                     const fm_test_query *query, fm_test **out, size_t *count)
{
    const fm_formula *formula = data->formula;
    fm_basis *bases = FM_NEW(scope, fm_basis, formula->functions);
    fm_scalar_frame frame;
    fm_problem problem;
    fm_restriction *restriction;
    size_t each;
    fm_request fixed = *request; /* a test learns no prior, so it takes the fixed basis */
    fixed.criterion = FM_GCV;
    if (!bases || !fm_scalar_frame_open(scope, &fixed, data, false, &frame) ||
        !fm_params_all_taken(scope, &request->params, "the basis's own; a test tunes nothing"))
        return false;
    frame.testing = true;
    for (size_t f = 0; f < formula->functions; f++) {
        if (frame.choice[f].count > 1)
            return fm_misuse(scope, "a test tunes nothing: give %s one basis",
                             formula->function[f].name);
        bases[f] = *frame.choice[f].basis;
    }
    if (!fm_problem_build(scope, &frame, bases, frame.loss, &problem) ||
        !fm_problem_screen(scope, &problem) ||
        !fm_restrictions(scope, &problem.design, query, false, &restriction, &each))
        return false;
    fm_note_left_out(scope, problem.frame->records, problem.row, problem.rows);
    each += formula->functions;
    *count = each * formula->responses.count;
    bool ok = (*out = FM_NEW(scope, fm_test, *count));
    for (size_t column = 0; ok && column < formula->responses.count; column++) {
        FM_SCRATCH(scratch, scope);
        response r;
        ok = open_response(scratch, &problem, column, &r) &&
             test_response(scratch, &r, query, restriction, each, *out + column * each);
        for (size_t k = 0; formula->responses.count > 1 && k < each; k++)
            (*out)[column * each + k].task = formula->responses.name[column];
    }
    return ok;
}
