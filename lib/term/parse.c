/* A recursive descent through
 *
 *     formula     = response {"+" response} "~" sum ["|" name]
 *     sum         = ["-"] crossing {("+" | "-") crossing}
 *     crossing    = interaction {"*" interaction}
 *     interaction = power {":" power}
 *     power       = atom ["^" digit]
 *     atom        = "0" | "1" | name | name "(" [name {"," name}] ")" | "(" sum ")"
 *
 * in which each rule yields a set of terms. */
#include "data/formula.h"

#include <string.h>

#include "base/sort.h"

/* Each term that arises is looked up in its set, so their number bounds the time. */
enum { MAX_LENGTH = 1 << 16, MAX_DEPTH = 32, MAX_ARISING = 16 * FM_MAX_TERMS };

typedef struct {
    fm_term *term;
    size_t count, capacity;
    /* A function, offset, 0 or 1, which can only be added: it has no terms. */
    enum { TERMS, ZERO, ONE, LONER } kind;
} term_set;

typedef struct {
    fm_scope *scope, *scratch;
    fm_formula *out;
    const char *at;
    size_t depth, arisen, function_capacity, variable_capacity;
} parser;

static bool fault(parser *p, const char *what)
{
    if (*p->at)
        return fm_misuse(p->scope, "formula, at \"%.30s\": %s", p->at, what);
    return fm_misuse(p->scope, "formula, at its end: %s", what);
}

static char peek(parser *p)
{
    p->at += strspn(p->at, " \t\r\n");
    return *p->at;
}

static bool accept(parser *p, char symbol)
{
    const bool there = peek(p) == symbol;
    p->at += there;
    return there;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool in_name(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' ||
           c == '.' || (unsigned char)c >= 0x80;
}

static bool parse_name(parser *p, const char **name)
{
    const bool quoted = peek(p) == '`';
    const char *begin = p->at + quoted, *end = begin;
    while (quoted ? *end && *end != '`' : in_name(*end))
        end++;
    if (quoted && !*end)
        return fault(p, "the backtick is not closed");
    if (end == begin || (!quoted && is_digit(*begin)))
        return fault(p, "expected a name; an odd one goes between backticks");
    if (!quoted && end == begin + 1 && *begin == '.')
        return fault(p, "a dot does not stand for the other columns; name them");
    p->at = end + quoted;
    return (*name = fm_format(p->scope, "%.*s", (int)(end - begin), begin));
}

/* The names between the brackets after `call->name`. */
static bool parse_arguments(parser *p, fm_function *call)
{
    if (accept(p, ')'))
        return true;
    do {
        if (call->dims == FM_MAX_DIMS)
            return fault(p, "a position has too many coordinates");
        if (!parse_name(p, &call->axis[call->dims++]))
            return false;
    } while (accept(p, ','));
    return accept(p, ')') ||
           fault(p, "expected \")\"; a formula does not compute, so add a column to the table");
}

static bool add_function(parser *p, const fm_function *function)
{
    fm_formula *f = p->out;
    for (size_t i = 0; i < f->functions; i++)
        if (strcmp(f->function[i].name, function->name) == 0)
            return fm_misuse(p->scope, "formula: %s() is there twice", function->name);
    if (f->functions == FM_MAX_VARIABLES)
        return fault(p, "too many functions");
    if (!FM_GROW(p->scope, f->function, p->function_capacity, f->functions + 1))
        return false;
    f->function[f->functions++] = *function;
    return true;
}

static size_t find_term(const term_set *set, const fm_term *term)
{
    for (size_t i = 0; i < set->count; i++)
        if (memcmp(&set->term[i], term, sizeof *term) == 0)
            return i;
    return FM_NONE;
}

static bool too_many_terms(parser *p)
{
    return fm_misuse(p->scope, "formula: more than %d terms", FM_MAX_TERMS);
}

static bool add_term(parser *p, term_set *set, const fm_term *term)
{
    if (++p->arisen > MAX_ARISING)
        return fm_misuse(p->scope, "formula: its products take too long to expand");
    if (find_term(set, term) != FM_NONE)
        return true;
    if (set->count == FM_MAX_TERMS)
        return too_many_terms(p);
    if (!FM_GROW(p->scratch, set->term, set->capacity, set->count + 1))
        return false;
    set->term[set->count++] = *term;
    return true;
}

static bool add_terms(parser *p, term_set *set, const term_set *more)
{
    for (size_t i = 0; i < more->count; i++)
        if (!add_term(p, set, &more->term[i]))
            return false;
    return true;
}

static void remove_terms(term_set *set, const term_set *unwanted)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++)
        if (find_term(unwanted, &set->term[i]) == FM_NONE)
            set->term[kept++] = set->term[i];
    set->count = kept;
}

static bool add_variable(parser *p, const char *column, bool as_factor, term_set *set)
{
    fm_formula *f = p->out;
    size_t v = 0;
    while (v < f->variables &&
           (f->variable[v].as_factor != as_factor || strcmp(f->variable[v].column, column) != 0))
        v++;
    if (v == FM_MAX_VARIABLES)
        return fm_misuse(p->scope, "formula: more than %d covariates", FM_MAX_VARIABLES);
    if (v == f->variables) {
        const char *label = as_factor ? fm_format(p->scope, "factor(%s)", column) : column;
        if (!label || !FM_GROW(p->scope, f->variable, p->variable_capacity, v + 1))
            return false;
        f->variable[f->variables++] = (fm_variable){column, label, as_factor};
    }
    return add_term(p, set, &(fm_term){1, {v}});
}

static bool merge(parser *p, const fm_term *a, const fm_term *b, fm_term *both)
{
    *both = (fm_term){0};
    for (size_t i = 0, j = 0; i < a->order || j < b->order;) {
        const size_t from_a = i < a->order ? a->variable[i] : FM_NONE;
        const size_t from_b = j < b->order ? b->variable[j] : FM_NONE;
        if (both->order == FM_MAX_ORDER)
            return fm_misuse(p->scope, "formula: a product of more than %d covariates",
                             FM_MAX_ORDER);
        both->variable[both->order++] = fm_min(from_a, from_b);
        i += from_a <= from_b;
        j += from_b <= from_a;
    }
    return true;
}

/* a becomes a:b, or with `margins` a + b + a:b. */
static bool multiply(parser *p, term_set *a, const term_set *b, bool margins)
{
    if (a->kind != TERMS || b->kind != TERMS)
        return fm_misuse(p->scope, "formula: a function, an offset, 0 or 1 is in a product; for a "
                                   "slope in each group, write \"| group\"");
    if (a->count * b->count > (size_t)2 * FM_MAX_TERMS)
        return too_many_terms(p);
    term_set product = {0};
    if (margins && (!add_terms(p, &product, a) || !add_terms(p, &product, b)))
        return false;
    for (size_t k = 0; k < a->count * b->count; k++) {
        fm_term both;
        if (!merge(p, &a->term[k / b->count], &b->term[k % b->count], &both) ||
            !add_term(p, &product, &both))
            return false;
    }
    *a = product;
    return true;
}

static bool parse_call(parser *p, const char *name, term_set *set)
{
    fm_function call = {.name = name};
    if (!parse_arguments(p, &call))
        return false;
    const bool factor = strcmp(name, "factor") == 0 || strcmp(name, "as.factor") == 0;
    const bool offset = strcmp(name, "offset") == 0;
    if ((factor || offset) && call.dims != 1)
        return fm_misuse(p->scope, "formula: %s() takes one column", name);
    if (factor)
        return add_variable(p, call.axis[0], true, set);
    set->kind = LONER;
    if (offset)
        return fm_labels_add(p->scope, &p->out->offsets, call.axis[0], NULL);
    if (!p->out->responses.count)
        return fm_misuse(p->scope,
                         "formula: %s() puts functions on both sides; a formula does not compute, "
                         "so give a transformed covariate a column of its own",
                         name);
    return add_function(p, &call);
}

static bool parse_sum(parser *p, term_set *set);

static bool parse_atom(parser *p, term_set *set)
{
    const char *name;
    const char first = peek(p);
    if ((first == '0' || first == '1') && !in_name(p->at[1])) {
        set->kind = *p->at++ == '0' ? ZERO : ONE;
        return true;
    }
    if (!accept(p, '('))
        return parse_name(p, &name) &&
               (accept(p, '(') ? parse_call(p, name, set) : add_variable(p, name, false, set));
    if (++p->depth > MAX_DEPTH)
        return fault(p, "the brackets are too deep");
    if (!parse_sum(p, set))
        return false;
    p->depth--;
    return accept(p, ')') || fault(p, "expected \")\"");
}

static bool parse_power(parser *p, term_set *set)
{
    if (!parse_atom(p, set))
        return false;
    if (!accept(p, '^'))
        return true;
    if (set->count < 2)
        return fault(p, "^ crosses terms, as in (a + b)^2; give a square a column of its own");
    if (peek(p) < '1' || *p->at > '0' + FM_MAX_ORDER)
        return fault(p, "expected a small power");
    const term_set base = *set;
    for (char power = *p->at++; power > '1'; power--)
        if (!multiply(p, set, &base, true))
            return false;
    return true;
}

/* A crossing, with `symbol` '*', or an interaction, with ':'. */
static bool parse_product(parser *p, char symbol, term_set *set)
{
    size_t factors = 0;
    do {
        term_set next = {0};
        if (!(symbol == '*' ? parse_product(p, ':', &next) : parse_power(p, &next)))
            return false;
        if (!factors++)
            *set = next;
        else if (!multiply(p, set, &next, symbol == '*'))
            return false;
    } while (accept(p, symbol));
    return true;
}

static bool parse_sum(parser *p, term_set *set)
{
    bool minus = accept(p, '-');
    do {
        term_set next = {0};
        if (!parse_product(p, '*', &next))
            return false;
        if (next.kind != TERMS && p->depth)
            return fault(p, "a function, an offset, 0 or 1 cannot be in brackets");
        if (next.kind == LONER && minus)
            return fault(p, "a function or an offset cannot be subtracted");
        if (next.kind == ZERO || next.kind == ONE)
            p->out->intercept = (next.kind == ONE) != minus;
        if (minus)
            remove_terms(set, &next);
        else if (!add_terms(p, set, &next))
            return false;
    } while ((minus = accept(p, '-')) || accept(p, '+'));
    return true;
}

static bool parse_responses(parser *p)
{
    fm_formula *f = p->out;
    do {
        fm_function response = {0};
        if (!parse_name(p, &response.name))
            return false;
        if (fm_labels_find(&f->responses, response.name) != FM_NONE)
            return fm_misuse(p->scope, "formula: the response %s is there twice", response.name);
        if (!(accept(p, '(') ? parse_arguments(p, &response) && add_function(p, &response)
                             : fm_labels_add(p->scope, &f->responses, response.name, NULL)))
            return false;
    } while (accept(p, '+'));
    if (f->functions && f->responses.count)
        return fault(p, "the responses must be all scalars or all functions");
    return accept(p, '~') || fault(p, "expected \"~\"");
}

static bool check_roles(fm_scope *scope, const fm_formula *f)
{
    if (!f->functions)
        return fm_misuse(scope, "formula: no function; write one as x(), or x(t) for long data");
    if (f->task && !f->responses.count)
        return fm_misuse(scope, "formula: \"| %s\" is for scalar responses", f->task);
    if (!f->responses.count && !f->intercept && !f->terms)
        return fm_misuse(scope, "formula: nothing is on the right side");
    for (size_t v = 0; v < f->variables; v++)
        if (fm_labels_find(&f->responses, f->variable[v].column) != FM_NONE)
            return fm_misuse(scope, "formula: %s is on both sides", f->variable[v].column);
    return true;
}

static int by_order(const void *context, size_t a, size_t b)
{
    const fm_term *term = context;
    return (int)term[a].order - (int)term[b].order;
}

bool fm_formula_parse(fm_scope *scope, const char *text, fm_formula *out)
{
    FM_SCRATCH(scratch, scope);
    if (strlen(text) > MAX_LENGTH)
        return fm_misuse(scope, "formula: longer than %d bytes", MAX_LENGTH);
    *out = (fm_formula){.text = fm_format(scope, "%s", text), .intercept = true};
    parser p = {.scope = scope, .scratch = scratch, .out = out, .at = text};
    term_set set = {0};
    if (!out->text || !parse_responses(&p) || !parse_sum(&p, &set) ||
        (accept(&p, '|') && !parse_name(&p, &out->task)))
        return false;
    if (peek(&p))
        return fault(&p, "expected \"+\" or the end; an odd name goes between backticks");

    const size_t *order = fm_order(scratch, set.count, by_order, set.term);
    if (!order || !(out->term = FM_NEW(scope, fm_term, set.count)))
        return false;
    for (; out->terms < set.count; out->terms++)
        out->term[out->terms] = set.term[order[out->terms]];
    return check_roles(scope, out);
}
