/* Several summaries as the data of one fit. */
#include <math.h>
#include <string.h>

#include "base/sort.h"
#include "data/groups.h"
#include "model/function/function.h"
#include "model/function/gather.h"
#include "model/function/shard_values.h"
#include "model/function/summary.h"

static int by_part(const void *context, size_t i, size_t j)
{
    const fm_summary *a = (const fm_summary *)context + i, *b = (const fm_summary *)context + j;
    if (a->part != b->part)
        return a->part < b->part ? -1 : 1;
    return (a->content > b->content) - (a->content < b->content);
}

/* The shards are in order. */
static bool check_set(fm_scope *scope, const fm_summary *shard, size_t count)
{
    for (size_t s = 1; s < count; s++) {
        if (shard[s].parts != shard->parts)
            return fm_fail(scope, "%s and %s are from different divisions of the rows (-N)",
                           shard->source, shard[s].source);
        if (shard[s].whole != shard->whole)
            return fm_fail(scope, "%s was cut from %zu rows and %s from %zu; make them again",
                           shard->source, shard->whole, shard[s].source, shard[s].whole);
        if (shard->parts ? shard[s].part == shard[s - 1].part
                         : shard[s].content == shard[s - 1].content)
            return fm_fail(scope, "%s and %s are the same shard, repeated", shard[s - 1].source,
                           shard[s].source);
    }
    for (size_t s = 0; s < shard->parts; s++)
        if (s == count || shard[s].part != s + 1)
            return fm_fail(scope, "%s: shard %zu of %zu is missing", shard->source, s + 1,
                           shard->parts);
    return true;
}

typedef struct {
    const fm_data *data;
    fm_column id;
} roster;

/* A missing value comes first. */
static int compare_numbers(double a, double b)
{
    return isnan(a) || isnan(b) ? !isnan(a) - !isnan(b) : (a > b) - (a < b);
}

static int compare_cells(const fm_column *column, size_t a, size_t b)
{
    return column->number ? compare_numbers(column->number[a], column->number[b])
                          : compare_numbers((double)column->level[a], (double)column->level[b]);
}

static int compare_rows(const roster *r, size_t a, size_t b)
{
    const fm_records *records = &r->data->records;
    int order = compare_cells(&r->id, a, b);
    for (size_t c = 0; !order && c < records->covariates; c++)
        order = compare_cells(&records->covariate[c], a, b);
    return order;
}

/* By id, covariates and curve, so that the copies of a row come together. */
static int by_row(const void *context, size_t a, size_t b)
{
    const roster *r = context;
    const fm_matrix scores = r->data->summary->scores;
    const int order = compare_rows(r, a, b);
    return order ? order : compare_numbers(FM_AT(scores, 0, a), FM_AT(scores, 0, b));
}

static bool same_curve(const fm_curves *curves, double usual, size_t a, size_t b)
{
    double distance = 0;
    for (size_t k = 0; k < curves->scores.rows; k++) {
        const double difference = FM_AT(curves->scores, k, a) - FM_AT(curves->scores, k, b);
        distance += difference * difference;
    }
    return fm_record_seen(curves, a) && distance <= 1e-10 * usual;
}

/* An id may have several curves in wide data, but in long data it is one, which cannot be cut. */
static bool check_overlap(fm_scope *scope, const fm_data *data)
{
    FM_SCRATCH(scratch, scope);
    const fm_records *records = &data->records;
    const bool is_long = data->function->positioning == FM_BY_COLUMN;
    roster r = {.data = data};
    if (!fm_records_key(scratch, records, &r.id))
        return false;
    if (!r.id.name)
        return true;
    const double usual =
        fm_inner(data->summary->scores, data->summary->scores) / (double)records->count;
    const size_t *order = fm_order(scratch, records->count, by_row, &r);
    for (size_t rank = 1; order && rank < records->count; rank++) {
        const size_t a = order[rank - 1], b = order[rank];
        const char *id = fm_label_of(&r.id, a);
        if (id && records->origin[a].file != records->origin[b].file &&
            (is_long ? r.id.level[a] == r.id.level[b]
                     : !compare_rows(&r, a, b) && same_curve(data->summary, usual, a, b)))
            return fm_fail(
                scope, "%s and %s both hold the curve of \"%s\"; each belongs in one shard, whole",
                records->origin[a].file, records->origin[b].file, id);
    }
    return order != NULL;
}

static bool check_option(fm_scope *scope, const char *source, const char *asked,
                         const fm_column *held)
{
    return !asked || (held->name && strcmp(asked, held->name) == 0) ||
           fm_fail(scope,
                   "%s does not hold the column \"%s\" in that role; give the option to "
                   "fmtr-reduce too",
                   source, asked);
}

/* Long data have the positions of all the shards; `point` says which each shard's are, in turn. */
static bool unite_positions(fm_scope *scope, const fm_summary *shard, size_t count, size_t f,
                            size_t total, size_t *point, fm_sample *out)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix all;
    if (!fm_zeros(scratch, out->positions.rows, total, &all))
        return false;
    for (size_t s = 0, next = 0; s < count; next += shard[s++].sample[f].points)
        fm_assign(fm_cols(all, next, shard[s].sample[f].points), shard[s].sample[f].positions);
    size_t *order = fm_order_points(scratch, all);
    if (!order)
        return false;
    out->points = 0;
    for (size_t rank = 0; rank < total; rank++) {
        const size_t j = order[rank];
        if (!rank ||
            fm_compare_points(all.rows, fm_col(all, order[out->points - 1]), fm_col(all, j)))
            order[out->points++] = j;
        point[j] = out->points - 1;
    }
    return fm_pick_cols(scope, all, order, out->points, &out->positions);
}

static bool check_grid(fm_scope *scope, const fm_sample *first, const fm_sample *own)
{
    const size_t size = first->positions.rows * first->points * sizeof(double);
    return (own->outputs == first->outputs && own->positioning == first->positioning &&
            (own->positioning == FM_BY_COLUMN ||
             (own->points == first->points &&
              memcmp(own->positions.v, first->positions.v, size) == 0))) ||
           fm_fail(scope, "%s and %s hold %s at different points", first->source, own->source,
                   own->name);
}

/* Brings a shard to the whole's reference, which it sets at the points that no earlier one saw. */
static bool align(fm_scope *scope, fm_curves *own, const size_t *point, bool *settled,
                  fm_curves *whole)
{
    fm_matrix reference;
    own->values = whole->values;
    if ((own->reference.cols < whole->values.cols &&
         !fm_pick_cols(scope, whole->values, point, own->reference.cols, &own->values)) ||
        !fm_curves_tally(scope, own))
        return false;
    for (size_t at = 0; at < own->outputs * own->reference.cols; at++) {
        const size_t to = point[at / own->outputs] * own->outputs + at % own->outputs;
        if (!settled[to] && own->mass.v[at] > 0) {
            whole->reference.v[to] = own->reference.v[at];
            settled[to] = true;
        }
    }
    return fm_pick_cols(scope, whole->reference, point, own->reference.cols, &reference) &&
           fm_curves_refer(scope, own, reference);
}

static bool append(fm_scope *scope, fm_curves own, const size_t *point, bool *settled, size_t first,
                   fm_curves *whole)
{
    FM_SCRATCH(scratch, scope);
    size_t *seen = FM_NEW(scratch, size_t, own.reference.cols);
    if (!seen || !align(scratch, &own, point, settled, whole))
        return false;
    whole->squares += own.squares;
    for (size_t j = 0; j < own.sum.cols; j++)
        fm_add(fm_cols(whole->sum, point[j], 1), 1, fm_cols(own.sum, j, 1));
    fm_assign(fm_cols(whole->scores, first, own.count), own.scores);
    memcpy(whole->weight + first, own.weight, own.count * sizeof *own.weight);
    for (size_t curve = 0; curve < own.count * own.outputs; curve++) {
        const fm_pattern *pattern = &own.pattern[own.pattern_of[curve]];
        const bool gaps = pattern->gaps && own.reference.cols == whole->values.cols;
        if (!gaps)
            fm_pattern_expand(pattern, seen);
        for (size_t e = 0; !gaps && e < pattern->seen; e++)
            seen[e] = point[seen[e]];
        const size_t at = first * own.outputs + curve;
        if (!(gaps ? fm_curves_mark(scope, whole, at, pattern->point, pattern->listed, FM_GAPS)
                   : fm_curves_mark(scope, whole, at, seen, pattern->seen, FM_SEEN)))
            return false;
    }
    return true;
}

static bool join_function(fm_scope *scope, const fm_request *request, const fm_summary *shard,
                          size_t count, size_t f, fm_data *out)
{
    FM_SCRATCH(scratch, scope);
    fm_sample *sample = &out->function[f];
    *sample = shard->sample[f];
    sample->records = out->records.count;

    /* A grid is shared, so one shard's positions serve for all. */
    const bool shared = sample->positioning != FM_BY_COLUMN;
    size_t total = 0, *site;
    for (size_t s = 0; s < count; s++) {
        if (!check_grid(scope, sample, &shard[s].sample[f]))
            return false;
        total += shared && s ? 0 : shard[s].sample[f].points;
    }
    size_t *point = FM_NEW(scratch, size_t, total);
    bool *settled = FM_NEW2(scratch, bool, total, sample->outputs);
    const fm_basis_offer *offer;
    fm_matrix values;
    if (!point || !settled ||
        !unite_positions(scope, shard, shared ? 1 : count, f, total, point, sample) ||
        !fm_summary_basis(scope, request, sample->name, &offer) ||
        !fm_basis_at_sample(scope, &offer->basis, sample, &site, &values) ||
        !fm_curves_create(scope, values, sample->records, sample->outputs, &out->summary[f]))
        return false;
    for (size_t s = 0, first = 0; s < count; first += shard[s++].records.count) {
        if (!append(scope, shard[s].curves[f], point, settled, first, &out->summary[f]))
            return false;
        point += shared ? 0 : shard[s].sample[f].points;
    }
    return true;
}

/* `values` has those of a grid, in the order in which the summaries were read. */
static bool join_values(fm_scope *scope, const fm_summary *shard, size_t count, size_t f,
                        fm_values *values, fm_data *out)
{
    fm_sample *sample = &out->function[f];
    fm_curves *curves = &out->summary[f];
    for (size_t s = 0; s < count; s++)
        if (!shard[s].has_values)
            return fm_values_from_scores(scope, sample, curves);
    const bool is_long = sample->positioning == FM_BY_COLUMN;
    size_t *turn = FM_NEW(scope, size_t, curves->count);
    if (!turn || (is_long && !fm_list_points(scope, curves, sample)))
        return false;
    for (size_t s = 0, first = 0; s < count; first += shard[s++].records.count) {
        const fm_sample *own = &shard[s].sample[f];
        for (size_t i = 0; i < own->records; i++)
            turn[first + i] = shard[s].earlier + i;
        if (is_long)
            memcpy(sample->value + sample->start[first], own->value,
                   own->start[own->records] * sizeof *own->value);
    }
    values->sample = sample;
    values->turn = turn;
    curves->observed = values;
    return true;
}

bool fm_summaries_read(fm_scope *scope, const fm_formula *formula, const fm_inputs *inputs,
                       const fm_request *request, fm_data *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t count = inputs->tables;
    fm_summary *given = FM_NEW(scratch, fm_summary, count),
               *shard = FM_NEW(scratch, fm_summary, count);
    fm_records *records = FM_NEW(scratch, fm_records, count);
    *out = (fm_data){.formula = formula,
                     .function = FM_NEW(scope, fm_sample, formula->functions),
                     .summary = FM_NEW(scope, fm_curves, formula->functions)};
    fm_values **values = FM_NEW(scratch, fm_values *, formula->functions);
    bool ok = given && shard && records && values && out->function && out->summary;
    for (size_t s = 0, rows = 0; ok && s < count; rows += given[s++].records.count) {
        ok = fm_summary_read(scope, scratch, inputs->table[s], formula, request, values, &given[s]);
        given[s].earlier = rows;
    }
    const size_t *order = ok ? fm_order(scratch, count, by_part, given) : NULL;
    for (size_t s = 0; order && s < count; s++) {
        shard[s] = given[order[s]];
        records[s] = shard[s].records;
    }
    ok = order && check_set(scope, shard, count) &&
         fm_records_join(scope, records, count, &out->records) &&
         fm_recognise_groups(scope, inputs->independent, &out->records) &&
         check_option(scope, shard->source, inputs->group, &out->records.group) &&
         check_option(scope, shard->source, inputs->weight, &out->records.weight) &&
         check_option(scope, shard->source, inputs->fold, &out->records.fold);
    for (size_t f = 0; ok && f < formula->functions; f++)
        ok = join_function(scope, request, shard, count, f, out) &&
             join_values(scope, shard, count, f, values[f], out);
    if (!ok || !check_overlap(scope, out))
        return false;
    if (!shard->parts)
        fm_note(scope, "%zu rows in %zu %s; without fmtr-reduce -N, a missing one goes unnoticed",
                out->records.count, count, count == 1 ? "summary" : "summaries");
    return true;
}
