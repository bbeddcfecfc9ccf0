/* Writing predictions, a row or a mesh for each record. */
#ifndef CMD_PREDICTIONS_H
#define CMD_PREDICTIONS_H

#include "model/model.h"
#include "tool.h"

typedef struct {
    fm_model model;
    fm_data data;
    fm_data reference; /* one record, or none */
    double level;      /* or 0 */
    bool linear;
    const char *mesh;
} prediction;

FM_MUST bool predict_scalars(fm_scope *scope, const command *line, prediction *job);
FM_MUST bool predict_functions(fm_scope *scope, const command *line, prediction *job);

/* 1 for the estimate alone, or 3 with its lower and upper bounds. */
size_t count_bounds(const prediction *job);

/* The id and task cells of a record, or with FM_NONE of the header. */
void put_keys(fm_sink *out, const fm_records *records, size_t record);

/* A header cell NAME, NAME_lower or NAME_upper, followed by _POSITION if there is one. */
FM_MUST bool put_heading(fm_scope *scope, fm_sink *out, const char *name, size_t bound,
                         const double *position);

/* Counts the records that are predicted as NA.  `values` have a column for each. */
void note_missing(const fm_scope *scope, const fm_records *records, fm_matrix values);

#endif
