/* A failed write to standard error is ignored: there is nowhere left to report it. */
#include "console.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define FIRST_REPORT 1.0 /* seconds; quick work shows nothing */
#define REPORT_EVERY 0.2

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void console_close(console *self)
{
    if (self->reporting)
        (void)fputs("\r\033[K", stderr);
    self->reporting = false;
}

void console_say(console *self, const char *line)
{
    pthread_mutex_lock(&self->lock);
    console_close(self);
    (void)fprintf(stderr, "%s: %s\n", self->program, line);
    pthread_mutex_unlock(&self->lock);
}

static void note(void *context, fm_level level, const char *line)
{
    console *self = context;
    if (level == FM_NOTE ? !self->quiet : self->verbose)
        console_say(self, line);
}

static void progress(void *context, const char *what, size_t done, size_t total)
{
    console *self = context;
    if (!self->terminal || self->quiet)
        return;
    pthread_mutex_lock(&self->lock);
    if (done == total) {
        console_close(self);
    } else if (now() >= self->next_report) {
        (void)fprintf(stderr, "\r\033[K%s: %s: %zu", self->program, what, done);
        if (total)
            (void)fprintf(stderr, " of %zu", total);
        self->reporting = true;
        self->next_report = now() + REPORT_EVERY;
    }
    pthread_mutex_unlock(&self->lock);
}

void console_open(console *self, const char *program)
{
    *self = (console){.listener = {.note = note, .progress = progress, .context = self},
                      .program = program,
                      .terminal = isatty(STDERR_FILENO),
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .next_report = now() + FIRST_REPORT};
}
