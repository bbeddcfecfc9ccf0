/* A term's columns are the products of its variables' codes, the first variable changing fastest.
 */
#include "term/design.h"

#include <math.h>
#include <string.h>

#include "base/blas.h"
#include "base/factor.h"
#include "term/coding.h"

/* A column is collinear if less than this share of its length is its own, as in R. */
#define COLLINEAR 1e-7

/* How a variable enters a term. */
typedef struct {
    bool contrasts; /* a factor has a column less than it has levels */
    bool centred;
} role;

struct fm_layout {
    bool as_written;
    fm_coding *coding;          /* for each variable */
    role (*role)[FM_MAX_ORDER]; /* for each of the formula's terms */
};

/* The term without the variables in whose places `mask` has a bit. */
static fm_term without(const fm_term *term, unsigned mask)
{
    fm_term rest = {0};
    for (size_t s = 0; s < term->order; s++)
        if (!(mask >> s & 1))
            rest.variable[rest.order++] = term->variable[s];
    return rest;
}

/* Whether `margin` is among the first `count` terms, or if `loosely` is one but for some factors.
 */
static bool spanned(const fm_design *d, const fm_term *margin, size_t count, bool loosely)
{
    for (const fm_term *term = d->formula->term; term < d->formula->term + count; term++) {
        size_t shared = 0, s = 0;
        for (; s < term->order; s++)
            if (shared < margin->order && term->variable[s] == margin->variable[shared])
                shared++;
            else if (!loosely || !d->is_factor[term->variable[s]])
                break;
        if (s == term->order && shared == margin->order)
            return true;
    }
    return false;
}

/* As in R, a factor has contrasts where earlier terms span the rest of its term.  Centring a
 * variable adds multiples of lower terms, so it is done only where the model has them all. */
static void assign_roles(const fm_design *d, size_t t, role *roles)
{
    const fm_formula *f = d->formula;
    const fm_term *term = &f->term[t];
    const bool has_constant = f->intercept || spanned(d, &(fm_term){0}, f->terms, true);
    unsigned centred = 0;
    for (unsigned s = 0; s < term->order; s++) {
        fm_term rest = without(term, 1U << s);
        roles[s].contrasts = (!rest.order && f->intercept) || spanned(d, &rest, t, true);
        roles[s].centred = roles[s].contrasts || !d->is_factor[term->variable[s]];
        for (unsigned others = 0; roles[s].centred && others <= centred; others++) {
            rest = without(term, (others & centred) | 1U << s);
            roles[s].centred = rest.order ? spanned(d, &rest, t, false) : has_constant;
        }
        centred |= (unsigned)roles[s].centred << s;
    }
}

static size_t width(const fm_coding *coding, role r)
{
    return coding->levels.count ? coding->levels.count - r.contrasts : 1;
}

/* R's name for a column of term t, or with FM_NONE for the term. */
static const char *name_of(fm_scope *scope, const fm_design *d, size_t t, size_t column)
{
    const fm_term *term = &d->formula->term[t];
    const char *name = "";
    for (size_t s = 0; name && s < term->order; s++) {
        const fm_coding *coding = &d->layout->coding[term->variable[s]];
        const role r = d->layout->role[t][s];
        const char *level = "";
        if (coding->levels.count && column != FM_NONE) {
            level = coding->levels.name[column % width(coding, r) + r.contrasts];
            column /= width(coding, r);
        }
        name = fm_format(scope, "%s%s%s%s", name, s ? ":" : "",
                         d->formula->variable[term->variable[s]].label, level);
    }
    return name;
}

static bool lay_out(fm_scope *scope, fm_design *d)
{
    const fm_formula *f = d->formula;
    struct fm_layout *layout = d->layout;
    d->terms = f->terms + f->intercept;
    d->term = FM_NEW(scope, fm_design_term, d->terms);
    layout->role = fm_alloc(scope, f->terms, FM_MAX_ORDER, sizeof(role));
    d->is_factor = FM_NEW(scope, bool, f->variables);
    if (!d->term || !layout->role || !d->is_factor)
        return false;
    for (size_t v = 0; v < f->variables; v++)
        d->is_factor[v] = layout->coding[v].levels.count > 0;
    if (f->intercept)
        d->term[d->columns++] = (fm_design_term){"(Intercept)", 0, 1};

    for (size_t t = 0; t < f->terms; t++) {
        fm_design_term *term = &d->term[t + f->intercept];
        assign_roles(d, t, layout->role[t]);
        *term = (fm_design_term){name_of(scope, d, t, FM_NONE), d->columns, 1};
        if (!term->name)
            return false;
        for (size_t s = 0; s < f->term[t].order && term->columns <= FM_MAX_DESIGN; s++)
            term->columns *= width(&layout->coding[f->term[t].variable[s]], layout->role[t][s]);
        if ((d->columns += term->columns) > FM_MAX_DESIGN)
            return fm_fail(scope, "the term %s takes the design past %d columns", term->name,
                           FM_MAX_DESIGN);
    }

    if (!(d->name = FM_NEW(scope, const char *, d->columns)))
        return false;
    for (size_t t = 0; t < d->terms; t++)
        for (size_t j = 0; j < d->term[t].columns; j++)
            if (!(d->name[d->term[t].first + j] =
                      t < f->intercept ? d->term[t].name : name_of(scope, d, t - f->intercept, j)))
                return false;
    return true;
}

/* One record's columns of term t, from its variables' values. */
static void expand(const fm_design *d, size_t t, const double *values, bool as_written, double *x)
{
    const fm_term *term = &d->formula->term[t];
    size_t filled = 1;
    x[0] = 1;
    for (size_t s = 0; s < term->order; s++) {
        const fm_coding *coding = &d->layout->coding[term->variable[s]];
        const role r = d->layout->role[t][s];
        const fm_style style = as_written ? FM_AS_IN_R : r.centred ? FM_CENTRED : FM_SCALED;
        for (size_t j = width(coding, r); j--;) {
            const double code = fm_code(coding, style, r.contrasts, values[term->variable[s]], j);
            for (size_t i = 0; i < filled; i++)
                x[j * filled + i] = code * x[i];
        }
        filled *= width(coding, r);
    }
}

/* Each variable's number or level's number, with a column for each row. */
static bool read_values(fm_scope *scope, const fm_design *d, const fm_records *records,
                        const size_t *rows, size_t count, bool lenient, fm_matrix *out)
{
    if (!fm_zeros(scope, d->formula->variables, count, out))
        return false;
    for (size_t v = 0; v < out->rows; v++)
        if (!fm_coding_values(scope, &d->layout->coding[v], &records->covariate[v], records->origin,
                              rows, lenient, fm_rows(*out, v, 1)))
            return false;
    return true;
}

static bool encode(fm_scope *scope, const fm_design *d, fm_matrix values, bool as_written,
                   fm_matrix *out)
{
    const fm_formula *f = d->formula;
    if (!fm_zeros(scope, d->columns, values.cols, out))
        return false;
    for (size_t i = 0; i < values.cols; i++) {
        const bool complete = fm_finite(fm_cols(values, i, 1));
        fm_fill(fm_cols(*out, i, 1), complete ? 1 : NAN);
        for (size_t t = 0; complete && t < f->terms; t++)
            expand(d, t, fm_col(values, i), as_written,
                   fm_col(*out, i) + d->term[t + f->intercept].first);
    }
    return true;
}

bool fm_design_apply(fm_scope *scope, const fm_design *design, const fm_records *records,
                     const size_t *rows, size_t count, bool lenient, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix values;
    return read_values(scratch, design, records, rows, count, lenient, &values) &&
           encode(scope, design, values, design->layout->as_written, out);
}

/* Names the terms whose columns make up column j, from the triangle r of the design's QR. */
static bool refuse_collinear(fm_scope *scope, const fm_design *d, fm_matrix r, size_t j)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix lower, weight = fm_block(r, 0, j, j, 1);
    if (!fm_transposed(scratch, fm_block(r, 0, 0, j, j), &lower))
        return false;
    fm_solve_left(scope, FM_TRANSPOSED, lower, weight);

    const char *others = "";
    const fm_design_term *term = d->term;
    for (; others && term->first + term->columns <= j; term++) {
        const fm_matrix own = fm_rows(weight, term->first, term->columns);
        if (fm_inner(own, own) > COLLINEAR)
            others = fm_format(scratch, "%s%s%s", others, *others ? ", " : "", term->name);
    }
    if (others && !*others)
        return fm_fail(scope, "the term %s is constant or empty in some of its columns",
                       term->name);
    return others && fm_fail(scope, "the term %s is collinear with %s%s", term->name, others,
                             term->columns > 1 ? ", or one of its cells has too few rows"
                                               : "; leave one of them out");
}

/* With the centred columns X = QR, R's columns are X R^-1 Q'U, and to_user is (Q'U)^-1 R. */
static bool relate(fm_scope *scope, fm_design *d, fm_matrix values)
{
    FM_SCRATCH(scratch, scope);
    fm_matrix x, q, r, user, projected;
    if (!encode(scratch, d, values, false, &x) || !fm_transposed(scratch, x, &q) ||
        !fm_zeros(scratch, d->columns, d->columns, &r) || !fm_qr(scratch, q, r))
        return false;
    for (size_t j = 0; j < d->columns; j++) {
        const double squared = fm_dot(j + 1, fm_col(r, j), fm_col(r, j));
        if (!(fabs(FM_AT(r, j, j)) > COLLINEAR * sqrt(fmax(squared, 1))))
            return refuse_collinear(scope, d, r, j);
    }
    if (!encode(scratch, d, values, true, &user))
        return false;
    fm_fill(d->mean, 0);
    for (size_t i = 0; i < x.cols; i++)
        fm_add(d->mean, 1 / (double)x.cols, fm_cols(d->layout->as_written ? user : x, i, 1));
    if (d->layout->as_written)
        return true;
    fm_assign(d->to_user, r);
    return fm_product(scratch, "TT", q, user, &projected) &&
           fm_lu_solve(scratch, projected, d->to_user);
}

static bool begin(fm_scope *scope, const fm_formula *formula, bool as_written, fm_design *out)
{
    *out = (fm_design){.formula = formula, .layout = FM_NEW(scope, struct fm_layout, 1)};
    if (!out->layout)
        return false;
    out->layout->as_written = as_written;
    return (out->layout->coding = FM_NEW(scope, fm_coding, formula->variables));
}

bool fm_design_learn(fm_scope *scope, const fm_formula *formula, const fm_records *records,
                     const size_t *rows, size_t count, bool as_written, fm_design *out)
{
    FM_SCRATCH(scratch, scope);
    if (!count)
        return fm_fail(scope, "no row has all that the formula needs");
    const char *file = records->origin[rows ? rows[0] : 0].file;
    if (!begin(scope, formula, as_written, out))
        return false;
    for (size_t v = 0; v < formula->variables; v++)
        if (!fm_coding_learn(scope, &records->covariate[v], records->weight.number, rows, count,
                             &out->layout->coding[v]))
            return fm_blame(scope, file);
    if (!lay_out(scope, out))
        return fm_blame(scope, file);
    if (count < out->columns)
        return fm_fail(scope, "%s: %zu rows are too few for the formula's %zu scalar coefficients",
                       file, count, out->columns);
    fm_matrix values;
    if (!fm_identity(scope, out->columns, &out->to_user) ||
        !fm_zeros(scope, out->columns, 1, &out->mean))
        return false;
    fm_fill(out->mean, 1);
    return !formula->terms || (read_values(scratch, out, records, rows, count, false, &values) &&
                               (relate(scope, out, values) || fm_blame(scope, file)));
}

void fm_design_store(fm_archive archive, const fm_design *design)
{
    fm_store_count(archive, "as_written", design->layout->as_written);
    fm_store_texts(archive, "columns", design->name, design->columns);
    fm_store_matrix(archive, "to_user", design->to_user);
    fm_store_matrix(archive, "mean", design->mean);
    for (size_t v = 0; v < design->formula->variables; v++)
        fm_coding_store(fm_archive_within(archive, "covariate%zu", v), &design->layout->coding[v]);
}

bool fm_design_fetch(fm_scope *scope, fm_archive archive, const fm_formula *formula, fm_design *out)
{
    size_t as_written;
    if (!fm_fetch_count(scope, archive, "as_written", 1, &as_written) ||
        !begin(scope, formula, as_written, out))
        return false;
    for (size_t v = 0; v < formula->variables; v++)
        if (!fm_coding_fetch(scope, fm_archive_within(archive, "covariate%zu", v),
                             &out->layout->coding[v]))
            return false;
    return (lay_out(scope, out) || fm_blame(scope, fm_archive_name(archive))) &&
           fm_fetch_matrix(scope, archive, "mean", out->columns, 1, &out->mean) &&
           fm_fetch_matrix(scope, archive, "to_user", out->columns, out->columns, &out->to_user);
}
