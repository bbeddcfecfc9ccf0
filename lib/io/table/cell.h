/* The text of one cell, and the number that it spells in a table's dialect. */
#ifndef FM_IO_TABLE_CELL_H
#define FM_IO_TABLE_CELL_H

#include "base/scope.h"

typedef struct {
    const char *begin, *end;
} fm_span;

typedef struct {
    char delimiter;
    char point; /* the decimal mark of most numbers */
} fm_dialect;

typedef enum {
    FM_CELL_EMPTY,
    FM_CELL_MISSING, /* NA and its kin */
    FM_CELL_NUMBER,
    FM_CELL_AMBIGUOUS, /* a number, but its mark may be a decimal or a thousands separator */
    FM_CELL_TEXT
} fm_cell_kind;

static inline size_t fm_span_size(fm_span span)
{
    return (size_t)(span.end - span.begin);
}

fm_span fm_span_of(const char *text);

/* Without the blanks and no-break spaces at either end. */
fm_span fm_trim(fm_span span);

/* Copies a label with a NUL after it, and without the apostrophe that defused it. */
void fm_cell_copy(char *to, fm_span cell);

/* *value is the number, or else NaN. */
fm_cell_kind fm_cell_read(fm_dialect dialect, fm_span cell, double *value);

/* +1 for a number that can only have a decimal point, -1 for a decimal comma, and otherwise 0. */
int fm_cell_vote(fm_span cell);

/* True for a number with a sign of per cent or of a currency. */
bool fm_cell_is_formatted(fm_dialect dialect, fm_span cell);

/* For a cell that is not a number: the cause and the cure, to follow the cell in a message. */
const char *fm_cell_complaint(fm_dialect dialect, fm_span cell);

#endif
