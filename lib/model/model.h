/* A fitted model of either kind, and what can be asked of both. */
#ifndef FM_MODEL_MODEL_H
#define FM_MODEL_MODEL_H

#include "model/request.h"
#include "solve/loss.h"
#include "term/design.h"
#include "tune/search.h"

/* A line of fmtr-info, unless its key begins with a dot. */
typedef struct {
    const char *key;
    double value;
    const char *word; /* in place of the value, or NULL */
} fm_fact;

typedef struct {
    const struct fm_engine *engine;
    const fm_formula *formula;
    fm_labels ids;          /* the id columns of the data */
    fm_labels *point_names; /* for each function, the names in its matrix; most have none */
    fm_design design;
    void **learnt; /* by term/compute.h */
    fm_fact *fact; /* rows, dropped, tasks, each parameter, rank, edf, score, objective... */
    size_t facts, fact_capacity;
    void *fit; /* the engine's own */

    /* With scalar responses; else NULL. */
    const fm_labels *tasks;
    const fm_loss *loss; /* of each response */
} fm_model;

/* The task of the r-th response at a label of `| column`; NULL on failure. */
FM_MUST static inline const char *fm_task_label(fm_scope *scope, const fm_formula *formula,
                                                size_t r, const char *label)
{
    return formula->responses.count > 1
               ? fm_format(scope, "%s:%s", formula->responses.name[r], label)
               : label;
}

/* Tunes what is not fixed, and fits. */
FM_MUST bool fm_model_fit(fm_scope *scope, const fm_request *request, fm_data *data, fm_model *out,
                          fm_search_trace *trace);

/* Refuses a response that has a value outside its loss's range. */
FM_MUST bool fm_check_response(fm_scope *scope, const fm_records *records,
                               const fm_column *response, const fm_loss_type *loss);

/* Counts, in a note, the records that are not among the ascending `rows`. */
void fm_note_left_out(const fm_scope *scope, const fm_records *records, const size_t *rows,
                      size_t count);

/* `key` must live as long as the model. */
FM_MUST bool fm_model_add_fact(fm_scope *scope, fm_model *model, const char *key, double value);
FM_MUST bool fm_model_add_word(fm_scope *scope, fm_model *model, const char *key, const char *word);

/* Adds KEY.PART, or KEY if the part is NULL. */
FM_MUST bool fm_model_add_part(fm_scope *scope, fm_model *model, const char *key, const char *part,
                               double value);

/* NULL if there is no such fact. */
const fm_fact *fm_model_fact(const fm_model *model, const char *key);

FM_MUST bool fm_model_write(fm_scope *scope, const fm_model *model, fm_sink *sink);
FM_MUST bool fm_model_read(fm_scope *scope, fm_source *source, fm_model *out);
FM_MUST bool fm_model_fetch(fm_scope *scope, fm_archive archive, fm_model *out);

#endif
