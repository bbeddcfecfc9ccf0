/* Summaries: a shard's records, and what its model needs of its curves, in a basis that the file
 * names by checksum. */
#ifndef FM_MODEL_SUMMARY_H
#define FM_MODEL_SUMMARY_H

#include "model/model.h"

/* Boils the data down to a summary, which says that it is the inputs' part of the rows. */
FM_MUST bool fm_summary_write(fm_scope *scope, const fm_request *request, const fm_inputs *inputs,
                              const fm_data *data, fm_sink *sink);

/* For fmtr-info, from an archive of the kind "summary". */
FM_MUST bool fm_summary_facts(fm_scope *scope, fm_archive archive, const char **formula,
                              fm_fact **facts, size_t *count);

/* Reads summaries in place of tables.  `request` must have the basis that they were made with. */
FM_MUST bool fm_summaries_read(fm_scope *scope, const fm_formula *formula, const fm_inputs *inputs,
                               const fm_request *request, fm_data *out);

/* One summary, as it was read. */
typedef struct {
    const char *source;
    size_t part, parts; /* 0 unless the shard was cut from one table */
    size_t whole;       /* the rows of that table, or 0 */
    uint64_t content;   /* a hash, the same for two summaries of one shard */
    fm_records records;
    size_t earlier;    /* the rows of the summaries that were read before it */
    fm_sample *sample; /* for each function; with values only if they are long */
    void **curves;     /* for each function, the rest of what its model stored */
} fm_summary;

/* One function, while summaries are read and joined. */
typedef struct {
    size_t index;
    const fm_basis *basis;
    const char *basis_source;
    void *gathered; /* what the model collects from the summaries, in the order of reading */

    /* For joining.  Long data have the positions of all the shards, and `point` says which each
     * shard's are, in turn.  Other data share theirs. */
    const fm_summary *shard;
    size_t shards;
    const size_t *point;

    /* From the model: a column for each record, alike only for alike curves; and whether each
     * record has a curve at all, or NULL. */
    fm_matrix marks;
    bool *seen;
} fm_sharded;

/* What differs between the two models. */
typedef struct {
    bool (*store)(fm_scope *scope, fm_archive folder, const fm_request *request,
                  const fm_inputs *inputs, const fm_data *data, const fm_sharded *function);

    /* The summary's sample has its positions.  What only the joining needs goes in `bulk`.  Adds to
     * the summary's content. */
    bool (*fetch)(fm_scope *scope, fm_scope *bulk, fm_archive folder, fm_sharded *function,
                  fm_summary *summary);

    /* The data have their records, and the function's sample its positions. */
    bool (*join)(fm_scope *scope, fm_scope *bulk, fm_sharded *function, fm_data *data);
} fm_reducer;

extern const fm_reducer fm_scalar_reducer, fm_function_reducer;

static inline const fm_reducer *fm_reducer_of(const fm_formula *formula)
{
    return formula->responses.count ? &fm_scalar_reducer : &fm_function_reducer;
}

/* Prepares each of the formula's functions.  The request must have one fixed basis for it. */
FM_MUST fm_sharded *fm_sharded_functions(fm_scope *scope, const fm_formula *formula,
                                         const fm_request *request);

/* Refuses a summary of other variables than the formula's, or in other bases. */
FM_MUST bool fm_summary_read(fm_scope *scope, fm_scope *bulk, fm_source *source,
                             const fm_formula *formula, fm_sharded *function, fm_summary *out);

/* Of a matrix whose stride is its rows. */
uint64_t fm_hash_matrix(uint64_t seed, fm_matrix a);

#endif
