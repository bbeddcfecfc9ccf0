/* The words that pass through a scope: errors, notes and progress. */
#include "base/scope.h"

#include <stdarg.h>
#include <stdio.h>

FM_PRINTF(3, 0) static void one_line(char *line, size_t size, const char *format, va_list arguments)
{
    (void)vsnprintf(line, size, format, arguments); /* a long message is cut */
    for (; *line; line++)
        if ((unsigned char)*line < ' ' || *line == '\x7f')
            *line = ' ';
}

char *fm_format(fm_scope *scope, const char *format, ...)
{
    va_list measuring, writing;
    va_start(measuring, format);
    va_copy(writing, measuring);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, measuring) + 1;
    char *text = FM_NEW(scope, char, fm_max(size, 1));
    if (text)
        (void)vsnprintf(text, size, format, writing);
    va_end(writing);
    va_end(measuring);
    return text;
}

void fm_report(fm_scope *scope, fmtr_status status, const char *format, ...)
{
    fmtr_error error = {.status = status}; /* the arguments may point into the old one */
    va_list arguments;
    va_start(arguments, format);
    one_line(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    *scope->error = error;
}

void fm_locate(fm_scope *scope, const char *place)
{
    fm_report(scope, scope->error->status, "%s: %s", place, scope->error->message);
}

void fm_tell(const fm_scope *scope, fm_level level, const char *format, ...)
{
    if (!scope->listener)
        return;
    char line[sizeof scope->error->message];
    va_list arguments;
    va_start(arguments, format);
    one_line(line, sizeof line, format, arguments);
    va_end(arguments);
    scope->listener->note(scope->listener->context, level, line);
}

void fm_progress(const fm_scope *scope, const char *what, size_t done, size_t total)
{
    if (scope->listener)
        scope->listener->progress(scope->listener->context, what, done, total);
}
