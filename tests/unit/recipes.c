#include "recipes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

static bool open_text(fm_scope *scope, const char *name, const char *text, fm_source **out)
{
    return !text || (*out = fm_source_memory(scope, name, text, strlen(text)));
}

bool try_to_build(fm_scope *scope, const wish *asked, fm_basis *out)
{
    fm_param *item = FM_NEW(scope, fm_param, 8);
    if (!item)
        return false;
    fm_params params = {.item = item};
    char text[128], *rest = asked->params ? text : NULL;
    snprintf(text, sizeof text, "%s", asked->params ? asked->params : "");
    for (; rest; params.count++) {
        item[params.count].name = strsep(&rest, "=");
        item[params.count].value = strtod(strsep(&rest, ","), NULL);
    }
    fm_recipe recipe = {.type = asked->type, .size = asked->size, .params = &params};
    fm_source *mask = NULL;
    recipe.masks = asked->mask != NULL;
    recipe.mask = recipe.masks ? &mask : NULL;
    return open_text(scope, "domain", asked->domain, &recipe.source) &&
           open_text(scope, "mask", asked->mask, &mask) &&
           open_text(scope, "penalty", asked->penalty, &recipe.penalty) &&
           (!asked->axis || fm_labels_add(scope, &recipe.axes, asked->axis, NULL)) &&
           fm_basis_build(scope, &recipe, out);
}

fm_basis built(fm_scope *scope, const wish *asked)
{
    fm_basis basis;
    must(try_to_build(scope, asked, &basis));
    return basis;
}

const char *square_mesh(fm_scope *scope, size_t side)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (size_t row = 0; row < side; row++)
        for (size_t column = 0; column < side; column++)
            fprintf(out, "v %.17g %.17g 0\n", (double)column / (double)(side - 1),
                    (double)row / (double)(side - 1));
    for (size_t j = 1; j <= side * (side - 1); j++)
        if (j % side)
            fprintf(out, "f %zu %zu %zu %zu\n", j, j + 1, j + side + 1, j + side);
    fclose(out);
    must(fm_defer(scope, free, text));
    return text;
}
