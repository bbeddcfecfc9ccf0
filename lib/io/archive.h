/* .npz archives of named arrays, which hold bases, models and summaries.
 *
 * Each has a `kind` and a format `version`.  A matrix is stored as NumPy sees its memory, with the
 * shape (cols, rows).  What is read is checked against the sizes that the caller expects, so that
 * a damaged or forged file cannot lead to a bad index. */
#ifndef FM_IO_ARCHIVE_H
#define FM_IO_ARCHIVE_H

#include "base/labels.h"
#include "io/sink.h"
#include "io/source.h"

enum { FM_FORMAT_VERSION = 3 };

#define FM_ANY SIZE_MAX /* for a size that the caller does not know */

/* An archive, or a folder in one.  It is a view, passed by value. */
typedef struct {
    struct fm_zip *zip;
    char folder[96];
} fm_archive;

/* The folder whose members are named "PREFIX.NAME". */
fm_archive fm_archive_within(fm_archive archive, const char *format, ...) FM_PRINTF(2, 3);

/* Writing.  A failure to store is remembered, and fm_archive_write reports it.  Matrices and
 * numbers are not copied, and must stay as they are until then. */
FM_MUST bool fm_archive_create(fm_scope *scope, const char *kind, fm_archive *out);
void fm_store_matrix(fm_archive archive, const char *name, fm_matrix a);
void fm_store_singles(fm_archive archive, const char *name, const float *values, size_t rows,
                      size_t cols);
void fm_store_numbers(fm_archive archive, const char *name, const double *values, size_t count);
void fm_store_indices(fm_archive archive, const char *name, const size_t *values, size_t count);
void fm_store_texts(fm_archive archive, const char *name, const char *const *texts, size_t count);
void fm_store_number(fm_archive archive, const char *name, double value);
void fm_store_count(fm_archive archive, const char *name, size_t value);
void fm_store_text(fm_archive archive, const char *name, const char *text);
FM_MUST bool fm_archive_stored(fm_scope *scope, fm_archive archive); /* reports it, too */
FM_MUST bool fm_archive_write(fm_scope *scope, fm_archive archive, fm_sink *sink);

/* Reading.  `kind` is the one required, or NULL for any; a newer version is refused. */
bool fm_is_archive(const fm_source *source);
FM_MUST bool fm_archive_open(fm_scope *scope, fm_source *source, const char *kind, fm_archive *out);
const char *fm_archive_kind(fm_archive archive);
size_t fm_archive_version(fm_archive archive);
const char *fm_archive_name(fm_archive archive);
bool fm_archive_has(fm_archive archive, const char *name);

FM_MUST bool fm_fetch_matrix(fm_scope *scope, fm_archive archive, const char *name, size_t rows,
                             size_t cols, fm_matrix *out);
/* The same, for a matrix that is not empty and has only finite numbers. */
FM_MUST bool fm_fetch_finite(fm_scope *scope, fm_archive archive, const char *name, size_t rows,
                             size_t cols, fm_matrix *out);
FM_MUST bool fm_fetch_singles(fm_scope *scope, fm_archive archive, const char *name, size_t rows,
                              size_t cols, float **out);
FM_MUST bool fm_fetch_numbers(fm_scope *scope, fm_archive archive, const char *name, size_t count,
                              double **out);
/* *count is the size expected, or FM_ANY to learn it.  Each index is below `limit`; FM_NONE may be
 * stored, and comes back only if the limit is FM_ANY. */
FM_MUST bool fm_fetch_indices(fm_scope *scope, fm_archive archive, const char *name, size_t limit,
                              size_t *count, size_t **out);
FM_MUST bool fm_fetch_texts(fm_scope *scope, fm_archive archive, const char *name, size_t *count,
                            const char ***out);
FM_MUST bool fm_fetch_labels(fm_scope *scope, fm_archive archive, const char *name, fm_labels *out);
FM_MUST bool fm_fetch_number(fm_scope *scope, fm_archive archive, const char *name, double *out);
FM_MUST bool fm_fetch_count(fm_scope *scope, fm_archive archive, const char *name, size_t most,
                            size_t *out);
FM_MUST bool fm_fetch_text(fm_scope *scope, fm_archive archive, const char *name, const char **out);

/* False, with the message for a member that contradicts the others. */
void fm_archive_report(fm_scope *scope, fm_archive archive, const char *name);
#define fm_damaged(scope, archive, name) (fm_archive_report(scope, archive, name), false)

#endif
