#include "term/absorb.h"

#include <string.h>

#include "term/term.h"

enum { MOST_REPORTED = 100 }; /* levels that get coefficients */

/* The covariate that a variable is, as such or as factor() of it; otherwise FM_NONE. */
static size_t covariate_of(const fm_expression *e)
{
    if (e->origin == FM_COMPUTED && e->type == FM_OF_LABELS && !e->argument[1])
        e = e->argument[0];
    return e->origin == FM_COVARIATE ? e->index : FM_NONE;
}

static bool is_main_effect_only(const fm_formula *formula, size_t variable)
{
    size_t orders = 0;
    for (const fm_term *term = formula->term; term < formula->term + formula->terms; term++)
        for (size_t s = 0; s < term->order; s++)
            orders += term->variable[s] == variable ? term->order : 0;
    return orders == 1;
}

size_t fm_absorbable(const fm_formula *formula, const fm_records *records)
{
    if (!records->group.name || records->group.levels.count <= MOST_REPORTED ||
        !formula->intercept || formula->randoms)
        return FM_NONE;
    for (size_t v = 0; v < formula->variables; v++) {
        const size_t c = covariate_of(formula->variable[v]);
        if (c != FM_NONE && records->covariate[c].level &&
            strcmp(records->covariate[c].name, records->group.name) == 0 &&
            is_main_effect_only(formula, v))
            return v;
    }
    return FM_NONE;
}

const fm_formula *fm_formula_absorb(fm_scope *scope, const fm_formula *formula, size_t variable)
{
    const size_t c = covariate_of(formula->variable[variable]);
    if (c == FM_NONE || !is_main_effect_only(formula, variable)) {
        fm_report(scope, FMTR_BAD_DATA, "%s cannot be absorbed",
                  formula->variable[variable]->label);
        return NULL;
    }
    fm_formula *out = FM_COPY(scope, fm_formula, formula, 1);
    if (!out || !(out->term = FM_NEW(scope, fm_term, formula->terms)) ||
        !(out->variable = FM_NEW(scope, const fm_expression *, formula->variables)) ||
        !(out->covariate = FM_COPY(scope, fm_covariate, formula->covariate, formula->covariates)))
        return NULL;
    out->absorbed = variable + 1;
    out->covariate[c].random_only = true;
    out->variables = out->terms = 0;
    for (size_t v = 0; v < formula->variables; v++)
        if (v != variable)
            out->variable[out->variables++] = formula->variable[v];
    for (size_t t = 0; t < formula->terms; t++) {
        fm_term term = formula->term[t];
        if (*term.variable == variable)
            continue;
        for (size_t s = 0; s < term.order; s++)
            term.variable[s] -= term.variable[s] > variable;
        out->term[out->terms++] = term;
    }
    return out;
}
