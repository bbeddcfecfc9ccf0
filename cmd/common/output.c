/* Output that is whole or absent: it is written beside its file, and renamed when complete. */
#include "tool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The one open output.  It is global for the signal handler's sake. */
static struct {
    const char *name;
    int descriptor;
    volatile sig_atomic_t drafting;
    char draft[PATH_MAX], target[PATH_MAX];
} current = {.descriptor = -1};

static const int fatal_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGPIPE, SIGALRM,
                                    SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};

static void remove_draft(void)
{
    if (current.drafting)
        unlink(current.draft);
    current.drafting = false;
}

static void on_signal(int number)
{
    remove_draft();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void abandon(void *unused)
{
    (void)unused;
    if (current.descriptor >= 0)
        close(current.descriptor);
    current.descriptor = -1;
    remove_draft();
}

static bool fail_with_errno(fm_scope *scope)
{
    fm_report(scope, FMTR_SYSTEM, "%s: %s", current.name, strerror(errno));
    return false;
}

/* No signal may come between making the draft and noting that it is there. */
static int make_draft(void)
{
    sigset_t fatal, before;
    sigemptyset(&fatal);
    for (size_t i = 0; i < FM_COUNT(fatal_signals); i++)
        sigaddset(&fatal, fatal_signals[i]);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    for (size_t i = 0; i < FM_COUNT(fatal_signals); i++)
        if (signal(fatal_signals[i], on_signal) == SIG_IGN) /* as under nohup */
            (void)signal(fatal_signals[i], SIG_IGN);
    const int descriptor = mkstemp(current.draft);
    current.drafting = descriptor >= 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return descriptor;
}

/* Opens a draft beside the file, which keeps its mode and any link to it.  A device or a named
 * pipe cannot be replaced, and is opened itself.  Returns -1 with errno on failure. */
static int open_file(const char *path)
{
    struct stat old, link;
    const bool exists = stat(path, &old) == 0;
    if (exists && (!S_ISREG(old.st_mode) || strncmp(path, "/dev/std", 8) == 0))
        return open(path, O_WRONLY | O_APPEND);
    const bool linked = exists && lstat(path, &link) == 0 && S_ISLNK(link.st_mode);
    (void)snprintf(current.target, PATH_MAX, "%s", path);
    if ((exists && access(path, W_OK) != 0) || (linked && !realpath(path, current.target)))
        return -1;

    const int folder = (int)(basename(current.target) - current.target);
    if (strlen(path) >= PATH_MAX ||
        snprintf(current.draft, PATH_MAX, "%.*s.fmtr-XXXXXX", folder, current.target) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return -1;
    }
    const mode_t mask = umask(0);
    umask(mask);
    const int descriptor = make_draft();
    if (descriptor >= 0) /* some file systems have no modes */
        (void)fchmod(descriptor, exists ? old.st_mode & 0777 : 0666 & ~mask);
    return descriptor;
}

fm_sink *output_open(fm_scope *scope, const char *path, bool binary)
{
    const bool to_file = path && strcmp(path, "-") != 0;
    current.name = to_file ? path : "standard output";
    if (!fm_defer(scope, abandon, NULL))
        return NULL;
    current.descriptor = to_file ? open_file(path) : dup(STDOUT_FILENO);
    if (current.descriptor < 0) {
        (void)fail_with_errno(scope);
        return NULL;
    }
    if (binary && isatty(current.descriptor)) {
        fm_report(scope, FMTR_BAD_USAGE, "the output is binary; redirect it, or give -o FILE");
        return NULL;
    }
    return fm_sink_open(scope, current.descriptor, current.name);
}

bool output_close(fm_scope *scope, fm_sink *sink)
{
    if (!fm_sink_flush(scope, sink))
        return false;
    const int descriptor = current.descriptor;
    current.descriptor = -1;
    if (close(descriptor) != 0 || (current.drafting && rename(current.draft, current.target) != 0))
        return fail_with_errno(scope);
    current.drafting = false;
    return true;
}
