/* From the names that -p knows to the axes of a search, and on to the terms' weights. */
#include "model/scalar/dials.h"

#include <string.h>

bool fm_axis_named(fm_scope *scope, const fm_params *params, const char *stem, const char *part,
                   bool several, fm_hyper *out)
{
    const char *full = fm_format(scope, "%s.%s", stem, part);
    if (!full)
        return false;
    const fm_param *general = fm_params_take(params, stem), *special = fm_params_take(params, full);
    *out = (fm_hyper){.name = several ? full : stem, .given = special ? special : general};
    return true;
}

bool fm_axis_fix(fm_scope *scope, fm_hyper *axis, double value)
{
    const fm_param fixed = {axis->name, FM_FIXED, .value = value};
    axis->given = FM_COPY(scope, fm_param, &fixed, 1);
    return axis->given;
}

bool fm_dials_add(fm_scope *scope, fm_dials *dials, fm_hyper axis)
{
    if (!axis.name || !FM_GROW(scope, dials->axis, dials->capacity, dials->count + 1))
        return false;
    dials->axis[dials->count++] = axis;
    return true;
}

bool fm_dials_add_task(fm_scope *scope, const fm_problem *problem, fm_dials *dials, size_t task,
                       const fm_param *given)
{
    const fm_labels *tasks = &problem->study->tasks;
    if (!dials->own) {
        if (!(dials->own = FM_NEW(scope, size_t, tasks->count)))
            return false;
        for (size_t m = 0; m < tasks->count; m++)
            dials->own[m] = FM_NONE;
    }
    if (dials->own[task] != FM_NONE) {
        dials->axis[dials->own[task]].given = given;
        return true;
    }
    dials->own[task] = dials->count;
    return fm_dials_add(scope, dials,
                        (fm_hyper){fm_format(scope, "eta1.%s", tasks->name[task]), .given = given});
}

static bool add_weight(fm_scope *scope, fm_dials *dials, const fm_solver *solver, size_t term,
                       fm_hyper axis)
{
    fm_range range = {1, 1, 1};
    if (!axis.given && !fm_multitask_range(scope, solver, term, &range))
        return false;
    return fm_dials_add(
        scope, dials,
        (fm_hyper){axis.name, range.start, range.low, range.high, .given = axis.given});
}

static bool add_named_weight(fm_scope *scope, fm_dials *dials, const fm_solver *solver, size_t term,
                             const fm_params *params, const char *name)
{
    return name && add_weight(scope, dials, solver, term,
                              (fm_hyper){name, .given = fm_params_take(params, name)});
}

/* There may be thousands of these, so the parameters are looked up among the tasks. */
static bool add_tasks(fm_scope *scope, const fm_problem *problem, fm_dials *dials)
{
    static const char prefix[] = "eta1.";
    const fm_params *params = &problem->study->request->params;
    for (fm_param *param = params->item; param && param < params->item + params->count; param++) {
        if (strncmp(param->name, prefix, strlen(prefix)) != 0)
            continue;
        const size_t task = fm_labels_find(&problem->study->tasks, param->name + strlen(prefix));
        param->taken |= task != FM_NONE;
        if (task != FM_NONE && !fm_dials_add_task(scope, problem, dials, task, param))
            return false;
    }
    return true;
}

bool fm_dials_open(fm_scope *scope, const fm_problem *problem, const fm_solver *solver,
                   fm_dials *out)
{
    const fm_study *study = problem->study;
    const fm_params *params = &study->request->params;
    const size_t curves = study->formula->functions, penalties = study->request->penalties;
    const fm_param *eta1 = fm_params_take(params, "eta1");
    *out = (fm_dials){.each = eta1 && eta1->kind == FM_EACH};
    for (size_t f = 0; f < curves; f++) {
        fm_hyper axis;
        if (!fm_axis_named(scope, params, "eta1", study->sample[f].name, curves > 1, &axis))
            return false;
        if (out->each && axis.given == eta1)
            axis.given = NULL;
        if (!add_weight(scope, out, solver, f, axis))
            return false;
    }
    if (study->graph && !add_named_weight(scope, out, solver, curves, params, "eta2"))
        return false;
    for (size_t j = 0; j < penalties; j++)
        if (!add_named_weight(scope, out, solver, problem->multitask.terms - penalties + j, params,
                              fm_format(scope, "p%zu", j + 1)))
            return false;
    return add_tasks(scope, problem, out);
}

void fm_dials_start_near(fm_dials *dials, const fm_search_trace *trace)
{
    for (size_t i = 0; isfinite(fm_trace_best(trace).score) && i < dials->count; i++) {
        dials->axis[i].start = trace->row[i];
        dials->axis[i].near = true;
    }
}

bool fm_dials_vary(const fm_dials *dials)
{
    for (const fm_hyper *axis = dials->axis; axis < dials->axis + dials->count; axis++)
        if (!axis->given || axis->given->kind != FM_FIXED)
            return true;
    return dials->each;
}

fm_weight *fm_dials_weights(fm_scope *scope, const fm_problem *problem, const fm_dials *dials,
                            const double *point)
{
    const size_t curves = problem->study->formula->functions, tasks = problem->multitask.tasks;
    fm_weight *weight = FM_NEW(scope, fm_weight, problem->multitask.terms);
    size_t term = 0, axis = curves;
    if (!weight)
        return NULL;
    for (; term < curves; term++) {
        double *each = dials->own ? FM_NEW(scope, double, tasks) : NULL;
        if (dials->own && !each)
            return NULL;
        for (size_t m = 0; each && m < tasks; m++)
            each[m] = point[dials->own[m] == FM_NONE ? term : dials->own[m]];
        weight[term] = (fm_weight){point[term], each};
    }
    if (problem->study->graph) {
        const double eta2 = weight[term++].value = point[axis++];
        for (size_t f = 0; f < curves; f++)
            weight[term++].value = point[f] * eta2;
    }
    while (term < problem->multitask.terms)
        weight[term++].value = point[axis++];
    return weight;
}

fm_weight *fm_dials_lighter(fm_scope *scope, const fm_problem *problem, const fm_solver *solver,
                            const fm_dials *dials, const double *point)
{
    const size_t curves = problem->study->formula->functions;
    fm_weight *weight = fm_dials_weights(scope, problem, dials, point);
    for (size_t f = 0; weight && f < curves; f++) {
        if (!fm_multitask_lighten(scope, solver, f, &weight[f]))
            return NULL;
        if (problem->study->graph)
            weight[curves + 1 + f].value = weight[f].value * weight[curves].value;
    }
    return weight;
}
