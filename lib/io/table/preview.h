/* The first records of a table, as one delimiter splits them. */
#ifndef FM_IO_TABLE_PREVIEW_H
#define FM_IO_TABLE_PREVIEW_H

#include "io/table/cell.h"
#include "io/table/lines.h"

/* A record that is not empty. */
typedef struct {
    size_t offset, line; /* where it begins */
    size_t width;        /* its cells; 0 if it cannot be split */
    size_t extent;       /* without the empty ones at the end */
    size_t filled, numbers;
    unsigned char *kind;           /* each cell's fm_cell_kind, by either decimal mark */
    unsigned char *is_placeholder; /* for each cell; allocated with the kinds */
    long votes;                    /* for a decimal point, less those for a comma */
    bool digits;  /* a word of it begins with a digit, as a mistyped number would */
    bool ordered; /* its numbers only rise or only fall, as positions do */
    bool comment, after_gap;
} fm_outline;

typedef struct {
    char delimiter;
    fm_outline *row;
    size_t rows, capacity;
    size_t width;   /* the usual one, once any titles are past */
    size_t extent;  /* the greatest among the rows of that width */
    size_t regular; /* how many such rows there are */
    size_t numbers; /* and how many numbers they hold */
} fm_preview;

/* The window, which is in `owner`, is extended as needed. */
FM_MUST bool fm_preview_take(fm_scope *scope, fm_scope *owner, fm_lines *lines, char delimiter,
                             fm_preview *out);

#endif
