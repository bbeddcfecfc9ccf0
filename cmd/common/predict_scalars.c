/* Predicted numbers, as a table. */
#include "predictions.h"

#include "model/scalar/scalar.h"

bool predict_scalars(fm_scope *scope, const command *line, prediction *job)
{
    const fm_records *records = &job->data.records;
    const fm_labels *names = &job->model.formula->responses;
    const bool relative = job->reference.records.count > 0;
    if (!format_is(line, "csv"))
        return fm_misuse(scope, "-f %s is for function responses", line->format);
    if (job->mesh || (relative && job->level > 0))
        return fm_misuse(scope, "%s is for function responses", job->mesh ? "-d" : "-I with -R");
    fm_sink *out = output_open(scope, line->output, false);
    fm_predictions found, base;
    if (!out ||
        !fm_scalar_predict(scope, &job->model, &job->data, job->linear, job->level, &found) ||
        (relative &&
         !fm_scalar_predict(scope, &job->model, &job->reference, job->linear, 0, &base)))
        return false;
    note_missing(scope, records, found.estimate);

    put_keys(out, records, FM_NONE);
    for (size_t k = 0; k < names->count * count_bounds(job); k++)
        if (!put_heading(scope, out, names->name[k / count_bounds(job)], k % count_bounds(job),
                         NULL))
            return false;
    fm_end_row(out);
    const fm_matrix values[] = {found.estimate, found.lower, found.upper};
    for (size_t i = 0; i < records->count; i++) {
        put_keys(out, records, i);
        for (size_t r = 0; r < names->count; r++)
            for (size_t b = 0; b < count_bounds(job); b++)
                fm_cell_number(out, FM_AT(values[b], r, i) - (relative ? base.estimate.v[r] : 0));
        fm_end_row(out);
    }
    return output_close(scope, out);
}
