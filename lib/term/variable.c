#include "term/variable.h"

#include <math.h>

#include "base/blas.h"
#include "base/factor.h"

static bool is_penalised(const fm_expression *e)
{
    return e->kind && e->kind->penalty;
}

/* With the covariance L L' of the numbers, and L^-1 S L^-T = U D U', the rotation is L^-T U
 * (Demmler and Reinsch, "Oscillation Matrices with Spline Smoothing").  Rotates `value` too. */
static bool diagonalise(fm_scope *scope, const fm_evaluation *on, const double *weight,
                        const fm_value *value, fm_variable *v)
{
    FM_SCRATCH(scratch, scope);
    const size_t rows = on->rows, count = value->width;
    const double total = fm_sum(rows, weight);
    size_t unpenalised;
    fm_matrix x, centred, root;
    if (!(v->penalty = FM_NEW(scope, double, count)) || !fm_zeros(scratch, rows, count, &x) ||
        !fm_zeros(scratch, rows, count, &centred) ||
        !v->expression->kind->penalty(scope, on->learnt[v->expression->index], &v->rotation,
                                      &unpenalised))
        return false;
    for (size_t j = 0; j < count; j++) {
        const double *own = value->column[j].number, mean = fm_dot(rows, weight, own) / total;
        for (size_t i = 0; i < rows; i++) {
            FM_AT(x, i, j) = own[i];
            FM_AT(centred, i, j) = (own[i] - mean) * sqrt(weight[i] / total);
        }
    }
    if (!fm_product(scratch, "TN", centred, centred, &root))
        return false;
    if (!fm_cholesky(scope, root))
        return fm_fail(scope, "the rows do not determine %s; give it a smaller k",
                       v->expression->label);
    fm_solve_left(scope, FM_AS_IS, root, v->rotation);
    fm_solve_right(scope, FM_TRANSPOSED, root, v->rotation);
    if (!fm_eigen(scope, v->rotation, v->penalty))
        return false;
    fm_solve_left(scope, FM_TRANSPOSED, root, v->rotation);

    const double least = fmax(v->penalty[unpenalised], 1e-14 * v->penalty[count - 1]);
    for (size_t j = 0; j < count; j++) {
        v->penalty[j] = j < unpenalised ? 0 : fmax(v->penalty[j] / least, 1);
        fm_gemm(scope, "NN", 1, x, fm_cols(v->rotation, j, 1), 0,
                fm_view(value->column[j].number, rows, 1));
    }
    return true;
}

bool fm_variable_learn(fm_scope *scope, const fm_evaluation *on, const double *weight,
                       const fm_expression *expression, fm_variable *out)
{
    FM_SCRATCH(scratch, scope);
    fm_value value;
    if (!fm_evaluate(scope, scratch, on, expression, &value))
        return false;
    *out = (fm_variable){.expression = expression,
                         .count = value.width,
                         .name = FM_NEW(scope, const char *, value.width),
                         .coding = FM_NEW(scope, fm_coding, value.width)};
    if (!out->name || !out->coding)
        return false;
    bool ok = !is_penalised(expression) || diagonalise(scope, on, weight, &value, out);
    for (size_t j = 0; ok && j < out->count; j++)
        ok = (out->name[j] = fm_format(scope, "%s", value.column[j].name)) &&
             fm_coding_learn(scope, &value.column[j], weight, on->rows, &out->coding[j]);
    return ok || fm_blame(scope, on->records->origin[on->row ? on->row[0] : 0].file);
}

bool fm_variable_values(fm_scope *scope, const fm_variable *v, const fm_evaluation *on,
                        bool lenient, fm_matrix out)
{
    FM_SCRATCH(scratch, scope);
    const fm_origin *origin = fm_origins(scratch, on);
    fm_value value;
    if (!origin || !fm_evaluate(scratch, scratch, on, v->expression, &value))
        return false;
    if (value.width != v->count || (value.column->level != NULL) != (v->coding->levels.count > 0))
        return fm_fail(scope, "%s: %s is not of the kind that was fitted",
                       on->records->origin->file, v->expression->label);
    for (size_t j = 0; j < v->count; j++)
        if (!fm_coding_values(scope, &v->coding[j], &value.column[j], origin, lenient,
                              fm_rows(out, j, 1)))
            return false;
    return true;
}

double fm_variable_code(const fm_variable *v, fm_style style, bool contrasts, bool rotated,
                        const double *values, size_t j)
{
    if (v->count == 1)
        return fm_code(v->coding, style, contrasts, *values, j);
    const double value =
        v->penalty && rotated ? fm_dot(v->count, fm_col(v->rotation, j), values) : values[j];
    return fm_code(&v->coding[j], style, contrasts, value, j);
}

/* The first number's coding is in the variable's folder, and the others' in folders within it. */
static fm_archive folder_of(fm_archive folder, size_t j)
{
    return j ? fm_archive_within(folder, "%zu", j) : folder;
}

void fm_variable_store(fm_archive folder, const fm_variable *v)
{
    if (v->expression->type == FM_OF_COLUMNS)
        fm_store_texts(folder, "names", v->name, v->count);
    for (size_t j = 0; j < v->count; j++)
        fm_coding_store(folder_of(folder, j), &v->coding[j]);
    if (v->penalty) {
        fm_store_matrix(folder, "rotation", v->rotation);
        fm_store_numbers(folder, "penalty", v->penalty, v->count);
    }
}

bool fm_variable_fetch(fm_scope *scope, fm_archive folder, const fm_expression *e, fm_variable *v)
{
    const bool several = e->type == FM_OF_COLUMNS;
    *v = (fm_variable){.expression = e, .count = several ? FM_ANY : 1};
    if (several ? !fm_fetch_texts(scope, folder, "names", &v->count, &v->name)
                : !(v->name = FM_COPY(scope, const char *, &e->label, 1)))
        return false;
    if (!v->count)
        return fm_damaged(scope, folder, "names");
    bool ok = (v->coding = FM_NEW(scope, fm_coding, v->count));
    for (size_t j = 0; ok && j < v->count; j++)
        ok = fm_coding_fetch(scope, folder_of(folder, j), &v->coding[j]) &&
             (!several || !v->coding[j].levels.count || fm_damaged(scope, folder, "names"));
    return ok && (!is_penalised(e) ||
                  (fm_fetch_finite(scope, folder, "rotation", v->count, v->count, &v->rotation) &&
                   fm_fetch_numbers(scope, folder, "penalty", v->count, &v->penalty)));
}
