/* .npy arrays. */
#include "harness.h"

#include <math.h>

#include "io/npy.h"

bool fuzz(fm_scope *scope, fm_source *source)
{
    fm_npy npy;
    double *values;
    if (!fm_npy_open(scope, source, &npy) || !fm_npy_read_all(scope, &npy, &values))
        return false;
    for (size_t i = 0; i < fm_npy_count(&npy.shape); i++)
        REQUIRE(!isinf(values[i]));
    return true;
}
