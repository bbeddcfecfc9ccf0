/* s(nir()): a smooth function of the whole curve.  The curves pass as they are, since the kernel is
 * chosen with the responses, in model/scalar/nonlinear.c. */
#include "term/term.h"

static bool apply(fm_scope *scope, const fm_call *call, const void *learnt, fm_value *out)
{
    (void)scope, (void)learnt;
    *out = call->argument[0];
    return true;
}

const fm_term_kind fm_nonlinear_terms[] = {
    {"s", "one function, such as x()", {{"x", FM_OF_CURVES, false}}, FM_OF_KERNEL, .apply = apply},
    {0}};
