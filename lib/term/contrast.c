/* A combination is read by recursive descent through
 *
 *     sum     = product {("+" | "-") product}
 *     product = factor {("*" | "/") factor}
 *     factor  = "-" factor | coefficient | "`" coefficient "`" | number | "(" sum ")"
 *
 * Coefficients' names may hold any character, so the longest that matches is taken. */
#include "term/contrast.h"

#include <math.h>
#include <string.h>

#include "io/number.h"
#include "term/term.h"

enum { MAX_DEPTH = 64, MAX_PAIRS = 10000 };

#define AT_THE_MEAN " at the mean"

/* A value is a weight for each of R's columns, one for each term's reference level, and last a
 * constant. */
typedef struct {
    fm_scope *scope;
    const fm_design *design;
    const char *text, *at;
    size_t size, depth;
} parser;

static const char *name_of(const fm_design *design, size_t j)
{
    return j < design->columns ? design->name[j] : design->term[j - design->columns].reference;
}

static bool complain(const parser *p, const char *cause)
{
    return fm_misuse(p->scope, "-C %s: %s at character %zu", p->text, cause,
                     (size_t)(p->at - p->text) + 1);
}

static bool take(parser *p, char mark)
{
    p->at += strspn(p->at, " \t");
    return *p->at == mark && p->at++;
}

/* How much of `text` spells `name`, or 0.  Blanks between a call's brackets do not count. */
static size_t spelt(const char *text, const char *name)
{
    const char *at = text;
    for (int depth = 0; *name; name++) {
        at += depth > 0 ? strspn(at, " ") : 0;
        if (!(depth > 0 && *name == ' ') && *at++ != *name)
            return 0;
        depth += (*name == '(') - (*name == ')');
    }
    return (size_t)(at - text);
}

static bool is_named(const char *text, const char *name)
{
    return *text && spelt(text, name) == strlen(text);
}

static bool take_name(parser *p, double *value)
{
    const bool quoted = take(p, '`');
    size_t best = FM_NONE, longest = 0;
    for (size_t j = 0; j + 1 < p->size; j++) {
        const char *name = name_of(p->design, j);
        const size_t length = name ? spelt(p->at, name) : 0;
        if (length > longest &&
            (quoted ? p->at[length] == '`' : strchr(" \t+-*/)", p->at[length]) != NULL)) {
            best = j;
            longest = length;
        }
    }
    p->at += best == FM_NONE ? -quoted : (ptrdiff_t)longest + quoted;
    if (best != FM_NONE)
        value[best] = 1;
    return best != FM_NONE;
}

static bool read_sum(parser *p, double *value);

static bool read_factor(parser *p, double *value)
{
    double sign = 1;
    while (take(p, '-'))
        sign = -sign;
    if (!take_name(p, value)) {
        const char *end = fm_scan_number(p->at, p->at + strlen(p->at), '.', &value[p->size - 1]);
        if (end)
            p->at = end;
        else if (!take(p, '('))
            return fm_misuse(p->scope, "-C %s: \"%.*s\" is no coefficient; fmtr-coef lists them",
                             p->text, (int)strcspn(p->at, p->depth ? " \t+-*/)" : " \t+-*/"),
                             p->at);
        else if (++p->depth > MAX_DEPTH)
            return complain(p, "too many brackets");
        else if (!read_sum(p, value) || (!take(p, ')') && !complain(p, "expected )")))
            return false;
        else
            p->depth--;
    }
    fm_scale(fm_view(value, p->size, 1), sign);
    return true;
}

static bool is_constant(const parser *p, const double *value)
{
    return fm_dot(p->size - 1, value, value) == 0;
}

static bool read_product(parser *p, double *value)
{
    if (!read_factor(p, value))
        return false;
    for (bool divides; (divides = take(p, '/')) || take(p, '*');) {
        FM_SCRATCH(scratch, p->scope);
        double *other = FM_NEW(scratch, double, p->size);
        if (!other || !read_factor(p, other))
            return false;
        double by = divides ? 1 / other[p->size - 1] : other[p->size - 1];
        if (!is_constant(p, other)) {
            if (divides || !is_constant(p, value))
                return complain(p, "it is not linear in the coefficients");
            by = value[p->size - 1];
            memcpy(value, other, p->size * sizeof *value);
        }
        fm_scale(fm_view(value, p->size, 1), by);
    }
    return true;
}

static bool read_sum(parser *p, double *value)
{
    if (!read_product(p, value))
        return false;
    for (bool minus; (minus = take(p, '-')) || take(p, '+');) {
        FM_SCRATCH(scratch, p->scope);
        double *other = FM_NEW(scratch, double, p->size);
        if (!other || !read_product(p, other))
            return false;
        fm_axpy(p->size, minus ? -1 : 1, other, value);
    }
    return true;
}

static double *add_contrast(fm_scope *scope, const fm_design *design, const char *name,
                            size_t family, fm_contrasts *to)
{
    double *x = FM_NEW(scope, double, design->columns);
    if (!x || !name || !FM_GROW(scope, to->item, to->capacity, to->count + 1))
        return NULL;
    to->item[to->count++] = (fm_contrast){name, x, family};
    return x;
}

/* Adds `weight` times the coefficient of R's column j.  The fitted columns are centred, so keeping
 * only those of the term `within` gives it at the mean of the other covariates. */
static void add_coefficient(const fm_design *design, size_t j, double weight,
                            const fm_design_term *within, double *x)
{
    const size_t first = within ? within->first : 0;
    for (size_t k = first; k < first + (within ? within->columns : design->columns); k++)
        x[k] += weight * FM_AT(design->to_user, j, k);
}

/* Level 0 is the reference, which has no column, if the term has one. */
static bool add_pairs(fm_scope *scope, const fm_design *design, const fm_design_term *term,
                      fm_contrasts *to)
{
    const size_t skip = term->reference != NULL, levels = term->columns + skip;
    const size_t pairs = levels * (levels - 1) / 2;
    const fm_design_term *within = term->interacts ? term : NULL;
    const char *suffix = within ? AT_THE_MEAN : "";
    if (pairs > MAX_PAIRS)
        return fm_misuse(scope, "-C %s: its levels make more than %d pairs", term->name, MAX_PAIRS);
    for (size_t a = 0; a < levels; a++)
        for (size_t b = a + 1; b < levels; b++) {
            const char *earlier = a < skip ? term->reference : design->name[term->first + a - skip];
            const char *later = design->name[term->first + b - skip];
            double *x = add_contrast(
                scope, design, fm_format(scope, "%s - %s%s", later, earlier, suffix), pairs, to);
            if (!x)
                return false;
            add_coefficient(design, term->first + b - skip, 1, within, x);
            if (a >= skip)
                add_coefficient(design, term->first + a - skip, -1, within, x);
        }
    return true;
}

bool fm_contrasts_add(fm_scope *scope, const fm_design *design, const char *text, fm_contrasts *to)
{
    for (const fm_design_term *term = design->term; term < design->term + design->terms; term++)
        if (term->is_factor && is_named(text, term->name))
            return add_pairs(scope, design, term, to);
    const fm_formula *f = design->formula; /* factor(g) and relevel(g, "a") also go by g */
    for (size_t t = 0; t < f->terms; t++) {
        const fm_expression *e = f->variable[f->term[t].variable[0]];
        while (e->kind)
            e = e->argument[0];
        if (design->term[t + f->intercept].is_factor && strcmp(e->label, text) == 0)
            return add_pairs(scope, design, &design->term[t + f->intercept], to);
    }

    parser p = {scope, design, text, text, .size = design->columns + design->terms + 1};
    double *weight = FM_NEW(scope, double, p.size);
    if (!weight || !read_sum(&p, weight) || (!take(&p, '\0') && !complain(&p, "expected + or -")))
        return false;
    if (!fm_finite(fm_view(weight, p.size, 1)) || weight[p.size - 1] != 0 ||
        fm_dot(design->columns, weight, weight) == 0)
        return fm_misuse(scope, "-C %s is no combination of coefficients", text);
    for (size_t t = 0; t < design->terms; t++) {
        const fm_design_term *term = &design->term[t];
        const double reference = weight[design->columns + t];
        if (reference != 0 &&
            fabs(reference + fm_sum(term->columns, weight + term->first)) > 1e-9 * fabs(reference))
            return fm_misuse(scope,
                             "-C %s: %s is the reference level, which only a difference between "
                             "levels can use",
                             text, term->reference);
    }
    double *x = add_contrast(scope, design, text, 1, to);
    for (size_t j = 0; x && j < design->columns; j++)
        add_coefficient(design, j, weight[j], NULL, x);
    return x;
}

bool fm_contrasts_select(fm_scope *scope, const fm_design *design, const char *const *texts,
                         size_t count, const char *only, fm_contrasts *out)
{
    *out = (fm_contrasts){0};
    for (size_t c = 0; c < count; c++) {
        size_t kept = out->count;
        if (!fm_contrasts_add(scope, design, texts[c], out))
            return false;
        for (size_t k = kept; k < out->count; k++)
            if (!only || !strcmp(only, texts[c]) || !strcmp(only, out->item[k].name))
                out->item[kept++] = out->item[k];
        out->count = kept;
    }
    return true;
}

bool fm_coefficients_select(fm_scope *scope, const fm_design *design, const char *only,
                            fm_contrasts *out)
{
    *out = (fm_contrasts){0};
    for (const fm_design_term *term = design->term; term < design->term + design->terms; term++) {
        const bool whole = only && is_named(only, term->name);
        if (term->is_smooth && design->formula->responses.count && (whole || !only))
            continue; /* it is given as a curve, beside the slopes */
        const fm_design_term *within = whole && term->interacts ? term : NULL;
        for (size_t j = term->first; j < term->first + term->columns; j++) {
            if (only && !whole && !is_named(only, design->name[j]))
                continue;
            const char *name = fm_format(scope, "%s%s", design->name[j], within ? AT_THE_MEAN : "");
            double *x = add_contrast(scope, design, name, 1, out);
            if (!x)
                return false;
            add_coefficient(design, j, 1, within, x);
        }
    }
    return true;
}

bool fm_no_such_term(fm_scope *scope, const fm_design *design, const char *name)
{
    FM_SCRATCH(scratch, scope);
    const fm_formula *formula = design->formula;
    const size_t count = design->terms + (formula->responses.count ? formula->functions : 0);
    const char *known = "";
    for (size_t t = 0; known && t < count && strlen(known) < sizeof scope->error->message; t++)
        known = fm_format(scratch, "%s%s%s", known, t ? ", " : "",
                          t < design->terms ? design->term[t].name
                                            : formula->function[t - design->terms].name);
    return known && fm_misuse(scope, "no term \"%s\"; there are: %s", name, known);
}
