/* A run of whole lines, which one thread turns into rows. */
#ifndef FM_IO_TABLE_PIECE_H
#define FM_IO_TABLE_PIECE_H

#include "io/table/reader.h"
#include "io/table/totals.h"
#include "io/times.h"

/* Where a column's cells go within a row, or FM_NONE. */
typedef struct {
    size_t text, number;
    bool position;
    fm_time_kind times; /* what such a column is spelt in */
} fm_slots;

typedef struct {
    const fm_table *table;
    const fm_slots *slots; /* for each column */
    const char *at, *end;  /* what is still to be read */
    size_t line;           /* the number of the line at `at` */
    bool final;            /* the file ends with this piece */
    fm_cells cells;        /* a view of the room for the rows, and how many there are so far */
    size_t blanks;         /* how many of the last rows were empty lines of a one-column table */
    size_t hollow;         /* how many rows of nothing but delimiters were passed over */
    size_t headers;        /* and how many copies of the header */
    fm_summary_row *summary;
    size_t summaries, summary_capacity;
    fm_scope store; /* holds those, and the texts */
    char *spare;    /* room there for more */
    size_t spare_size;
    fmtr_error error;
} fm_piece;

/* No more rows than this are in the piece. */
size_t fm_piece_room(const fm_piece *piece, size_t lines);

/* Reads to the end, or to a fault, which is left in the piece's error, or to a record whose quoted
 * cell runs on beyond the piece. */
void fm_piece_read(fm_piece *piece);

#endif
