/* One record, which is a line or several joined by a quoted cell, split into cells by libcsv. */
#ifndef FM_IO_TABLE_RECORD_H
#define FM_IO_TABLE_RECORD_H

#include "io/table/cell.h"

typedef enum {
    FM_SPLIT,       /* the record is whole */
    FM_OPEN_QUOTE,  /* the text ends within a quoted cell */
    FM_STRAY_QUOTE, /* a quoted cell does not end at a delimiter */
    FM_LONG_CELL,
    FM_MANY_CELLS
} fm_split_outcome;

typedef struct {
    fm_split_outcome outcome;
    const char *next; /* what follows the record */
    size_t lines;
    size_t count; /* of the cells; on a fault, of those before it */
    struct fm_splitter *splitter;
} fm_csv_record;

/* A space as the delimiter stands for any run of them.  The record's memory grows in `scope`. */
FM_MUST bool fm_csv_record_start(fm_scope *scope, char delimiter, fm_csv_record *out);

/* Splits the record that begins the whole lines [text, end).  False only for want of memory. */
FM_MUST bool fm_csv_record_split(fm_csv_record *record, const char *text, const char *end);

/* Trimmed, and valid until the next split. */
fm_span fm_csv_record_cell(const fm_csv_record *record, size_t cell);

/* True if the record was split; otherwise says why not. */
FM_MUST bool fm_csv_record_sound(fm_scope *scope, const fm_csv_record *record, const char *name,
                                 size_t line);

#endif
