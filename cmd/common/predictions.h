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

#endif
