/* Sorts a formula's tree into responses, functions, offsets, terms and random terms. */
#include "term/parse.h"

#include <string.h>

#include "base/sort.h"
#include "term/bind.h"
#include "term/set.h"

enum { MAX_RANDOM = 64 };

typedef struct {
    fm_binder binder;
    fm_term_store expansion;
    fm_scope *scope;
    fm_formula *whole;
    fm_formula *part; /* that takes variables and terms: the whole, or a random term's effects */
} parser;

static bool add_variable(parser *p, const fm_expression *e, fm_term_set *set)
{
    fm_formula *f = p->part;
    if (f != p->whole && e->kind && e->kind->penalty)
        return fm_misuse(p->scope, "formula: %s cannot be in a random term", e->label);
    size_t v = 0;
    while (v < f->variables &&
           (f->variable[v]->origin != e->origin || strcmp(f->variable[v]->label, e->label) != 0))
        v++;
    if (v == FM_MAX_VARIABLES)
        return fm_misuse(p->scope, "formula: more than %d covariates", FM_MAX_VARIABLES);
    if (v == f->variables)
        f->variable[f->variables++] = e;
    return fm_terms_add(&p->expansion, set, &(fm_term_set){&(fm_term){1, {v}}, 1, 1});
}

static bool raise_terms(parser *p, fm_term_set *set, const fm_syntax *power)
{
    if (set->count < 2)
        return fm_misuse(p->scope, "formula: ^ crosses terms, as in (a + b)^2; a square is I(a^2)");
    if (power->form != FM_NUMBER || strlen(power->text) != 1 || *power->text < '1' ||
        *power->text > '0' + FM_MAX_ORDER)
        return fm_misuse(p->scope, "formula: ^ takes a power from 1 to %d", FM_MAX_ORDER);
    const fm_term_set base = *set;
    for (char left = *power->text; left > '1'; left--)
        if (!fm_terms_multiply(&p->expansion, set, &base, true))
            return false;
    return true;
}

static bool is_function(const fm_expression *e)
{
    return e->type == FM_OF_CURVES || e->type == FM_OF_KERNEL;
}

static bool is_offset(const fm_syntax *node)
{
    return node->form == FM_CALL && strcmp(node->text, "offset") == 0;
}

static bool is_random(const fm_syntax *node)
{
    return fm_is_operator(node, "(") &&
           (fm_is_operator(node->operand, "|") || fm_is_operator(node->operand, "||"));
}

static bool is_intercept(const fm_syntax *node)
{
    return node->form == FM_NUMBER &&
           (strcmp(node->text, "0") == 0 || strcmp(node->text, "1") == 0);
}

static bool only_added(parser *p)
{
    return fm_misuse(p->scope,
                     "formula: a function, an offset, a random term, 0 or 1 is in a product, in "
                     "brackets or subtracted; for a slope in each group, write \"| group\"");
}

static bool expand(parser *p, fm_syntax *node, fm_term_set *set)
{
    if (is_offset(node) || is_random(node) || is_intercept(node))
        return only_added(p);
    if (fm_is_operator(node, "("))
        return expand(p, node->operand, set);
    if (fm_is_operator(node, "^"))
        return expand(p, node->operand, set) && raise_terms(p, set, &node->operand[1]);
    if (fm_is_operator(node, "-"))
        return expand(p, node->operand, &(fm_term_set){0});
    if (node->form != FM_OPERATOR) {
        const fm_expression *e = fm_bind(&p->binder, node, FM_OF_EITHER);
        return e && (is_function(e) ? only_added(p) : add_variable(p, e, set));
    }
    const char symbol = *node->text;
    if (!strchr("+*:/", symbol))
        return fm_misuse(p->scope, "formula: %s is out of place%s", node->text,
                         symbol == '|' ? "" : "; a comparison goes within I()");
    bool ok = expand(p, node->operand, set);
    for (fm_syntax *operand = node->operand + 1; ok && operand < node->operand + node->count;
         operand++) {
        const bool minus = symbol == '+' && fm_is_operator(operand, "-");
        fm_term_set next = {0};
        if (!expand(p, minus ? operand->operand : operand, &next))
            return false;
        if (minus)
            fm_terms_remove(set, &next);
        else
            ok = symbol == '+'   ? fm_terms_add(&p->expansion, set, &next)
                 : symbol == '/' ? fm_terms_nest(&p->expansion, set, &next)
                                 : fm_terms_multiply(&p->expansion, set, &next, symbol == '*');
    }
    return ok;
}

static size_t find_function(const fm_formula *f, const char *label)
{
    for (size_t k = 0; k < f->functions; k++)
        if (strcmp(f->function[k].value->label, label) == 0)
            return k;
    return FM_NONE;
}

/* A function goes by its source's name, unless two have the same source. */
static bool add_function(parser *p, const fm_expression *e)
{
    fm_formula *f = p->whole;
    fm_function function = f->source[fm_source_of(f, e)];
    if (find_function(f, e->label) != FM_NONE)
        return fm_misuse(p->scope, "formula: %s is there twice", e->label);
    if (f->functions == FM_MAX_VARIABLES)
        return fm_misuse(p->scope, "formula: too many functions");
    function.value = e;
    function.nonlinear = e->type == FM_OF_KERNEL;
    const fm_term_kind *last = function.nonlinear ? e->argument[0]->kind : e->kind;
    function.standardised = last && last->standardises;
    for (fm_function *other = f->function; other < f->function + f->functions; other++)
        if (fm_source_of(f, other->value) == fm_source_of(f, e)) {
            other->name = other->value->kind ? other->value->label : other->name;
            function.name = e->kind ? e->label : function.name;
        }
    f->function[f->functions++] = function;
    return true;
}

static bool add_offset(parser *p, fm_syntax *node)
{
    fm_formula *f = p->whole;
    if (node->count != 1 || p->part != f)
        return fm_misuse(p->scope, "formula: offset() takes one column, outside any brackets");
    if (node->operand->form == FM_NAME)
        return fm_labels_add(p->scope, &f->offset_columns, node->operand->text, NULL);
    return (f->offset[f->offsets++] = fm_bind(&p->binder, node->operand, FM_OF_NUMBERS));
}

/* The operands of a sum; anything else is its own. */
static size_t summands(fm_syntax *node, fm_syntax **first)
{
    *first = fm_is_operator(node, "+") ? node->operand : node;
    return fm_is_operator(node, "+") ? node->count : 1;
}

static int by_order(const void *context, size_t a, size_t b)
{
    const fm_term *term = context;
    return (int)term[a].order - (int)term[b].order;
}

/* A function among the terms: the model's own, or one that a random term's groups depart from. */
static bool add_curve_term(parser *p, const fm_expression *e, bool *varies)
{
    if (!p->whole->responses.count)
        return fm_misuse(p->scope, "formula: %s puts functions on both sides", e->label);
    if (!varies)
        return add_function(p, e);
    const size_t k = find_function(p->whole, e->label);
    if (k == FM_NONE)
        return fm_misuse(p->scope,
                         "formula: groups depart from a shared slope, so add %s outside "
                         "the brackets too",
                         e->label);
    return varies[k] = true;
}

/* Fills `part` from a sum, but for its random terms.  `varies` is NULL for the fixed part. */
static bool read_terms(parser *p, fm_syntax *sum, fm_formula *part, bool *varies)
{
    fm_term_set set = {0};
    fm_syntax *first;
    const size_t count = summands(sum, &first);
    p->part = part;
    part->intercept = true;
    if (!(part->variable = FM_NEW(p->scope, const fm_expression *, FM_MAX_VARIABLES)))
        return false;
    for (size_t k = 0; k < count; k++) {
        const bool minus = fm_is_operator(&first[k], "-");
        fm_syntax *node = minus ? first[k].operand : &first[k];
        fm_term_set next = {0};
        const fm_expression *e;
        bool ok = true;
        if (is_intercept(node))
            part->intercept = (*node->text == '1') != minus;
        else if (!minus && is_offset(node))
            ok = add_offset(p, node);
        else if (!minus && node->form != FM_OPERATOR)
            ok = (e = fm_bind(&p->binder, node, FM_OF_EITHER)) &&
                 (is_function(e) ? add_curve_term(p, e, varies) : add_variable(p, e, &next));
        else if (minus || varies || !is_random(node))
            ok = expand(p, node, &next);
        if (!ok || (!minus && !fm_terms_add(&p->expansion, &set, &next)))
            return false;
        if (minus)
            fm_terms_remove(&set, &next);
    }
    const size_t *order = fm_order(p->expansion.scope, set.count, by_order, set.term);
    if (!order || !(part->term = FM_NEW(p->scope, fm_term, set.count)))
        return false;
    for (; part->terms < set.count; part->terms++)
        part->term[part->terms] = set.term[order[part->terms]];
    return true;
}

/* Adds the columns of a or a:b to a random term's grouping. */
static bool add_grouping(parser *p, fm_syntax *node, fm_random_term *term)
{
    if (fm_is_operator(node, ":"))
        return add_grouping(p, node->operand, term) && add_grouping(p, node->operand + 1, term);
    if (node->form != FM_NAME || term->depth == FM_MAX_ORDER)
        return fm_misuse(p->scope, "formula: groups are a column, or up to %d as a:b or a/b",
                         FM_MAX_ORDER);
    const fm_expression *e = fm_bind(&p->binder, node, FM_OF_LABELS);
    if (!e)
        return false;
    term->by[term->depth++] = e->index;
    return (term->name =
                term->name ? fm_format(p->scope, "%s:%s", term->name, e->label) : e->label);
}

/* With groups a/b, the term is added for a and for a:b. */
static bool add_random(parser *p, fm_syntax *groups, fm_random_term *term)
{
    fm_formula *f = p->whole;
    const bool nested = fm_is_operator(groups, "/");
    if ((nested && !add_random(p, groups->operand, term)) ||
        !add_grouping(p, nested ? groups->operand + 1 : groups, term))
        return false;
    if (f->randoms == MAX_RANDOM)
        return fm_misuse(p->scope, "formula: more than %d random terms", MAX_RANDOM);
    f->random[f->randoms++] = *term;
    return true;
}

static bool read_random(parser *p, fm_syntax *bar)
{
    fm_random_term term = {.effects = FM_NEW(p->scope, fm_formula, 1),
                           .varies = FM_NEW(p->scope, bool, p->whole->functions)};
    if (fm_is_operator(bar, "||"))
        return fm_misuse(p->scope, "formula: || is not known; write |");
    if (!term.effects || !term.varies || !read_terms(p, bar->operand, term.effects, term.varies))
        return false;
    bool any = term.effects->intercept || term.effects->terms;
    for (size_t k = 0; k < p->whole->functions; k++)
        any |= term.varies[k];
    return any ? add_random(p, bar->operand + 1, &term)
               : fm_misuse(p->scope, "formula: a random term has nothing before its bar");
}

static bool read_responses(parser *p, fm_syntax *sum)
{
    fm_formula *f = p->whole;
    fm_syntax *first;
    const size_t count = summands(sum, &first);
    if (!(f->response = FM_NEW(p->scope, const fm_expression *, count)))
        return false;
    for (size_t k = 0; k < count; k++) {
        const fm_expression *e = f->response[k] = fm_bind(&p->binder, &first[k], FM_OF_EITHER);
        if (!e)
            return false;
        if (e->type == FM_OF_COLUMNS || e->type == FM_OF_KERNEL)
            return fm_misuse(p->scope, "formula: %s cannot be a response", e->label);
        if (fm_labels_find(&f->responses, e->label) != FM_NONE)
            return fm_misuse(p->scope, "formula: the response %s is there twice", e->label);
        if (!(e->type == FM_OF_CURVES ? add_function(p, e)
                                      : fm_labels_add(p->scope, &f->responses, e->label, NULL)))
            return false;
    }
    return !f->functions || !f->responses.count ||
           fm_misuse(p->scope, "formula: the responses must be all scalars or all functions");
}

static bool check_roles(fm_scope *scope, const fm_formula *f)
{
    if (!f->functions)
        return fm_misuse(scope, "formula: no function; write one as x(), or x(t) for long data");
    if (f->task && !f->responses.count)
        return fm_misuse(scope,
                         "formula: \"| %s\" is for scalar responses; a random curve for each "
                         "is (1 | %s)",
                         f->task, f->task);
    if (!f->responses.count && !f->intercept && !f->terms)
        return fm_misuse(scope, "formula: nothing is on the right side");
    for (size_t r = 0; r < f->responses.count; r++) {
        const fm_expression *e = f->response[r]; /* I(y - x) ~ x is in order, log(y) ~ y is not */
        while (e->kind && !e->argument[1])
            e = e->argument[0];
        for (size_t c = 0; e->origin == FM_RESPONSE && c < f->covariates; c++)
            if (strcmp(f->covariate[c].name, e->label) == 0)
                return fm_misuse(scope, "formula: %s is on both sides", e->label);
    }
    return true;
}

/* Fills a formula that has its text and syntax. */
static bool interpret(fm_scope *scope, fm_data_names names, fm_formula *f)
{
    FM_SCRATCH(scratch, scope);
    parser p = {{scope, f, names, .place = FM_IN_RESPONSE}, {.scope = scratch}, scope, .whole = f};
    fm_syntax *left = f->syntax.operand, *right = left + 1, *first;
    if (fm_is_operator(right, "|")) {
        if (right->operand[1].form != FM_NAME)
            return fm_misuse(scope, "formula: one column names the tasks, after the last term");
        f->task = right->operand[1].text;
        right = right->operand;
    }
    const size_t all = summands(left, &first) + summands(right, &first);
    f->function = FM_NEW(scope, fm_function, all);
    f->offset = FM_NEW(scope, const fm_expression *, all);
    f->random = FM_NEW(scope, fm_random_term, MAX_RANDOM);
    if (!f->function || !f->offset || !f->random ||
        !FM_GROW(scope, f->covariate, p.binder.covariate_capacity, 1) || !read_responses(&p, left))
        return false;
    p.binder.place = FM_IN_FIXED;
    if (!read_terms(&p, right, f, NULL))
        return false;
    p.binder.place = FM_IN_RANDOM;
    for (size_t k = 0, count = summands(right, &first); k < count; k++)
        if (is_random(&first[k]) && !read_random(&p, first[k].operand))
            return false;
    for (size_t r = 0; r < f->randoms; r++) {
        fm_formula *effects = f->random[r].effects;
        effects->text = f->text;
        effects->covariate = f->covariate;
        effects->covariates = f->covariates;
        effects->calls = f->calls;
    }
    return check_roles(scope, f);
}

bool fm_formula_parse_for(fm_scope *scope, const char *text, fm_data_names names, fm_formula *out)
{
    *out = (fm_formula){.text = fm_format(scope, "%s", text)};
    return out->text && fm_syntax_parse(scope, text, &out->syntax) && interpret(scope, names, out);
}

bool fm_formula_parse(fm_scope *scope, const char *text, fm_formula *out)
{
    return fm_formula_parse_for(scope, text, (fm_data_names){0}, out);
}

bool fm_formula_store(fm_scope *scope, fm_archive archive, const fm_formula *formula)
{
    fm_store_text(archive, "formula", formula->text);
    return fm_syntax_store(scope, fm_archive_within(archive, "terms"), &formula->syntax);
}

bool fm_formula_fetch(fm_scope *scope, fm_archive archive, fm_formula *out)
{
    const fm_archive terms = fm_archive_within(archive, "terms");
    *out = (fm_formula){0};
    return fm_fetch_text(scope, archive, "formula", &out->text) &&
           fm_syntax_fetch(scope, terms, &out->syntax) &&
           (interpret(scope, (fm_data_names){0}, out) ||
            (scope->error->status == FMTR_BAD_USAGE && fm_damaged(scope, terms, "texts")));
}

static bool same_text(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

bool fm_formulas_read_alike(const fm_formula *a, const fm_formula *b)
{
    bool same = a->functions == b->functions && a->covariates == b->covariates &&
                a->offsets == b->offsets && a->offset_columns.count == b->offset_columns.count;
    for (size_t k = 0; same && k < a->offset_columns.count; k++)
        same = same_text(a->offset_columns.name[k], b->offset_columns.name[k]);
    for (size_t k = 0; same && k < a->offsets; k++)
        same = same_text(a->offset[k]->label, b->offset[k]->label);
    for (size_t k = 0; same && k < a->functions; k++)
        same = same_text(a->function[k].value->label, b->function[k].value->label);
    for (size_t k = 0; same && k < a->covariates; k++)
        same = same_text(a->covariate[k].name, b->covariate[k].name) &&
               a->covariate[k].as_labels == b->covariate[k].as_labels;
    return same;
}
