/* What a fuzz target defines. */
#ifndef TESTS_FUZZ_HARNESS_H
#define TESTS_FUZZ_HARNESS_H

#include <stdlib.h>

#include "io/source.h"

/* Reads one input, and uses what it has read.  To refuse it is fine, if the scope says why.  An
 * archive comes with its checksums mended, so that the damage reaches its members. */
bool fuzz(fm_scope *scope, fm_source *source);

/* For what must hold of any input that was accepted. */
#define REQUIRE(condition) ((condition) ? (void)0 : abort())

#endif
