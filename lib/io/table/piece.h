/* A run of whole lines, which one thread turns into rows. */
#ifndef FM_IO_TABLE_PIECE_H
#define FM_IO_TABLE_PIECE_H

#include "io/table/reader.h"

/* Where a column's cells go within a row, or FM_NONE. */
typedef struct {
    size_t text, number;
} fm_slots;

typedef struct {
    const fm_table *table;
    const fm_slots *slots; /* for each column */
    const char *at, *end;  /* what is still to be read */
    size_t line;           /* the number of the line at `at` */
    bool final;            /* the file ends with this piece */
    fm_cells cells;        /* a view of the room for the rows, and how many there are so far */
    const char *last_row;  /* where the last of them begins */
    size_t blanks;         /* how many of the last rows were empty lines of a one-column table */
    size_t hollow;         /* how many rows of nothing but delimiters were passed over */
    fm_scope store;        /* holds the texts */
    char *spare;           /* room there for more */
    size_t spare_size;
    fmtr_error error;
} fm_piece;

/* No more rows than this are in the piece. */
size_t fm_piece_room(const fm_piece *piece, size_t lines);

/* Reads to the end, or to a fault, which is left in the piece's error, or to a record whose quoted
 * cell runs on beyond the piece. */
void fm_piece_read(fm_piece *piece);

#endif
