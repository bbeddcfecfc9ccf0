/* With L the loadings at a record's values and D their noise, z given the values has the precision
 * A = I + L D^-1 L' and the mean A^-1 L D^-1 (x - mean). */
#include "model/scalar/gaps.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"

/* A cell's e is the weighted sum of two values' residuals. */
typedef struct fm_neighbours {
    size_t value[2];
    double weight[2];
} neighbours;

bool fm_filler_open(fm_scope *scope, const fm_components *components, const fm_sample *sample,
                    const size_t *own, const double *mass, fm_filler *out)
{
    const size_t rank = components->basis.rows - 1, cells = components->basis.cols;
    size_t most = sample->start ? 0 : sample->points * sample->outputs;
    for (size_t i = 0; sample->start && i < sample->records; i++)
        most = fm_max(most, sample->start[i + 1] - sample->start[i]);
    *out = (fm_filler){.components = components,
                       .sample = sample,
                       .own = own,
                       .mass = mass,
                       .complete = cells,
                       .share = FM_NEW(scope, double, most),
                       .cell = FM_NEW(scope, size_t, most),
                       .value = FM_NEW(scope, double, most),
                       .on_grid = sample->points * sample->outputs == cells,
                       .precision = FM_NEW(scope, double, most),
                       .spread = FM_NEW(scope, double, sample->outputs),
                       .neighbours = FM_NEW(scope, neighbours, cells)};
    for (size_t j = 0; out->on_grid && j < sample->points; j++)
        out->on_grid = own ? own[j] == j : sample->positions.v[j] == components->grid.v[j];
    for (size_t cell = 0; mass && cell < cells; cell++)
        out->complete -= mass[cell / sample->outputs] == 0;
    return out->share && out->cell && out->value && out->precision && out->spread &&
           out->neighbours && fm_zeros(scope, 1 + rank, most, &out->at) &&
           fm_zeros(scope, rank, most, &out->whitened) &&
           fm_zeros(scope, rank, rank, &out->factor) && fm_zeros(scope, 1 + rank, 1, &out->z);
}

const double *fm_filler_whole(const fm_filler *filler, size_t record)
{
    const fm_sample *sample = filler->sample;
    if (!filler->on_grid)
        return NULL;
    if (!sample->start)
        return fm_finite(fm_cols(sample->values, record, 1)) ? fm_col(sample->values, record)
                                                             : NULL;
    const size_t first = sample->start[record];
    return sample->start[record + 1] - first == sample->points ? sample->value + first : NULL;
}

bool fm_filler_take(fm_filler *filler, size_t record)
{
    const fm_sample *sample = filler->sample;
    const size_t first = sample->start ? sample->start[record] : 0;
    const size_t length = sample->start ? sample->start[record + 1] - first : sample->values.rows;
    const double *x = sample->start ? sample->value + first : fm_col(sample->values, record);
    size_t count = 0;
    for (size_t e = 0; e < length; e++) {
        const size_t cell = sample->start ? sample->point[first + e] : e;
        if (isnan(x[e]) || (filler->own && filler->mass[filler->own[cell / sample->outputs]] == 0))
            continue;
        filler->factored &= filler->cell[count] == cell;
        filler->cell[count] = cell;
        filler->value[count++] = x[e];
    }
    filler->factored &= count == filler->count;
    filler->count = count;
    for (size_t l = 0; l < sample->outputs; l++) {
        size_t e = 0;
        while (e < count && filler->cell[e] % sample->outputs != l)
            e++;
        if (e == count)
            return false;
    }
    return true;
}

/* The basis at a position between the grid's points, by Lagrange's cubic through the nearest four.
 * `below` is the last point that is not beyond the position, or else the first.  Returns the
 * variance of the error, taken as that of the quadratic. */
static double interpolate(const fm_components *c, size_t below, double position, size_t output,
                          double *out)
{
    const size_t points = c->grid.cols, outputs = c->basis.cols / points;
    const size_t count = fm_min(points, 4), first = fm_min(fm_max(below, 1) - 1, points - count);
    const double *t = c->grid.v + first, at = fm_clamp(position, t[0], t[count - 1]);
    const size_t farthest = at - t[0] > t[count - 1] - at ? 0 : count - 1;
    double weight[4], excess[4], variance = 0;
    for (size_t a = 0; a < count; a++) {
        weight[a] = excess[a] = 1;
        for (size_t b = 0; b < count; b++) {
            weight[a] *= a == b ? 1 : (at - t[b]) / (t[a] - t[b]);
            excess[a] *= (b == farthest ? 1 : at - t[b]) / (a == b ? 1 : t[a] - t[b]);
        }
    }
    for (size_t k = 0; k < c->basis.rows; k++) {
        double error = out[k] = 0;
        for (size_t a = 0; a < count; a++) {
            out[k] += weight[a] * FM_AT(c->basis, k, (first + a) * outputs + output);
            error += excess[a] * FM_AT(c->basis, k, (first + a) * outputs + output);
        }
        variance += error * error;
    }
    return variance;
}

/* Straight lines between one output's values, and constants beyond them. */
static void join_values(const fm_filler *f, size_t output)
{
    const size_t outputs = f->sample->outputs;
    const fm_matrix grid = f->components->grid;
    size_t last = FM_NONE, j = 0;
    double from = 0;
    for (size_t e = 0; e < f->count; e++) {
        if (f->cell[e] % outputs != output)
            continue;
        const double to = f->sample->positions.v[f->cell[e] / outputs];
        for (; j < grid.cols && grid.v[j] <= to; j++) {
            const double share = last == FM_NONE ? 1 : (grid.v[j] - from) / (to - from);
            f->neighbours[j * outputs + output] =
                (neighbours){{last == FM_NONE ? e : last, e}, {1 - share, share}};
        }
        last = e;
        from = to;
    }
    for (; j < grid.cols; j++)
        f->neighbours[j * outputs + output] = (neighbours){{last, last}, {0, 1}};
}

static bool factor(fm_scope *scope, fm_filler *f)
{
    const fm_components *c = f->components;
    const size_t outputs = fm_max(f->sample->outputs, 1), rank = f->factor.rows;
    for (size_t cell = 0; f->own && cell < c->basis.cols; cell++)
        f->neighbours[cell] = (neighbours){0};
    for (size_t l = 0; !f->own && l < outputs; l++)
        join_values(f, l);
    for (size_t e = 0, below = 0; e < f->count; e++) {
        const size_t j = f->cell[e] / outputs, l = f->cell[e] % outputs;
        while (!f->own && below + 1 < c->grid.cols &&
               c->grid.v[below + 1] <= f->sample->positions.v[j])
            below++;
        const size_t cell = (f->own ? f->own[j] : below) * outputs + l;
        if (f->own)
            f->neighbours[cell] = (neighbours){{e, e}, {0, 1}};
        double error = 0;
        if (f->own || f->on_grid)
            fm_assign(fm_cols(f->at, e, 1), fm_cols(c->basis, cell, 1));
        else
            error = interpolate(c, below, f->sample->positions.v[j], l, fm_col(f->at, e));
        f->precision[e] = rank ? 1 / (c->noise[cell] + error) : 0;
        f->share[e] = rank && error > 0 ? c->noise[cell] * f->precision[e] : 1;
    }
    for (neighbours *near = f->neighbours; near < f->neighbours + c->basis.cols; near++)
        for (size_t side = 0; side < 2; side++)
            near->weight[side] *= f->share[near->value[side]];
    f->factored = true;
    if (!rank)
        return true;
    const fm_matrix whitened = fm_cols(f->whitened, 0, f->count);
    fm_assign(whitened, fm_block(f->at, 1, 0, rank, f->count));
    fm_weigh_cols(whitened, f->precision);
    fm_syrk(scope, FM_AS_IS, 1, whitened, 0, f->factor);
    for (size_t k = 0; k < rank; k++) /* the 1 alone may be lost in rounding */
        FM_AT(f->factor, k, k) += 1 + 1e-13 * FM_AT(f->factor, k, k);
    return fm_cholesky(scope, f->factor);
}

static void standardise(const fm_filler *f, double *curve)
{
    const fm_matrix x = fm_view(curve, f->sample->outputs, f->components->grid.cols);
    for (size_t l = 0; l < x.rows; l++) {
        const fm_matrix own = fm_rows(x, l, 1);
        double mean = 0;
        for (size_t j = 0; j < x.cols; j++)
            mean += FM_AT(x, l, j) / (double)x.cols;
        for (size_t j = 0; j < x.cols; j++)
            FM_AT(x, l, j) -= mean;
        const double squares = fm_inner(own, own);
        f->spread[l] = squares > 0 ? sqrt(squares / (double)(x.cols - 1)) : 1;
        fm_scale(own, 1 / f->spread[l]);
    }
}

/* Makes g the gradient of g'x with respect to the curve before it was standardised. */
static void unstandardise(const fm_filler *f, double *g)
{
    const size_t outputs = f->sample->outputs, points = f->components->grid.cols;
    for (size_t l = 0; l < outputs; l++) {
        double mean = 0, along = 0;
        for (size_t cell = l; cell < outputs * points; cell += outputs) {
            mean += g[cell] / (double)points;
            along += g[cell] * f->filled[cell] / (double)(points - 1);
        }
        for (size_t cell = l; cell < outputs * points; cell += outputs)
            g[cell] = (g[cell] - mean - along * f->filled[cell]) / f->spread[l];
    }
}

bool fm_filler_fill(fm_scope *scope, fm_filler *f, double *out)
{
    const fm_matrix basis = f->components->basis, z = fm_rows(f->z, 1, basis.rows - 1);
    if (!f->factored && !factor(scope, f))
        return false;
    fm_fill(z, 0);
    for (size_t e = 0; e < f->count; e++)
        fm_axpy(z.rows, f->precision[e] * (f->value[e] - FM_AT(f->at, 0, e)), fm_col(f->at, e) + 1,
                z.v);
    if (z.rows)
        fm_cholesky_solve(scope, f->factor, z);
    f->z.v[0] = 1;
    fm_gemm(scope, "TN", -1, fm_cols(f->at, 0, f->count), f->z, 1, fm_view(f->value, f->count, 1));
    for (size_t cell = 0; cell < basis.cols; cell++) {
        const neighbours *near = &f->neighbours[cell];
        out[cell] = fm_dot(basis.rows, fm_col(basis, cell), f->z.v) +
                    near->weight[0] * f->value[near->value[0]] +
                    near->weight[1] * f->value[near->value[1]];
    }
    if (f->components->standardised)
        standardise(f, out);
    f->filled = out;
    return true;
}

/* An error in z reaches a cell through its loadings, less those that the residuals make up for. */
void fm_filler_variance(fm_scope *scope, const fm_filler *f, double *g, double *given,
                        double *prior)
{
    const fm_components *c = f->components;
    const fm_matrix reach = fm_rows(f->z, 1, c->basis.rows - 1);
    *given = *prior = 0;
    if (!reach.rows)
        return;
    if (c->standardised)
        unstandardise(f, g);
    fm_fill(reach, 0);
    for (size_t cell = 0; cell < c->basis.cols; cell++)
        fm_axpy(reach.rows, g[cell], fm_col(c->basis, cell) + 1, reach.v);
    *prior = fm_inner(reach, reach);
    for (size_t cell = 0; cell < c->basis.cols; cell++) {
        const neighbours *near = &f->neighbours[cell];
        const size_t outputs = f->sample->outputs, point = f->cell[near->value[1]] / outputs;
        const bool observed = f->own ? near->weight[1] > 0
                                     : f->sample->positions.v[point] == c->grid.v[cell / outputs];
        for (size_t side = 0; side < 2; side++)
            fm_axpy(reach.rows, -near->weight[side] * g[cell], fm_col(f->at, near->value[side]) + 1,
                    reach.v);
        *prior += c->noise[cell] * g[cell] * g[cell];
        *given += observed ? 0 : c->noise[cell] * g[cell] * g[cell];
    }
    fm_solve_left(scope, FM_AS_IS, f->factor, reach);
    *given += fm_inner(reach, reach);
}
