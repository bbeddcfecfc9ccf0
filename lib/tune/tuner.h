/* The tuner of both models.  It chooses among bases and their shapes, and under each choice has an
 * engine search its own hyperparameters, whose useful range depends on that choice. */
#ifndef FM_TUNE_TUNER_H
#define FM_TUNE_TUNER_H

#include "basis/basis.h"
#include "tune/search.h"

/* The bases to compare for one function. */
typedef struct {
    const char *function;
    const fm_basis *basis;
    size_t count;
} fm_bases;

typedef struct {
    const fm_params *params;
    const fm_bases *bases; /* of the functions that are tuned together */
    size_t functions;
    bool several; /* the formula has more than one, so their names are part of the parameters' */
    size_t rows;  /* that are fitted */

    /* Readies the engine for function f's basis number choice[f], at the shapes, which are listed
     * function by function.  The `last` call is for the fit that is kept. */
    bool (*prepare)(void *engine, const size_t *choice, const double *shape, bool last);
    /* The engine's own search.  Unless it is `compared` with others, its scores choose nothing
     * else. */
    bool (*search)(fm_scope *scope, void *engine, bool compared, fm_search_trace *out);
    void *engine;
} fm_tuner;

/* Marks the names of the tuner's own parameters as known. */
FM_MUST bool fm_tuner_declare(fm_scope *scope, const fm_tuner *tuner);

/* Leaves the engine prepared for the trace's first row.  Every row names a whole fit. */
FM_MUST bool fm_tuner_run(fm_scope *scope, const fm_tuner *tuner, fm_search_trace *out);

#endif
