/* factor(x) and relevel(g, "control"): a column as labels, whose first level is the reference. */
#include "term/term.h"

static bool as_factor(fm_scope *scope, const fm_call *call, const void *learnt, fm_value *out)
{
    (void)scope, (void)learnt;
    *out = call->argument[0];
    return true;
}

/* New data need not have the reference, so only a fit insists on it. */
static bool relevel(fm_scope *scope, const fm_call *call, const void *learnt, fm_value *out)
{
    (void)learnt;
    const fm_column *given = call->argument[0].column;
    const char *reference = call->argument[1].text;
    const size_t first = fm_labels_find(&given->levels, reference);
    fm_column *own = FM_NEW(scope, fm_column, 1);
    if (!own || !(own->level = FM_NEW(scope, size_t, call->rows)) ||
        (first != FM_NONE && !fm_labels_add(scope, &own->levels, reference, NULL)) ||
        !fm_labels_add_all(scope, &own->levels, given->levels.name, given->levels.count))
        return false;
    bool seen = false;
    for (size_t i = 0; i < call->rows; i++) {
        const size_t level = given->level[i];
        own->level[i] = first == FM_NONE || level > first ? level : level == first ? 0 : level + 1;
        seen |= first != FM_NONE && level == first;
    }
    own->name = given->name;
    *out = (fm_value){.width = 1, .column = own};
    return seen || !call->training ||
           fm_fail(scope, "%s: %s: no row that is fitted has the level \"%s\"", call->origin->file,
                   call->label, reference);
}

const fm_term_kind fm_factor_terms[] = {
    {"factor", "one column", {{"x", FM_OF_LABELS, false}}, FM_OF_LABELS, .apply = as_factor},
    {"as.factor", "one column", {{"x", FM_OF_LABELS, false}}, FM_OF_LABELS, .apply = as_factor},
    {"relevel",
     "a column, and the reference level between quotes",
     {{"x", FM_OF_LABELS, false}, {"ref", FM_OF_TEXT, false}},
     FM_OF_LABELS,
     .apply = relevel},
    {0}};
