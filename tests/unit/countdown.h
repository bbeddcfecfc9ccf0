/* An allocator that fails on a countdown.  The linker sends the library's allocations here. */
#ifndef TESTS_COUNTDOWN_H
#define TESTS_COUNTDOWN_H

#include "base/scope.h"

typedef bool starved_work(fm_scope *scope, const void *context);

/* Runs `work` with its first allocation failing, then its second, and so on until it needs no more.
 * Each failure must be reported as want of memory; the sanitizers see to leaks and crashes. */
void starve(fm_scope *scope, starved_work *work, const void *context);

#endif
