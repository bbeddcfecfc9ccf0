/* The table of kinds, and the evaluation of expressions. */
#include "term/term.h"

#include <math.h>
#include <string.h>

/* Each is the array fm_NAME_terms of kind/NAME.c, which ends with a kind that has no name. */
#define KINDS(LIST)                                                                                \
    LIST(align)                                                                                    \
    LIST(arithmetic)                                                                               \
    LIST(compare)                                                                                  \
    LIST(factor)                                                                                   \
    LIST(nonlinear)                                                                                \
    LIST(poly)                                                                                     \
    LIST(scale)                                                                                    \
    LIST(size)                                                                                     \
    LIST(smooth)                                                                                   \
    LIST(snv)

#define DECLARE(name) extern const fm_term_kind fm_##name##_terms[];
#define ENTER(name) fm_##name##_terms,
KINDS(DECLARE)
static const fm_term_kind *const table[] = {KINDS(ENTER)};

const fm_term_kind *fm_term_kind_named(const char *name, const fm_term_kind *previous)
{
    for (size_t t = 0; t < FM_COUNT(table); t++)
        for (const fm_term_kind *kind = table[t]; kind->name; kind++) {
            if (!previous && strcmp(kind->name, name) == 0)
                return kind;
            previous = kind == previous ? NULL : previous;
        }
    return NULL;
}

size_t fm_source_of(const fm_formula *formula, const fm_expression *e)
{
    size_t s = 0;
    while (e->kind)
        e = e->argument[0];
    while (strcmp(formula->source[s].name, e->text) != 0)
        s++;
    return s;
}

bool fm_new_columns(fm_scope *scope, const fm_call *call, size_t width, fm_value *out)
{
    *out = (fm_value){.width = width, .column = FM_NEW(scope, fm_column, width)};
    for (size_t j = 0; out->column && j < width; j++) {
        fm_column *column = &out->column[j];
        column->name = width > 1 ? fm_format(scope, "%s%zu", call->label, j + 1) : call->label;
        if (!column->name || !(column->number = FM_NEW(scope, double, call->rows)))
            return false;
    }
    return out->column != NULL;
}

/* The evaluation's rows of a column. */
static bool pick_rows(fm_scope *scope, const fm_evaluation *on, const fm_column *all, fm_value *out)
{
    fm_column *own = FM_COPY(scope, fm_column, all, 1);
    *out = (fm_value){.width = 1, .column = own};
    if (!own || !on->row)
        return own != NULL;
    if (all->number ? !(own->number = FM_NEW(scope, double, on->rows))
                    : !(own->level = FM_NEW(scope, size_t, on->rows)))
        return false;
    for (size_t i = 0; i < on->rows; i++)
        if (all->number)
            own->number[i] = all->number[on->row[i]];
        else
            own->level[i] = all->level[on->row[i]];
    return true;
}

static bool read_column(fm_scope *scope, const fm_evaluation *on, const fm_expression *e,
                        fm_value *out)
{
    const fm_records *records = on->records;
    const fm_column *column =
        &(e->origin == FM_RESPONSE ? records->response : records->covariate)[e->index];
    if (!column->name)
        return fm_fail(scope, "%s: no column \"%s\"", records->origin->file, e->label);
    if (e->type == FM_OF_NUMBERS && !column->number)
        return fm_fail(scope, "%s: column \"%s\" holds words, which a formula cannot compute with",
                       records->origin->file, e->label);
    if (e->type == FM_OF_LABELS && column->number)
        return fm_fail(scope, "%s: column \"%s\" holds numbers, where labels were expected",
                       records->origin->file, e->label);
    return pick_rows(scope, on, column, out);
}

static bool read_literal(fm_scope *scope, const fm_evaluation *on, const fm_expression *e,
                         fm_value *out)
{
    *out = (fm_value){.text = e->text, .constant = e->constant};
    if (e->type != FM_OF_NUMBERS)
        return true;
    if (!fm_new_columns(scope, &(fm_call){.label = e->label, .rows = on->rows}, 1, out))
        return false;
    fm_fill(fm_view(out->column->number, on->rows, 1), e->constant);
    return true;
}

static bool evaluate(fm_scope *scope, fm_scope *temporary, const fm_evaluation *on,
                     const fm_origin *origin, const fm_expression *e, fm_value *out)
{
    if (e->origin == FM_LITERAL)
        return read_literal(temporary, on, e, out);
    if (e->origin == FM_SOURCE) {
        *out = (fm_value){.curves = on->source[fm_source_of(on->formula, e)]};
        return true;
    }
    if (e->origin != FM_COMPUTED)
        return read_column(temporary, on, e, out);

    fm_call *call = FM_NEW(temporary, fm_call, 1);
    if (!call)
        return false;
    *call = (fm_call){e->kind, e->label, {{0}}, on->rows, origin, on->training, on->pattern};
    for (size_t a = 0; a < FM_MAX_PARAMETERS; a++)
        if (e->argument[a] &&
            !evaluate(scope, temporary, on, origin, e->argument[a], &call->argument[a]))
            return false;
    return (!on->training || !e->kind->learn ||
            e->kind->learn(scope, call, &on->learnt[e->index])) &&
           e->kind->apply(temporary, call, on->learnt[e->index], out);
}

const fm_origin *fm_origins(fm_scope *scope, const fm_evaluation *on)
{
    if (!on->row)
        return on->records->origin;
    fm_origin *origin = FM_NEW(scope, fm_origin, on->rows);
    for (size_t i = 0; origin && i < on->rows; i++)
        origin[i] = on->records->origin[on->row[i]];
    return origin;
}

bool fm_evaluate(fm_scope *scope, fm_scope *temporary, const fm_evaluation *on,
                 const fm_expression *expression, fm_value *out)
{
    const fm_origin *origin = expression->kind ? fm_origins(temporary, on) : on->records->origin;
    return origin && evaluate(scope, temporary, on, origin, expression, out);
}

void fm_learnt_store(fm_archive archive, const fm_expression *e, void *const *learnt)
{
    if (!e || !e->kind)
        return;
    for (size_t a = 0; a < FM_MAX_PARAMETERS; a++)
        fm_learnt_store(archive, e->argument[a], learnt);
    if (e->kind->store)
        e->kind->store(fm_archive_within(archive, "call%zu", e->index), learnt[e->index]);
}

bool fm_learnt_fetch(fm_scope *scope, fm_archive archive, const fm_expression *e, void **learnt)
{
    if (!e || !e->kind)
        return true;
    for (size_t a = 0; a < FM_MAX_PARAMETERS; a++)
        if (!fm_learnt_fetch(scope, archive, e->argument[a], learnt))
            return false;
    return !e->kind->fetch || e->kind->fetch(scope, fm_archive_within(archive, "call%zu", e->index),
                                             &learnt[e->index]);
}
