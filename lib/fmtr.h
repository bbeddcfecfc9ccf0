/* fmtr: regression with curves and surfaces.  The library's public interface.
 *
 * This header includes no other of the project's, so every layer may use its types.
 * SPDX-License-Identifier: GPL-3.0-or-later */
#ifndef FMTR_H
#define FMTR_H

#include <stddef.h>

#define FMTR_VERSION "0.1.0"

typedef enum fmtr_status {
    FMTR_OK,
    FMTR_BAD_DATA,  /* an input is malformed, or cannot identify the model */
    FMTR_BAD_USAGE, /* the request contradicts itself */
    FMTR_NO_MEMORY,
    FMTR_NO_FIT, /* a factorisation broke down, or an iteration did not converge */
    FMTR_SYSTEM  /* a read or a write failed */
} fmtr_status;

/* Why a call failed, as one line without its newline. */
typedef struct fmtr_error {
    fmtr_status status;
    char message[512];
} fmtr_error;

#endif
