/* What every tool shares: start-up, the common options, messages and the output file. */
#ifndef CMD_TOOL_H
#define CMD_TOOL_H

#include "base/labels.h"
#include "base/params.h"
#include "io/sink.h"
#include "io/source.h"

/* The command line, once the options are read. */
typedef struct {
    char **operand;
    size_t operands;
    const char *output; /* -o, or NULL */
    const char *format; /* -f, else -o's extension, else the first of the tool's formats */
    fm_params params;   /* -p */
    uint64_t seed;      /* -s */
} command;

typedef struct {
    const char *name;
    const char *synopsis; /* as in the manual, after the name */
    const char *help;     /* what it does, its own options, and an example */
    const char *letters;  /* for getopt: its own, and "p:" if it has parameters */
    const char *formats;  /* such as "csv npy", the default first */
    size_t least_operands, most_operands;
    bool (*option)(fm_scope *scope, void *settings, int letter, const char *argument);
    bool (*run)(fm_scope *scope, void *settings, command *line);
} tool;

/* Returns the exit status. */
int tool_main(const tool *self, void *settings, int argc, char **argv);

/* Opens operand `index`, or standard input if there are fewer. */
FM_MUST fm_source *open_operand(fm_scope *scope, const command *line, size_t index);

/* Both refuse to read standard input twice; the first is for a file that the library opens. */
FM_MUST bool claim_input(fm_scope *scope, const char *path);
FM_MUST fm_source *open_input(fm_scope *scope, const char *path);

bool format_is(const command *line, const char *format);

/* An option's argument, as a whole number from `least` to `most`, or as names between commas. */
FM_MUST bool option_count(fm_scope *scope, int letter, const char *argument, size_t least,
                          size_t most, size_t *out);
FM_MUST bool option_names(fm_scope *scope, int letter, const char *argument, fm_labels *out);

/* The arguments of -I and -p. */
FM_MUST bool option_level(fm_scope *scope, const char *argument, double *out);
FM_MUST bool option_params(fm_scope *scope, const char *argument, fm_params *params);

/* Output to `path`, or to standard output if that is NULL or "-"; gzip if it ends in .gz or .mgz.
 * A file takes its name only in output_close, and vanishes if the scope ends or a signal comes
 * first.  A file that is also an input is refused, and so is binary output to a terminal. */
FM_MUST fm_sink *output_open(fm_scope *scope, const char *path, bool binary);
FM_MUST bool output_close(fm_scope *scope, fm_sink *sink);

/* Notes that the descriptor is an input; false if its file is an open output. */
bool output_spares(int descriptor);

/* The arguments of an option that may be repeated. */
typedef struct {
    const char **item;
    size_t count, capacity;
} word_list;

FM_MUST bool add_word(fm_scope *scope, word_list *list, const char *word);

#endif
