/* Several summaries as the data of one fit. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/sort.h"
#include "data/groups.h"
#include "model/summary.h"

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
    const fm_records *records;
    fm_matrix marks;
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

/* Long data of one id are one curve in each task. */
static int compare_keys(const roster *r, size_t a, size_t b)
{
    const int order = compare_cells(&r->id, a, b);
    return order || !r->records->task.name ? order : compare_cells(&r->records->task, a, b);
}

static int compare_rows(const roster *r, size_t a, size_t b)
{
    const fm_records *records = r->records;
    int order = compare_keys(r, a, b);
    for (size_t c = 0; !order && c < records->covariates; c++)
        order = compare_cells(&records->covariate[c], a, b);
    for (size_t c = 0; !order && c < records->responses; c++)
        order = compare_cells(&records->response[c], a, b);
    return order;
}

/* By id, scalars and curve, so that the copies of a row come together. */
static int by_row(const void *context, size_t a, size_t b)
{
    const roster *r = context;
    const int order = compare_rows(r, a, b);
    return order ? order : compare_numbers(FM_AT(r->marks, 0, a), FM_AT(r->marks, 0, b));
}

static bool same_curve(const fm_sharded *function, double usual, size_t a, size_t b)
{
    double distance = 0;
    for (size_t k = 0; k < function->marks.rows; k++) {
        const double difference = FM_AT(function->marks, k, a) - FM_AT(function->marks, k, b);
        distance += difference * difference;
    }
    return (!function->seen || function->seen[a]) && distance <= 1e-10 * usual;
}

/* An id may have several curves in wide data, but in long data it is one, which cannot be cut. */
static bool check_overlap(fm_scope *scope, const fm_data *data, const fm_sharded *function)
{
    FM_SCRATCH(scratch, scope);
    const fm_records *records = &data->records;
    const bool is_long = data->function->positioning == FM_BY_COLUMN;
    roster r = {records, .marks = function->marks};
    if (!fm_records_key(scratch, records, &r.id))
        return false;
    if (!r.id.name)
        return true;
    const double usual = fm_inner(r.marks, r.marks) / (double)records->count;
    const size_t *order = fm_order(scratch, records->count, by_row, &r);
    for (size_t rank = 1; order && rank < records->count; rank++) {
        const size_t a = order[rank - 1], b = order[rank];
        const char *id = fm_label_of(&r.id, a);
        if (id && records->origin[a].file != records->origin[b].file &&
            (is_long ? !compare_keys(&r, a, b)
                     : !compare_rows(&r, a, b) && same_curve(function, usual, a, b)))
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
    for (size_t j = 0; j < fm_min(first->names.count, own->names.count); j++)
        if (strcasecmp(first->names.name[j], own->names.name[j]) != 0)
            return fm_fail(scope,
                           "point %zu of %s is \"%s\" in %s and \"%s\" in %s; give every "
                           "shard the same columns in the same order",
                           j + 1, own->name, first->names.name[j], first->source,
                           own->names.name[j], own->source);
    const size_t size = first->positions.rows * first->points * sizeof(double);
    return (own->outputs == first->outputs && own->positioning == first->positioning &&
            (own->positioning == FM_BY_COLUMN ||
             (own->points == first->points &&
              memcmp(own->positions.v, first->positions.v, size) == 0))) ||
           fm_fail(scope, "%s and %s hold %s at different points", first->source, own->source,
                   own->name);
}

static bool join_function(fm_scope *scope, fm_scope *bulk, fm_sharded *function, fm_data *out)
{
    const fm_summary *shard = function->shard;
    const size_t f = function->index;
    fm_sample *sample = &out->function[f];
    *sample = shard->sample[f];
    sample->records = out->records.count;

    /* A grid is shared, so one shard's positions serve for all. */
    const size_t distinct = sample->positioning == FM_BY_COLUMN ? function->shards : 1;
    size_t total = 0;
    for (size_t s = 0; s < function->shards; s++) {
        if (!check_grid(scope, sample, &shard[s].sample[f]))
            return false;
        total += s < distinct ? shard[s].sample[f].points : 0;
    }
    size_t *point = FM_NEW(bulk, size_t, total);
    function->point = point;
    return point && unite_positions(scope, shard, distinct, f, total, point, sample) &&
           fm_reducer_of(out->formula)->join(scope, bulk, function, out);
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
                     .summarised = true};
    fm_sharded *function = fm_sharded_functions(scratch, formula, request);
    bool ok = given && shard && records && function && out->function;
    for (size_t s = 0, rows = 0; ok && s < count; rows += given[s++].records.count) {
        ok = fm_summary_read(scope, scratch, inputs->table[s], formula, function, &given[s]);
        given[s].earlier = rows;
    }
    const size_t *order = ok ? fm_order(scratch, count, by_part, given) : NULL;
    for (size_t s = 0; order && s < count; s++) {
        shard[s] = given[order[s]];
        records[s] = shard[s].records;
    }
    ok = order && check_set(scope, shard, count) &&
         fm_records_join(scope, records, count, &out->records) &&
         fm_recognise_groups(scope, formula, inputs->independent, &out->records) &&
         check_option(scope, shard->source, inputs->group, &out->records.group) &&
         check_option(scope, shard->source, inputs->weight, &out->records.weight) &&
         check_option(scope, shard->source, inputs->fold, &out->records.fold);
    for (size_t f = 0; ok && f < formula->functions; f++) {
        function[f].shard = shard;
        function[f].shards = count;
        ok = join_function(scope, scratch, &function[f], out);
    }
    if (!ok || (formula->functions && !check_overlap(scope, out, function)))
        return false;
    if (!shard->parts)
        fm_note(scope, "%zu rows in %zu %s; without fmtr-reduce -N, a missing one goes unnoticed",
                out->records.count, count, count == 1 ? "summary" : "summaries");
    return true;
}
