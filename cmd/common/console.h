/* Standard error: notes, and progress on a terminal. */
#ifndef CMD_CONSOLE_H
#define CMD_CONSOLE_H

#include <pthread.h>

#include "base/scope.h"

typedef struct {
    fm_listener listener;
    const char *program;
    bool quiet, verbose, terminal;
    pthread_mutex_t lock;
    double next_report; /* the time before which no progress is shown */
    bool reporting;     /* a progress line is on the screen */
} console;

void console_open(console *self, const char *program);

/* Writes a line, whatever -q says. */
void console_say(console *self, const char *line);

/* Wipes the progress line, if there is one. */
void console_close(console *self);

#endif
