/* A summary file: a shard's records, and its curves in a basis that the file names by checksum. */
#ifndef FM_MODEL_FUNCTION_SUMMARY_H
#define FM_MODEL_FUNCTION_SUMMARY_H

#include "model/request.h"
#include "solve/grid/curves.h"
#include "solve/grid/values.h"

typedef struct {
    const char *source;
    size_t part, parts; /* 0 unless the shard was cut from one table */
    size_t whole;       /* the rows of that table, or 0 */
    uint64_t content;   /* a hash, the same for two summaries of one shard */
    fm_records records;
    size_t earlier; /* the rows of the summaries that were read before it */
    bool has_values;
    fm_sample *sample; /* for each function; with values only if they are long */
    fm_curves *curves; /* without the basis's values */
} fm_summary;

/* The one basis that the request offers for a function; its span must be fixed. */
FM_MUST bool fm_summary_basis(fm_scope *scope, const fm_request *request, const char *function,
                              const fm_basis_offer **out);

/* Refuses a summary of other variables than the formula's, or in another basis than the request's.
 * The functions live in `bulk`.  The values on each one's grid go to `values`, which the first
 * summary opens. */
FM_MUST bool fm_summary_read(fm_scope *scope, fm_scope *bulk, fm_source *source,
                             const fm_formula *formula, const fm_request *request,
                             fm_values **values, fm_summary *out);

#endif
