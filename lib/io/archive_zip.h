/* The members of an archive in memory, and their passage to and from a zip file. */
#ifndef FM_IO_ARCHIVE_ZIP_H
#define FM_IO_ARCHIVE_ZIP_H

#include "base/labels.h"
#include "io/npy_header.h"

typedef struct {
    fm_npy_header header;
    const void *items;
    size_t stride; /* of a matrix with gaps between its columns, in items; otherwise 0 */
} fm_member;

struct fm_zip {
    const char *name, *kind;
    size_t version;  /* of an archive that was read */
    fm_labels names; /* of the members, without ".npy" */
    fm_member *member;
    size_t capacity;
    fm_scope store; /* what the members need; released with the scope that made the archive */
    fmtr_error failure;
};

FM_MUST struct fm_zip *fm_zip_new(fm_scope *scope, const char *name);

/* Errors go to the archive's `failure`.  A name may be used once. */
FM_MUST bool fm_zip_add(struct fm_zip *zip, const char *name, const fm_member *member);

FM_MUST bool fm_zip_write(fm_scope *scope, const struct fm_zip *zip, fm_sink *sink);

/* Reads every member, so that every checksum is verified. */
FM_MUST bool fm_zip_read(fm_scope *scope, fm_source *source, struct fm_zip *zip);

/* False, with the archive's failure as the scope's error. */
bool fm_zip_failed(fm_scope *scope, const struct fm_zip *zip);

#endif
