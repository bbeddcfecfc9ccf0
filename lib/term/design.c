/* A term's columns are the products of its variables' codes, the first variable changing fastest.
 */
#include "term/design.h"

#include <math.h>
#include <string.h>

#include "base/blas.h"
#include "base/factor.h"
#include "term/coding.h"
#include "term/term.h"

/* A column is collinear if less than this share of its length is its own, as in R. */
#define COLLINEAR 1e-7

/* How a variable enters a term. */
typedef struct {
    bool contrasts; /* a factor has a column less than it has levels */
    bool centred;
} role;

/* A factor, a number, or several numbers such as poly(age, 2). */
typedef struct {
    size_t first, count; /* among the values that are read for a record */
    fm_coding *coding;   /* of each */
    const char **name;   /* of each, as its coefficient has it */
} variable;

struct fm_layout {
    bool as_written;
    void **learnt; /* by each of the formula's calls */
    variable *variable;
    size_t values;
    role (*role)[FM_MAX_ORDER]; /* for each of the formula's terms */
};

static bool is_factor(const fm_design *d, size_t v)
{
    return d->layout->variable[v].coding->levels.count > 0;
}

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
            else if (!loosely || !is_factor(d, term->variable[s]))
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
        roles[s].centred = roles[s].contrasts || !is_factor(d, term->variable[s]);
        for (unsigned others = 0; roles[s].centred && others <= centred; others++) {
            rest = without(term, (others & centred) | 1U << s);
            roles[s].centred = rest.order ? spanned(d, &rest, t, false) : has_constant;
        }
        centred |= (unsigned)roles[s].centred << s;
    }
}

static size_t width(const variable *v, role r)
{
    return v->coding->levels.count ? v->coding->levels.count - r.contrasts : v->count;
}

/* R's name for a column of term t, or with FM_NONE for the term. */
static const char *name_of(fm_scope *scope, const fm_design *d, size_t t, size_t column)
{
    const fm_term *term = &d->formula->term[t];
    const char *name = "";
    for (size_t s = 0; name && s < term->order; s++) {
        const variable *v = &d->layout->variable[term->variable[s]];
        const role r = d->layout->role[t][s];
        const char *own = d->formula->variable[term->variable[s]]->label, *level = "";
        if (column != FM_NONE) {
            if (v->coding->levels.count)
                level = v->coding->levels.name[column % width(v, r) + r.contrasts];
            else
                own = v->name[column % width(v, r)];
            column /= width(v, r);
        }
        name = fm_format(scope, "%s%s%s%s", name, s ? ":" : "", own, level);
    }
    return name;
}

static bool contains(const fm_term *term, const fm_term *margin)
{
    size_t shared = 0;
    for (size_t s = 0; s < term->order; s++)
        shared += shared < margin->order && term->variable[s] == margin->variable[shared];
    return shared == margin->order;
}

static bool describe(fm_scope *scope, const fm_design *d, size_t t, fm_design_term *out)
{
    const fm_formula *f = d->formula;
    const fm_term *term = &f->term[t];
    for (size_t later = t + 1; !d->layout->as_written && later < f->terms; later++)
        out->interacts |= contains(&f->term[later], term);
    out->is_factor = term->order == 1 && is_factor(d, term->variable[0]);
    return !out->is_factor || !d->layout->role[t][0].contrasts ||
           (out->reference =
                fm_format(scope, "%s%s", out->name,
                          d->layout->variable[term->variable[0]].coding->levels.name[0]));
}

static bool lay_out(fm_scope *scope, fm_design *d)
{
    const fm_formula *f = d->formula;
    struct fm_layout *layout = d->layout;
    d->terms = f->terms + f->intercept;
    d->term = FM_NEW(scope, fm_design_term, d->terms);
    layout->role = fm_alloc(scope, f->terms, FM_MAX_ORDER, sizeof(role));
    d->is_factor = FM_NEW(scope, bool, f->covariates);
    if (!d->term || !layout->role || !d->is_factor)
        return false;
    for (size_t c = 0; c < f->covariates; c++)
        d->is_factor[c] = f->covariate[c].as_labels;
    for (size_t v = 0; v < f->variables; layout->values += layout->variable[v++].count) {
        layout->variable[v].first = layout->values;
        if (f->variable[v]->origin == FM_COVARIATE)
            d->is_factor[f->variable[v]->index] = is_factor(d, v);
    }
    if (f->intercept)
        d->term[d->columns++] = (fm_design_term){.name = "(Intercept)", .columns = 1};

    for (size_t t = 0; t < f->terms; t++) {
        fm_design_term *term = &d->term[t + f->intercept];
        assign_roles(d, t, layout->role[t]);
        *term = (fm_design_term){
            .name = name_of(scope, d, t, FM_NONE), .first = d->columns, .columns = 1};
        if (!term->name || !describe(scope, d, t, term))
            return false;
        for (size_t s = 0; s < f->term[t].order && term->columns <= FM_MAX_DESIGN; s++)
            term->columns *= width(&layout->variable[f->term[t].variable[s]], layout->role[t][s]);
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
        const variable *v = &d->layout->variable[term->variable[s]];
        const role r = d->layout->role[t][s];
        const fm_style style = as_written ? FM_AS_IN_R : r.centred ? FM_CENTRED : FM_SCALED;
        for (size_t j = width(v, r); j--;) {
            const size_t k = v->count > 1 ? j : 0;
            const double code = fm_code(&v->coding[k], style, r.contrasts, values[v->first + k], j);
            for (size_t i = 0; i < filled; i++)
                x[j * filled + i] = code * x[i];
        }
        filled *= width(v, r);
    }
}

static fm_evaluation on_rows(const fm_design *d, const fm_records *records, const size_t *rows,
                             size_t count)
{
    return (fm_evaluation){d->formula, records, .row = rows, .rows = count,
                           .learnt = d->layout->learnt};
}

/* Each variable's numbers or level's number, with a column for each row. */
static bool read_values(fm_scope *scope, const fm_design *d, const fm_records *records,
                        const size_t *rows, size_t count, bool lenient, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_evaluation on = on_rows(d, records, rows, count);
    const fm_origin *origin = fm_origins(scratch, &on);
    if (!origin || !fm_zeros(scope, d->layout->values, count, out))
        return false;
    for (size_t k = 0; k < d->formula->variables; k++) {
        const variable *v = &d->layout->variable[k];
        fm_value value;
        if (!fm_evaluate(scratch, scratch, &on, d->formula->variable[k], &value))
            return false;
        if (value.width != v->count || (value.column->level != NULL) != is_factor(d, k))
            return fm_fail(scope, "%s: %s is not of the kind that was fitted",
                           records->origin->file, d->formula->variable[k]->label);
        for (size_t j = 0; j < v->count; j++)
            if (!fm_coding_values(scope, &v->coding[j], &value.column[j], origin, NULL, lenient,
                                  fm_rows(*out, v->first + j, 1)))
                return false;
    }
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
    return (out->layout->variable = FM_NEW(scope, variable, formula->variables)) &&
           (out->layout->learnt = FM_NEW(scope, void *, formula->calls));
}

static bool learn_variables(fm_scope *scope, const fm_design *d, const fm_records *records,
                            const size_t *rows, size_t count)
{
    FM_SCRATCH(scratch, scope);
    fm_evaluation on = on_rows(d, records, rows, count);
    bool *all = FM_NEW(scratch, bool, count);
    double *weight = FM_NEW(scratch, double, count);
    if (!(on.training = all) || !weight)
        return false;
    for (size_t i = 0; i < count; i++) {
        all[i] = true;
        weight[i] = records->weight.number ? records->weight.number[rows ? rows[i] : i] : 1;
    }
    for (size_t k = 0; k < d->formula->variables; k++) {
        variable *v = &d->layout->variable[k];
        fm_value value;
        if (!fm_evaluate(scope, scratch, &on, d->formula->variable[k], &value) ||
            !(v->coding = FM_NEW(scope, fm_coding, value.width)) ||
            !(v->name = FM_NEW(scope, const char *, value.width)))
            return false;
        for (; v->count < value.width; v->count++)
            if (!(v->name[v->count] = fm_format(scope, "%s", value.column[v->count].name)) ||
                !fm_coding_learn(scope, &value.column[v->count], weight, NULL, count,
                                 &v->coding[v->count]))
                return fm_blame(scope, records->origin[rows ? rows[0] : 0].file);
    }
    return true;
}

bool fm_design_learn(fm_scope *scope, const fm_formula *formula, const fm_records *records,
                     const size_t *rows, size_t count, bool as_written, fm_design *out)
{
    FM_SCRATCH(scratch, scope);
    if (!count)
        return fm_fail(scope, "no row has all that the formula needs");
    const char *file = records->origin[rows ? rows[0] : 0].file;
    if (!begin(scope, formula, as_written, out) ||
        !learn_variables(scope, out, records, rows, count))
        return false;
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
    for (size_t k = 0; k < design->formula->variables; k++) {
        const fm_expression *e = design->formula->variable[k];
        const variable *v = &design->layout->variable[k];
        const fm_archive folder = fm_archive_within(archive, "covariate%zu", k);
        fm_learnt_store(archive, e, design->layout->learnt);
        if (e->type == FM_OF_COLUMNS)
            fm_store_texts(folder, "names", v->name, v->count);
        for (size_t j = 0; j < v->count; j++)
            fm_coding_store(j ? fm_archive_within(folder, "%zu", j) : folder, &v->coding[j]);
    }
}

static bool fetch_variable(fm_scope *scope, fm_archive folder, const fm_expression *e, variable *v)
{
    v->count = e->type == FM_OF_COLUMNS ? FM_ANY : 1;
    if (e->type == FM_OF_COLUMNS ? !fm_fetch_texts(scope, folder, "names", &v->count, &v->name)
                                 : !(v->name = FM_COPY(scope, const char *, &e->label, 1)))
        return false;
    if (!v->count || v->count > FM_MAX_DESIGN)
        return fm_damaged(scope, folder, "names");
    if (!(v->coding = FM_NEW(scope, fm_coding, v->count)))
        return false;
    for (size_t j = 0; j < v->count; j++)
        if (!fm_coding_fetch(scope, j ? fm_archive_within(folder, "%zu", j) : folder,
                             &v->coding[j]) ||
            (v->count > 1 && v->coding[j].levels.count && !fm_damaged(scope, folder, "names")))
            return false;
    return true;
}

bool fm_design_fetch(fm_scope *scope, fm_archive archive, const fm_formula *formula, fm_design *out)
{
    size_t as_written;
    if (!fm_fetch_count(scope, archive, "as_written", 1, &as_written) ||
        !begin(scope, formula, as_written, out))
        return false;
    for (size_t v = 0; v < formula->variables; v++)
        if (!fm_learnt_fetch(scope, archive, formula->variable[v], out->layout->learnt) ||
            !fetch_variable(scope, fm_archive_within(archive, "covariate%zu", v),
                            formula->variable[v], &out->layout->variable[v]))
            return false;
    return (lay_out(scope, out) || fm_blame(scope, fm_archive_name(archive))) &&
           fm_fetch_matrix(scope, archive, "mean", out->columns, 1, &out->mean) &&
           fm_fetch_matrix(scope, archive, "to_user", out->columns, out->columns, &out->to_user);
}
