/* fmtr-coef: a model's coefficients. */
#include <math.h>

#include "common/effects.h"
#include "data/positions.h"
#include "model/effects.h"

typedef struct {
    fm_query query;
    word_list contrasts;
    const char *at, *mesh;
} options;

static bool option(fm_scope *scope, void *settings, int letter, const char *argument)
{
    options *given = settings;
    switch (letter) {
    case 'a':
        return (given->at = argument);
    case 'C':
        return add_word(scope, &given->contrasts, argument);
    case 'd':
        return (given->mesh = argument);
    case 'F':
        return given->query.factors = true;
    case 'I':
        return option_level(scope, argument, &given->query.level);
    case 'S':
        return given->query.simultaneous = true;
    default:
        return (given->query.term = argument);
    }
}

static void put_table(fm_sink *out, const fm_effects *effects, const fm_query *query)
{
    const bool intervals = query->level > 0;
    fm_put_text(out, intervals ? "term,task,position,estimate,se,lower,upper,level,band\n"
                               : "term,task,position,estimate\n");
    for (const fm_effect *e = effects->item; e < effects->item + effects->count; e++)
        for (size_t j = 0; j < e->count; j++) {
            const double *const values[] = {e->estimate, e->se, e->lower, e->upper};
            fm_cell_label(out, e->term);
            fm_cell_label(out, e->task);
            if (e->position)
                fm_cell_number(out, e->position[j]);
            else
                fm_cell_label(out, "");
            for (size_t k = 0; k < (intervals ? FM_COUNT(values) : 1); k++)
                fm_cell_number(out, values[k] ? values[k][j] : NAN);
            if (intervals) {
                fm_cell_number(out, query->level);
                fm_cell_label(out, query->simultaneous ? "simultaneous" : "pointwise");
            }
            fm_end_row(out);
        }
}

static bool write_maps(fm_scope *scope, const command *line, const options *given,
                       const fm_model *model)
{
    if (given->at && wants_mesh(line))
        return fm_misuse(scope, "-f %s puts values at the mesh's vertices, not at -a's positions",
                         line->format);
    map_writer *out = maps_open(scope, line, model->formula);
    fm_effects effects;
    if (!out || !fm_model_effects(scope, model, &given->query, &effects))
        return false;
    fm_effects typical = effects;
    geometry on = {0};
    if (!given->at && ((effects.outputs &&
                        !fm_model_predict(scope, model, &(fm_combinations){.x = model->design.mean},
                                          0, 1, &(fm_query){0}, &typical)) ||
                       !find_geometry(scope, model, given->mesh, &typical, maps_apart(out), &on)))
        return false;
    return add_effects(scope, out, &on, &effects, NULL, true) && maps_close(scope, out);
}

static bool put_effects(fm_scope *scope, fm_sink *out, const command *line, const options *given,
                        const fm_effects *effects)
{
    if (format_is(line, "csv")) {
        put_table(out, effects, &given->query);
        return true;
    }
    if (!effects->outputs || given->query.level > 0)
        return fm_misuse(scope, "-f npy holds the estimates of a function response, and no more");
    return begin_array(scope, out, effects->count / effects->outputs, effects) &&
           put_array(scope, out, effects);
}

static bool run(fm_scope *scope, void *settings, command *line)
{
    options *given = settings;
    given->query.seed = line->seed;
    given->query.contrast = given->contrasts.item;
    given->query.contrasts = given->contrasts.count;
    if (given->query.simultaneous && given->query.level == 0)
        return fm_misuse(scope, "-S needs a level: -I 0.95");

    fm_source *source = open_operand(scope, line, 0);
    fm_model model;
    fm_effects effects;
    if (!source || !fm_model_read(scope, source, &model))
        return false;
    if (given->at &&
        (!claim_input(scope, given->at) ||
         !fm_new_positions_read(scope, given->at, model.formula, &given->query.positions)))
        return false;
    if (wants_maps(line))
        return write_maps(scope, line, given, &model);
    fm_sink *out = output_open(scope, line->output, !format_is(line, "csv"));
    return out && fm_model_effects(scope, &model, &given->query, &effects) &&
           put_effects(scope, out, line, given, &effects) && output_close(scope, out);
}

static const tool self = {
    .name = "fmtr-coef",
    .synopsis = "[-FS] [-a positions] [-C contrast] [-d mesh] [-f format] [-I level] [-T term] "
                "[model]",
    .help = "Writes a model's coefficients.\n\n"
            "  -a POSITIONS  where: a file of points, a list 1,2,5 or a range FROM:TO:COUNT\n"
            "  -C CONTRAST   add 'ga - gb', or with a factor's name all pairs of its levels\n"
            "  -T TERM       only this term\n"
            "  -I LEVEL      add standard errors and pointwise intervals\n"
            "  -S            make the intervals simultaneous\n"
            "  -F            a reduced-rank model's shared functions and loadings\n"
            "  -f FORMAT     csv, npy, mgh, mgz, gii, ply or vtk\n"
            "  -d MESH       the geometry for ply and vtk, if the basis has none\n\n"
            "  fmtr-coef -I 0.95 model.npz | fmtr-plot -o effects.svg\n",
    .letters = "a:C:d:FI:ST:",
    .formats = "csv npy " MAP_FORMATS,
    .most_operands = 1,
    .option = option,
    .run = run,
};

int main(int argc, char **argv)
{
    return tool_main(&self, &(options){0}, argc, argv);
}
