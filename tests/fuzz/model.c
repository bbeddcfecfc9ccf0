/* Model files, and all that is asked of a model.  The seeds are the saved fixtures. */
#include <string.h>

#include "harness.h"
#include "model/check.h"
#include "model/scatter.h"

static const char rows[] = "id,task,g,a,x_0,x_1,x_2,x_3,x_4,x_5\n"
                           "p,s1,u,0.5,1,2,4,3,1,0\n"
                           "q,s2,v,1.5,2,NA,1,0,1,3\n";

static bool predict(fm_scope *scope, const fm_model *model)
{
    fm_source *table = fm_source_memory(scope, "rows", rows, strlen(rows));
    fm_inputs inputs = {.table = &table, .tables = 1};
    fm_data data;
    fm_combinations x;
    return table && fm_model_read_data(scope, model, &inputs, &data) &&
           fm_model_rows(scope, model, &data, true, &x) &&
           fm_model_predict(scope, model, &x, 0, x.x.cols, &(fm_query){.level = 0.9},
                            &(fm_effects){0}) &&
           fm_model_predict(scope, model, &x, 0, x.x.cols,
                            &(fm_query){.level = 0.9, .observation = true}, &(fm_effects){0});
}

static bool check(fm_scope *scope, const fm_model *model)
{
    fm_source *table = fm_source_memory(scope, "rows", rows, strlen(rows));
    fm_checker checker;
    return table &&
           fm_checker_open(scope, model, &(fm_inputs){.table = &table, .tables = 1}, &checker) &&
           fm_check(scope, &checker, fm_model_has_scatter(model), NULL, NULL);
}

bool fuzz(fm_scope *scope, fm_source *source)
{
    double position[] = {0.5, 0.25};
    const fm_query queries[] = {
        {.level = 0.9},
        {.positions = fm_view(position, 1, 2), .level = 0.9, .simultaneous = true},
        {.positions = fm_view(position, 2, 1)},
        {.contrast = (const char *[]){"g", "2 * gv - a"}, .contrasts = 2},
        {.factors = true}};
    fm_model model;
    if (!fm_model_read(scope, source, &model))
        return false;
    for (size_t q = 0; q < FM_COUNT(queries); q++) {
        fm_effects effects;
        if (fm_model_effects(scope, &model, &queries[q], &effects))
            REQUIRE(!effects.outputs || (effects.count && effects.count % effects.outputs == 0));
    }
    const bool checked = check(scope, &model);
    return predict(scope, &model) || checked;
}
