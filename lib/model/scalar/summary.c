/* A scalar response's curves in summaries.  Long data are kept whole, and others as scored.h says.
 */
#include "model/summary.h"

#include <math.h>
#include <string.h>

#include "base/spill.h"
#include "model/scalar/scored.h"

/* The scores of all the summaries, in the order of reading. */
typedef struct {
    fm_matrix scores;
    size_t capacity;
} gathering;

static bool store_long(fm_scope *scope, fm_archive folder, const fm_sample *sample)
{
    const size_t first = sample->start[0], count = sample->start[sample->records] - first;
    size_t *start = FM_NEW(scope, size_t, sample->records + 1);
    if (!start)
        return false;
    for (size_t i = 0; i <= sample->records; i++)
        start[i] = sample->start[i] - first;
    fm_store_indices(folder, "start", start, sample->records + 1);
    fm_store_indices(folder, "point", sample->point + first, count);
    fm_store_numbers(folder, "values", sample->value + first, count);
    return true;
}

static bool store(fm_scope *scope, fm_archive folder, const fm_request *request,
                  const fm_inputs *inputs, const fm_data *data, const fm_sharded *function)
{
    const fm_sample *sample = &data->function[function->index];
    if (request->scores_only)
        return fm_misuse(scope, "-S is for function responses");
    if (sample->start)
        return store_long(scope, folder, sample);
    const size_t whole = inputs->parts ? data->whole : sample->records;
    const size_t first = inputs->parts ? whole * (inputs->part - 1) / inputs->parts : 0;
    fm_scored scored;
    if (!fm_score_shard(scope, function->basis, sample, first, whole, &scored))
        return false;
    size_t *picked = FM_NEW(scope, size_t, scored.values.cols);
    if (!picked)
        return false;
    for (size_t e = 0; e < scored.values.cols; e++)
        picked[e] = scored.picked[e];
    fm_store_count(folder, "outputs", sample->outputs);
    fm_store_matrix(folder, "scores", scored.scores);
    fm_store_indices(folder, "kept", scored.record, scored.values.cols);
    fm_store_indices(folder, "picked", picked, scored.values.cols);
    if (scored.values.cols)
        fm_store_matrix(folder, "values", scored.values);
    return true;
}

static bool ascends(const size_t *index, size_t count)
{
    for (size_t e = 1; e < count; e++)
        if (index[e] <= index[e - 1])
            return false;
    return true;
}

static bool fetch_long(fm_scope *scope, fm_archive folder, fm_sample *sample, uint64_t *content)
{
    size_t count = FM_ANY, starts = sample->records + 1;
    sample->outputs = 1;
    if (!fm_fetch_indices(scope, folder, "point", sample->points, &count, &sample->point) ||
        !fm_fetch_indices(scope, folder, "start", count + 1, &starts, &sample->start) ||
        !fm_fetch_numbers(scope, folder, "values", count, &sample->value))
        return false;
    const size_t *start = sample->start;
    bool sound = !start[0] && start[sample->records] == count;
    for (size_t i = 0; sound && i < sample->records; i++)
        sound =
            start[i] <= start[i + 1] && ascends(sample->point + start[i], start[i + 1] - start[i]);
    const fm_matrix values = fm_view(sample->value, count, 1);
    *content = fm_hash_matrix(*content, values);
    return (sound || fm_damaged(scope, folder, "start")) &&
           (fm_finite(values) || fm_damaged(scope, folder, "values")) &&
           fm_check_magnitude(scope, sample->source, sample->name, values);
}

static bool gather_scores(fm_scope *scope, fm_archive folder, size_t size, size_t records,
                          gathering *all)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix scores;
    if (!fm_fetch_finite(scratch, folder, "scores", size, records, &scores))
        return false;
    if (all->scores.cols && size != all->scores.rows) /* the grids will be found to differ */
        return true;
    const size_t before = all->scores.cols;
    if (!fm_spill_grow(scope, &all->scores.v, &all->capacity, size * (before + records)))
        return false;
    all->scores = fm_view(all->scores.v, size, before + records);
    fm_assign(fm_cols(all->scores, before, records), scores);
    fm_evict(fm_cols(all->scores, before, records));
    return true;
}

/* The scores are no part of the content, since their last bits depend on the BLAS. */
static bool fetch(fm_scope *scope, fm_scope *bulk, fm_archive folder, fm_sharded *function,
                  fm_summary *summary)
{
    fm_sample *sample = &summary->sample[function->index];
    if (sample->positioning == FM_BY_COLUMN)
        return fetch_long(bulk, folder, sample, &summary->content);
    fm_scored *own = summary->curves[function->index] = FM_NEW(bulk, fm_scored, 1);
    size_t kept = FM_ANY, *picked;
    if (!own || (!function->gathered && !(function->gathered = FM_NEW(bulk, gathering, 1))) ||
        !fm_fetch_count(scope, folder, "outputs", FM_MAX_DIMENSION, &sample->outputs) ||
        !gather_scores(scope, folder, function->basis->size * sample->outputs, sample->records,
                       function->gathered) ||
        !fm_fetch_indices(bulk, folder, "kept", sample->records, &kept, &own->record) ||
        !fm_fetch_indices(bulk, folder, "picked", 2, &kept, &picked) ||
        !(own->picked = FM_NEW(bulk, bool, kept)) ||
        (kept && !fm_fetch_matrix(bulk, folder, "values", sample->points * sample->outputs, kept,
                                  &own->values)))
        return false;
    for (size_t e = 0; e < kept; e++)
        own->picked[e] = picked[e];
    summary->content = fm_hash_matrix(summary->content, own->values);
    return (ascends(own->record, kept) || fm_damaged(scope, folder, "kept")) &&
           fm_check_magnitude(scope, sample->source, sample->name, own->values);
}

static bool join_long(fm_scope *scope, const fm_sharded *function, fm_sample *sample)
{
    const fm_summary *end = function->shard + function->shards;
    const size_t f = function->index, *point = function->point;
    size_t count = 0, i = 0;
    for (const fm_summary *s = function->shard; s < end; s++)
        count += s->sample[f].start[s->records.count];
    sample->start = FM_NEW(scope, size_t, sample->records + 1);
    sample->point = FM_NEW(scope, size_t, count);
    sample->value = FM_NEW(scope, double, count);
    if (!sample->start || !sample->point || !sample->value)
        return false;
    for (const fm_summary *s = function->shard; s < end; point += s++->sample[f].points) {
        const fm_sample *own = &s->sample[f];
        const size_t first = sample->start[i];
        for (size_t e = 0; e < own->start[own->records]; e++) {
            sample->point[first + e] = point[own->point[e]];
            sample->value[first + e] = own->value[e];
        }
        for (size_t j = 1; j <= own->records; j++)
            sample->start[++i] = first + own->start[j];
    }
    return true;
}

static bool same_names(const fm_labels *a, const fm_labels *b)
{
    bool same = a->count == b->count;
    for (size_t j = 0; same && j < a->count; j++)
        same = strcmp(a->name[j], b->name[j]) == 0;
    return same;
}

static bool join_scored(fm_scope *scope, const fm_sharded *function, fm_sample *sample)
{
    const fm_summary *end = function->shard + function->shards;
    const size_t f = function->index;
    size_t kept = 0, first = 0, *turn = FM_NEW(scope, size_t, sample->records);
    for (const fm_summary *s = function->shard; s < end; s++) {
        if (!same_names(&sample->names, &s->sample[f].names))
            return fm_fail(scope, "%s and %s name the points of %s differently", sample->source,
                           s->source, sample->name);
        kept += ((const fm_scored *)s->curves[f])->values.cols;
    }
    fm_scored *all = FM_NEW(scope, fm_scored, 1);
    if (!turn || !all || !(all->record = FM_NEW(scope, size_t, kept)) ||
        !(all->picked = FM_NEW(scope, bool, kept)) ||
        !fm_zeros(scope, sample->points * sample->outputs, kept, &all->values))
        return false;
    all->scores = ((const gathering *)function->gathered)->scores;
    all->turn = turn;
    sample->scored = all;
    kept = 0;
    for (const fm_summary *s = function->shard; s < end; first += s++->records.count) {
        const fm_scored *own = s->curves[f];
        for (size_t i = 0; i < s->records.count; i++)
            turn[first + i] = s->earlier + i;
        for (size_t e = 0; e < own->values.cols; e++, kept++) {
            all->record[kept] = first + own->record[e];
            all->picked[kept] = own->picked[e];
            fm_assign(fm_cols(all->values, kept, 1), fm_cols(own->values, e, 1));
        }
    }
    return true;
}

/* A curve's mark is the length of its scores. */
static bool join(fm_scope *scope, fm_scope *bulk, fm_sharded *function, fm_data *data)
{
    fm_sample *sample = &data->function[function->index];
    if (!(sample->start ? join_long : join_scored)(scope, function, sample) ||
        !fm_zeros(bulk, 1, sample->records, &function->marks))
        return false;
    for (size_t i = 0; sample->scored && data->records.ids && i < sample->records; i++) {
        const fm_matrix scores = fm_cols(sample->scored->scores, sample->scored->turn[i], 1);
        function->marks.v[i] = sqrt(fm_inner(scores, scores));
        fm_passed(sample->scored->scores, sample->scored->turn[i]);
    }
    return true;
}

const fm_reducer fm_scalar_reducer = {store, fetch, join};
