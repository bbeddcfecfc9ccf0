/* The table of losses. */
#include "solve/loss.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/sort.h"

static const fm_loss_type *const types[] = {&fm_gaussian, &fm_binomial, &fm_poisson, &fm_quantile,
                                            &fm_huber};

static bool parse_parameter(fm_scope *scope, const char *text, fm_loss *loss)
{
    const fm_loss_type *type = loss->type;
    if (!type->parameter)
        return fm_misuse(scope, "the %s loss takes no parameter", type->name);
    char *end;
    loss->parameter = strtod(text, &end);
    return (!*end && loss->parameter > 0 && loss->parameter < type->limit) ||
           fm_misuse(scope, "%s:%s: the parameter is %s", type->name, text, type->parameter);
}

bool fm_loss_parse(fm_scope *scope, const char *text, fm_loss *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t length = strcspn(text, ":");
    const char *known = "";
    for (size_t i = 0; known && i < FM_COUNT(types); i++) {
        if (strlen(types[i]->name) == length && !strncmp(types[i]->name, text, length)) {
            *out = (fm_loss){.type = types[i], .parameter = types[i]->usual};
            return !text[length] || parse_parameter(scope, text + length + 1, out);
        }
        known = fm_format(scratch, "%s%s%s", known, i ? ", " : "", types[i]->name);
    }
    return known && fm_misuse(scope, "unknown loss \"%s\"; the losses are %s", text, known);
}

double fm_loss_deviance(fm_loss loss, double y, double u)
{
    if (loss.cap > 0 && fabs(y - u) > loss.cap) {
        y = copysign(loss.cap, y - u);
        u = 0;
    }
    const double value = loss.type->expand((fm_loss_point){y, u, loss.parameter, 0, NAN}).value;
    return loss.type->deviance ? loss.type->deviance(y, value) : value;
}

double fm_loss_mean(fm_loss loss, double u)
{
    return loss.type->mean ? loss.type->mean(u) : u;
}

bool fm_tame_range(fm_scope *scope, const double *values, size_t count, double *low, double *high)
{
    FM_SCRATCH(scratch, scope);
    double *x = FM_NEW(scratch, double, count + 1);
    size_t n = 0;
    for (size_t i = 0; x && i < count; i++)
        if (!isnan(values[i]))
            x[n++] = values[i];
    const size_t *order = x ? fm_order_numbers(scratch, x, n) : NULL;
    if (!order)
        return false;
    size_t ties = 0; /* with the median, like the zeros of rainfall, say nothing of the scale */
    for (size_t i = 0; i < n; i++)
        ties += x[i] == x[order[n / 2]];
    *low = *high = 0;
    for (size_t first = n / 4, end = n - n / 4; n;) {
        *low = x[order[first]];
        *high = x[order[end - 1]];
        const double below = first ? *low - x[order[first - 1]] : INFINITY;
        const double above = end < n ? x[order[end]] - *high : INFINITY;
        if (end - first == n ||
            (2 * (end - first) >= n + ties && fmin(below, above) > 5 * (*high - *low)))
            break;
        if (below < above)
            first--;
        else
            end++;
    }
    return true;
}
