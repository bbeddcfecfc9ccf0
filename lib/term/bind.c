#include "term/bind.h"

#include <string.h>

#include "io/number.h"

static const fm_expression *keep(fm_binder *b, const fm_syntax *node, fm_expression e)
{
    if (e.kind && (e.index = b->formula->calls++) == FM_MAX_CALLS) {
        fm_report(b->scope, FMTR_BAD_USAGE, "formula: more than %d operations", FM_MAX_CALLS);
        return NULL;
    }
    return (e.label = fm_syntax_label(b->scope, node)) ? FM_COPY(b->scope, fm_expression, &e, 1)
                                                       : NULL;
}

static const fm_expression *refuse(fm_binder *b, const fm_syntax *node, const char *why,
                                   const char *more)
{
    const char *label = fm_syntax_label(b->scope, node);
    if (label)
        fm_report(b->scope, FMTR_BAD_USAGE, "formula, at \"%.60s\": %s%s", label, why, more);
    return NULL;
}

static const fm_expression *bind_column(fm_binder *b, const fm_syntax *node, const char *name,
                                        fm_type type, const fm_expression *measure)
{
    fm_formula *f = b->formula;
    fm_expression e = {.origin = FM_RESPONSE, .type = type};
    if (b->place == FM_IN_RESPONSE)
        return fm_labels_add(b->scope, &f->response_columns, name, &e.index) ? keep(b, node, e)
                                                                             : NULL;
    const bool as_labels = type == FM_OF_LABELS;
    size_t c = 0;
    while (c < f->covariates &&
           (f->covariate[c].as_labels != as_labels || strcmp(f->covariate[c].name, name) != 0))
        c++;
    if (c == FM_MAX_VARIABLES) {
        fm_report(b->scope, FMTR_BAD_USAGE, "formula: more than %d covariates", FM_MAX_VARIABLES);
        return NULL;
    }
    if (!FM_GROW(b->scope, f->covariate, b->covariate_capacity, c + 1))
        return NULL;
    if (c == f->covariates)
        f->covariate[f->covariates++] = (fm_covariate){name, as_labels, true, measure};
    f->covariate[c].random_only &= b->place == FM_IN_RANDOM;
    return keep(b, node, (fm_expression){.origin = FM_COVARIATE, .type = type, .index = c});
}

static bool is_constant(const fm_syntax *node, double *value)
{
    if (fm_is_operator(node, "-") && is_constant(node->operand, value)) {
        *value = -*value;
        return true;
    }
    *value = strcmp(node->text, "TRUE") == 0;
    if (node->form == FM_NAME)
        return *value == 1 || strcmp(node->text, "FALSE") == 0;
    return node->form == FM_NUMBER && fm_parse_number(node->text, value);
}

static const fm_expression *bind_literal(fm_binder *b, const fm_syntax *node, fm_type type)
{
    fm_expression e = {.origin = FM_LITERAL, .type = type, .text = node->text};
    if (type == FM_OF_TEXT ? node->form == FM_TEXT : is_constant(node, &e.constant))
        return keep(b, node, e);
    return refuse(b, node, "expected ", type == FM_OF_TEXT ? "a label between quotes" : "a number");
}

static bool add_source(fm_binder *b, const fm_function *function)
{
    fm_formula *f = b->formula;
    size_t s = 0;
    while (s < f->sources && strcmp(f->source[s].name, function->name) != 0)
        s++;
    if (s == FM_MAX_VARIABLES)
        return fm_misuse(b->scope, "formula: too many functions");
    if (!FM_GROW(b->scope, f->source, b->source_capacity, s + 1))
        return false;
    if (s == f->sources)
        f->source[f->sources++] = *function;
    bool same = f->source[s].dims == function->dims;
    for (size_t d = 0; same && d < function->dims; d++)
        same = strcmp(f->source[s].axis[d], function->axis[d]) == 0;
    if (b->measuring && s >= f->measured) {
        f->source[s] = f->source[f->measured];
        f->source[f->measured++] = *function;
    }
    return same || fm_misuse(b->scope, "formula: %s() is there twice, with different positions",
                             function->name);
}

/* How many of a call's first arguments are bare names. */
static size_t count_axes(const fm_syntax *call)
{
    size_t k = 0;
    while (k < call->count && call->operand[k].form == FM_NAME && !*call->operand[k].keyword)
        k++;
    return k;
}

static bool has_window(const fm_syntax *call)
{
    return count_axes(call) + 1 == call->count &&
           fm_is_operator(&call->operand[call->count - 1], ":");
}

/* x(), x(t), x(900:1000) or x(t, 0:12). */
static const fm_expression *bind_function(fm_binder *b, fm_syntax *node)
{
    fm_function function = {.name = node->text, .dims = count_axes(node)};
    if (function.dims < node->count && !has_window(node))
        return refuse(b, node, "a formula cannot compute that; see fmtr-formula(7)", "");
    if (function.dims > (has_window(node) ? 1 : FM_MAX_DIMS))
        return refuse(b, node, "a position has too many coordinates", "");
    for (size_t d = 0; d < function.dims; d++)
        function.axis[d] = node->operand[d].text;
    node->form = FM_FUNCTION;
    const fm_expression *whole = keep(
        b, node, (fm_expression){.origin = FM_SOURCE, .type = FM_OF_CURVES, .text = node->text});
    if (!whole || !add_source(b, &function))
        return NULL;
    if (!has_window(node))
        return whole;

    const fm_syntax *end = node->operand[function.dims].operand;
    const fm_expression *from = bind_literal(b, &end[0], FM_OF_CONSTANT);
    const fm_expression *to = from ? bind_literal(b, &end[1], FM_OF_CONSTANT) : NULL;
    const fm_expression window = {FM_COMPUTED, FM_OF_CURVES, .kind = &fm_window_term,
                                  .argument = {whole, from, to}};
    return to ? keep(b, node, window) : NULL;
}

/* As in R, keywords are matched first, and the other arguments fill the places that are left. */
static bool match_arguments(const fm_term_kind *kind, fm_syntax *node, fm_syntax **given)
{
    for (int by_keyword = 1; by_keyword >= 0; by_keyword--)
        for (fm_syntax *a = node->operand; a < node->operand + node->count; a++) {
            if ((*a->keyword != 0) != by_keyword)
                continue;
            size_t p = 0;
            while (
                p < FM_MAX_PARAMETERS && kind->parameter[p].keyword &&
                (given[p] || (by_keyword && strcmp(a->keyword, kind->parameter[p].keyword) != 0)))
                p++;
            if (p == FM_MAX_PARAMETERS || !kind->parameter[p].keyword)
                return false;
            given[p] = a;
        }
    for (size_t p = 0; p < FM_MAX_PARAMETERS && kind->parameter[p].keyword; p++)
        if (!given[p] && !kind->parameter[p].optional)
            return false;
    return true;
}

/* Whether a call is sure to give curves: x(), x(1:9), or a kind that does. */
static bool gives_curves(const fm_syntax *node)
{
    if (node->form != FM_CALL)
        return node->form == FM_FUNCTION;
    const fm_term_kind *kind = fm_term_kind_named(node->text, NULL);
    return !kind || !node->count || has_window(node) || kind->gives == FM_OF_CURVES;
}

static const fm_expression *bind_call(fm_binder *b, fm_syntax *node, const fm_term_kind *kind)
{
    const fm_term_kind *other = fm_term_kind_named(node->text, kind);
    const bool with_label = node->count == 2 && node->operand[1].form == FM_TEXT;
    if (other && (other->parameter[1].type == FM_OF_TEXT
                      ? with_label
                      : gives_curves(node->operand) != (kind->parameter->type == FM_OF_CURVES)))
        kind = other;
    fm_syntax *given[FM_MAX_PARAMETERS] = {0};
    if (!match_arguments(kind, node, given))
        return refuse(b, node, "it takes ", kind->usage);

    const bool measures = kind->parameter->type == FM_OF_CURVES && kind->gives == FM_OF_NUMBERS;
    if (measures && b->place == FM_IN_RESPONSE)
        return refuse(b, node, "that can be a covariate, but not a response", "");
    fm_expression e = {.origin = FM_COMPUTED, .type = kind->gives, .kind = kind};
    b->measuring |= measures;
    for (size_t p = 0; p < FM_MAX_PARAMETERS; p++)
        if (given[p] && !(e.argument[p] = fm_bind(b, given[p], kind->parameter[p].type)))
            return NULL;
    const fm_expression *call = keep(b, node, e);
    if (!call || !measures)
        return call;
    b->measuring = false;
    return bind_column(b, node, call->label, FM_OF_NUMBERS, call);
}

/* A long sum is halved, so that its expression is shallow. */
static const fm_expression *bind_operator(fm_binder *b, fm_syntax *node)
{
    if (fm_is_operator(node, "("))
        return fm_bind(b, node->operand, FM_OF_NUMBERS);
    const fm_term_kind *kind = fm_term_kind_named(node->text, NULL);
    if (!kind)
        return refuse(b, node, "a formula cannot compute with ", node->text);
    if (node->count <= 2)
        return bind_call(b, node, kind);
    fm_syntax half[2] = {*node, *node}, whole = *node;
    half[1].operand += half[0].count -= half[1].count /= 2;
    if (half[1].count == 1)
        half[1] = *half[1].operand;
    half[0].keyword = half[1].keyword = "";
    whole.operand = half;
    whole.count = 2;
    return bind_call(b, &whole, kind);
}

/* A call is data unless it is in the table, and even then if it could be long data that exist. */
static bool names_data(fm_binder *b, const fm_syntax *node, fm_type wanted, bool *out)
{
    const fm_term_kind *kind = fm_term_kind_named(node->text, NULL);
    const bool of_scalars = b->place != FM_IN_RESPONSE && b->formula->responses.count;
    *out = node->form == FM_FUNCTION || !kind || !node->count || has_window(node);
    if (*out || count_axes(node) < node->count || !b->names.has)
        return true;
    const bool may_be_data =
        wanted == FM_OF_CURVES ||
        (wanted == FM_OF_EITHER &&
         (b->place == FM_IN_RESPONSE || (of_scalars && kind->gives != FM_OF_LABELS)));
    return !may_be_data || b->names.has(b->scope, b->names.context, node->text, out);
}

const fm_expression *fm_bind(fm_binder *b, fm_syntax *node, fm_type wanted)
{
    static const char *const expected[] = {[FM_OF_NUMBERS] = "one number for each row",
                                           [FM_OF_LABELS] = "a column",
                                           [FM_OF_CURVES] = "a function, such as x()"};
    if (wanted == FM_OF_CONSTANT || wanted == FM_OF_TEXT ||
        (wanted == FM_OF_NUMBERS && node->form == FM_NUMBER))
        return bind_literal(b, node, wanted);
    if (node->form == FM_NAME && wanted != FM_OF_CURVES)
        return bind_column(b, node, node->text, wanted, NULL);
    if (node->form == FM_OPERATOR && wanted == FM_OF_NUMBERS)
        return bind_operator(b, node);

    if (node->form == FM_CALL || node->form == FM_FUNCTION) {
        bool data;
        if (!names_data(b, node, wanted, &data))
            return NULL;
        const fm_expression *e = data ? bind_function(b, node)
                                      : bind_call(b, node, fm_term_kind_named(node->text, NULL));
        if (!e || wanted == FM_OF_EITHER || e->type == wanted)
            return e;
    }
    return refuse(b, node, "expected ",
                  wanted == FM_OF_EITHER ? "a name; an odd one goes between backticks"
                                         : expected[wanted]);
}
