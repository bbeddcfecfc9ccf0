/* Cells that have the same gaps share one factorisation, so a grid without gaps needs one for each
 * tile.  The work is cut into runs whose number does not depend on the threads, and their sums are
 * added in order. */
#include "infer/pointwise.h"

#include <math.h>
#include <string.h>

#include "base/blas.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/sort.h"
#include "infer/maxima.h"
#include "infer/sandwich.h"

enum { MOST_RUNS = 64, POOLED_POINTS = 64 };

#define ROUNDING 1e-26  /* the variance that rounding gives an estimate, over the data's squares */
#define NEGLIGIBLE 1e-4 /* a part along a null vector, as a share of the whole */

/* What one run adds up. */
typedef struct {
    fm_matrix largest; /* as fm_uncertainty's maxima, but unsorted */
    bool *seen;        /* the rows of the last cells of a grid, */
    const double *df;  /* and their degrees of freedom, or NULL */
    fm_matrix pooled;  /* the covariances of some cells, each over its s^2; none for one block */
} sums;

typedef struct {
    const fm_mixed *mixed;
    const fm_pointwise *out;
    size_t points, outputs, grain;
    sums *run;
    fm_matrix directions;
    size_t fields;  /* the terms, or 0 if all their errors have the residuals' correlation */
    double between; /* the random effects' part of V_ii, on average */

    const fm_values *values; /* for a grid */
    const size_t *records;
    const fm_sandwich *sandwich; /* for a series: of the outputs from `output` */
    size_t output;
    fm_matrix phi;
} pass;

/* R's coefficients at some cells, and below them the fitted columns'. */
typedef struct {
    const fm_sandwich *sandwich;
    size_t first, count; /* the cells */
    fm_matrix solve;     /* the combinations are this times the projection */
    fm_matrix influence, alone;
} cells;

/* Where the null vectors, which are the first columns of `map`, leave some coefficients
 * undetermined, the last of them are taken as 0, as R does.  What is determined does not change. */
static void drop_aliased(fm_matrix map, size_t nulls, fm_matrix to_user)
{
    for (size_t p = map.rows; nulls && p--;) {
        const fm_matrix pivot = fm_rows(map, p, 1), size = fm_rows(to_user, p, 1);
        size_t k = 0;
        for (size_t other = 1; other < nulls; other++)
            k = fabs(FM_AT(map, p, other)) > fabs(FM_AT(map, p, k)) ? other : k;
        if (fabs(FM_AT(map, p, k)) <= NEGLIGIBLE * sqrt(fm_inner(size, size)))
            continue;
        for (size_t row = 0; row < map.rows; row++)
            if (row != p)
                fm_add(fm_rows(map, row, 1), -FM_AT(map, row, k) / FM_AT(map, p, k), pivot);
        fm_fill(pivot, 0);
    }
}

/* The fitted columns' coefficients are (I (x) phi') [null, solve]. */
static bool express(fm_scope *scope, const pass *p, fm_matrix phi, cells *at)
{
    const fm_gls *fit = at->sandwich->fit;
    const fm_matrix to_user = p->out->design->to_user, null = p->out->uncertainty->null;
    const fm_matrix both = fm_view(fit->null.v, fit->null.rows, fit->null.rows);
    const size_t nulls = fit->null.cols;
    const double length = sqrt(fm_inner(phi, phi));
    fm_matrix fitted, map;
    if (!fm_product(scope, "TN", phi, fm_recut(both, phi.rows), &fitted))
        return false;
    fitted = fm_recut(fitted, to_user.cols);
    fm_scale(fm_cols(fitted, 0, nulls), length > 0 ? 1 / length : 0);
    fm_random random = fm_random_start(0, 0);
    for (size_t k = 0; k < nulls; k++) {
        const double share = 1 + fm_uniform(&random);
        for (size_t c = 0; c < at->count; c++)
            fm_add(fm_cols(null, at->first + c, 1), share, fm_cols(fitted, k, 1));
    }
    if (!fm_zeros(scope, 2 * to_user.rows, fitted.cols, &map))
        return false;
    fm_gemm(scope, "NN", 1, to_user, fitted, 0, fm_rows(map, 0, to_user.rows));
    drop_aliased(fm_rows(map, 0, to_user.rows), nulls, to_user);
    fm_assign(fm_rows(map, to_user.rows, to_user.rows), fitted);
    at->solve = fm_cols(map, nulls, map.cols - nulls);
    return fm_product(scope, "NN", at->solve, at->sandwich->adjusted, &at->influence) &&
           fm_product(scope, "NN", at->solve, at->sandwich->alone, &at->alone);
}

static inline void add_scaled(size_t count, double factor, const double *x, double *to)
{
#pragma omp simd
    for (size_t c = 0; c < count; c++)
        to[c] += factor * x[c];
}

/* A unit's errors are its influence times its residuals.  Adds their products to `entries`, and
 * them to the sketch of their term.  These two and the room `error` have a row for each cell. */
FM_VECTORISED static void add_units(const pass *p, const cells *at, fm_matrix error,
                                    fm_matrix entries, fm_matrix sketch)
{
    const fm_partition *units = at->sandwich->units;
    const fm_matrix residuals = at->sandwich->fit->residuals;
    const fm_design_term *term = p->out->design->term;
    const size_t *block = p->out->uncertainty->block, count = at->count;
    const size_t dimensions = p->directions.cols;
    fm_random random = fm_random_start(0, 1);
    for (size_t g = 0; g < units->count; g++) {
        const size_t *member = fm_part(units, g), size = fm_part_size(units, g);
        double *entry = entries.v;
        for (size_t a = 0, t = 0; a < error.cols; a++) {
            double *const own = fm_col(error, a);
            const double influence = FM_AT(at->influence, a, *member);
#pragma omp simd
            for (size_t c = 0; c < count; c++)
                own[c] = influence * FM_AT(residuals, c, *member);
            for (size_t m = 1; m < size; m++)
                add_scaled(count, FM_AT(at->influence, a, member[m]), fm_col(residuals, member[m]),
                           own);
            for (size_t b = block[a]; b <= a; b++, entry += count)
#pragma omp simd
                for (size_t c = 0; c < count; c++)
                    entry[c] += own[c] * FM_AT(error, c, b);
            t += a == term[t].first + term[t].columns;
            if (p->fields)
                add_scaled(count, fm_sign(&random), own,
                           fm_col(sketch, t * dimensions + g % dimensions));
        }
        if (!p->fields)
            add_scaled(count, fm_sign(&random), fm_col(residuals, *member),
                       fm_col(sketch, g % dimensions));
    }
}

/* Adds a cell's whole covariance, over its own s^2. */
static bool pool(fm_scope *scope, const cells *at, size_t c, fm_matrix pooled)
{
    FM_SCRATCH(scratch, scope);
    const fm_gls *fit = at->sandwich->fit;
    const fm_partition *units = at->sandwich->units;
    const double weight = (double)fit->df / fit->rss[c];
    fm_matrix errors;
    if (!fm_zeros(scratch, pooled.rows, units->count, &errors))
        return false;
    for (size_t g = 0; g < units->count; g++)
        for (size_t m = 0; m < fm_part_size(units, g); m++) {
            const size_t i = fm_part(units, g)[m];
            fm_axpy(errors.rows, FM_AT(fit->residuals, c, i), fm_col(at->influence, i),
                    fm_col(errors, g));
        }
    fm_syrk(scope, FM_AS_IS, weight, errors, 1, pooled);
    fm_syrk(scope, FM_AS_IS, weight * at->sandwich->s2[c], fm_rows(at->alone, 0, pooled.rows), 1,
            pooled);
    return true;
}

/* Completes the covariances with what one unit alone determines, and with the variance that the
 * residuals cannot show: what a projection lost, and rounding, which is all the error where the
 * data do not vary. */
static bool finish_cells(fm_scope *scope, const pass *p, const cells *at, fm_matrix entries,
                         fm_matrix sketch, const sums *sum)
{
    const fm_uncertainty *u = p->out->uncertainty;
    const fm_gls *fit = at->sandwich->fit;
    const size_t stride = fm_max(p->points / POOLED_POINTS, 1);
    double *unseen = FM_NEW(scope, double, at->count);
    if (!unseen)
        return false;
    for (size_t c = 0; c < at->count; c++) {
        const fm_matrix fitted = fm_rows(fit->projection, c, 1);
        const double rounding = ROUNDING * fm_inner(fitted, fitted);
        unseen[c] = rounding + (p->values ? p->values->lost : 0);
        if (fit->rss[c] <= rounding)
            fm_fill(fm_rows(sketch, c, 1), 0);
        else if (sum->pooled.cols && (at->first + c) / p->outputs % stride == 0 &&
                 !pool(scope, at, c, sum->pooled))
            return false;
    }
    for (size_t a = 0, e = 0; a < u->shift.rows; a++)
        for (size_t b = u->block[a]; b <= a; b++, e++) {
            fm_axpy(at->count, fm_inner(fm_rows(at->alone, a, 1), fm_rows(at->alone, b, 1)),
                    at->sandwich->s2, fm_col(entries, e));
            fm_axpy(at->count, fm_inner(fm_rows(at->solve, a, 1), fm_rows(at->solve, b, 1)), unseen,
                    fm_col(entries, e));
        }
    fm_transpose(fm_cols(u->root, at->first, at->count), entries);
    for (size_t c = 0; c < at->count; c++)
        fm_block_cholesky(u, fm_col(u->root, at->first + c));
    return true;
}

/* They depend only on which rows are seen. */
static bool find_df(fm_scope *scope, const pass *p, const cells *at, sums *sum)
{
    const fm_matrix df = fm_cols(p->out->uncertainty->df, at->first, at->count);
    const bool *seen = at->sandwich->fit->seen;
    const size_t bytes = at->influence.cols * sizeof *seen;
    const bool known = sum->df && memcmp(sum->seen, seen, bytes) == 0;
    for (size_t a = 0; a < df.rows; a++) {
        const fm_matrix alone = fm_rows(at->alone, a, 1);
        double own = known ? sum->df[a] : 0;
        if (!known && !fm_sandwich_df(scope, at->sandwich, fm_rows(at->influence, a, 1),
                                      fm_inner(alone, alone), &own))
            return false;
        fm_fill(fm_rows(df, a, 1), own);
    }
    if (sum->seen) {
        memcpy(sum->seen, seen, bytes);
        sum->df = df.v;
    }
    return true;
}

/* The uncertainty of the sandwich's responses, which are the cells from `first`.  There is none
 * unless two units are seen and leave a residual. */
static bool find_errors(fm_scope *scope, const pass *p, const fm_sandwich *sandwich, fm_matrix phi,
                        size_t first, sums *sum)
{
    FM_SCRATCH(scratch, scope);
    const fm_uncertainty *u = p->out->uncertainty;
    const size_t dimensions = p->directions.cols, fields = fm_max(p->fields, 1);
    cells at = {.sandwich = sandwich, .first = first, .count = sandwich->fit->residuals.rows};
    fm_matrix error, entries, sketch;
    if (!sandwich->fit->df || sandwich->seen < 2 || isnan(*sandwich->s2))
        return true;
    if (!express(scratch, p, phi, &at) || !fm_zeros(scratch, at.count, u->shift.rows, &error) ||
        !fm_zeros(scratch, at.count, u->root.rows, &entries) ||
        !fm_zeros(scratch, at.count, fields * dimensions, &sketch))
        return false;
    fm_gemm(scope, "NT", 1, fm_rows(at.solve, 0, u->shift.rows), sandwich->fit->projection, 0,
            fm_cols(u->shift, first, at.count));
    add_units(p, &at, error, entries, sketch);
    bool ok = finish_cells(scratch, p, &at, entries, sketch, sum) && find_df(scope, p, &at, sum);
    for (size_t f = 0; ok && f < fields; f++)
        ok = fm_raise_maxima(scope, p->directions, fm_cols(sketch, f * dimensions, dimensions),
                             first, fm_cols(sum->largest, f * p->outputs, p->outputs));
    return ok;
}

static bool report_estimates(fm_scope *scope, const pass *p, const fm_gls *fit, size_t first)
{
    const fm_pointwise *out = p->out;
    fm_matrix b;
    if (out->residuals.cols)
        fm_assign(fm_rows(out->residuals, first, fit->residuals.rows), fit->residuals);
    if (!fm_product(scope, "NT", fit->solve, fit->projection, &b))
        return false;
    for (size_t a = 0; a < b.rows; a++) {
        const fm_matrix solve = fm_rows(fit->solve, a, 1), null = fm_rows(fit->null, a, 1);
        const bool known = fit->df && sqrt(fm_inner(null, null)) <= NEGLIGIBLE;
        const double spread = known ? fm_inner(solve, solve) / (double)fit->df : 0;
        for (size_t c = 0; c < b.cols; c++) {
            const size_t row = a * p->outputs + (first + c) % p->outputs;
            const size_t point = (first + c) / p->outputs;
            if (out->estimate.cols)
                FM_AT(out->estimate, row, point) = FM_AT(b, a, c);
            if (out->variance.cols)
                FM_AT(out->variance, row, point) = known ? spread * fit->rss[c] : INFINITY;
        }
    }
    return true;
}

/* With random effects, s^2 comes from the residuals about the fixed effects alone, so that it holds
 * at each cell whatever share its groups have.  Row i's has the variance s^2 (V_ii - x_i'(X'V^-1
 * X)^-1 x_i).  `y` has the values, unless the rows are independent, and is overwritten. */
static bool report_scatter(fm_scope *scope, const pass *p, const fm_gls *fit, fm_matrix y,
                           fm_matrix out)
{
    const fm_mixed *mixed = p->mixed;
    const double between = p->between, share = between / (1 + between);
    const double each = (double)mixed->x.cols / (double)mixed->units.count;
    double *squares = mixed->terms ? FM_NEW(scope, double, out.cols) : fit->rss;
    double expected = mixed->terms ? 0 : (double)fit->df;
    fm_matrix reach = {0};
    if (!squares || (mixed->terms && !fm_product(scope, "TN", fit->solve, mixed->x, &reach)))
        return false;
    if (mixed->terms)
        fm_gemm(scope, "NN", -1, fit->projection, reach, 1, y);
    for (size_t i = 0; i < reach.cols; i++) {
        const double precision = 1 / (1 / mixed->weight[i] + between);
        if (!fit->seen[i])
            continue;
        expected += 1 - precision * fm_dot(reach.rows, fm_col(reach, i), fm_col(reach, i));
        for (size_t c = 0; c < out.cols; c++)
            squares[c] += precision * FM_AT(y, c, i) * FM_AT(y, c, i);
    }
    for (size_t c = 0; fit->df && c < out.cols; c++) {
        FM_AT(out, FM_DISPERSION, c) = squares[c] / fmax(expected, 1);
        FM_AT(out, FM_BETWEEN, c) = between * FM_AT(out, FM_DISPERSION, c);
        FM_AT(out, FM_FREEDOM, c) = fmax(expected / (1 + (each - 1) * share * share), 1);
    }
    return true;
}

static bool fit_tiles(fm_scope *scope, void *context, size_t begin, size_t end)
{
    const pass *p = context;
    const fm_matrix one = fm_view((double[]){1}, 1, 1);
    const size_t count = p->points * p->outputs, rows = p->mixed->x.cols;
    double *room = FM_NEW2(scope, double, fm_min(count, FM_TILE), rows);
    for (size_t first = begin * FM_TILE; room && first < end * FM_TILE; first += FM_TILE) {
        FM_SCRATCH(scratch, scope);
        const fm_matrix y = fm_view(room, fm_min(count - first, FM_TILE), rows);
        const size_t *run_end;
        if (!fm_values_read(scope, p->values, first, p->records, y) ||
            !(run_end = fm_runs_of_gaps(scratch, y)))
            return false;
        for (size_t c = 0; c < y.rows; c = run_end[c]) {
            FM_SCRATCH(inner, scope);
            fm_gls fit;
            fm_sandwich sandwich;
            const fm_uncertainty *u = p->out->uncertainty;
            const fm_matrix run = fm_rows(y, c, run_end[c] - c);
            fm_matrix values = {0};
            if ((u && p->mixed->terms && !fm_clone(inner, run, &values)) ||
                !fm_gls_fit(inner, p->mixed, run, &fit) ||
                !report_estimates(inner, p, &fit, first + c) ||
                (u &&
                 (!report_scatter(inner, p, &fit, values,
                                  fm_cols(u->scatter, first + c, run.rows)) ||
                  !fm_sandwich_from(inner, p->mixed, &fit, &sandwich) ||
                  !find_errors(scope, p, &sandwich, one, first + c, &p->run[begin / p->grain]))))
                return false;
        }
    }
    return room != NULL;
}

static bool evaluate_series(fm_scope *scope, void *context, size_t begin, size_t end)
{
    const pass *p = context;
    for (size_t j = begin; j < end; j++)
        if (!find_errors(scope, p, p->sandwich, fm_cols(p->phi, j, 1), j * p->outputs + p->output,
                         &p->run[begin / p->grain]))
            return false;
    return true;
}

/* Prepares for `count` items of work.  The uncertainty lives in `scope`, and the rest in `scratch`.
 */
static bool begin_pass(fm_scope *scope, fm_scope *scratch, size_t count, pass *p)
{
    const fm_design *design = p->out->design;
    const size_t units = p->mixed->units.count, rows = p->mixed->x.cols;
    fm_uncertainty *u = p->out->uncertainty;
    p->grain = (count + MOST_RUNS - 1) / MOST_RUNS;
    if (!u)
        return true;
    if (!(p->run = FM_NEW(scratch, sums, MOST_RUNS)) ||
        !fm_uncertainty_create(scope, design, units, p->points, p->outputs, u))
        return false;
    for (size_t t = 0; p->values && t < p->mixed->terms; t++) {
        const fm_random_effect *term = &p->mixed->term[t];
        fm_matrix scaled;
        if (!fm_product(scratch, "TN", term->root, term->z, &scaled))
            return false;
        p->between += fm_inner(scaled, scaled) / (double)rows;
    }
    p->fields = units < rows ? design->terms : 0;
    u->dimensions =
        fm_min(units - fm_min(p->fields ? 1 : design->columns, units - 1), FM_MOST_DIMENSIONS);
    const size_t pooled = u->block[design->columns - 1] ? design->columns : 0;
    for (size_t r = 0; r * p->grain < count; r++)
        if (!fm_zeros(scratch, FM_DRAWS, fm_max(p->fields, 1) * p->outputs, &p->run[r].largest) ||
            !fm_zeros(scratch, pooled, pooled, &p->run[r].pooled) ||
            (p->values && !(p->run[r].seen = FM_NEW(scratch, bool, rows))))
            return false;
    return fm_random_directions(scratch, u->dimensions, p->out->seed, &p->directions);
}

static bool end_pass(fm_scope *scope, fm_scope *scratch, const pass *p)
{
    fm_uncertainty *u = p->out->uncertainty;
    const sums *all = p->run;
    for (const sums *run = all + 1; run < all + MOST_RUNS && run->largest.cols; run++) {
        fm_add(all->pooled, 1, run->pooled);
        for (size_t at = 0; at < FM_DRAWS * run->largest.cols; at++)
            all->largest.v[at] = fmax(all->largest.v[at], run->largest.v[at]);
    }
    if (!fm_zeros(scope, FM_DRAWS, all->largest.cols, &u->maxima))
        return false;
    for (size_t c = 0; c < u->maxima.cols; c++) {
        const size_t *order = fm_order_numbers(scratch, fm_col(all->largest, c), FM_DRAWS);
        if (!order)
            return false;
        for (size_t d = 0; d < FM_DRAWS; d++)
            FM_AT(u->maxima, d, c) = FM_AT(all->largest, order[d], c);
    }
    return !all->pooled.cols || fm_uncertainty_pool(scope, all->pooled, u);
}

bool fm_pointwise_fit(fm_scope *scope, const fm_mixed *mixed, const fm_values *values,
                      const size_t *records, const fm_pointwise *out)
{
    FM_SCRATCH(scratch, scope);
    pass p = {mixed,
              out,
              values->sample->points,
              values->sample->outputs,
              .values = values,
              .records = records};
    const size_t tiles = (p.points * p.outputs + FM_TILE - 1) / FM_TILE;
    return begin_pass(scope, scratch, tiles, &p) &&
           fm_parallel(scope, tiles, p.grain, fit_tiles, &p) &&
           (!out->uncertainty || end_pass(scope, scratch, &p));
}

bool fm_series_errors(fm_scope *scope, const fm_series *series, fm_matrix values,
                      const fm_pointwise *out)
{
    FM_SCRATCH(scratch, scope);
    pass p = {&series->mixed, out, values.cols, .outputs = series->y.rows};
    const size_t *run_end = fm_runs_of_gaps(scratch, series->y);
    if (!run_end || !fm_product(scratch, "TN", series->functions, values, &p.phi) ||
        !begin_pass(scope, scratch, p.points, &p))
        return false;
    for (; p.output < p.outputs; p.output = run_end[p.output]) {
        FM_SCRATCH(inner, scope);
        const fm_matrix y = fm_rows(series->y, p.output, run_end[p.output] - p.output);
        fm_gls fit;
        fm_sandwich sandwich;
        p.sandwich = &sandwich;
        if (!fm_gls_fit(inner, p.mixed, y, &fit) ||
            !fm_sandwich_from(inner, p.mixed, &fit, &sandwich) ||
            !fm_parallel(scope, p.points, p.grain, evaluate_series, &p))
            return false;
    }
    return end_pass(scope, scratch, &p);
}
