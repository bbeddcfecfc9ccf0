/* From the hyperparameters, by their names, to the weights of a problem's penalties. */
#include "model/scalar/tune.h"

#include <string.h>

/* The task whose own eta1 has this name, or FM_NONE. */
static size_t task_named(const fm_problem *problem, const char *name)
{
    static const char prefix[] = "eta1.";
    return strncmp(name, prefix, strlen(prefix)) == 0
               ? fm_labels_find(&problem->frame->tasks, name + strlen(prefix))
               : FM_NONE;
}

bool fm_declare_weights(fm_candidate *c)
{
    const fm_problem *problem = &c->problem;
    for (size_t j = 0; j < problem->multitask.terms; j++) {
        fm_hyper weight = problem->weighting[j].by;
        fm_range range = {1, 1, 1};
        if (fm_hypers_find(&c->hypers, weight.name))
            continue;
        if (weight.given && weight.given->kind == FM_EACH && !strcmp(weight.given->name, "eta1")) {
            c->each = true;
            weight.given = NULL;
        }
        if ((!weight.given && !weight.fixed &&
             !fm_multitask_range(&c->home, c->criteria.solver, j, &range)) ||
            !fm_hypers_put(&c->home, &c->hypers,
                           (fm_hyper){weight.name, range.start, range.low, range.high, weight.given,
                                      .fixed = weight.fixed}))
            return false;
    }
    /* There may be thousands of tasks, so the parameters are looked up among them. */
    const fm_params *params = &problem->frame->request->params;
    for (fm_param *param = params->item; param && param < params->item + params->count; param++)
        if (task_named(problem, param->name) != FM_NONE) {
            param->taken = true;
            if (!fm_hypers_put(&c->home, &c->hypers, (fm_hyper){param->name, .given = param}))
                return false;
        }
    return true;
}

/* Gives the weight a value for each task: the task's own eta1, or else `usual`. */
static bool weigh_each(fm_scope *scope, const fm_candidate *c, double usual, fm_weight *weight)
{
    const size_t tasks = c->problem.multitask.tasks;
    double *each = FM_NEW(scope, double, tasks);
    if (!each)
        return false;
    for (size_t m = 0; m < tasks; m++)
        each[m] = usual * (c->problem.task_ridge ? c->problem.task_ridge[m] : 1);
    for (const fm_hyper *h = c->hypers.item; h < c->hypers.item + c->hypers.count; h++)
        if (task_named(&c->problem, h->name) != FM_NONE)
            each[task_named(&c->problem, h->name)] = h->value;
    weight->each = each;
    return true;
}

fm_weight *fm_weights_with(fm_scope *scope, const fm_candidate *c, const double *usual)
{
    const size_t terms = c->problem.multitask.terms;
    fm_weight *weight = FM_NEW(scope, fm_weight, terms);
    bool each = usual || c->problem.task_ridge;
    for (size_t i = 0; !each && i < c->hypers.count; i++)
        each = task_named(&c->problem, c->hypers.item[i].name) != FM_NONE;
    for (size_t j = 0; weight && j < terms; j++) {
        const fm_weighting *w = &c->problem.weighting[j];
        weight[j].value = fm_hypers_find(&c->hypers, w->by.name)->value *
                          (w->times ? fm_hypers_find(&c->hypers, w->times)->value : 1);
        if (each && w->by_task &&
            !weigh_each(scope, c, usual ? *usual : weight[j].value, &weight[j]))
            return NULL;
    }
    return weight;
}

/* A basis's own penalty is lightened by a degree of freedom.  A learned prior is kept, but a bound
 * on the rank leaves each task only a share of its variance, which the weight must give back.
 * The share is that of a band, which has one more rank.
 */
fm_weight *fm_lighter_weights(fm_scope *scope, const fm_candidate *c)
{
    const fm_weighting *w = c->problem.weighting;
    const size_t terms = c->problem.multitask.terms;
    fm_weight *weight = fm_weights(scope, c);
    for (size_t f = 0; weight && f < terms; f++) {
        if (w[f].by_task && c->problem.frame->learns && c->rank)
            weight[f].value =
                fmin(weight[f].value, (double)(c->rank + 1) / (double)c->problem.multitask.tasks);
        else if (w[f].by_task && !c->problem.frame->learns &&
                 !fm_multitask_lighten(scope, c->criteria.solver, f, &weight[f]))
            return NULL;
        for (size_t j = 0; w[f].by_task && j < terms; j++)
            if (w[j].times && strcmp(w[j].times, w[f].by.name) == 0)
                weight[j].value = weight[f].value * fm_hypers_find(&c->hypers, w[j].by.name)->value;
    }
    return weight;
}
