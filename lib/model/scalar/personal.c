/* A level's intervals need the mean curve of its rows, so a model holds that beside its
 * coefficient. */
#include "model/scalar/personal.h"

#include "data/groups.h"
#include "model/scalar/random.h"

static bool note_levels(fm_scope *scope, const fm_problem *problem, const fm_column *column)
{
    FM_SCRATCH(scratch, scope);
    const fm_column *group = &problem->frame->records->group;
    const bool own = fm_names_people(column->name);
    const bool people = own || (group->name && fm_names_people(group->name));
    size_t *owner = FM_NEW(scratch, size_t, column->levels.count); /* from 1; FM_NONE if several */
    size_t alone = 0, fitted = 0;
    if (!owner)
        return false;
    for (const size_t *i = problem->row; i < problem->row + problem->rows; i++) {
        const size_t level = column->level[*i], unit = own ? level : people ? group->level[*i] : *i;
        if (level != FM_NONE)
            owner[level] = !owner[level] || owner[level] == unit + 1 ? unit + 1 : FM_NONE;
    }
    for (size_t level = 0; level < column->levels.count; level++) {
        fitted += owner[level] != 0;
        alone += owner[level] != 0 && owner[level] != FM_NONE;
    }
    if (alone)
        fm_note(scope,
                "%zu of the %zu levels of \"%s\" %s to one %s, whose own values the model reveals; "
                "mind that before you share it",
                alone, fitted, column->name, alone > 1 ? "each belong" : "belongs",
                people ? "person" : "row");
    return true;
}

bool fm_note_personal(fm_scope *scope, const fm_candidate *candidate)
{
    const fm_problem *problem = &candidate->problem;
    const fm_formula *formula = problem->frame->formula;
    const fm_records *records = problem->frame->records;
    size_t sites = FM_NONE;
    if (candidate->random && candidate->random->sites) {
        const fm_random_term *term = &formula->random[fm_site_term(formula)];
        sites = term->by[term->depth - 1];
    }
    for (size_t c = 0; c < formula->covariates; c++)
        if (records->covariate[c].level && (c == sites || !formula->covariate[c].random_only) &&
            !note_levels(scope, problem, &records->covariate[c]))
            return false;
    return !records->task.name || note_levels(scope, problem, &records->task);
}
