/* Formulas. */
#include "harness.h"
#include "term/parse.h"

bool fuzz(fm_scope *scope, fm_source *source)
{
    char *text;
    size_t size;
    fm_formula formula;
    if (!fm_source_rest(scope, source, &text, &size) || !fm_formula_parse(scope, text, &formula))
        return false;
    REQUIRE(formula.functions > 0);
    for (const fm_term *term = formula.term; term < formula.term + formula.terms; term++) {
        REQUIRE(term->order > 0 && term->variable[term->order - 1] < formula.variables);
        REQUIRE(term == formula.term || term[-1].order <= term->order);
        for (size_t s = 1; s < term->order; s++)
            REQUIRE(term->variable[s - 1] < term->variable[s]);
    }
    return true;
}
