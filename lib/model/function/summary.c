#include "model/function/summary.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/random.h"
#include "base/sort.h"
#include "model/function/cohort.h"
#include "model/function/function.h"
#include "model/function/gather.h"
#include "model/function/shard_values.h"
#include "model/migrate.h"

enum { MOST_PARTS = 1 << 26 };

bool fm_summary_basis(fm_scope *scope, const fm_request *request, const char *function,
                      const fm_basis_offer **out)
{
    size_t named = 0, general = 0;
    for (const fm_basis_offer *offer = request->basis; offer < request->basis + request->bases;
         offer++)
        if (offer->function ? strcmp(offer->function, function) == 0 : !named) {
            *out = offer;
            ++*(offer->function ? &named : &general);
        }
    if ((named ? named : general) != 1)
        return fm_misuse(scope,
                         "summaries need one basis for %s, the same in every step: give -b BASIS",
                         function);
    const fm_basis *basis = &(*out)->basis;
    for (const fm_shape_parameter *shape = basis->shape; shape < basis->shape + basis->shapes;
         shape++)
        if (shape->moves_span && !shape->fixed)
            return fm_fail(scope, "%s: summaries cannot tune %s; fix it with fmtr-basis -p",
                           (*out)->source, shape->name);
    return true;
}

static const char *checksum_of(fm_scope *scope, const fm_basis *basis)
{
    return fm_format(scope, "%016" PRIx64, fm_basis_checksum(basis));
}

/* A pattern is stored as the number of points seen, and its list; the lists go end to end. */
static bool store_patterns(fm_scope *scope, fm_archive folder, const fm_curves *curves)
{
    size_t *seen = FM_NEW(scope, size_t, curves->patterns), *point = NULL, count = 0, capacity = 0;
    for (size_t k = 0; seen && k < curves->patterns; k++) {
        const fm_pattern *pattern = &curves->pattern[k];
        if (!FM_GROW(scope, point, capacity, count + pattern->listed))
            return false;
        seen[k] = pattern->seen;
        for (size_t e = 0; e < pattern->listed; e++)
            point[count++] = pattern->point[e];
    }
    if (!seen)
        return false;
    fm_store_indices(folder, "seen", seen, curves->patterns);
    fm_store_indices(folder, "listed", point, count);
    fm_store_indices(folder, "pattern", curves->pattern_of, curves->count * curves->outputs);
    return true;
}

static bool store_function(fm_scope *scope, fm_archive folder, const fm_request *request,
                           const fm_sample *sample, const double *weight, const double *offset)
{
    const fm_basis_offer *offer;
    const char *checksum;
    fm_curves curves;
    if (!fm_summary_basis(scope, request, sample->name, &offer) ||
        !(checksum = checksum_of(scope, &offer->basis)) ||
        !fm_gather(scope, sample, &offer->basis, weight, offset, &curves))
        return false;
    fm_store_text(folder, "checksum", checksum);
    fm_store_count(folder, "positioning", sample->positioning);
    fm_store_matrix(folder, "positions", sample->positions);
    fm_store_matrix(folder, "reference", curves.reference);
    fm_store_matrix(folder, "sums", curves.sum);
    fm_store_number(folder, "squares", curves.squares);
    fm_store_matrix(folder, "scores", curves.scores);
    return store_patterns(scope, folder, &curves) &&
           (request->scores_only || fm_shard_values_store(scope, folder, &curves));
}

bool fm_summary_write(fm_scope *scope, const fm_request *request, const fm_inputs *inputs,
                      const fm_data *data, fm_sink *sink)
{
    FM_SCRATCH(scratch, scope);
    const fm_records *records = &data->records;
    double *weight = FM_NEW(scratch, double, records->count);
    fm_archive archive;
    if (data->summary)
        return fm_misuse(scope, "the data are summaries already");
    if (!weight || !fm_function_check(scope, data->formula) ||
        !fm_archive_create(scratch, "summary", &archive))
        return false;
    for (size_t i = 0; i < records->count; i++)
        weight[i] = fm_record_weight(records, i);
    if (!fm_formula_store(scope, archive, data->formula))
        return false;
    fm_store_count(archive, "part", inputs->part);
    fm_store_count(archive, "parts", inputs->parts);
    fm_store_count(archive, "whole", data->whole);
    fm_records_store(fm_archive_within(archive, "records"), records);
    for (size_t f = 0; f < data->formula->functions; f++)
        if (!store_function(scratch, fm_archive_within(archive, "function%zu", f), request,
                            &data->function[f], weight, records->offset.number))
            return false;
    return fm_archive_write(scratch, archive, sink);
}

static bool fetch_head(fm_scope *scope, fm_archive archive, const char **formula, fm_summary *out)
{
    *out = (fm_summary){.source = fm_format(scope, "%s", fm_archive_name(archive))};
    return out->source && fm_fetch_text(scope, archive, "formula", formula) &&
           fm_fetch_count(scope, archive, "parts", MOST_PARTS, &out->parts) &&
           fm_fetch_count(scope, archive, "part", out->parts, &out->part) &&
           fm_fetch_count(scope, archive, "whole", FM_MAX_DIMENSION, &out->whole) &&
           (!out->parts || out->part || fm_damaged(scope, archive, "part")) &&
           fm_records_fetch(scope, fm_archive_within(archive, "records"), &out->records);
}

bool fm_summary_facts(fm_scope *scope, fm_archive archive, const char **formula, fm_fact **facts,
                      size_t *count)
{
    fm_summary summary;
    if (!fetch_head(scope, archive, formula, &summary))
        return false;
    const fm_fact all[] = {{"rows", .value = (double)summary.records.count},
                           {"part", .value = (double)summary.part},
                           {"parts", .value = (double)summary.parts}};
    *count = summary.parts ? FM_COUNT(all) : 1;
    return (*facts = FM_COPY(scope, fm_fact, all, *count)) != NULL;
}

static bool fetch_patterns(fm_scope *scope, fm_archive folder, fm_curves *curves)
{
    const size_t points = curves->values.cols;
    size_t *seen, *point, listed = FM_ANY, count = curves->count * curves->outputs;
    curves->patterns = FM_ANY;
    if (!fm_fetch_indices(scope, folder, "seen", points + 1, &curves->patterns, &seen) ||
        !fm_fetch_indices(scope, folder, "listed", points, &listed, &point) ||
        !fm_fetch_indices(scope, folder, "pattern", curves->patterns, &count,
                          &curves->pattern_of) ||
        !(curves->pattern = FM_NEW(scope, fm_pattern, curves->patterns)))
        return false;
    for (size_t k = 0; k < curves->patterns; k++) {
        const size_t gaps = points - seen[k], own = fm_min(gaps, seen[k]);
        if (own > listed)
            return fm_damaged(scope, folder, "listed");
        for (size_t e = 1; e < own; e++)
            if (point[e] <= point[e - 1])
                return fm_damaged(scope, folder, "listed");
        curves->pattern[k] = (fm_pattern){seen[k], own, gaps < seen[k], point};
        point += own;
        listed -= own;
    }
    return true;
}

static bool fetch_curves(fm_scope *scope, fm_archive folder, const fm_records *records, size_t size,
                         size_t points, fm_curves *out)
{
    *out = (fm_curves){.count = records->count,
                       .values = {.rows = size, .cols = points},
                       .weight = FM_NEW(scope, double, records->count)};
    if (!out->weight ||
        !fm_fetch_finite(scope, folder, "reference", FM_ANY, points, &out->reference))
        return false;
    out->outputs = out->reference.rows;
    for (size_t i = 0; i < records->count; i++)
        out->weight[i] = fm_record_weight(records, i);
    if (!fm_fetch_finite(scope, folder, "sums", out->outputs, points, &out->sum) ||
        !fm_fetch_number(scope, folder, "squares", &out->squares) ||
        !fm_fetch_matrix(scope, folder, "scores", size * out->outputs, out->count, &out->scores) ||
        !fetch_patterns(scope, folder, out))
        return false;
    bool sound = isfinite(out->squares) && fm_finite(out->scores);
    for (size_t i = 0; i < records->count; i++)
        sound &= isfinite(out->weight[i]) && (out->weight[i] > 0 || !fm_record_seen(out, i));
    return sound || fm_damaged(scope, folder, "scores");
}

static bool fetch_function(fm_scope *scope, fm_archive folder, const fm_request *request,
                           const fm_function *function, const fm_summary *summary,
                           fm_sample *sample, fm_curves *curves)
{
    const fm_basis_offer *offer;
    const char *stored, *offered;
    size_t positioning;
    *sample = (fm_sample){
        .name = function->name, .source = summary->source, .records = summary->records.count};
    if (!fm_summary_basis(scope, request, function->name, &offer) ||
        !fm_fetch_text(scope, folder, "checksum", &stored) ||
        !(offered = checksum_of(scope, &offer->basis)))
        return false;
    if (strcmp(stored, offered) != 0)
        return fm_fail(scope, "%s was made with another basis than %s", summary->source,
                       offer->source);
    if (!fm_fetch_count(scope, folder, "positioning", FM_BY_COLUMN, &positioning) ||
        !fm_fetch_finite(scope, folder, "positions", fm_max(function->dims, 1), FM_ANY,
                         &sample->positions) ||
        !fetch_curves(scope, folder, &summary->records, offer->basis.size, sample->positions.cols,
                      curves))
        return false;
    const fm_matrix at = sample->positions;
    for (size_t j = 1; j < at.cols; j++)
        if (fm_compare_points(at.rows, fm_col(at, j - 1), fm_col(at, j)) >= 0)
            return fm_damaged(scope, folder, "positions");
    sample->positioning = (fm_positioning)positioning;
    sample->points = sample->positions.cols;
    sample->outputs = curves->outputs;
    return true;
}

static uint64_t hash_matrix(uint64_t seed, fm_matrix a)
{
    return fm_hash(seed, a.v, a.rows * a.cols * sizeof *a.v);
}

/* The scores are left out, since their last bits depend on the BLAS. */
static uint64_t content_of(const fm_summary *summary, size_t functions)
{
    const fm_records *records = &summary->records;
    uint64_t hash = records->count;
    for (size_t f = 0; f < functions; f++)
        hash = hash_matrix(hash_matrix(hash, summary->curves[f].reference), summary->curves[f].sum);
    for (size_t c = 0; c < records->ids + records->covariates; c++) {
        const fm_column *column =
            c < records->ids ? &records->id[c] : &records->covariate[c - records->ids];
        if (column->number)
            hash = hash_matrix(hash, fm_view(column->number, records->count, 1));
        for (size_t l = 0; l < column->levels.count; l++)
            hash = fm_hash(hash, column->levels.name[l], strlen(column->levels.name[l]));
    }
    return hash;
}

bool fm_summary_read(fm_scope *scope, fm_scope *bulk, fm_source *source, const fm_formula *formula,
                     const fm_request *request, fm_values **values, fm_summary *out)
{
    FM_SCRATCH(scratch, scope);
    fm_archive archive;
    fm_formula own;
    const char *text;
    if (!fm_archive_open(scratch, source, "summary", &archive) || !fm_migrate(scratch, archive) ||
        !fetch_head(scope, archive, &text, out) || !fm_formula_fetch(scratch, archive, &own))
        return false;
    if (!fm_formulas_read_alike(&own, formula) || out->records.covariates != formula->covariates)
        return fm_fail(
            scope,
            "%s was made for \"%s\"; the formula must have the same variables, in that order",
            out->source, text);
    if (!(out->sample = FM_NEW(scope, fm_sample, formula->functions)) ||
        !(out->curves = FM_NEW(scope, fm_curves, formula->functions)))
        return false;
    out->has_values = true;
    for (size_t f = 0; f < formula->functions; f++) {
        const fm_archive folder = fm_archive_within(archive, "function%zu", f);
        fm_sample *sample = &out->sample[f];
        bool found;
        if (!fetch_function(bulk, folder, request, &formula->function[f], out, sample,
                            &out->curves[f]) ||
            (!values[f] && !(values[f] = fm_values_open(scope, sample, NULL, NULL))) ||
            !fm_shard_values_fetch(bulk, folder, &out->curves[f], sample, values[f], &found))
            return false;
        out->has_values &= found;
    }
    out->content = content_of(out, formula->functions);
    return true;
}
