/* I(oil == "olive"): whether each row has a label, as 0 or 1. */
#include <math.h>
#include <string.h>

#include "term/term.h"

static bool apply(fm_scope *scope, const fm_call *call, const void *learnt, fm_value *out)
{
    (void)learnt;
    const bool equal = call->kind->name[0] == '=';
    if (!fm_new_columns(scope, call, 1, out))
        return false;
    for (size_t i = 0; i < call->rows; i++) {
        const char *label = fm_label_of(call->argument[0].column, i);
        out->column->number[i] =
            label ? (double)((strcmp(label, call->argument[1].text) == 0) == equal) : NAN;
    }
    return true;
}

#define COMPARISON(name)                                                                           \
    {                                                                                              \
        name, "a column and a label", {{"x", FM_OF_LABELS, false}, {"y", FM_OF_TEXT, false}},      \
            FM_OF_NUMBERS, .apply = apply                                                          \
    }

const fm_term_kind fm_compare_terms[] = {COMPARISON("=="), COMPARISON("!="), {0}};
