/* A formula, a table and a matrix beside it, with a tab after each of the first two. */
#include <string.h>

#include "data/attach.h"
#include "data/data.h"
#include "harness.h"
#include "term/compute.h"
#include "term/design.h"

static bool read_matrix(fm_scope *scope, const char *text, const fm_records *records)
{
    const fm_function long_data = {.name = "w", .dims = 1, .axis = {"t"}};
    fm_source *source = fm_source_memory(scope, "matrix", text, strlen(text));
    fm_sample sample = {.name = "w", .source = "matrix", .records = records->count};
    return source &&
           (strstr(text, "t,w\n") ? fm_attach_long(scope, source, &long_data, records, &sample)
                                  : fm_attach_table(scope, source, records, NULL, &sample));
}

bool fuzz(fm_scope *scope, fm_source *source)
{
    char *rest;
    size_t size;
    fm_formula formula;
    if (!fm_source_rest(scope, source, &rest, &size) ||
        !fm_formula_parse(scope, strsep(&rest, "\t"), &formula))
        return false;
    const char *text = rest ? strsep(&rest, "\t") : "";
    fm_source *table = fm_source_memory(scope, "table", text, strlen(text));
    fm_data data;
    if (!table ||
        !fm_data_read(scope, &formula, &(fm_inputs){.table = &table, .tables = 1}, &data) ||
        (rest && !read_matrix(scope, rest, &data.records)))
        return false;

    const fm_matrix *pattern = FM_NEW(scope, fm_matrix, formula.functions);
    if (!pattern || !fm_compute_learn(scope, pattern, false, &data))
        return false;
    size_t count = 0, *rows = FM_NEW(scope, size_t, data.records.count);
    for (size_t i = 0; rows && i < data.records.count; i++)
        if (fm_record_complete(&data.records, i))
            rows[count++] = i;
    fm_design design;
    fm_matrix x;
    return rows && fm_sample_block(scope, data.function, 0, data.records.count, &x) &&
           fm_design_learn(scope, &formula, &data.records, rows, count, false, &design) &&
           fm_design_apply(scope, &design, &data.records, NULL, data.records.count, true, &x);
}
