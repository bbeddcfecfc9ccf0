/* fmtr-fit's options and operands, which fmtr-gcv, -test and -reduce share. */
#ifndef CMD_FITTING_H
#define CMD_FITTING_H

#include "model/model.h"
#include "tool.h"

#define FITTING_LETTERS "b:c:G:g:i:k:l:M:m:P:p:r:uw:"

#define DATA_HELP                                                                                  \
    "  -m NAME=FILE   a function's values; NAME=@COLUMN for a file on each row\n"                  \
    "  -i COLUMNS     the id columns (id)\n"                                                       \
    "  -G COLUMN      groups of dependent rows; -G none for no groups\n"                           \
    "  -w COLUMN      weights\n"                                                                   \
    "  -u             no centring or scaling\n"

#define FITTING_HELP                                                                               \
    "  -b BASIS       a basis file, or NAME=FILE; repeat it to have the best chosen\n"             \
    "  -k SIZE        the size of the default basis\n"                                             \
    "  -p NAME=VALUE  fix a parameter; -p @TABLE takes fmtr-gcv's best row\n"                      \
    "  -c CRITERION   reml learns the prior (the default); gcv, plain, cv, cv:FOLDS\n"             \
    "                 and cv:COLUMN tune the papers' estimators\n" DATA_HELP

#define SCALAR_HELP                                                                                \
    "For scalar responses:\n"                                                                      \
    "  -g LAPLACIAN   share strength over a graph of tasks\n"                                      \
    "  -r RANK        bound the rank; -r auto chooses it\n"                                        \
    "  -M MANIFOLD    unit or orthonormal\n"                                                       \
    "  -P LEFT:RIGHT  a further penalty\n"                                                         \
    "  -l LOSSES      gaussian, binomial, poisson, quantile:W or huber[:C]\n"

/* Zeroed at first.  A tool with options of its own puts this first in its settings. */
typedef struct {
    word_list bases, penalties, losses;
    const char *graph;
    bool shard;        /* the data are some of a study's rows */
    int scalar_option; /* one that was given and needs a scalar response, or 0 */

    fm_formula formula;
    fm_request request;
    fm_inputs inputs;
    fm_data data;
} fitting;

/* A tool's `option`, for `settings` that are a fitting. */
FM_MUST bool fitting_option(fm_scope *scope, void *settings, int letter, const char *argument);

/* Parses the formula, and reads the options' files and the tables or summaries. */
FM_MUST bool fitting_read(fm_scope *scope, fitting *self, const command *line);

/* The argument of -m. */
FM_MUST bool option_matrix(fm_scope *scope, const char *argument, fm_inputs *inputs);

/* Opens the DATA operands, which follow the first. */
FM_MUST bool open_tables(fm_scope *scope, const command *line, fm_inputs *inputs);

/* A record's label as a cell, or NA. */
void put_label(fm_sink *sink, const fm_column *column, size_t record);

/* Its id cells, or its number from 1 if there are none; with FM_NONE, their headings. */
void put_id(fm_sink *sink, const fm_records *records, size_t record);

#endif
