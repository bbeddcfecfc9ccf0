/* A function's values from files beside the table: -m NAME=FILE and -m NAME=@COLUMN. */
#ifndef FM_DATA_ATTACH_H
#define FM_DATA_ATTACH_H

#include "data/records.h"
#include "data/sample.h"

/* Values that are still in their files. */
struct fm_sample_stream {
    /* Fills the columns of `to` with the records from `first`. */
    bool (*read)(fm_scope *scope, struct fm_sample_stream *stream, size_t first, fm_matrix to);
    size_t skipped; /* records in the files before the sample's first */
};

/* Each fills a sample that has its name and number of records.  `fitted` is NULL, or to predict,
 * the names that the points had in fitting, if any. */

/* A .npy, MGH or GIFTI array, which pairs with the records by order, or a CSV matrix. */
FM_MUST bool fm_attach_file(fm_scope *scope, const char *path, const fm_records *records,
                            const fm_labels *fitted, fm_sample *sample);

/* A CSV matrix, joined on the id if it is labelled with ids, and otherwise paired by order. */
FM_MUST bool fm_attach_table(fm_scope *scope, fm_source *source, const fm_records *records,
                             const fm_labels *fitted, fm_sample *sample);

/* A table with a row for each measurement, joined on the id. */
FM_MUST bool fm_attach_long(fm_scope *scope, fm_source *source, const fm_function *function,
                            const fm_records *records, fm_sample *out);

/* For joining `file` on `ids`: refuses an id that two records have. */
FM_MUST bool fm_ids_are_distinct(fm_scope *scope, const fm_records *records, const fm_column *ids,
                                 const char *file);

/* Notes the ids that only one of two files has, and refuses files that share none. */
FM_MUST bool fm_ids_compare(fm_scope *scope, const fm_labels *a, const char *file_a,
                            const fm_labels *b, const char *file_b);

/* A mesh or per-vertex file for each record.  `array` is as for fm_vertex_values_read. */
FM_MUST bool fm_attach_column(fm_scope *scope, const fm_column *paths, const char *array,
                              fm_sample *sample);

/* Gives a sample the positions 0 to points - 1. */
FM_MUST bool fm_sample_number(fm_scope *scope, fm_sample *sample, size_t points, size_t outputs);

#endif
