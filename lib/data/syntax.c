/* R's expressions, by precedence climbing.  From the loosest operator to the tightest:
 *
 *     ~    |    < <= > >= == !=    + -    * /    :    unary -    ^
 *
 *     atom     = number | text | name | name "(" [argument {"," argument}] ")" | "(" expression ")"
 *     argument = [name "="] expression */
#include "data/syntax.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/number.h"

enum { MAX_LENGTH = 1 << 16, MAX_HEIGHT = 256 };
enum { TILDE, BAR, COMPARISON, SUM, PRODUCT, COLON, SIGN, POWER };

static const struct {
    const char *symbol;
    int precedence;
} operators[] = {{"~", TILDE},       {"||", BAR},       {"|", BAR},        {"<=", COMPARISON},
                 {">=", COMPARISON}, {"<", COMPARISON}, {">", COMPARISON}, {"==", COMPARISON},
                 {"!=", COMPARISON}, {"+", SUM},        {"-", SUM},        {"*", PRODUCT},
                 {"/", PRODUCT},     {":", COLON},      {"^", POWER}};

typedef struct {
    fm_scope *scope;
    const char *at;
    size_t depth;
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

/* The operator that `text` begins with, or FM_NONE. */
static size_t find_operator(const char *text)
{
    for (size_t k = 0; k < FM_COUNT(operators); k++)
        if (strncmp(text, operators[k].symbol, strlen(operators[k].symbol)) == 0)
            return k;
    return FM_NONE;
}

/* Makes *node the first operand of an operator that has room for `count`. */
static bool enclose(parser *p, const char *symbol, size_t count, fm_syntax *node)
{
    fm_syntax *operand = FM_NEW(p->scope, fm_syntax, count);
    if (!operand)
        return false;
    operand[0] = *node;
    *node = (fm_syntax){FM_OPERATOR, symbol, "", count, operand};
    return true;
}

static bool append(parser *p, fm_syntax *node, size_t *capacity, const fm_syntax *operand)
{
    if (!fm_grow(p->scope, &node->operand, capacity, node->count + 1, sizeof *operand))
        return false;
    node->operand[node->count++] = *operand;
    return true;
}

static bool parse_word(parser *p, fm_syntax *out)
{
    const char first = peek(p);
    const bool quoted = first == '`' || first == '"' || first == '\'';
    const char *begin = p->at + quoted, *end = begin;
    while (quoted ? *end && *end != first : in_name(*end))
        end++;
    if (quoted && !*end)
        return fault(p, first == '`' ? "the backtick is not closed" : "the quote is not closed");

    double value;
    const char *number = is_digit(first) || first == '.'
                             ? fm_scan_number(begin, begin + strlen(begin), '.', &value)
                             : NULL;
    *out = (fm_syntax){.form = quoted && first != '`' ? FM_TEXT : FM_NAME, .keyword = ""};
    if (number && !in_name(*number)) {
        out->form = FM_NUMBER;
        end = number;
    } else if (end == begin || is_digit(first)) {
        return fault(p, "expected a name; an odd one goes between backticks");
    } else if (first == '.' && end == begin + 1) {
        return fault(p, "a dot does not stand for the other columns; name them");
    }
    p->at = end + quoted;
    return (out->text = fm_format(p->scope, "%.*s", (int)(end - begin), begin));
}

static bool parse_expression(parser *p, int least, fm_syntax *out);

static bool parse_arguments(parser *p, fm_syntax *call)
{
    size_t capacity = 0;
    call->form = FM_CALL;
    if (accept(p, ')'))
        return true;
    do {
        fm_syntax argument;
        if (!parse_expression(p, COMPARISON, &argument))
            return false;
        if (argument.form == FM_NAME && accept(p, '=')) {
            const char *keyword = argument.text;
            if (!parse_expression(p, COMPARISON, &argument))
                return false;
            argument.keyword = keyword;
        }
        if (!append(p, call, &capacity, &argument))
            return false;
    } while (accept(p, ','));
    return accept(p, ')') || fault(p, "expected \")\"");
}

/* A minus that begins a sum negates its first term whole, so -a:b removes a:b; but -200:500 is a
 * range. */
static bool parse_operand(parser *p, int least, fm_syntax *out)
{
    if (accept(p, '-')) {
        const bool of_term = least <= SUM && !is_digit(peek(p)) && *p->at != '.';
        return parse_expression(p, of_term ? PRODUCT : SIGN, out) && enclose(p, "-", 1, out);
    }
    if (accept(p, '('))
        return parse_expression(p, BAR, out) && enclose(p, "(", 1, out) &&
               (accept(p, ')') || fault(p, "expected \")\""));
    return parse_word(p, out) &&
           (out->form != FM_NAME || !accept(p, '(') || parse_arguments(p, out));
}

/* The terms after the first, which is in *out. */
static bool parse_sum(parser *p, fm_syntax *out)
{
    fm_syntax sum = {.form = FM_OPERATOR, .text = "+", .keyword = ""};
    size_t capacity = 0;
    if (!append(p, &sum, &capacity, out))
        return false;
    for (bool minus; (minus = accept(p, '-')) || accept(p, '+');)
        if (!parse_expression(p, PRODUCT, out) || (minus && !enclose(p, "-", 1, out)) ||
            !append(p, &sum, &capacity, out))
            return false;
    *out = sum;
    return true;
}

/* Takes operators of precedence `least` and above.  All but ^ group from the left. */
static bool parse_expression(parser *p, int least, fm_syntax *out)
{
    const size_t depth = p->depth;
    if (++p->depth > MAX_HEIGHT)
        return fault(p, "it is nested too deeply");
    if (!parse_operand(p, least, out))
        return false;
    for (size_t k; peek(p) && (k = find_operator(p->at)) != FM_NONE;) {
        const int precedence = operators[k].precedence;
        if (precedence < least)
            break;
        p->depth++;
        p->at += precedence == SUM ? 0 : strlen(operators[k].symbol);
        if (!(precedence == SUM
                  ? parse_sum(p, out)
                  : enclose(p, operators[k].symbol, 2, out) &&
                        parse_expression(p, precedence == POWER ? SIGN : precedence + 1,
                                         &out->operand[1])))
            return false;
    }
    p->depth = depth;
    return true;
}

/* The number of nodes, or FM_NONE if the tree is higher than `height`. */
static size_t count_nodes(const fm_syntax *node, size_t height)
{
    size_t count = 1;
    for (size_t k = 0; k < node->count; k++) {
        const size_t own = height ? count_nodes(&node->operand[k], height - 1) : FM_NONE;
        if (own == FM_NONE)
            return FM_NONE;
        count += own;
    }
    return count;
}

bool fm_syntax_parse(fm_scope *scope, const char *text, fm_syntax *out)
{
    parser p = {.scope = scope, .at = text};
    if (strlen(text) > MAX_LENGTH)
        return fm_misuse(scope, "formula: longer than %d bytes", MAX_LENGTH);
    if (!parse_expression(&p, BAR, out) || !(accept(&p, '~') || fault(&p, "expected \"~\"")) ||
        !enclose(&p, "~", 2, out) || !parse_expression(&p, BAR, &out->operand[1]))
        return false;
    if (peek(&p))
        return fault(&p, "expected \"+\" or the end; an odd name goes between backticks");
    return count_nodes(out, MAX_HEIGHT) != FM_NONE || fault(&p, "it is nested too deeply");
}

bool fm_is_operator(const fm_syntax *node, const char *symbol)
{
    return node->form == FM_OPERATOR && strcmp(node->text, symbol) == 0;
}

/* A failure shows when the stream is closed. */
static void print(FILE *to, const fm_syntax *node)
{
    const bool call = node->form == FM_CALL || node->form == FM_FUNCTION;
    const char *quote = node->form == FM_TEXT ? "\"" : "";
    const char *space = node->form == FM_OPERATOR && !strchr("/:^", *node->text) ? " " : "";
    if (node->form != FM_OPERATOR || node->count == 1)
        (void)fprintf(to, "%s%s%s%s", quote, node->text, quote, call ? "(" : "");
    for (size_t k = 0; k < node->count; k++) {
        const fm_syntax *operand = &node->operand[k];
        const bool minus = k && fm_is_operator(node, "+") && fm_is_operator(operand, "-");
        if (call)
            (void)fprintf(to, "%s%s%s", k ? ", " : "", operand->keyword,
                          *operand->keyword ? " = " : "");
        else if (k)
            (void)fprintf(to, "%s%s%s", space, minus ? "-" : node->text, space);
        print(to, minus ? operand->operand : operand);
    }
    if (call || fm_is_operator(node, "("))
        (void)fputc(')', to);
}

const char *fm_syntax_label(fm_scope *scope, const fm_syntax *node)
{
    char *text = NULL;
    size_t size;
    FILE *to = open_memstream(&text, &size);
    if (to)
        print(to, node);
    const bool failed = to && ferror(to), ok = to && fclose(to) == 0 && !failed && text;
    const char *label = ok || fm_no_memory(scope) ? fm_format(scope, "%s", text) : NULL;
    free(text);
    return label;
}

typedef struct {
    size_t count, next;
    size_t *form, *operands;
    const char **text, **keyword;
} node_list;

static void flatten(const fm_syntax *node, node_list *list)
{
    const size_t i = list->next++;
    list->form[i] = node->form;
    list->operands[i] = node->count;
    list->text[i] = node->text;
    list->keyword[i] = node->keyword;
    for (size_t k = 0; k < node->count; k++)
        flatten(&node->operand[k], list);
}

bool fm_syntax_store(fm_scope *scope, fm_archive archive, const fm_syntax *root)
{
    FM_SCRATCH(scratch, scope);
    const size_t count = count_nodes(root, MAX_HEIGHT);
    node_list list = {.form = FM_NEW(scratch, size_t, count),
                      .operands = FM_NEW(scratch, size_t, count),
                      .text = FM_NEW(scratch, const char *, count),
                      .keyword = FM_NEW(scratch, const char *, count)};
    if (!list.form || !list.operands || !list.text || !list.keyword)
        return false;
    flatten(root, &list);
    fm_store_indices(archive, "forms", list.form, count);
    fm_store_indices(archive, "operands", list.operands, count);
    fm_store_texts(archive, "texts", list.text, count);
    fm_store_texts(archive, "keywords", list.keyword, count);
    return true;
}

static bool well_formed(const fm_syntax *node)
{
    if (node->form != FM_OPERATOR)
        return node->form > FM_OPERATOR || !node->count;
    if (fm_is_operator(node, "(") || fm_is_operator(node, "-"))
        return node->count == 1;
    return fm_is_operator(node, "+") ? node->count > 1 : node->count == 2;
}

static bool unflatten(fm_scope *scope, fm_archive archive, node_list *list, size_t height,
                      fm_syntax *out)
{
    const size_t i = list->next++;
    if (i == list->count || height > MAX_HEIGHT)
        return fm_damaged(scope, archive, "operands");
    *out = (fm_syntax){(fm_form)list->form[i], list->text[i], list->keyword[i], list->operands[i],
                       FM_NEW(scope, fm_syntax, list->operands[i])};
    bool ok = out->operand && (well_formed(out) || fm_damaged(scope, archive, "operands"));
    for (size_t k = 0; ok && k < out->count; k++)
        ok = unflatten(scope, archive, list, height + 1, &out->operand[k]);
    return ok;
}

bool fm_syntax_fetch(fm_scope *scope, fm_archive archive, fm_syntax *out)
{
    node_list list = {.count = FM_ANY};
    return fm_fetch_indices(scope, archive, "forms", FM_FUNCTION + 1, &list.count, &list.form) &&
           (list.count <= (size_t)2 * MAX_LENGTH || fm_damaged(scope, archive, "forms")) &&
           fm_fetch_indices(scope, archive, "operands", list.count, &list.count, &list.operands) &&
           fm_fetch_texts(scope, archive, "texts", &list.count, &list.text) &&
           fm_fetch_texts(scope, archive, "keywords", &list.count, &list.keyword) &&
           unflatten(scope, archive, &list, 0, out) &&
           (fm_is_operator(out, "~") || fm_damaged(scope, archive, "texts"));
}
