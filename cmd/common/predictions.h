/* Writing predictions: a wide table, an array, or a map or mesh for each record. */
#ifndef CMD_PREDICTIONS_H
#define CMD_PREDICTIONS_H

#include "model/effects.h"
#include "tool.h"

typedef struct {
    fm_model model;
    fm_data data;
    fm_data reference; /* one record, or none */
    fm_query query;
    const char *mesh;
} prediction;

FM_MUST bool write_predictions(fm_scope *scope, const command *line, const prediction *job);

#endif
