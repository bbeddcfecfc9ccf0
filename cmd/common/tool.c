/* From main's arguments to a tool's run, and from its result to an exit status. */
#include "tool.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/parallel.h"
#include "console.h"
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

static bool choose_format(fm_scope *scope, const tool *self, command *line)
{
    char *rest = fm_format(scope, "%s", self->formats ? self->formats : "csv");
    if (!rest)
        return false;
    const char *asked = line->format;
    const char *dot = line->output ? strrchr(line->output, '.') : NULL;
    const char *wanted = asked ? asked : dot ? dot + 1 : "";
    line->format = rest;
    for (const char *format; (format = strsep(&rest, " "));)
        if (strcasecmp(format, wanted) == 0) {
            line->format = format;
            return true;
        }
    return !asked || fm_misuse(scope, "-f %s: the formats are: %s", asked,
                               self->formats ? self->formats : "csv");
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
    return choose_format(scope, self, line) && self->run(scope, call->settings, line);
}

int tool_main(const tool *self, void *settings, int argc, char **argv)
{
    /* A closed pipe ends a tool quietly, and a file size limit is an error like a full disk. */
    (void)signal(SIGPIPE, SIG_DFL);
    (void)signal(SIGXFSZ, SIG_IGN);

    invocation call = {.tool = self, .settings = settings, .line.seed = DEFAULT_SEED};
    console_open(&call.console, self->name);
    fmtr_error error = {0};
    fm_scope scope = {.error = &error, .listener = &call.console.listener, .threads = 1};
    const bool succeeded = run(&scope, &call, argc, argv);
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
