#include "base/params.h"

#include <math.h>
#include <string.h>

const fm_param *fm_params_take(const fm_params *params, const char *name)
{
    const fm_param *last = NULL;
    for (size_t i = 0; i < params->count; i++)
        if (strcmp(params->item[i].name, name) == 0) {
            params->item[i].taken = true;
            last = &params->item[i];
        }
    return last;
}

bool fm_params_have(const fm_params *params, const char *stem)
{
    const size_t length = strlen(stem);
    for (size_t i = 0; i < params->count; i++)
        if (strcspn(params->item[i].name, ".") == length &&
            strncmp(params->item[i].name, stem, length) == 0)
            return true;
    return false;
}

bool fm_params_number(fm_scope *scope, const fm_params *params, const char *name, double *value)
{
    const fm_param *param = fm_params_take(params, name);
    if (param && param->kind != FM_FIXED)
        return fm_misuse(scope, "-p %s takes a single number", name);
    if (param)
        *value = param->value;
    return true;
}

bool fm_params_within(fm_scope *scope, const fm_params *params, const char *name, double least,
                      double most, const char *unit, double *value)
{
    if (!fm_params_number(scope, params, name, value))
        return false;
    return !fm_params_take(params, name) || (*value >= least && *value <= most) ||
           fm_misuse(scope, "-p %s takes a number from %g to %g%s%s", name, least, most,
                     *unit ? " " : "", unit);
}

bool fm_params_count(fm_scope *scope, const fm_params *params, const char *name, size_t least,
                     size_t most, size_t *value)
{
    double number = NAN;
    if (!fm_params_number(scope, params, name, &number))
        return false;
    if (isnan(number))
        return true;
    if (number != floor(number) || number < (double)least || number > (double)most)
        return fm_misuse(scope, "-p %s takes a whole number from %zu to %zu", name, least, most);
    *value = (size_t)number;
    return true;
}

bool fm_params_all_taken(fm_scope *scope, const fm_params *params, const char *known)
{
    for (size_t i = 0; i < params->count; i++)
        if (!params->item[i].taken)
            return fm_misuse(scope, "-p: no parameter \"%s\" here; there are: %s",
                             params->item[i].name, known);
    return true;
}
