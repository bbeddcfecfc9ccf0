/* Output that is whole or absent, and otherwise as the shell's > leaves it.
 *
 * A draft is written beside the file, and renamed when complete.  A rename would lose a file's
 * other hard links, or an owner or attribute that the draft cannot be given; then the complete
 * draft is copied into the file instead. */
#include "tool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MOST_LINKS = 40, BLOCK = 1 << 16 };

typedef struct output {
    struct output *next;
    const char *name;
    fm_sink *sink;
    int descriptor;     /* what the sink writes */
    int old;            /* the file that a draft is to replace, or -1 */
    struct stat status; /* of the file that will change; zeros if it is new */
    bool renaming;
    char draft[PATH_MAX], target[PATH_MAX]; /* the draft's name is empty unless it exists */
} output;

typedef struct input {
    struct input *next;
    dev_t device;
    ino_t inode;
} input;

/* Global for the signal handler's sake.  The outputs change only while there is one thread. */
static output *outputs;
static input *inputs;
static pthread_mutex_t inputs_lock = PTHREAD_MUTEX_INITIALIZER;

static bool harms(const output *out, const input *in)
{
    return S_ISREG(out->status.st_mode) && out->status.st_dev == in->device &&
           out->status.st_ino == in->inode;
}

bool output_spares(int descriptor)
{
    struct stat status;
    input *in = fstat(descriptor, &status) == 0 ? malloc(sizeof *in) : NULL;
    if (!in)
        return true;
    pthread_mutex_lock(&inputs_lock);
    *in = (input){inputs, status.st_dev, status.st_ino};
    inputs = in;
    pthread_mutex_unlock(&inputs_lock);
    for (const output *out = outputs; out; out = out->next)
        if (harms(out, in))
            return false;
    return true;
}

static void on_signal(int number)
{
    for (const output *out = outputs; out; out = out->next)
        if (*out->draft)
            unlink(out->draft);
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

/* Holds back the signals that end a tool, and returns the mask to go back to. */
static sigset_t hold_signals(void)
{
    static const int fatal[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGPIPE, SIGALRM,
                                SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < FM_COUNT(fatal); i++)
        sigaddset(&held, fatal[i]);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    for (size_t i = 0; i < FM_COUNT(fatal); i++)
        if (signal(fatal[i], on_signal) == SIG_IGN) /* as under nohup */
            (void)signal(fatal[i], SIG_IGN);
    return before;
}

static void abandon(void *thing)
{
    output *out = thing, **link = &outputs;
    if (out->descriptor >= 0)
        close(out->descriptor);
    if (out->old >= 0)
        close(out->old);
    if (*out->draft)
        unlink(out->draft);
    while (*link != out)
        link = &(*link)->next;
    *link = out->next;
}

static bool fail_with_errno(fm_scope *scope, const output *out)
{
    fm_report(scope, FMTR_SYSTEM, "%s: %s", out->name, strerror(errno));
    return false;
}

static int folder_length(const char *path)
{
    return (int)(basename(path) - path);
}

/* Whether snprintf's path was not cut. */
static bool fits(int length)
{
    if (length >= PATH_MAX)
        errno = ENAMETOOLONG;
    return length < PATH_MAX;
}

/* The descriptor that a name such as /dev/fd/3 stands for, or -1. */
static int descriptor_named(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    static const char *const standard[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    for (int i = 0; i < (int)FM_COUNT(standard); i++)
        if (strcmp(path, standard[i]) == 0)
            return i;
    for (size_t i = 0; i < FM_COUNT(folders); i++)
        if (strncmp(path, folders[i], strlen(folders[i])) == 0) {
            char *end;
            const long number = strtol(path + strlen(folders[i]), &end, 10);
            if (!*end && end[-1] != '/' && number >= 0 && number <= INT_MAX)
                return (int)number;
        }
    return -1;
}

/* Follows symbolic links, dangling ones too, as far as a descriptor's name. */
static bool follow_links(const char *path, char target[PATH_MAX])
{
    char link[PATH_MAX];
    if (!fits(snprintf(target, PATH_MAX, "%s", path)))
        return false;
    for (int hops = 0; hops < MOST_LINKS && descriptor_named(target) < 0; hops++) {
        const ssize_t size = readlink(target, link, sizeof link);
        if (size <= 0)
            break;
        const int folder = *link == '/' ? 0 : folder_length(target);
        if (!fits(folder + (int)size))
            return false;
        memcpy(target + folder, link, (size_t)size);
        target[folder + size] = '\0';
    }
    return true;
}

/* Unlike mkstemp, this lets the umask or the folder's default ACL decide what `mode` becomes. */
static bool make_draft(output *out, const char *folder, int length, mode_t mode)
{
    const sigset_t before = hold_signals();
    static unsigned serial;
    do {
        if (!fits(snprintf(out->draft, PATH_MAX, "%.*s%s.fmtr-%ld-%u", length, folder,
                           length && folder[length - 1] != '/' ? "/" : "", (long)getpid(),
                           serial++)))
            break;
        out->descriptor = open(out->draft, O_RDWR | O_CREAT | O_EXCL, mode);
    } while (out->descriptor < 0 && errno == EEXIST);
    if (out->descriptor < 0)
        *out->draft = '\0';
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return out->descriptor >= 0;
}

/* Gives the draft the old file's owner, group, mode, ACL and other extended attributes. */
static bool imitate(const output *out)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    const ssize_t listed = flistxattr(out->old, names, sizeof names);
    if ((listed < 0 && errno != ENOTSUP) ||
        fchown(out->descriptor, out->status.st_uid, out->status.st_gid) != 0)
        return false;
    (void)fremovexattr(out->descriptor, "system.posix_acl_access"); /* inherited, if any */
    (void)fchmod(out->descriptor, out->status.st_mode & 0777); /* some file systems have no modes */
    for (ssize_t at = 0; at < listed; at += (ssize_t)strlen(names + at) + 1) {
        const ssize_t size = fgetxattr(out->old, names + at, value, sizeof value);
        if (size < 0 || fsetxattr(out->descriptor, names + at, value, (size_t)size, 0) != 0)
            return false;
    }
    return true;
}

/* False with errno on failure. */
static bool open_file(output *out, const char *path)
{
    if (!follow_links(path, out->target))
        return false;
    const int named = descriptor_named(out->target);
    const int file = named >= 0 ? dup(named) : open(path, O_WRONLY | O_NOCTTY);
    if (file < 0)
        return errno == ENOENT &&
               (out->renaming = make_draft(out, out->target, folder_length(out->target), 0666));

    const bool known = fstat(file, &out->status) == 0;
    if (!known || named >= 0 || !S_ISREG(out->status.st_mode)) { /* there is nothing to replace */
        out->descriptor = file;
        return known;
    }
    out->old = file;
    if (make_draft(out, out->target, folder_length(out->target), 0600)) {
        out->renaming = out->status.st_nlink == 1 && imitate(out);
        return true;
    }
    const char *chosen = getenv("TMPDIR"), *elsewhere = chosen ? chosen : P_tmpdir;
    return (errno == EACCES || errno == EROFS) &&
           make_draft(out, elsewhere, (int)strlen(elsewhere), 0600);
}

static bool begin(fm_scope *scope, output *out, const char *path, bool binary)
{
    if (!open_file(out, path))
        return fail_with_errno(scope, out);
    for (const input *in = inputs; in; in = in->next)
        if (harms(out, in))
            return fm_misuse(scope, "%s is both an input and the output", out->name);
    if (binary && isatty(out->descriptor))
        return fm_misuse(scope, "the output is binary; redirect it, or give -o FILE");
    const char *dot = strrchr(path, '.');
    const bool gzip = dot && (strcasecmp(dot, ".gz") == 0 || strcasecmp(dot, ".mgz") == 0);
    return (out->sink = fm_sink_open(scope, out->descriptor, out->name)) &&
           (!gzip || fm_sink_compress(scope, out->sink));
}

fm_sink *output_open(fm_scope *scope, const char *path, bool binary)
{
    const bool to_file = path && strcmp(path, "-") != 0;
    output *out = FM_NEW(scope, output, 1);
    if (!out)
        return NULL;
    out->name = to_file ? path : "standard output";
    out->descriptor = out->old = -1;
    out->next = outputs;
    outputs = out;
    return fm_defer(scope, abandon, out) &&
                   begin(scope, out, to_file ? path : "/dev/stdout", binary)
               ? out->sink
               : NULL;
}

/* The room is taken first, so that a full disk leaves the old file as it was. */
static bool copy_draft(const output *out)
{
    const off_t size = lseek(out->descriptor, 0, SEEK_END);
    if (size < 0 ||
        (size && fallocate(out->old, FALLOC_FL_KEEP_SIZE, 0, size) != 0 && errno != EOPNOTSUPP))
        return false;
    char block[BLOCK];
    for (off_t done = 0; done < size;) {
        const ssize_t got = pread(out->descriptor, block, sizeof block, done);
        const ssize_t put = got > 0 ? pwrite(out->old, block, (size_t)got, done) : -1;
        if (put < 0)
            return false;
        done += put;
    }
    return ftruncate(out->old, size) == 0 && (fsync(out->old) == 0 || errno == EINVAL);
}

static bool install_draft(output *out)
{
    if (fsync(out->descriptor) != 0 && errno != EINVAL)
        return false;
    if (out->renaming && rename(out->draft, out->target) == 0) {
        *out->draft = '\0';
        return true;
    }
    return out->old >= 0 && copy_draft(out); /* also for a file that is a mount point */
}

bool output_close(fm_scope *scope, fm_sink *sink)
{
    output *out = outputs;
    while (out->sink != sink)
        out = out->next;
    if (!fm_sink_flush(scope, sink))
        return false;
    const sigset_t before = hold_signals();
    const bool installed = !*out->draft || install_draft(out);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!installed)
        return fail_with_errno(scope, out);
    const int descriptor = out->descriptor;
    out->descriptor = -1;
    return close(descriptor) == 0 || fail_with_errno(scope, out);
}
