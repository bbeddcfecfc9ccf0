#include "tune/hyper.h"

bool fm_hyper_named(fm_scope *scope, const fm_params *params, const char *stem, const char *part,
                    bool several, fm_hyper *out)
{
    const char *full = stem ? fm_format(scope, "%s.%s", stem, part) : NULL;
    if (!full)
        return false;
    const fm_param *general = fm_params_take(params, stem), *special = fm_params_take(params, full);
    *out = (fm_hyper){several ? full : stem, .given = special ? special : general};
    return true;
}

bool fm_hypers_put(fm_scope *scope, fm_hypers *list, fm_hyper hyper)
{
    size_t place;
    if (!hyper.name || !FM_GROW(scope, list->item, list->capacity, list->count + 1) ||
        !fm_labels_add(scope, &list->names, hyper.name, &place))
        return false;
    hyper.name = list->names.name[place];
    list->item[place] = hyper;
    list->count = list->names.count;
    return true;
}

bool fm_hypers_fix(fm_scope *scope, fm_hypers *list, const char *name, double value)
{
    return fm_hypers_put(scope, list, (fm_hyper){name, value, .fixed = true});
}

fm_hyper *fm_hypers_find(const fm_hypers *list, const char *name)
{
    const size_t place = fm_labels_find(&list->names, name);
    return place == FM_NONE ? NULL : &list->item[place];
}

bool fm_hypers_vary(const fm_hypers *list)
{
    for (const fm_hyper *h = list->item; h && h < list->item + list->count; h++)
        if (!h->fixed && !(h->given && h->given->kind == FM_FIXED))
            return true;
    return false;
}
