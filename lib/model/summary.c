/* One summary's file, apart from its curves. */
#include "model/summary.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/random.h"
#include "base/sort.h"
#include "model/migrate.h"

enum { MOST_PARTS = 1 << 26 };

static bool find_basis(fm_scope *scope, const fm_request *request, const char *function,
                       const fm_basis_spec **out)
{
    size_t named = 0, general = 0;
    for (const fm_basis_spec *spec = request->basis; spec < request->basis + request->bases; spec++)
        if (spec->function ? strcmp(spec->function, function) == 0 : !named) {
            *out = spec;
            ++*(spec->function ? &named : &general);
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

fm_sharded *fm_sharded_functions(fm_scope *scope, const fm_formula *formula,
                                 const fm_request *request)
{
    fm_sharded *function = FM_NEW(scope, fm_sharded, formula->functions);
    for (size_t f = 0; function && f < formula->functions; f++) {
        const fm_basis_spec *spec = request->basis;
        if (!find_basis(scope, request, formula->function[f].name, &spec))
            return NULL;
        function[f] = (fm_sharded){f, &spec->basis, .basis_source = spec->source};
    }
    return function;
}

static const char *checksum_of(fm_scope *scope, const fm_basis *basis)
{
    return fm_format(scope, "%016" PRIx64, fm_basis_checksum(basis));
}

bool fm_summary_write(fm_scope *scope, const fm_request *request, const fm_inputs *inputs,
                      const fm_data *data, fm_sink *sink)
{
    FM_SCRATCH(scratch, scope);
    fm_archive archive;
    if (data->summarised)
        return fm_misuse(scope, "the data are summaries already");
    const fm_sharded *function = fm_sharded_functions(scratch, data->formula, request);
    if (!function || !fm_archive_create(scratch, "summary", &archive) ||
        !fm_formula_store(scope, archive, data->formula))
        return false;
    fm_store_count(archive, "part", inputs->part);
    fm_store_count(archive, "parts", inputs->parts);
    fm_store_count(archive, "whole", data->whole);
    fm_records_store(fm_archive_within(archive, "records"), &data->records);
    for (size_t f = 0; f < data->formula->functions; f++) {
        const fm_archive folder = fm_archive_within(archive, "function%zu", f);
        const char *checksum = checksum_of(scratch, function[f].basis);
        if (!checksum)
            return false;
        fm_store_text(folder, "checksum", checksum);
        fm_store_count(folder, "positioning", data->function[f].positioning);
        fm_store_matrix(folder, "positions", data->function[f].positions);
        const fm_labels *names = &data->function[f].names;
        if (names->count)
            fm_store_texts(folder, "names", names->name, names->count);
        if (!fm_reducer_of(data->formula)
                 ->store(scratch, folder, request, inputs, data, &function[f]))
            return false;
    }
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

static bool fetch_positions(fm_scope *scope, fm_archive folder, const fm_function *function,
                            const fm_sharded *sharded, fm_summary *summary)
{
    const char *stored, *given;
    size_t positioning;
    fm_matrix at;
    if (!fm_fetch_text(scope, folder, "checksum", &stored) ||
        !(given = checksum_of(scope, sharded->basis)))
        return false;
    if (strcmp(stored, given) != 0)
        return fm_fail(scope, "%s was made with another basis than %s", summary->source,
                       sharded->basis_source);
    if (!fm_fetch_count(scope, folder, "positioning", FM_BY_COLUMN, &positioning) ||
        !fm_fetch_finite(scope, folder, "positions", fm_max(function->dims, 1), FM_ANY, &at))
        return false;
    for (size_t j = 1; j < at.cols; j++)
        if (fm_compare_points(at.rows, fm_col(at, j - 1), fm_col(at, j)) >= 0)
            return fm_damaged(scope, folder, "positions");
    summary->sample[sharded->index] = (fm_sample){.name = function->name,
                                                  .source = summary->source,
                                                  .records = summary->records.count,
                                                  .points = at.cols,
                                                  .positioning = (fm_positioning)positioning,
                                                  .positions = at};
    return true;
}

static bool fetch_names(fm_scope *scope, fm_archive folder, fm_sample *sample)
{
    return !fm_archive_has(folder, "names") ||
           (fm_fetch_labels(scope, folder, "names", &sample->names) &&
            (sample->names.count == sample->points || fm_damaged(scope, folder, "names")));
}

uint64_t fm_hash_matrix(uint64_t seed, fm_matrix a)
{
    return fm_hash(seed, a.v, a.rows * a.cols * sizeof *a.v);
}

static uint64_t hash_columns(uint64_t hash, const fm_column *columns, size_t count, size_t rows)
{
    for (const fm_column *column = columns; column < columns + count; column++) {
        if (column->number)
            hash = fm_hash_matrix(hash, fm_view(column->number, rows, 1));
        for (size_t l = 0; l < column->levels.count; l++)
            hash = fm_hash(hash, column->levels.name[l], strlen(column->levels.name[l]));
    }
    return hash;
}

/* Whether the summary has the formula's scalar responses and tasks, and no others. */
static bool has_responses(const fm_formula *formula, const fm_formula *own, const fm_records *r)
{
    const size_t count = formula->responses.count;
    bool same = r->responses == count && own->responses.count == count &&
                (formula->task ? r->task.name && own->task && !strcmp(own->task, formula->task)
                               : !r->task.name);
    for (size_t k = 0; same && k < count; k++)
        same = strcmp(own->responses.name[k], formula->responses.name[k]) == 0;
    return same;
}

bool fm_summary_read(fm_scope *scope, fm_scope *bulk, fm_source *source, const fm_formula *formula,
                     fm_sharded *function, fm_summary *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_records *records = &out->records;
    fm_archive archive;
    fm_formula own;
    const char *text;
    if (!fm_archive_open(scratch, source, "summary", &archive) || !fm_migrate(scratch, archive) ||
        !fetch_head(scope, archive, &text, out) || !fm_formula_fetch(scratch, archive, &own))
        return false;
    if (!fm_formulas_read_alike(&own, formula) || records->covariates != formula->covariates ||
        !has_responses(formula, &own, records))
        return fm_fail(
            scope,
            "%s was made for \"%s\"; the formula must have the same variables, in that order",
            out->source, text);
    if (!(out->sample = FM_NEW(bulk, fm_sample, formula->functions)) ||
        !(out->curves = FM_NEW(bulk, void *, formula->functions)))
        return false;
    out->content = hash_columns(records->count, records->id, records->ids, records->count);
    out->content =
        hash_columns(out->content, records->response, records->responses, records->count);
    out->content =
        hash_columns(out->content, records->covariate, records->covariates, records->count);
    for (size_t f = 0; f < formula->functions; f++) {
        const fm_archive folder = fm_archive_within(archive, "function%zu", f);
        if (!fetch_positions(bulk, folder, &formula->function[f], &function[f], out) ||
            !fetch_names(scope, folder, &out->sample[f]) ||
            !fm_reducer_of(formula)->fetch(scope, bulk, folder, &function[f], out))
            return false;
    }
    return true;
}
