/* A set adds z z' to the system's matrix l l', and r to its right-hand side.  With w = l^-1 z and
 * the set's gradient h = l^-1 (r - z z' c), Woodbury's identity gives the change in c as
 * l'^-1 (h + w q), where q = (I - w'w)^-1 w'h. */
#include "solve/grid/jackknife.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"
#include "base/parallel.h"

/* Keeps I - w'w definite where one set alone determines an unpenalised direction. */
#define RIDGE 1e-9

/* One output's system.  The columns of set s, r and then z, begin at start[s]. */
typedef struct {
    fm_matrix columns, gram;
    size_t *start;
} equations;

struct fm_jackknife {
    const fm_regression *regression;
    const fm_partition *sets;
    equations *output;
};

/* The columns of a set's z before any are merged. */
static size_t width_of(const fm_regression *regression, const fm_partition *sets, size_t set,
                       size_t output)
{
    size_t width = 0;
    for (size_t i = 0; i < fm_part_size(sets, set); i++)
        width += fm_min(fm_pattern_of(regression->curves, fm_part(sets, set)[i], output)->seen,
                        regression->dr.t.cols);
    return width;
}

double fm_jackknife_cost(const fm_regression *regression, const fm_partition *sets)
{
    const double size = (double)(regression->dr.t.cols * regression->x.rows);
    double cost = 0;
    for (size_t l = 0; l < regression->curves->outputs; l++) {
        cost += size * size * size / 6;
        for (size_t s = 0; s < sets->count; s++) {
            const double width = fmin((double)width_of(regression, sets, s, l), size) + 1;
            cost += width * size * (size / 2 + width) + width * width * width / 6;
        }
    }
    return cost;
}

/* Replaces a wide z by a square one of the same z z'. */
static bool narrow(fm_scope *scope, fm_matrix *z)
{
    fm_matrix tall, r;
    if (z->cols <= z->rows)
        return true;
    return fm_transposed(scope, *z, &tall) && fm_zeros(scope, z->rows, z->rows, &r) &&
           fm_qr(scope, tall, r) && fm_transposed(scope, r, z);
}

/* Adds scale x (x) a to `to`. */
static void add_kronecker(fm_matrix to, double scale, const double *x, fm_matrix a)
{
    for (size_t first = 0; first < to.rows; first += a.rows)
        fm_add(fm_block(to, first, 0, a.rows, a.cols), scale * *x++, a);
}

/* `values` and `scores` are in Demmler-Reinsch coordinates. */
static bool fill_set(fm_scope *scope, const fm_jackknife *jackknife, fm_matrix values,
                     fm_matrix scores, size_t set, size_t output, fm_matrix columns)
{
    FM_SCRATCH(scratch, scope);
    const fm_regression *regression = jackknife->regression;
    fm_matrix z, own;
    if (!fm_zeros(scratch, columns.rows, width_of(regression, jackknife->sets, set, output), &z))
        return false;
    for (size_t at = 0, member = 0; member < fm_part_size(jackknife->sets, set); member++) {
        FM_SCRATCH(inner, scope);
        const size_t i = fm_part(jackknife->sets, set)[member];
        const fm_pattern *pattern = fm_pattern_of(regression->curves, i, output);
        const double weight = regression->curves->weight[i], *x = fm_col(regression->x, i);
        size_t *seen = FM_NEW(inner, size_t, pattern->seen);
        if (!seen)
            return false;
        fm_pattern_expand(pattern, seen);
        if (!fm_pick_cols(inner, values, seen, pattern->seen, &own) || !narrow(inner, &own))
            return false;
        add_kronecker(fm_cols(columns, 0, 1), weight, x,
                      fm_block(scores, output * values.rows, i, values.rows, 1));
        add_kronecker(fm_cols(z, at, own.cols), sqrt(weight / (double)fm_max(pattern->seen, 1)), x,
                      own);
        at += own.cols;
    }
    if (!narrow(scratch, &z))
        return false;
    fm_assign(fm_cols(columns, 1, z.cols), z);
    return true;
}

static bool build(fm_scope *scope, const fm_jackknife *jackknife, fm_matrix values,
                  fm_matrix scores, size_t output, equations *out)
{
    const fm_partition *sets = jackknife->sets;
    const size_t size = values.rows * jackknife->regression->x.rows;
    size_t *start = out->start = FM_NEW(scope, size_t, sets->count + 1);
    if (!start)
        return false;
    for (size_t s = 0; s < sets->count; s++)
        start[s + 1] =
            start[s] + 1 + fm_min(width_of(jackknife->regression, sets, s, output), size);
    if (!fm_zeros(scope, size, start[sets->count], &out->columns) ||
        !fm_zeros(scope, size, size, &out->gram))
        return false;
    for (size_t s = 0; s < sets->count; s++) {
        const fm_matrix own = fm_cols(out->columns, start[s], start[s + 1] - start[s]);
        const fm_matrix z = fm_cols(own, 1, own.cols - 1);
        if (!fill_set(scope, jackknife, values, scores, s, output, own))
            return false;
        fm_gemm(scope, "NT", 1, z, z, 1, out->gram);
    }
    return true;
}

fm_jackknife *fm_jackknife_from(fm_scope *scope, const fm_regression *regression,
                                const fm_partition *sets)
{
    FM_SCRATCH(scratch, scope);
    const fm_curves *curves = regression->curves;
    fm_jackknife *self = FM_NEW(scope, fm_jackknife, 1);
    fm_matrix values, scores;
    if (!self)
        return NULL;
    *self = (fm_jackknife){regression, sets, FM_NEW(scope, equations, curves->outputs)};
    bool ok = self->output &&
              fm_product(scratch, "TN", regression->dr.t, curves->values, &values) &&
              fm_dr_enter(scratch, &regression->dr, curves->scores, &scores);
    for (size_t l = 0; ok && l < curves->outputs; l++)
        ok = build(scope, self, values, scores, l, &self->output[l]);
    return ok ? self : NULL;
}

typedef struct {
    const size_t *start;
    fm_matrix whitened; /* l^-1 columns; h takes the place of each r */
    const double *fit;  /* l'c */
    fm_left_out *share; /* each set's: its edf, |z'c|^2, and the rise in its loss */
} pass;

static bool leave_out(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const pass *p = context;
    const size_t size = p->whitened.rows;
    size_t widest = 0;
    for (size_t s = begin; s < end; s++)
        widest = fm_max(widest, p->start[s + 1] - p->start[s]);
    double *room = FM_NEW2(scratch, double, widest, widest + 2);
    for (size_t s = begin; room && s < end; s++) {
        double *h = fm_col(p->whitened, p->start[s]), *score = room, *q = room + widest;
        const fm_matrix w =
            fm_cols(p->whitened, p->start[s] + 1, p->start[s + 1] - p->start[s] - 1);
        const fm_matrix rest = fm_view(q + widest, w.cols, w.cols);
        fm_left_out *share = &p->share[s];
        if (!w.cols)
            continue;
        fm_gemm(scratch, "TN", -1, w, w, 0, rest);
        share->edf = -fm_trace(rest);
        for (size_t a = 0; a < w.cols; a++) {
            const double fitted = fm_dot(size, fm_col(w, a), p->fit);
            share->loss += fitted * fitted;
            fm_axpy(size, -fitted, fm_col(w, a), h);
            FM_AT(rest, a, a) += 1 + RIDGE;
        }
        for (size_t a = 0; a < w.cols; a++)
            q[a] = score[a] = fm_dot(size, fm_col(w, a), h);
        if (!fm_cholesky(scratch, rest))
            return false;
        fm_cholesky_solve(scratch, rest, fm_view(q, w.cols, 1));
        share->held_out =
            2 * (fm_dot(size, h, h) + fm_dot(w.cols, q, score)) + fm_dot(w.cols, q, q);
    }
    return room != NULL;
}

/* Adds the penalty to one output's Gram matrix, and factors it.  A ridge keeps it definite where no
 * data determine an unpenalised direction. */
static bool factor(fm_scope *scope, const fm_regression *regression, const double *lambda,
                   fm_matrix gram)
{
    const size_t size = regression->dr.t.cols;
    for (size_t at = 0; at < gram.rows; at++) {
        const size_t p = at / size;
        FM_AT(gram, at, at) += lambda[p] * regression->dr.roughness[at % size] +
                               1e-12 * FM_AT(regression->moment, p, p);
    }
    return fm_cholesky(scope, gram);
}

bool fm_jackknife_run(fm_scope *scope, const fm_jackknife *jackknife, const double *lambda,
                      fm_left_out *out)
{
    const fm_curves *curves = jackknife->regression->curves;
    const size_t sets = jackknife->sets->count;
    *out = (fm_left_out){.loss = curves->squares};
    for (size_t l = 0; l < curves->outputs; l++) {
        FM_SCRATCH(scratch, scope);
        const equations *system = &jackknife->output[l];
        const size_t size = system->gram.rows;
        double *fit = FM_NEW(scratch, double, size);
        pass p = {.start = system->start, .fit = fit, .share = FM_NEW(scratch, fm_left_out, sets)};
        fm_matrix root;
        if (!fit || !p.share || !fm_clone(scratch, system->gram, &root) ||
            !factor(scope, jackknife->regression, lambda, root) ||
            !fm_clone(scratch, system->columns, &p.whitened))
            return false;
        fm_solve_left(scope, FM_AS_IS, root, p.whitened);
        for (size_t s = 0; s < sets; s++)
            fm_axpy(size, 1, fm_col(p.whitened, p.start[s]), fit);
        if (!fm_parallel(scope, sets,
                         fm_share(scope, sets, 1 + 200000 * sets / (size * p.whitened.cols)),
                         leave_out, &p))
            return false;
        out->loss -= 2 * fm_dot(size, fit, fit);
        for (size_t s = 0; s < sets; s++) {
            out->edf += p.share[s].edf;
            out->loss += p.share[s].loss;
            out->held_out += p.share[s].held_out;
        }
    }
    out->held_out += out->loss;
    return true;
}
