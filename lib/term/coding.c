#include "term/coding.h"

#include <math.h>

#include "io/number.h"

/* A spread below this share of the mean is rounding error. */
#define CONSTANT 1e-13

static bool learn_number(fm_scope *scope, const fm_column *column, const double *weight,
                         size_t count, fm_coding *out)
{
    /* West's running mean and sum of squares, which no origin upsets. */
    double total = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        const double w = weight ? weight[i] : 1, x = column->number[i];
        const double step = x - out->mean;
        total += w;
        out->mean += step * (w / total);
        squares += w * step * (x - out->mean);
    }
    out->spread = sqrt(squares / total);
    if (!isfinite(out->spread))
        return fm_fail(scope, "column \"%s\" has numbers too large to square", column->name);
    return out->spread > CONSTANT * fabs(out->mean) ||
           fm_fail(scope, "column \"%s\" is constant in the rows that are fitted; leave it out",
                   column->name);
}

/* The shortest spelling of a label that is a number, or NULL.  No two labels are one number, for
 * that is refused when they are read. */
static const char *plain_number(const char *label, char text[FM_NUMBER_SIZE])
{
    double value;
    return fm_label_number(label, &value) && fm_print_number(text, value) ? text : NULL;
}

static bool learn_factor(fm_scope *scope, const fm_column *column, const double *weight,
                         size_t count, fm_coding *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_labels *all = &column->levels;
    double total = 0, *sum = FM_NEW(scratch, double, all->count);
    if (!sum || !(out->share = FM_NEW(scope, double, all->count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        const double w = weight ? weight[i] : 1;
        sum[column->level[i]] += w;
        total += w;
    }

    char text[FM_NUMBER_SIZE];
    const bool numeric = plain_number(all->name[all->count - 1], text); /* numbers sort first */
    for (size_t l = 0, level; l < all->count; l++) {
        const char *number = numeric ? plain_number(all->name[l], text) : NULL;
        if (sum[l] == 0)
            continue;
        if (!fm_labels_add(scope, &out->levels, number ? number : all->name[l], &level))
            return false;
        out->share[level] = sum[l] / total;
    }
    return out->levels.count > 1 ||
           fm_fail(scope, "column \"%s\" is \"%s\" in all the rows that are fitted; leave it out",
                   column->name, out->levels.name[0]);
}

bool fm_coding_learn(fm_scope *scope, const fm_column *column, const double *weight, size_t count,
                     fm_coding *out)
{
    *out = (fm_coding){0};
    return (column->number ? learn_number : learn_factor)(scope, column, weight, count, out);
}

static size_t find_level(const fm_coding *coding, const char *label)
{
    char text[FM_NUMBER_SIZE];
    const size_t level = fm_labels_find(&coding->levels, label);
    const char *number = level == FM_NONE ? plain_number(label, text) : NULL;
    return number ? fm_labels_find(&coding->levels, number) : level;
}

bool fm_coding_values(fm_scope *scope, const fm_coding *coding, const fm_column *column,
                      const fm_origin *origin, bool lenient, fm_matrix out)
{
    for (size_t i = 0; i < out.cols; i++) {
        const char *label = fm_label_of(column, i);
        const size_t level = label ? find_level(coding, label) : FM_NONE;
        if (label && level == FM_NONE && !lenient) {
            const char *twin = fm_labels_lookalike(&coding->levels, label);
            return fm_fail(scope, "%s:%zu: column \"%s\": the model has no level \"%s\"%s%s%s",
                           origin[i].file, origin[i].line, column->name, label,
                           twin ? ", but has \"" : "", twin ? twin : "", twin ? "\"" : "");
        }
        if (column->number)
            FM_AT(out, 0, i) = column->number[i];
        else
            FM_AT(out, 0, i) = level == FM_NONE ? NAN : (double)level;
    }
    return true;
}

double fm_code(const fm_coding *coding, fm_style style, bool contrasts, double value, size_t j)
{
    if (!coding->levels.count) {
        if (style == FM_CENTRED)
            return (value - coding->mean) / coding->spread;
        return style == FM_SCALED ? value / hypot(coding->mean, coding->spread) : value;
    }
    const size_t level = (size_t)value, own = j + contrasts;
    const double indicator = level == own, root = sqrt(coding->share[level]);
    if (style != FM_CENTRED)
        return style == FM_SCALED ? indicator / root : indicator;

    /* With s the roots of the shares and v = s + e_0, the reflection I - v v' / v_0 has orthonormal
     * columns, and all but the first are orthogonal to s.  Those, divided by s, are the codes. */
    const double v_0 = 1 + sqrt(coding->share[0]), v = level ? root : v_0;
    return (indicator - v * sqrt(coding->share[own]) / v_0) / root;
}

void fm_coding_store(fm_archive archive, const fm_coding *coding)
{
    if (coding->levels.count) {
        fm_store_texts(archive, "levels", coding->levels.name, coding->levels.count);
        fm_store_numbers(archive, "shares", coding->share, coding->levels.count);
    } else {
        fm_store_number(archive, "mean", coding->mean);
        fm_store_number(archive, "spread", coding->spread);
    }
}

bool fm_coding_fetch(fm_scope *scope, fm_archive archive, fm_coding *out)
{
    *out = (fm_coding){0};
    if (!fm_archive_has(archive, "levels"))
        return fm_fetch_number(scope, archive, "mean", &out->mean) &&
               fm_fetch_number(scope, archive, "spread", &out->spread);
    return fm_fetch_labels(scope, archive, "levels", &out->levels) &&
           (out->levels.count > 1 || fm_damaged(scope, archive, "levels")) &&
           fm_fetch_numbers(scope, archive, "shares", out->levels.count, &out->share);
}
