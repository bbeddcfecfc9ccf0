/* From main's arguments to a tool's run, and from its result to an exit status. */
#include "tool.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/parallel.h"
#include "console.h"
#include "domain/sheet.h"
#include "machine.h"

enum { DEFAULT_SEED = 1 };

typedef struct {
    const tool *tool;
    void *settings;
    console console;
    command line;
    size_t threads;
    int asked; /* 'h' or 'V' for the help or the version, and nothing else */
} invocation;

bool format_is(const command *line, const char *format)
{
    return strcmp(line->format, format) == 0;
}

static bool take_option(fm_scope *scope, invocation *call, int letter)
{
    size_t seed;
    switch (letter) {
    case 'o':
        call->line.output = optarg;
        return *optarg || fm_misuse(scope, "-o has an empty name");
    case 'f':
        call->line.format = optarg;
        return true;
    case 'p':
        return option_params(scope, optarg, &call->line.params);
    case 'j':
        return option_count(scope, letter, optarg, 1, FM_MAX_THREADS, &call->threads);
    case 's':
        if (!option_count(scope, letter, optarg, 0, SIZE_MAX, &seed))
            return false;
        call->line.seed = seed;
        return true;
    case 'q':
    case 'v':
        call->console.quiet = letter == 'q';
        call->console.verbose = letter == 'v';
        return true;
    case 'h':
    case 'V':
        call->asked = letter;
        return true;
    case ':':
        return fm_misuse(scope, "-%c needs an argument", optopt);
    case '?':
        return fm_misuse(scope, "no option -%c", optopt);
    default:
        return call->tool->option(scope, call->settings, letter, optarg);
    }
}

static bool read_options(fm_scope *scope, invocation *call, int argc, char **argv)
{
    const char *letters = fm_format(scope, "+:o:f:p:j:s:qvhV%s", call->tool->letters);
    if (!letters)
        return false;
    while (!call->asked && optind < argc) {
        const char *word = argv[optind];
        if (strcmp(word, "--help") == 0 || strcmp(word, "--version") == 0) {
            call->asked = word[2] == 'h' ? 'h' : 'V';
            break;
        }
        if (strncmp(word, "--", 2) == 0 && word[2])
            return fm_misuse(scope, "no option %s", word);
        const int letter = getopt(argc, argv, letters);
        if (letter == -1)
            break;
        if (!take_option(scope, call, letter))
            return false;
    }
    call->line.operand = argv + optind;
    call->line.operands = (size_t)(argc - optind);
    for (int i = optind; !call->asked && strcmp(argv[optind - 1], "--") != 0 && i < argc; i++)
        if (argv[i][0] == '-' && argv[i][1])
            return fm_misuse(scope, "%s comes after an operand; options go first", argv[i]);
    return true;
}

/* What follows the last dot of -o's name, less any .gz; or "". */
static const char *extension_of(fm_scope *scope, const char *path)
{
    char *name = fm_format(scope, "%s", path ? basename(path) : ""), *dot;
    while (name && (dot = strrchr(name, '.'))) {
        if (strcasecmp(dot, ".gz") != 0)
            return dot + 1;
        *dot = '\0';
    }
    return name ? "" : NULL;
}

/* Any other extension, such as .txt or .out, promises nothing, and gets the default. */
static bool names_a_format(const char *extension)
{
    return fm_is_among(extension, "csv tsv xls xlsx ods json xml html parquet feather "
                                  "npy npz mat rds rda rdata h5 hdf5 nc pkl sav dta "
                                  "mgh mgz gii nii annot label curv vtk vtp vtu ply obj off stl "
                                  "svg png pdf bmp eps gif jpeg jpg ps tif tiff webp "
                                  "zip bz2 xz zst");
}

static bool choose_format(fm_scope *scope, const tool *self, command *line)
{
    const char *formats = self->formats ? self->formats : "csv", *asked = line->format;
    const char *wanted = asked ? asked : extension_of(scope, line->output);
    char *rest = fm_format(scope, "%s", formats);
    if (!wanted || !rest)
        return false;
    line->format = rest;
    for (const char *format; (format = strsep(&rest, " "));)
        if (strcasecmp(format, wanted) == 0) {
            line->format = format;
            return true;
        }
    if (asked)
        return fm_misuse(scope, "-f %s: the formats are: %s", asked, formats);
    return !names_a_format(wanted) ||
           fm_misuse(scope, "-o %s: cannot write %s; the formats are: %s", line->output, wanted,
                     formats);
}

static bool answer(fm_scope *scope, const tool *self, int letter)
{
    fm_sink *out = output_open(scope, NULL, false);
    if (!out)
        return false;
    if (letter == 'V')
        fm_put_format(out, "%s %s\n", self->name, FMTR_VERSION);
    else
        fm_put_format(out,
                      "usage: %s %s\n\n%s\nEvery tool takes -o FILE, -j THREADS, -q, -v, -h and "
                      "-V.  See %s(1) and fmtr(7).\n",
                      self->name, self->synopsis, self->help, self->name);
    return output_close(scope, out);
}

static bool run(fm_scope *scope, invocation *call, int argc, char **argv)
{
    const tool *self = call->tool;
    command *line = &call->line;
    if (!read_options(scope, call, argc, argv))
        return false;
    if (call->asked)
        return answer(scope, self, call->asked);
    if (line->operands < self->least_operands || line->operands > self->most_operands)
        return fm_misuse(scope, "too %s operands",
                         line->operands < self->least_operands ? "few" : "many");
    if (line->params.count && !strchr(self->letters, 'p'))
        return fm_params_all_taken(scope, &line->params, "none");
    scope->threads = machine_threads(call->threads);
    fm_detail(scope, "threads: %zu", scope->threads);
    if (scope->threads > 1 && !fm_blas_takes_threads())
        fm_detail(scope, "this OpenBLAS is serial, so the threads' work is done in turn");
    return choose_format(scope, self, line) && self->run(scope, call->settings, line);
}

int tool_main(const tool *self, void *settings, int argc, char **argv)
{
    /* A closed pipe ends a tool quietly, and a file size limit is an error like a full disk. */
    (void)signal(SIGPIPE, SIG_DFL);
    (void)signal(SIGXFSZ, SIG_IGN);

    invocation call = {.tool = self, .settings = settings, .line.seed = DEFAULT_SEED};
    console_open(&call.console, self->name);
    call.console.listener.may_read = output_spares;
    fmtr_error error = {0};
    fm_scope scope = {.error = &error, .listener = &call.console.listener, .threads = 1};

    /* Once it has freed a block this large, glibc keeps twice as much for reuse.  Otherwise a small
     * fit's scratch matrices go back to the kernel and fault in again, over and over.  The second
     * block comes from the heap, and leaves it on huge pages. */
    fm_free(&scope, FM_NEW(&scope, char, 8 << 20));
    fm_free(&scope, FM_NEW(&scope, char, 7 << 20));
    const bool succeeded = run(&scope, &call, argc, argv);
    (void)close(STDOUT_FILENO); /* so that the next tool in a pipe need not wait for the exit */
    fm_scope_release(&scope);
    console_close(&call.console);
    if (succeeded)
        return 0;

    console_say(&call.console, error.message);
    if (error.status != FMTR_BAD_USAGE)
        return 1;
    (void)fprintf(stderr, "usage: %s %s\n", self->name, self->synopsis);
    return 2;
}
