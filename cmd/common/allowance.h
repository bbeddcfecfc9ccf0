/* How many processors a scheduler or a container has granted. */
#ifndef CMD_ALLOWANCE_H
#define CMD_ALLOWANCE_H

#include <stddef.h>

/* The positive number that a variable's value begins with, or 0.  Accepts NULL. */
size_t allowance_count(const char *text);

/* The least that any grants, the user's own count among them.  0 stands for no limit. */
size_t allowance(size_t users_own);

#endif
