/* Long data have their values end to end, curve by curve.  A grid has a matrix of them in single
 * precision, in units of their root mean square. */
#include "model/function/shard_values.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"

static bool store_long(fm_scope *scope, fm_archive folder, const fm_curves *curves)
{
    fm_sample listed = {0};
    if (!fm_list_points(scope, curves, &listed))
        return false;
    for (size_t i = 0; i < curves->count; i++)
        for (size_t e = listed.start[i]; e < listed.start[i + 1]; e++) {
            if (!fm_values_read(scope, curves->observed, listed.point[e], &i,
                                fm_view(&listed.value[e], 1, 1)))
                return false;
            listed.value[e] -= curves->reference.v[listed.point[e]];
        }
    fm_store_numbers(folder, "values", listed.value, listed.start[curves->count]);
    return true;
}

bool fm_shard_values_store(fm_scope *scope, fm_archive folder, const fm_curves *curves)
{
    FM_SCRATCH(scratch, scope);
    if (curves->observed->sample->positioning == FM_BY_COLUMN)
        return store_long(scope, folder, curves);
    const size_t cells = curves->outputs * curves->values.cols, count = curves->count;
    const double unit = sqrt(curves->squares / fm_sum(count, curves->weight));
    float *single = FM_NEW2(scope, float, cells, count);
    size_t *records = FM_NEW(scratch, size_t, count);
    fm_matrix tile;
    if (!single || !records || !fm_zeros(scratch, FM_TILE, count, &tile))
        return false;
    for (size_t i = 0; i < count; i++)
        records[i] = i;
    for (size_t first = 0; first < cells; first += FM_TILE) {
        tile.rows = fm_min(cells - first, FM_TILE);
        if (!fm_values_read(scope, curves->observed, first, records, tile))
            return false;
        for (size_t i = 0; i < count; i++)
            for (size_t c = 0; c < tile.rows; c++) {
                const double y = FM_AT(tile, c, i) - curves->reference.v[first + c];
                single[i * cells + first + c] =
                    curves->weight[i] == 0 ? NAN : (float)(unit > 0 ? y / unit : y);
            }
    }
    fm_store_number(folder, "unit", unit > 0 ? unit : 0);
    fm_store_singles(folder, "values", single, cells, count);
    return true;
}

bool fm_list_points(fm_scope *scope, const fm_curves *curves, fm_sample *sample)
{
    size_t *start = sample->start = FM_NEW(scope, size_t, curves->count + 1);
    for (size_t i = 0; start && i < curves->count; i++)
        start[i + 1] = start[i] + fm_pattern_of(curves, i, 0)->seen;
    if (!start || !(sample->point = FM_NEW(scope, size_t, start[curves->count])) ||
        !(sample->value = FM_NEW(scope, double, start[curves->count])))
        return false;
    for (size_t i = 0; i < curves->count; i++)
        fm_pattern_expand(fm_pattern_of(curves, i, 0), sample->point + start[i]);
    return true;
}

bool fm_shard_values_fetch(fm_scope *scope, fm_archive folder, const fm_curves *curves,
                           fm_sample *sample, fm_values *all, bool *found)
{
    FM_SCRATCH(scratch, scope);
    const size_t cells = curves->outputs * curves->reference.cols;
    if (sample->positioning == FM_BY_COLUMN && curves->outputs != 1)
        return fm_damaged(scope, folder, "reference");
    if (!(*found = fm_archive_has(folder, "values")))
        return true;
    if (sample->positioning == FM_BY_COLUMN) {
        if (!fm_list_points(scope, curves, sample) ||
            !fm_fetch_numbers(scope, folder, "values", sample->start[curves->count],
                              &sample->value))
            return false;
        for (size_t e = 0; e < sample->start[curves->count]; e++)
            if (!isfinite(sample->value[e] += curves->reference.v[sample->point[e]]))
                return fm_damaged(scope, folder, "values");
        return true;
    }

    float *single;
    double unit;
    fm_matrix y;
    if (!fm_fetch_number(scope, folder, "unit", &unit) ||
        !fm_fetch_singles(scratch, folder, "values", cells, curves->count, &single) ||
        !fm_zeros(scratch, cells, 1, &y))
        return false;
    for (size_t i = 0; i < curves->count && cells == all->sample->points * all->sample->outputs;
         i++) {
        for (size_t c = 0; c < cells; c++)
            if (isinf(y.v[c] = curves->reference.v[c] + unit * single[i * cells + c]))
                return fm_damaged(scope, folder, "values");
        if (!fm_values_append(scope, all, y))
            return false;
    }
    return true;
}

/* What turns the scores of a curve with some pattern into its values. */
typedef struct {
    const fm_pattern *pattern;
    size_t *seen;
    fm_matrix values; /* the basis at those points */
    fm_matrix root;   /* of the mean of v v' there, with a ridge for what they cannot tell */
} projection;

static bool project_on(fm_scope *scope, const fm_curves *curves, const fm_pattern *pattern,
                       projection *out)
{
    const size_t size = curves->values.rows;
    *out = (projection){pattern, .seen = FM_NEW(scope, size_t, pattern->seen)};
    if (!out->seen)
        return false;
    fm_pattern_expand(pattern, out->seen);
    if (!fm_pick_cols(scope, curves->values, out->seen, pattern->seen, &out->values) ||
        !fm_zeros(scope, size, size, &out->root))
        return false;
    fm_syrk(scope, FM_AS_IS, 1 / (double)fm_max(pattern->seen, 1), out->values, 0, out->root);
    const double ridge = 1e-12 * fm_trace(out->root);
    for (size_t k = 0; k < size; k++)
        FM_AT(out->root, k, k) += ridge > 0 ? ridge : 1;
    return fm_cholesky(scope, out->root);
}

bool fm_values_from_scores(fm_scope *scope, fm_sample *sample, fm_curves *curves)
{
    FM_SCRATCH(scratch, scope);
    FM_SCRATCH(last, scope);
    const size_t size = curves->values.rows, outputs = curves->outputs;
    const bool is_long = sample->positioning == FM_BY_COLUMN;
    projection on = {0};
    fm_matrix y, b;
    if ((is_long && !fm_list_points(scope, curves, sample)) ||
        !(curves->observed = fm_values_open(scope, sample, NULL, NULL)) ||
        !fm_curves_tally(scope, curves) || !fm_curves_centre(scope, curves) ||
        !fm_zeros(scratch, outputs, sample->points, &y) || !fm_zeros(scratch, size, 1, &b))
        return false;
    double lost = curves->squares;
    for (size_t curve = 0; curve < curves->count * outputs; curve++) {
        const size_t i = curve / outputs, l = curve % outputs;
        const fm_matrix scores = fm_block(curves->scores, l * size, i, size, 1);
        if (on.pattern != fm_pattern_of(curves, i, l)) {
            fm_scope_release(last);
            if (!project_on(last, curves, fm_pattern_of(curves, i, l), &on))
                return false;
        }
        fm_assign(b, scores);
        fm_cholesky_solve(scope, on.root, b);
        lost -= curves->weight[i] * fm_inner(b, scores);
        if (!is_long)
            fm_fill(fm_rows(y, l, 1), NAN);
        for (size_t e = 0; e < on.values.cols; e++)
            *(is_long ? &sample->value[sample->start[i] + e] : &FM_AT(y, l, on.seen[e])) =
                FM_AT(curves->reference, l, on.seen[e]) + fm_dot(size, b.v, fm_col(on.values, e));
        if (l + 1 == outputs &&
            !fm_values_append(scope, curves->observed, fm_recut(y, outputs * y.cols)))
            return false;
    }
    const double mass = fm_sum(outputs * sample->points, curves->mass.v);
    curves->observed->projected = true;
    curves->observed->lost = lost > 0 ? lost / mass : 0;
    return true;
}
